//! Makes the per-thread streams of all threads act as one stream.
//!
//! cudarc takes the per-thread handle for a single stream, and so tracks nothing for it. But it
//! means another stream on each thread, and a buffer can move between threads. So each thread counts
//! its work there, and one that finds work of others in the count first waits for it.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::thread_exit::wait_at_exit;
use crate::context::Context;
use crate::driver::Stream;
use crate::error::Result;

/// Devices beyond this many share a count, which only costs extra waits.
const DEVICES: usize = 16;

/// How often work has been put on a per-thread stream of each device. Whatever hands a buffer to
/// another thread also publishes the count, so relaxed accesses are enough.
static WORK: [AtomicU64; DEVICES] = [const { AtomicU64::new(0) }; DEVICES];

/// The work that this thread's stream is known to follow.
#[derive(Clone, Copy, PartialEq)]
struct Followed {
    context: usize,
    work: u64,
}

thread_local! {
    static FOLLOWED: [Cell<Followed>; DEVICES] =
        const { [const { Cell::new(Followed { context: 0, work: 0 }) }; DEVICES] };
}

/// One piece of work on this thread's stream. Dropping it tells the other threads.
pub(crate) struct Turn {
    device: usize,
}

impl Turn {
    /// Makes this thread's stream follow the turns of all others. The context is current.
    pub fn take(context: &Context) -> Result<Self> {
        wait_at_exit(context);
        let device = context.ordinal() % DEVICES;
        let all = Followed { context: context.raw().address(), work: WORK[device].load(Relaxed) };
        let is_behind = FOLLOWED.with(|followed| followed[device].get() != all);
        // The legacy stream waits for the per-thread streams of all threads.
        if is_behind && !Stream::legacy_is_blocked()? {
            Stream::PER_THREAD.join(Stream::LEGACY)?;
            FOLLOWED.with(|followed| followed[device].set(all));
        }
        Ok(Self { device })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        WORK[self.device].fetch_add(1, Relaxed);
        FOLLOWED.with(|followed| {
            followed[self.device].update(|known| Followed { work: known.work + 1, ..known });
        });
    }
}
