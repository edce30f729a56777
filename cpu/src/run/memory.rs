//! Loads, stores and atomics, each checked against the object that its address belongs to.

use super::objects::{Attempt, Objects};
use super::warp::{Running, Warp};
use super::{block::Common, shared::Stamp};
use crate::address::{self, class};
use crate::error::Result;
use crate::lanes::{Mask, Reg, Row, first, lanes};
use crate::launch::Memory;
use crate::ops::atomic::Update;
use crate::program::{Access, Space};

/// What an instruction does to the memory that it names.
#[derive(Clone, Copy)]
struct Effect {
    reads: bool,
    writes: bool,
}

const READ: Effect = Effect { reads: true, writes: false };
const WRITE: Effect = Effect { reads: false, writes: true };
const UPDATE: Effect = Effect { reads: true, writes: true };

/// Makes an element's size a constant, so that moving one is a single host instruction.
macro_rules! with_size {
    ($element:expr, $size:ident => $body:expr) => {
        with_size!($element, $size => $body; 1 2 4)
    };
    ($element:expr, $size:ident => $body:expr; $($n:literal)*) => {
        match $element.bytes() {
            $($n => { const $size: usize = $n; $body })*
            _ => { const $size: usize = 8; $body }
        }
    };
}

impl Running<'_, '_> {
    pub fn load(&mut self, access: &Access, mask: Mask, to: &[Reg]) -> Result<()> {
        let t = access.element;
        let before = access.strong.then(|| *self.row(to[0]));
        with_size!(t, SIZE => match *to {
            [to] => self.each_lane(access, SIZE, mask, READ, |rows, lane, memory, _| {
                rows[to][lane] = t.extend(memory.read(0, SIZE));
                false
            }),
            _ => self.each_lane(access, access.size, mask, READ, |rows, lane, memory, _| {
                for (i, &to) in to.iter().enumerate() {
                    rows[to][lane] = t.extend(memory.read(i * SIZE, SIZE));
                }
                false
            }),
        })?;
        self.polled |= before.is_some_and(|before| before == *self.row(to[0]));
        Ok(())
    }

    pub fn store(&mut self, access: &Access, mask: Mask, from: &[Reg]) -> Result<()> {
        with_size!(access.element, SIZE => match *from {
            [from] => self.each_lane(access, SIZE, mask, WRITE, |rows, lane, memory, _| {
                memory.write(0, SIZE, rows[from][lane])
            }),
            _ => self.each_lane(access, access.size, mask, WRITE, |rows, lane, memory, _| {
                let write = |i: usize| memory.write(i * SIZE, SIZE, rows[from[i]][lane]);
                (0..from.len()).map(write).fold(false, |any, changed| any | changed)
            }),
        })
    }

    pub fn atomic(
        &mut self,
        access: &Access,
        mask: Mask,
        update: &Update,
        to: Option<Reg>,
        from: [Reg; 2],
    ) -> Result<()> {
        let mut changed = false;
        with_size!(access.element, SIZE => {
            self.each_lane(access, SIZE, mask, UPDATE, |rows, lane, memory, shared| {
                let (old, operands) = (memory.read(0, SIZE), from.map(|from| rows[from][lane]));
                changed |= memory.write(0, SIZE, update(old, operands, shared));
                to.inspect(|&to| rows[to][lane] = old);
                true
            })
        })?;
        self.polled |= !changed;
        Ok(())
    }

    /// Checks each lane's access, and hands its bytes to `perform`, with whether they are shared.
    /// That says whether it changed them.
    #[inline(always)]
    fn each_lane(
        &mut self,
        access: &Access,
        size: usize,
        mask: Mask,
        Effect { reads, writes }: Effect,
        mut perform: impl FnMut(&mut [Row], usize, Memory<'_>, bool) -> bool,
    ) -> Result<()> {
        let (kept, window) = match access.space {
            Space::Shared => (u32::MAX.into(), address::of(class::SHARED, 0)),
            Space::Local => (u32::MAX.into(), address::of(class::LOCAL, 0)),
            Space::Generic | Space::Global => (u64::MAX, 0),
        };
        let base = self.row(access.base);
        let addresses: Row =
            std::array::from_fn(|lane| base[lane].wrapping_add(access.offset) & kept | window);
        let attempt = |lane| Attempt { lane, address: addresses[lane], size, writes };

        let (objects, rows) = self.objects();
        let (mut left, mut in_shared, mut changed) = (mask, 0, 0);
        while left != 0 {
            // Usually the first lane's object serves them all, but local memory is a lane's own.
            let (leader, before) = (attempt(first(left)), left);
            let (class, _) = address::split(leader.address);
            let is_private = matches!(class, class::SHARED | class::LOCAL);
            let object = objects.find(leader.address, leader.lane);
            if let Some(object) = object.filter(|_| !is_private || access.space != Space::Global) {
                while left != 0
                    && let Some(bytes) = attempt(first(left)).within(&object)
                {
                    let lane = first(left);
                    changed |=
                        Mask::from(perform(rows, lane, bytes, class == class::SHARED)) << lane;
                    left &= left - 1;
                    if class == class::LOCAL {
                        break;
                    }
                }
            }
            if left == before {
                return Err(objects.fault(leader, None));
            }
            in_shared |= if class == class::SHARED { before & !left } else { 0 };
        }

        for lane in lanes(if access.strong { mask } else { in_shared }) {
            self.track(attempt(lane), reads, access.strong, changed >> lane & 1 == 1)?;
        }
        Ok(())
    }

    /// Tells the race check of an access that was strong, or to shared memory.
    #[inline]
    fn track(&mut self, attempt: Attempt, reads: bool, strong: bool, changed: bool) -> Result<()> {
        let Attempt { lane, address, size, writes } = attempt;
        let thread = self.thread(lane);
        let Common { shared, order, .. } = self.block;
        if strong && reads {
            order.observe(thread, address);
        }
        let pc = self.path.pc as u32 - 1;
        let stamp = Stamp { time: order.now(), pc, thread: thread as u16, strong, writes };
        if self.grid.check_shared
            && let Err(hazard) = shared.record(address, size, stamp, reads, changed, order)
        {
            return Err(self.objects().0.fault(attempt, Some(hazard)));
        }
        if strong && writes {
            order.publish(thread, address);
        }
        Ok(())
    }

    /// The memory that the path can name, and beside it the rows of its frame.
    #[inline]
    pub fn objects(&mut self) -> (Objects<'_>, &mut [Row]) {
        let Warp { index, rows, local, .. } = self.warp;
        let (grid, block, frame) = (&*self.grid, &*self.block, self.path.frame);
        (
            Objects { grid, block, warp: *index, local, local_end: frame.local_end() },
            &mut rows[frame.rows..],
        )
    }
}
