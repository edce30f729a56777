//! Orders a stream's use of a buffer against all other uses.
//!
//! A buffer's *home* is the stream that allocated it and will free it. cudarc relies on two things:
//! while the buffer is tracked, its events cover all uses so far; while it is not, its home does.
//! These rules keep both true, whenever tracking starts or stops.
//!
//! 1. **Wait first.** Work waits for the buffer's events, and is not enqueued if a wait has failed.
//! 2. **Decide last.** Whether to record is decided after the work has been enqueued. Tracking that
//!    starts later than that waits for the work by itself.
//! 3. **A record covers the one it replaces.** Readers share an event, and so do the writers of
//!    split views. So the stream waits for the event again, and records it, under one lock.
//! 4. **A home that may be left untracked keeps up.** Unless the home is a created stream that is
//!    tracking, work elsewhere waits for the home, and the home waits for that work.
//! 5. **Per-thread streams take turns,** as if they were one stream. See [`per_thread`](super::per_thread).
//! 6. **Every use is finished,** also after an error or a panic. If it cannot be recorded, the host
//!    waits for it.
//! 7. **Captured work touches no event.** A captured stream may not wait for an event from outside,
//!    and one that is recorded inside is of no use afterwards.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex};

use super::argument::Borrowed;
use super::events::{self, is_tracking, raw};
use super::per_thread::Turn;
use super::thread_exit::wait_at_exit;
use crate::context::Context;
use crate::driver::{Event, Stream};
use crate::error::{Result, bail};
use crate::interop::CudaStream;
use crate::queue::registry;
use crate::sync::lock;

/// Refuses a buffer that lives on `home` if work on `stream` cannot reach it.
#[inline]
pub(crate) fn check_context(name: &str, home: &CudaStream, stream: &CudaStream) -> Result<()> {
    let own = Context::of(home.context());
    let wanted = Context::of(stream.context());
    match (own.ordinal(), wanted.ordinal()) {
        _ if own.raw() == wanted.raw() => Ok(()),
        (has, wants) if has == wants => {
            bail!(Argument, "`{name}` belongs to another context of device {has} than the stream")
        }
        (has, wants) => bail!(
            Argument,
            "`{name}` is on device {has}, but the stream is on device {wants}; copy it over first"
        ),
    }
}

/// Orders one piece of work on a stream, whose context is current. It lives until that is enqueued.
pub(crate) struct Order<'s> {
    pub stream: &'s CudaStream,
    /// Whether the stream is being captured, once the driver has been asked.
    capturing: Cell<Option<bool>>,
    _turn: Option<Turn>,
}

impl<'s> Order<'s> {
    /// Launches that wait in a queue of this stream go first.
    #[inline]
    pub fn begin(stream: &'s CudaStream) -> Result<Self> {
        registry::flush_stream(stream)?;
        Ok(Self { stream, capturing: Cell::new(None), _turn: take_turn(stream)? })
    }

    /// Runs `work`, which enqueues a use of the buffer at the address that it is given.
    ///
    /// `work` calls [`events::check_waits`] before it enqueues anything.
    #[inline]
    pub fn using<T>(
        &self,
        buffer: &mut dyn Borrowed,
        work: impl FnOnce(u64) -> Result<T>,
    ) -> Result<T> {
        let is_own_stream = std::ptr::eq(&**buffer.stream(), self.stream);
        let mut pending = Use {
            order: self,
            other_home: (!is_own_stream).then(|| buffer.stream().clone()),
            shares_event: buffer.shares_event(),
            stage: Stage::Finished,
        };
        if pending.is_tracked() && self.is_capturing()? {
            let context = Context::of(self.stream.context());
            let address = events::without_events(context, |decoy| buffer.acquire(decoy).0)?;
            pending.stage = Stage::Captured;
            return pending.around(|| work(address));
        }
        pending.wait_for_home()?;
        let (address, mut guard) = buffer.acquire(self.stream);
        pending.stage = Stage::Acquired(events::disarm(&mut guard));
        pending.around(|| work(address))
    }

    /// Waits for the work, unless it is only being captured. This stands in for a record that was left out.
    #[cold]
    pub fn synchronize(&self) -> Result<()> {
        if self.is_capturing()? { Ok(()) } else { raw(self.stream).synchronize() }
    }

    /// Makes the context current again after the user's own code, which may also have begun or
    /// ended a capture.
    pub fn resume(&self) -> Result<()> {
        self.capturing.set(None);
        Context::of(self.stream.context()).bind_for_cleanup()
    }

    #[inline]
    pub fn is_capturing(&self) -> Result<bool> {
        let capturing = match self.capturing.get() {
            Some(known) => known,
            None => raw(self.stream).is_capturing()?,
        };
        self.capturing.set(Some(capturing));
        Ok(capturing)
    }
}

