//! Operations that have been submitted and have not run.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::Work;
use crate::clock::{Clock, Lanes, Tick};
use crate::command::ThreadName;
use crate::handle::Handle;

pub struct Operation {
    pub work: Work,
    pub context: Handle,
    /// Who has submitted it.
    pub thread: ThreadName,
    /// The name of its stream.
    pub stream: Arc<str>,
    /// The channel of its stream.
    pub channel: usize,
    pub tick: Tick,
    pub after: Clock,
    /// The kernel before it in its stream, if it may start before that has ended.
    pub early_after: Option<Tick>,
    /// What pools have given out between its submission and the next.
    pub reuses: Vec<Reuse>,
}

/// A pool of the program's gives one of its allocations to a new owner.
#[derive(Clone, Copy)]
pub struct Reuse {
    pub address: u64,
    pub size: usize,
}

#[derive(Default)]
pub struct Queue {
    /// In the order of submission, so each comes after those that it waits for.
    pub pending: VecDeque<Operation>,
    /// The callbacks that could not run with those, and what waits for them, by lane. No lane is empty.
    pub blocked: BTreeMap<usize, VecDeque<Operation>>,
    /// The lane of each callback that has yet to start, in the order of submission.
    pub callback_lanes: VecDeque<usize>,
    pub held_bytes: usize,
    pub has_callback_thread: bool,
    pub lanes: Lanes,
    /// What has run.
    pub done: Clock,
    /// What the host has waited for, and so comes before anything that it submits now.
    pub awaited: Clock,
    /// What comes before every operation that has yet to run, and so cannot race any more.
    pub retired: Clock,
    /// Frees that have run since the host last waited, each with what it followed.
    pub frees: Vec<(Tick, Clock)>,
    /// How many callbacks have run, and kernels that may have waited for a flag of the host's.
    pub host_signals: u64,
    /// The devices' clock, in nanoseconds.
    pub time: u64,
}

impl Queue {
    /// How many launches of graphs have yet to run in a channel.
    pub fn replays(&self, context: Handle, channel: usize) -> usize {
        let is_counted = |operation: &&Operation| {
            matches!(operation.work, Work::Graph(_))
                && operation.context == context
                && operation.channel == channel
        };
        self.pending.iter().chain(self.blocked.values().flatten()).filter(is_counted).count()
    }

    /// Whether an operation neither is a callback nor waits for one.
    pub fn is_ready(&self, operation: &Operation) -> bool {
        !operation.work.calls_back() && self.done.covers_all(&operation.after)
    }

    /// Takes the first blocked operation of a lane.
    pub fn unblock(&mut self, lane: usize) -> Option<Operation> {
        let operations = self.blocked.get_mut(&lane)?;
        let first = operations.pop_front();
        if operations.is_empty() {
            self.blocked.remove(&lane);
        }
        first
    }

    /// Takes a blocked operation whose callbacks have all run.
    pub fn unblock_ready(&mut self) -> Option<Operation> {
        let (&lane, _) = self.blocked.iter().find(|(_, waiting)| self.is_ready(&waiting[0]))?;
        self.unblock(lane)
    }
}
