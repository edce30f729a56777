//! Loads, stores and atomics, each checked against the object that its address belongs to.

use super::shared::{Hazard, Stamp};
use super::warp::Running;
use crate::address::{self, class};
use crate::error::{Error, ErrorKind, Result};
use crate::lanes::{Mask, Reg, Row, fill, first, lanes};
use crate::launch::{Buffer, Memory};
use crate::ops::atomic::Update;
use crate::program::{Access, Space};

/// What an instruction does to the memory that it names.
#[derive(Clone, Copy)]
struct Effect {
    reads: bool,
    writes: bool,
}

const READ: Effect = Effect {
    reads: true,
    writes: false,
};
const WRITE: Effect = Effect {
    reads: false,
    writes: true,
};
const UPDATE: Effect = Effect {
    reads: true,
    writes: true,
};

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

impl<'a> Running<'_, 'a> {
    pub fn load(&mut self, access: &Access, mask: Mask, to: &[Reg]) -> Result<()> {
        let t = access.element;
        let before = access.strong.then(|| *self.row(to[0]));
        let readers = if access.uniform {
            1 << first(mask)
        } else {
            mask
        };
        with_size!(t, SIZE => match *to {
            [to] => self.each_lane(access, SIZE, readers, READ, |rows, lane, memory, _| {
                rows[to][lane] = t.extend(memory.read(0, SIZE));
                false
            }),
            _ => self.each_lane(access, access.size, readers, READ, |rows, lane, memory, _| {
                for (i, &to) in to.iter().enumerate() {
                    rows[to][lane] = t.extend(memory.read(i * SIZE, SIZE));
                }
                false
            }),
        })?;
        if access.uniform {
            for &to in to {
                let value = self.row(to)[first(mask)];
                fill(&mut self.rows()[to], mask, |_| value);
            }
        }
        self.polled |= before.is_some_and(|before| before == *self.row(to[0]));
        Ok(())
    }

    pub fn store(&mut self, access: &Access, mask: Mask, from: &[Reg]) -> Result<()> {
        with_size!(access.element, SIZE => match *from {
            [from] => self.each_lane(access, SIZE, mask, WRITE, |rows, lane, memory, _| {
                memory.write(0, SIZE, rows[from][lane])
            }),
            _ => self.each_lane(access, access.size, mask, WRITE, |rows, lane, memory, _| {
                let write = |(i, &from): (usize, &Reg)| memory.write(i * SIZE, SIZE, rows[from][lane]);
                from.iter().enumerate().map(write).fold(false, |any, changed| any | changed)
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
        with_size!(access.element, SIZE => self.each_lane(access, SIZE, mask, UPDATE, |rows, lane, memory, shared| {
            let old = memory.read(0, SIZE);
            changed |= memory.write(0, SIZE, update(old, from.map(|from| rows[from][lane]), shared));
            to.inspect(|&to| rows[to][lane] = old);
            true
        }))?;
        self.polled |= !changed;
        Ok(())
    }

    /// Checks each lane's access, and hands its bytes to `perform`, with whether they are shared.
    /// That says whether it changed them.
    #[inline]
    fn each_lane(
        &mut self,
        access: &Access,
        size: usize,
        mut mask: Mask,
        effect: Effect,
        mut perform: impl FnMut(&mut [Row], usize, Memory<'_>, bool) -> bool,
    ) -> Result<()> {
        let (keep, window) = match access.space {
            Space::Shared => (u32::MAX.into(), address::of(class::SHARED, 0)),
            Space::Local => (u32::MAX.into(), address::of(class::LOCAL, 0)),
            Space::Generic | Space::Global => (u64::MAX, 0),
        };
        let address = |rows: &[Row], lane: usize| {
            rows[access.base][lane].wrapping_add(access.offset) & keep | window
        };

        // Usually every lane finds what it needs in the same buffer.
        let leader = address(self.rows(), first(mask));
        if let Some(&Buffer {
            address: start,
            memory,
            ..
        }) = self.buffer(leader)
            && !access.strong
            && (!effect.writes || matches!(memory, Memory::Writable(_)))
        {
            let rows = self.rows();
            let mut attempt = |lane| {
                let address = address(rows, lane);
                let bytes = memory
                    .get(address.wrapping_sub(start), size)
                    .filter(|_| aligned(address, size));
                bytes
                    .map(|bytes| perform(rows, lane, bytes, false))
                    .is_some()
            };
            let failed = match mask {
                Mask::MAX => (0..32).find(|&lane| !attempt(lane)),
                _ => lanes(mask).find(|&lane| !attempt(lane)),
            };
            mask &= failed.map_or(0, |lane| Mask::MAX << lane);
        }

        for lane in lanes(mask) {
            let (thread, address) = (self.thread(lane), address(self.rows(), lane));
            let (class, _) = address::split(address);
            // Taking the rows out lets them be written while the warp's local memory is borrowed.
            let mut rows = std::mem::take(&mut self.warp.rows);
            let changed = self
                .locate(address, size, lane)
                .filter(|memory| !effect.writes || matches!(memory, Memory::Writable(_)))
                .filter(|_| {
                    aligned(address, size)
                        && !(access.space == Space::Global && class >= class::SHARED)
                })
                .map(|memory| {
                    perform(
                        &mut rows[self.path.frame.rows..],
                        lane,
                        memory,
                        class == class::SHARED,
                    )
                });
            self.warp.rows = rows;
            let Some(changed) = changed else {
                return Err(self.fault(address, size, lane, effect.writes, None));
            };

            let block = &mut *self.block;
            if access.strong && effect.reads {
                block.order.observe(thread, address);
            }
            if let Some((.., offset)) = block.shared.find(address) {
                let offset = offset as usize;
                let (time, pc) = (block.order.now(), self.path.pc as u32 - 1);
                let stamp = Stamp {
                    time,
                    pc,
                    thread: thread as u16,
                    strong: access.strong,
                    writes: effect.writes,
                };
                if let Err(hazard) = block.shared.record(
                    offset..offset + size,
                    stamp,
                    effect.reads,
                    changed,
                    &block.order,
                ) {
                    return Err(self.fault(address, size, lane, effect.writes, Some(hazard)));
                }
            }
            if access.strong && effect.writes {
                block.order.publish(thread, address);
            }
        }
        Ok(())
    }

    /// The argument, parameter or module variable that `address` is in or near.
    #[inline]
    fn buffer(&self, address: u64) -> Option<&'a Buffer<'a>> {
        match address::split(address) {
            (class::BUFFER, index) => self.grid.buffers.get(index),
            (class::PARAM, index) => self.grid.params.get(index),
            (class::GLOBAL | class::CONST, index) => self.grid.variables.get(index),
            _ => None,
        }
    }

    /// The object of any kind that `address` is in or near.
    #[inline]
    fn object(&self, address: u64, lane: usize) -> Option<Buffer<'_>> {
        match address::split(address) {
            (class::SHARED, _) => {
                let (index, bytes, offset) = self.block.shared.find(address)?;
                Some(Buffer {
                    name: &self.grid.program.shared[index].name,
                    address: address.wrapping_add_signed(bytes.start as i64 - offset),
                    memory: Memory::Writable(&self.block.shared.bytes[bytes]),
                })
            }
            (class::LOCAL, _) => Some(Buffer {
                name: "local memory",
                address: address::of(class::LOCAL, 0),
                memory: Memory::Writable(&self.warp.local[lane][..self.path.frame.local_end()]),
            }),
            _ => self.buffer(address).copied(),
        }
    }

    #[inline]
    fn locate(&self, address: u64, size: usize, lane: usize) -> Option<Memory<'_>> {
        let object = self.object(address, lane)?;
        object
            .memory
            .get(address.wrapping_sub(object.address), size)
    }

    /// Reads on behalf of `printf` or `assert`.
    pub fn peek(&self, address: u64, size: usize, lane: usize) -> Result<u64> {
        let memory = self.locate(address, size, lane);
        Ok(memory
            .ok_or_else(|| self.fault(address, size, lane, false, None))?
            .read(0, size))
    }

    /// Explains why an access was refused.
    #[cold]
    fn fault(
        &self,
        address: u64,
        size: usize,
        lane: usize,
        writes: bool,
        hazard: Option<Hazard>,
    ) -> Error {
        use ErrorKind::*;
        let verb = |writes| if writes { "write" } else { "read" };
        let access = format!("a {size}-byte {}", verb(writes));
        let Some(object) = self.object(address, lane) else {
            let place = if address < 1 << 32 {
                "through a null pointer"
            } else {
                "outside every argument"
            };
            let error = OutOfBounds.because(format_args!("{access} at {address:#x} is {place}"));
            return self.block.blame(self.thread(lane), error);
        };
        let (kind, problem) = match (hazard, self.locate(address, size, lane)) {
            (Some(Hazard::Uninitialized), _) => (
                Uninitialized,
                "finds shared memory that no thread has written yet".into(),
            ),
            (Some(Hazard::Race(other)), _) => {
                let [x, y, z] = self.block.thread_index(other.thread.into());
                let (verb, place) = (
                    verb(other.writes),
                    &self.grid.program.code[other.pc as usize].place,
                );
                (
                    Race,
                    format!(
                        "races with a {verb} by thread ({x}, {y}, {z}) at {place}, with no barrier between"
                    ),
                )
            }
            (_, None) => (
                OutOfBounds,
                format!("is outside its {} bytes", object.memory.len()),
            ),
            _ if !aligned(address, size) => (Misaligned, format!("is not aligned to {size} bytes")),
            (_, Some(Memory::ReadOnly(_))) => (ReadOnly, "is to read-only memory".into()),
            _ => (OutOfBounds, "was meant for global memory".into()),
        };
        let (name, offset) = (object.name, address.wrapping_sub(object.address) as i64);
        let error = kind.because(format_args!(
            "{access} at offset {offset} of `{name}` {problem}"
        ));
        self.block
            .blame(self.thread(lane), error.within(name, offset))
    }
}

#[inline]
fn aligned(address: u64, size: usize) -> bool {
    address as usize & (size - 1) == 0
}
