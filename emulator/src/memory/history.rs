//! Who has used which bytes of an allocation, and whether anything ordered them.
//!
//! Uses are kept by lane, in order. A new one is compared only with the tail of each lane that it
//! does not follow, and in a program without races those tails are mostly empty.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use triple_chevron_cpu::Accesses;

use crate::clock::{Clock, Moment, Stamp, StampLane};

/// How many of a lane's latest uses are searched for one that a new use repeats.
const REPEAT_WINDOW: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
    Allocate,
    Free,
}

impl Access {
    fn only_reads(self) -> bool {
        matches!(self, Self::Read | Self::AtomicRead)
    }

    fn conflicts_with(self, other: Self) -> bool {
        let is_atomic = |access| matches!(access, Self::AtomicRead | Self::AtomicWrite);
        !(self.only_reads() && other.only_reads() || is_atomic(self) && is_atomic(other))
    }
}

/// What one operation did, in one way, to one allocation.
pub struct Use {
    access: Access,
    /// Offsets, in order.
    ranges: Vec<Range<usize>>,
    stamp: Stamp,
    operation: Arc<str>,
    /// For a kernel, the parameter that points into the allocation.
    pub parameter: Option<usize>,
    /// For a kernel, which instruction used each byte.
    pub instructions: Option<Accesses>,
}

impl Use {
    pub fn new(
        access: Access,
        ranges: Vec<Range<usize>>,
        moment: Moment<'_>,
        operation: &Arc<str>,
    ) -> Self {
        let operation = operation.clone();
        Self { access, ranges, stamp: moment.stamp, operation, parameter: None, instructions: None }
    }

    pub fn whole(access: Access, size: usize, moment: Moment<'_>, operation: &Arc<str>) -> Self {
        Self::new(access, std::iter::once(0..size).collect(), moment, operation)
    }

    pub fn only_reads(&self) -> bool {
        self.access.only_reads()
    }

    /// The first bytes that both have used.
    fn overlap(&self, other: &Self) -> Option<Range<usize>> {
        let mut ours = self.ranges.iter().peekable();
        let mut theirs = other.ranges.iter().peekable();
        while let (Some(a), Some(b)) = (ours.peek(), theirs.peek()) {
            let common = a.start.max(b.start)..a.end.min(b.end);
            if !common.is_empty() {
                return Some(common);
            }
            if a.end <= b.end {
                ours.next()
            } else {
                theirs.next()
            };
        }
        None
    }

    /// "kernel `scale` on stream 1 writes them through parameter 2, at scale.cu:4 (PTX line 30)"
    fn describe(&self, offset: usize) -> String {
        let verb = match self.access {
            Access::Read | Access::AtomicRead => "reads",
            Access::Write | Access::AtomicWrite => "writes",
            Access::Allocate => "provides",
            Access::Free => "releases",
        };
        let mut text = format!("{} {verb} them", self.operation);
        if let Some(index) = self.parameter {
            text += &format!(" through parameter {}", index + 1);
        }
        if let Some(place) = self.instructions.as_ref().and_then(|all| all.place(offset)) {
            text += &format!(", at {place}");
        }
        text
    }
}

/// Two uses that nothing orders.
pub struct Race {
    pub bytes: Range<usize>,
    pub uses: [String; 2],
    pub involves_free: bool,
    /// Whether the second is a kernel that starts before the first has ended.
    pub starts_early: bool,
}

#[derive(Default)]
pub struct History(BTreeMap<StampLane, VecDeque<Use>>);

impl History {
    /// Adds the use of the operation at `moment`, and forgets those of `retired` operations.
    pub fn add(&mut self, new: Use, moment: Moment<'_>, retired: &Clock) -> Result<(), Race> {
        self.0.retain(|_, uses| {
            while uses.front().is_some_and(|old| retired.covers(old.stamp.operation)) {
                uses.pop_front();
            }
            !uses.is_empty()
        });
        self.0.values().try_for_each(|uses| check(uses, &new, moment))?;
        // Whatever races with a use also races with a later one of the same bytes, so a loop that
        // never waits needs no more memory as it goes on.
        let uses = self.0.entry(new.stamp.lane()).or_default();
        let repeats = |old: &Use| {
            old.access == new.access && moment.follows(old.stamp) && old.ranges == new.ranges
        };
        if let Some(distance) = uses.iter().rev().take(REPEAT_WINDOW).position(repeats) {
            uses.remove(uses.len() - 1 - distance);
        }
        uses.push_back(new);
        Ok(())
    }
}

fn check(lane: &VecDeque<Use>, new: &Use, moment: Moment<'_>) -> Result<(), Race> {
    let tail = lane.partition_point(|old| {
        moment.follows(old.stamp)
            && !moment.overlapped.iter().any(|kernel| kernel.leads_up_to(old.stamp))
    });
    for old in lane.range(tail..).rev() {
        if old.access.conflicts_with(new.access)
            && let Some(bytes) = old.overlap(new)
            && !moment.follows(old.stamp)
        {
            return Err(Race {
                uses: [old, new].map(|used| used.describe(bytes.start)),
                bytes,
                involves_free: [old.access, new.access].contains(&Access::Free),
                starts_early: moment.overlapped.contains(&old.stamp),
            });
        }
    }
    Ok(())
}
