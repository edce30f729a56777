//! A block's shared memory, with the history that finds races and uninitialised reads.

use std::cell::Cell;
use std::ops::Range;

use super::order::Order;
use crate::address;
use crate::lanes::WARP;
use crate::program::Program;

pub struct Shared {
    pub bytes: Vec<Cell<u8>>,
    /// Where each of the program's variables is, and the offset that its address counts from.
    variables: Vec<(Range<usize>, usize)>,
    /// One for each granule.
    history: Vec<History>,
    granule_bits: u32,
}

/// One thread's access. The default, at time zero, precedes everything.
#[derive(Clone, Copy, Default)]
pub struct Stamp {
    pub time: u32,
    pub pc: u32,
    pub thread: u16,
    pub strong: bool,
    pub writes: bool,
}

pub enum Hazard {
    Uninitialized,
    Race(Stamp),
}

#[derive(Clone, Copy, Default)]
struct History {
    reads: Recent,
    writes: Recent,
}

/// The latest access, and one that was concurrent with it: from another warp if there was any,
/// because a `__syncwarp` will not order that. Forgetting the rest can only hide a race.
#[derive(Clone, Copy, Default)]
struct Recent([Stamp; 2]);

impl Shared {
    pub fn new(program: &Program, dynamic: usize) -> Self {
        let start = program.static_shared.next_multiple_of(program.granule);
        let size = if program.shared.is_empty() {
            0
        } else {
            start + dynamic
        };
        let place = |bytes: &Option<Range<usize>>| {
            bytes
                .clone()
                .map_or((start..size, start), |bytes| (bytes, 0))
        };
        Self {
            bytes: vec![Cell::new(0); size],
            variables: program
                .shared
                .iter()
                .map(|variable| place(&variable.bytes))
                .collect(),
            history: vec![History::default(); size.div_ceil(program.granule)],
            granule_bits: program.granule.ilog2(),
        }
    }

    /// The index and bytes of the variable that `address` is in or near, and the byte that it names.
    #[inline]
    pub fn find(&self, address: u64) -> Option<(usize, Range<usize>, i64)> {
        let (index, offset) = address::split_shared(address);
        let (bytes, origin) = self.variables.get(index)?;
        Some((index, bytes.clone(), *origin as i64 + offset))
    }

    pub fn reset(&mut self) {
        self.history.fill(History::default());
    }

    /// Records an access to `bytes`. Threads may race to write a value that is already there.
    #[inline]
    pub fn record(
        &mut self,
        bytes: Range<usize>,
        stamp: Stamp,
        reads: bool,
        changed: bool,
        order: &Order,
    ) -> Result<(), Hazard> {
        let concurrent = |old: &Stamp| {
            old.time > 0 && !order.precedes(old.thread.into(), old.time, stamp.thread.into())
        };
        let check = |recent: &Recent| {
            let race = recent
                .0
                .iter()
                .find(|old| !(old.strong && stamp.strong) && concurrent(old));
            race.map_or(Ok(()), |&old| Err(Hazard::Race(old)))
        };
        for history in
            &mut self.history[bytes.start >> self.granule_bits..bytes.end >> self.granule_bits]
        {
            if reads && history.writes.0[0].time == 0 {
                return Err(Hazard::Uninitialized);
            }
            if reads || changed {
                check(&history.writes)?;
            }
            if stamp.writes {
                check(&history.reads)?;
            }
            let Recent([latest, other]) = if stamp.writes {
                &mut history.writes
            } else {
                &mut history.reads
            };
            let same_warp = usize::from(latest.thread ^ stamp.thread) < WARP;
            if concurrent(latest) && !(same_warp && concurrent(other)) {
                *other = *latest;
            }
            *latest = stamp;
        }
        Ok(())
    }
}
