//! When the operations in the queue run.
//!
//! They run, one at a time, when the host waits for any of them. So a program that looks at pinned
//! memory without waiting sees stale bytes every time. Only host callbacks need no wait: a thread
//! of their own runs them, with what comes before them.

use crate::clock::Clock;
use crate::machine::{self, Driver};
use crate::work::{Operation, Work};

/// How many operations may wait. Past that they run, as a GPU's full queue blocks the host.
const DEPTH: usize = 1024;
/// How many bytes they may keep from being freed.
const HELD_BYTES: usize = 256 << 20;

impl Driver {
    pub fn enqueue(&mut self, operation: Operation) {
        self.queue.held_bytes += match &operation.work {
            Work::Copy(copy) => copy.held_bytes(),
            Work::Free(address) => self.memory.starting_at(*address).map_or(0, |freed| freed.size),
            _ => 0,
        };
        let calls_back = operation.work.calls_back();
        self.queue.callback_lanes.extend(calls_back.then_some(operation.tick.lane));
        self.queue.pending.push_back(operation);
        if calls_back && !std::mem::replace(&mut self.queue.has_callback_thread, true) {
            let number = self.number;
            std::thread::spawn(move || machine::lock(number).run_callbacks());
        }
        if self.queue.pending.len() >= DEPTH || self.queue.held_bytes >= HELD_BYTES {
            self.run_ready();
        }
    }

    /// Blocks the host until the operations of `clock` have run.
    pub fn wait_for(&mut self, clock: &Clock) {
        while !self.poll(clock) {
            self.await_progress();
        }
    }

    /// Answers a program that asks whether the operations of `clock` have run. If they have not, they
    /// run now, but the answer is no. So a program that ignores the answer has ordered nothing.
    pub fn query(&mut self, clock: &Clock) -> bool {
        if self.queue.done.covers_all(clock) {
            return self.poll(clock);
        }
        self.run_ready();
        false
    }

    /// Says whether the operations of `clock` have run, after running what no callback holds up.
    fn poll(&mut self, clock: &Clock) -> bool {
        self.run_ready();
        let queue = &mut self.queue;
        let is_done = queue.done.covers_all(clock);
        if is_done {
            queue.awaited.join(clock);
            // Programs seldom wait for a stream's last free, and its lane would never be used again.
            for (free, after) in std::mem::take(&mut queue.frees) {
                if queue.awaited.covers_all(&after) {
                    queue.awaited.add(free);
                }
            }
        }
        if queue.pending.is_empty() && !queue.has_callback_thread {
            queue.retired.clone_from(&queue.awaited);
        }
        is_done
    }

    /// Runs each operation that neither is a callback nor waits for one. The lock is never let go.
    pub fn run_ready(&mut self) {
        self.queue.held_bytes = 0;
        while let Some(operation) = self.queue.pending.pop_front() {
            if self.queue.is_ready(&operation) {
                self.finish(&operation);
            } else {
                self.queue.blocked.entry(operation.tick.lane).or_default().push_back(operation);
            }
        }
    }

    /// The life of the callback thread. Once all that is ready has run, the oldest callback is the
    /// first of its lane, and its predecessors have all run.
    fn run_callbacks(&mut self) {
        self.run_ready();
        while let Some(lane) = self.queue.callback_lanes.pop_front() {
            let callback = self.queue.unblock(lane).expect("a callback is never ready");
            self.finish(&callback);
            while let Some(operation) = self.queue.unblock_ready() {
                self.finish(&operation);
            }
            self.run_ready();
            self.announce_progress();
        }
        self.queue.has_callback_thread = false;
    }

    fn finish(&mut self, operation: &Operation) {
        self.run(operation);
        self.queue.done.add(operation.tick);
        // Only a graph's allocation outlives its free, and can race with it later.
        if matches!(operation.work, Work::Free(address) if self.memory.starting_at(address).is_none())
            && self.queue.frees.len() < DEPTH
        {
            self.queue.frees.push((operation.tick, operation.after.clone()));
        }
        for reuse in &operation.reuses {
            self.memory.reuse(reuse.address, reuse.size);
        }
    }
}
