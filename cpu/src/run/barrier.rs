//! A block's sixteen barriers.

use std::cell::OnceCell;
use std::rc::Rc;

use super::order::{Clock, Order};
use crate::error::{ErrorKind, Result};
use crate::lanes::{Mask, WARP};

/// What a waiting path holds. It is filled in when the barrier completes.
pub type Ticket = Rc<OnceCell<Outcome>>;

pub struct Outcome {
    /// What its threads now know, unless they were the whole block.
    pub clock: Option<Clock>,
    pub threads: u32,
    /// How many of the threads came with a predicate that held.
    pub ayes: u32,
}

#[derive(Default)]
pub struct Barriers {
    /// The lanes of each warp that have not exited.
    live: Vec<Mask>,
    pending: Vec<Pending>,
}

/// A barrier that some threads have reached.
struct Pending {
    id: u32,
    /// How many warps it waits for, if not the whole block.
    warps: Option<usize>,
    arrived: Vec<Mask>,
    ayes: u32,
    clock: Option<Clock>,
    ticket: Ticket,
}

impl Barriers {
    pub fn reset(&mut self, threads: usize) {
        let lanes = |start| Mask::MAX >> WARP.saturating_sub(threads - start);
        self.live.clear();
        self.live.extend((0..threads).step_by(WARP).map(lanes));
        self.pending.clear();
    }

    pub fn live(&self, warp: usize) -> Mask {
        self.live[warp]
    }

    pub fn arrive(
        &mut self,
        id: u32,
        threads: Option<u32>,
        warp: usize,
        mask: Mask,
        ayes: Mask,
        order: &mut Order,
    ) -> Result<Ticket> {
        if id >= 16
            || threads.is_some_and(|threads| threads == 0 || !threads.is_multiple_of(WARP as u32))
        {
            let message = "a barrier needs a number below 16, and a count that is a multiple of 32";
            return Err(ErrorKind::Deadlock.because(message));
        }
        let warps = threads.map(|n| n as usize / WARP).filter(|&warps| warps != self.live.len());
        let index = self.pending.iter().position(|pending| pending.id == id).unwrap_or_else(|| {
            let (arrived, clock) = (vec![0; self.live.len()], None);
            self.pending.push(Pending {
                id,
                warps,
                arrived,
                ayes: 0,
                clock,
                ticket: Ticket::default(),
            });
            self.pending.len() - 1
        });
        let pending = &mut self.pending[index];
        pending.arrived[warp] |= mask;
        pending.ayes += ayes.count_ones();
        // When a count is given, some threads may be arriving without waiting, and going on.
        if threads.is_some() {
            let clock = pending.clock.get_or_insert_with(|| order.nothing());
            order.release(warp, mask, clock);
        }
        let ticket = pending.ticket.clone();
        self.complete(order);
        Ok(ticket)
    }

    /// As on the hardware, a barrier does not wait for threads that have exited.
    #[inline]
    pub fn exit(&mut self, warp: usize, mask: Mask, order: &mut Order) {
        self.live[warp] &= !mask;
        self.complete(order);
    }

    fn complete(&mut self, order: &mut Order) {
        self.pending.retain(|pending| {
            let warps = || {
                pending
                    .arrived
                    .iter()
                    .zip(&self.live)
                    .map(|(arrived, live)| (*arrived, live & !arrived))
            };
            let complete = match pending.warps {
                Some(needed) => warps().filter(|warp| matches!(warp, (1.., 0))).count() >= needed,
                None => warps().all(|(_, missing)| missing == 0),
            };
            if complete {
                if pending.clock.is_none() {
                    order.meet();
                }
                pending.ticket.get_or_init(|| Outcome {
                    clock: pending.clock.clone(),
                    threads: warps().map(|(arrived, _)| arrived.count_ones()).sum(),
                    ayes: pending.ayes,
                });
            }
            !complete
        });
    }
}
