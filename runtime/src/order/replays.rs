//! The launches of graphs that may still be under way in a context.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use super::events::raw;
use super::{InFlight, Order};
use crate::driver::graph::Executable;
use crate::driver::{Context, Event, PerDriverContext, Stream};
use crate::error::Result;
use crate::interop::CudaStream;
use crate::sync::lock;

/// Driver 580 crashes if a kernel faults while a launch waits for room on its hardware channel.
/// A channel holds 56 launches, and any streams of a context may share one.
const MAX_IN_FLIGHT: usize = 48;

const PAUSE: Duration = Duration::from_micros(20);

#[derive(Default)]
struct Replays {
    /// Each has the handle of its stream, which unlike the id is known during a capture.
    launched: InFlight<usize>,
    /// How many have been given room, and are being launched outside the lock.
    starting: usize,
}

impl Order<'_> {
    /// Launches a graph, once its context has room for another. The stream is not being captured.
    ///
    /// # Safety
    /// As for [`Executable::launch`].
    pub unsafe fn replay(&self, graph: &mut Executable) -> Result<()> {
        reserve_room(self.context())?;
        // SAFETY: the caller's promise.
        let outcome = unsafe { graph.launch(self.raw()) };
        let mut replays = replays_in(self.context())?;
        replays.starting -= 1;
        outcome?;
        // The graph has been launched, so a failure to count it must not look like one to launch it.
        if replays.launched.push(self, self.raw().address()).is_err() {
            _ = self.synchronize();
        }
        Ok(())
    }

    /// Makes the stream, which is not being captured, follow its replays so far.
    ///
    /// Only the per-thread stream has to wait, since another thread may have launched them.
    pub fn follow_replays(&self) -> Result<()> {
        if self.raw() != Stream::PER_THREAD {
            return Ok(());
        }
        last_replays(self.stream)?.try_for_each(|event| self.raw().wait(event))
    }

    /// Has `record` put the stream's replays so far into events. In a capture, the host waits for them instead.
    pub fn record_replays(&self, record: impl FnOnce() -> Result<()>) -> Result<()> {
        if !self.can_record()? {
            return wait_for_replays(self.stream);
        }
        self.follow_replays()?;
        record()
    }
}

/// Waits until the context has room for another replay, and counts that as starting.
fn reserve_room(context: &Context) -> Result<()> {
    loop {
        let mut replays = replays_in(context)?;
        let is_full = replays.launched.len() + replays.starting >= MAX_IN_FLIGHT;
        if !is_full || replays.launched.retire()? > 0 {
            replays.starting += 1;
            return Ok(());
        }
        drop(replays);
        std::thread::sleep(PAUSE);
    }
}

/// Makes the host wait for a stream's replays. It leaves alone a capture, and a failure that cudarc has deferred.
pub(crate) fn wait_for_replays(stream: &CudaStream) -> Result<()> {
    Context::of(stream.context()).bind_for_cleanup()?;
    last_replays(stream)?.try_for_each(Event::synchronize)
}

/// An event after the last replay on this stream, or on that of each thread. It may hold a later one too.
fn last_replays(stream: &CudaStream) -> Result<impl Iterator<Item = Event<'static>>> {
    let replays = replays_in(Context::of(stream.context()))?;
    let own = replays.launched.newest_first().filter(|entry| entry.value == raw(stream).address());
    let mut last = Vec::from_iter(own.map(|entry| (entry.stream, entry.event)));
    last.sort_by_key(|(id, _)| *id);
    last.dedup_by_key(|(id, _)| *id);
    Ok(last.into_iter().map(|(_, event)| event))
}

fn replays_in(context: &Context) -> Result<MutexGuard<'_, Replays>> {
    static ALL: PerDriverContext<Mutex<Replays>> = PerDriverContext::new();
    Ok(lock(ALL.get(context, || Ok(Mutex::default()))?))
}
