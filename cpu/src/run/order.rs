//! Which of a block's accesses happen before which, by vector clocks.
//!
//! Threads that have synchronised know the same things, so they share one clock.

use std::iter;
use std::rc::Rc;

use crate::lanes::{Mask, WARP, lanes};

/// For each thread, the time up to which its accesses are known to have happened.
pub type Clock = Rc<[u32]>;

/// Addresses share this many mailboxes. A collision can hide a race, but never invents one.
const MAILBOXES: usize = 61;

#[derive(Default)]
pub struct Order {
    /// Advances at each synchronisation.
    now: u32,
    /// When the whole block last met. Every thread knows of all that came before.
    met: u32,
    known: Vec<Clock>,
    /// What each thread knew at its last fence, and when that was.
    fenced: Vec<Option<(Clock, u32)>>,
    /// What strong writes that followed a fence have passed on to whoever reads them.
    mailboxes: Vec<Clock>,
}

impl Order {
    /// With no threads, it tracks nothing.
    pub fn new(threads: usize) -> Self {
        let known = vec![iter::repeat_n(0, threads).collect(); threads];
        Self { now: 1, known, ..Self::default() }
    }

    pub fn now(&self) -> u32 {
        self.now
    }

    /// Whether what `other` did at `time` happens before all that `thread` does from now on.
    #[inline]
    pub fn precedes(&self, other: usize, time: u32, thread: usize) -> bool {
        time <= self.met || other == thread || time <= self.known[thread][other]
    }

    pub fn nothing(&self) -> Clock {
        iter::repeat_n(0, self.known.len()).collect()
    }

    /// `__syncthreads`.
    pub fn meet(&mut self) {
        self.met = self.tick();
    }

    fn tick(&mut self) -> u32 {
        let then = self.now;
        self.now = then.saturating_add(1);
        then
    }

    fn threads(&self, warp: usize, mask: Mask) -> impl Iterator<Item = usize> + use<> {
        lanes(if self.known.is_empty() { 0 } else { mask }).map(move |lane| warp * WARP + lane)
    }

    /// Adds all that these lanes have done, or know of, to `clock`.
    pub fn release(&mut self, warp: usize, mask: Mask, clock: &mut Clock) {
        let (clock, now) = (Rc::make_mut(clock), self.tick());
        let mut joined = None;
        for thread in self.threads(warp, mask) {
            let known = &self.known[thread];
            if joined.replace(Rc::as_ptr(known).addr()) != Some(Rc::as_ptr(known).addr()) {
                join(clock, known);
            }
            clock[thread] = now;
        }
    }

    /// Gives these lanes a clock into which they have been released.
    pub fn adopt(&mut self, warp: usize, mask: Mask, clock: &Clock) {
        self.threads(warp, mask).for_each(|thread| self.known[thread] = clock.clone());
    }

    /// `__syncwarp`.
    pub fn synchronize(&mut self, warp: usize, mask: Mask) {
        let mut clock = self.nothing();
        self.release(warp, mask, &mut clock);
        self.adopt(warp, mask, &clock);
    }

    pub fn fence(&mut self, warp: usize, mask: Mask) {
        let now = self.tick();
        self.fenced.resize(self.known.len(), None);
        for thread in self.threads(warp, mask) {
            self.fenced[thread] = Some((self.known[thread].clone(), now));
        }
    }

    /// A strong write passes on what came before the thread's last fence.
    pub fn publish(&mut self, thread: usize, address: u64) {
        let Some(Some((known, time))) = self.fenced.get(thread) else {
            return;
        };
        if self.mailboxes.is_empty() {
            self.mailboxes = vec![self.nothing(); MAILBOXES];
        }
        let mailbox = &mut self.mailboxes[address as usize % MAILBOXES];
        if mailbox[thread] < *time {
            let mailbox = Rc::make_mut(mailbox);
            join(mailbox, known);
            mailbox[thread] = *time;
        }
    }

    /// A strong read learns what was passed on at its address.
    pub fn observe(&mut self, thread: usize, address: u64) {
        let Some(mailbox) = self.mailboxes.get(address as usize % MAILBOXES) else {
            return;
        };
        join(Rc::make_mut(&mut self.known[thread]), mailbox);
    }
}

fn join(clock: &mut [u32], other: &[u32]) {
    clock.iter_mut().zip(other).for_each(|(time, other)| *time = (*time).max(*other));
}