#[inline]
pub(crate) fn take_turn(stream: &CudaStream) -> Result<Option<Turn>> {
    if raw(stream) != Stream::PER_THREAD {
        return Ok(None);
    }
    let context = Context::of(stream.context());
    if events::is_opted_out(stream) {
        wait_at_exit(context);
        return Ok(None);
    }
    Turn::take(context).map(Some)
}

/// One use of one buffer, from its waits to its record.
struct Use<'a> {
    order: &'a Order<'a>,
    /// The buffer's home, unless that is the very value that the work goes to.
    other_home: Option<Arc<CudaStream>>,
    shares_event: bool,
    stage: Stage<'a>,
}

enum Stage<'a> {
    /// The waits are enqueued, and this is the event to record.
    Acquired(Option<Event<'a>>),
    /// The stream was being captured, so nothing was waited for.
    Captured,
    Finished,
}

impl Use<'_> {
    #[inline]
    fn around<T>(mut self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let outcome = work();
        let finished = self.finish();
        outcome.and_then(|value| finished.map(|()| value))
    }

    #[inline]
    fn is_tracked(&self) -> bool {
        is_tracking(self.order.stream) || self.other_home.as_deref().is_some_and(is_tracking)
    }

    /// The home, if rule 4 applies to it.
    #[inline]
    fn home_to_keep_up(&self) -> Option<&CudaStream> {
        let home = self.other_home.as_deref()?;
        let stream = raw(self.order.stream);
        // The driver itself orders the legacy stream and the per-thread streams.
        let is_ordered = raw(home) == stream || raw(home).is_default() && stream.is_default();
        let stays_tracked = is_tracking(home) && !raw(home).is_default();
        (self.is_tracked() && !is_ordered && !stays_tracked).then_some(home)
    }

    #[inline]
    fn wait_for_home(&self) -> Result<()> {
        let Some(home) = self.home_to_keep_up() else { return Ok(()) };
        let stream = self.order.stream;
        let tracks_home = Arc::ptr_eq(home.context(), stream.context()) && raw(home).is_default();
        if tracks_home && follows_untracked_work(raw(stream))? {
            return Ok(());
        }
        let _turn = take_turn(home)?;
        raw(stream).join(raw(home))
    }

    #[inline]
    fn finish(&mut self) -> Result<()> {
        let stream = raw(self.order.stream);
        let recorded = match std::mem::replace(&mut self.stage, Stage::Finished) {
            Stage::Finished => Ok(()),
            Stage::Captured => self.order.synchronize(),
            Stage::Acquired(event) => self.record(event),
        };
        // If the wait fails too, the context is ruined and runs nothing more.
        recorded.inspect_err(|_| _ = stream.synchronize())
    }

    #[inline]
    fn record(&self, event: Option<Event<'_>>) -> Result<()> {
        if !self.is_tracked() || self.order.is_capturing()? {
            return Ok(());
        }
        let stream = raw(self.order.stream);
        match event {
            Some(event) if self.shares_event => record_covering(stream, event)?,
            Some(event) => stream.record(event)?,
            None => {}
        }
        let Some(home) = self.home_to_keep_up() else { return Ok(()) };
        let _turn = take_turn(home)?;
        match event {
            Some(event) => raw(home).wait(event),
            None => raw(home).join(stream),
        }
    }
}

impl Drop for Use<'_> {
    #[inline]
    fn drop(&mut self) {
        if !matches!(self.stage, Stage::Finished) {
            // The work has panicked, so there is nobody to hear of a failure.
            _ = self.order.resume();
            _ = self.finish();
        }
    }
}

/// Rule 3. The wait comes after the work, which can therefore run beside the event's other users.
pub(crate) fn record_covering(stream: Stream<'_>, event: Event<'_>) -> Result<()> {
    /// A prime, so that aligned addresses spread over all of them.
    const LOCK_COUNT: usize = 61;
    static LOCKS: [Mutex<()>; LOCK_COUNT] = [const { Mutex::new(()) }; LOCK_COUNT];
    let _lock = lock(&LOCKS[event.address() % LOCK_COUNT]);
    stream.wait(event)?;
    stream.record(event)
}

/// Makes a created stream follow all work on the default streams that no event covers, if it can.
///
/// Such work is older than the stream, which keeps tracking on. So one wait for each stream is
/// enough, and streams that share a default stream's buffers can go on running side by side.
fn follows_untracked_work(stream: Stream<'_>) -> Result<bool> {
    const REMEMBERED: usize = 61;
    const NO_STREAM: u64 = u64::MAX;
    static FOLLOWERS: [AtomicU64; REMEMBERED] = [const { AtomicU64::new(NO_STREAM) }; REMEMBERED];
    let id = stream.id()?;
    let follower = &FOLLOWERS[id as usize % REMEMBERED];
    if follower.load(Acquire) != id {
        if Stream::legacy_is_blocked()? {
            return Ok(false);
        }
        stream.join(Stream::LEGACY)?;
        follower.store(id, Release);
    }
    Ok(true)
}
