//! Keeps work in program order, on whichever stream or thread.
//!
//! All work on a stream starts with an [`Order`], which alone gives the driver's handle.
//!
//! | module | job |
//! | --- | --- |
//! | [`events`] | What we assume of cudarc |
//! | [`buffer`] | Orders the uses of a buffer, by its events |
//! | [`ledger`] | Orders what those events miss: module variables, and reads that they have lost |
//! | [`deferred`] | Lets a queue's pending launches go first |
//! | [`per_thread`], [`thread_exit`] | Makes the per-thread streams act as one, and end safely |
//! | [`replays`] | Counts the launches of graphs, and knows when they end |
//! | [`holds`], [`in_flight`], [`owned`] | Keeps things for as long as the device needs them |

mod access;
mod buffer;
pub(crate) mod deferred;
pub(crate) mod events;
mod holds;
mod in_flight;
mod ledger;
mod owned;
mod per_thread;
mod replays;
mod thread_exit;

use std::cell::Cell;
use std::fmt::Display;

pub(crate) use access::{Access, Resource, merge};
pub(crate) use buffer::{Borrowed, Uses, check_context};
pub(crate) use holds::{Hold, Holds};
pub(crate) use in_flight::InFlight;
pub(crate) use owned::Owned;
use per_thread::Turn;
pub(crate) use replays::wait_for_replays;
pub(crate) use triple_chevron_ptx::analysis::Usage;

use self::deferred::Flush;
use self::events::raw;
use crate::driver::{Context, Event, Stream};
use crate::error::{Result, bail};
use crate::interop::CudaStream;

/// A stream that is ready for work, until that work has been enqueued.
///
/// Its context is current, its deferred launches have gone first, and the thread has its turn.
///
/// | made by | reports a failure that cudarc has deferred | submits the deferred launches |
/// | --- | --- | --- |
/// | `begin`, `uncaptured`, `after` | yes | yes |
/// | `for_cleanup` | no | yes |
/// | `for_queue` | yes | no |
/// | `for_borrower` | no | no |
pub(crate) struct Order<'s> {
    pub stream: &'s CudaStream,
    /// Whether the stream is being captured, once the driver has been asked.
    capturing: Cell<Option<bool>>,
    /// The stream's id, likewise.
    id: Cell<Option<u64>>,
    _turn: Option<Turn>,
}

impl<'s> Order<'s> {
    /// It also reports a failure that cudarc has deferred.
    #[inline(always)]
    pub fn begin(stream: &'s CudaStream) -> Result<Self> {
        Self::after(stream, Flush::Launch)
    }

    /// The same for a caller that is no launch, and tells a queue's statistics what it is.
    #[inline(always)]
    pub fn after(stream: &'s CudaStream, cause: Flush) -> Result<Self> {
        Context::of(stream.context()).bind()?;
        deferred::submit(stream, cause)?;
        Self::in_turn(stream)
    }

    /// For work that has to run rather than be captured. `refusal` says what cannot be done otherwise.
    pub fn uncaptured(stream: &'s CudaStream, refusal: &str) -> Result<Self> {
        Self::begin(stream)?.refuse_capture(refusal)
    }

    /// For a call that cannot return an error, and so leaves one of cudarc's for the next call.
    pub fn for_cleanup(stream: &'s CudaStream, cause: Flush) -> Result<Self> {
        Context::of(stream.context()).bind_for_cleanup()?;
        deferred::submit(stream, cause)?;
        Self::in_turn(stream)
    }

    /// Leaves the deferred launches where they are, for their queue or for work that is not after them.
    #[inline]
    pub fn for_queue(stream: &'s CudaStream) -> Result<Self> {
        Context::of(stream.context()).bind()?;
        Self::in_turn(stream)
    }

    /// Both of the last two, as for the stream that another library passes to `device_ptr`.
    pub fn for_borrower(stream: &'s CudaStream) -> Result<Self> {
        if events::is_without_events(stream) {
            return Ok(Self {
                stream,
                capturing: Cell::new(Some(true)),
                id: Cell::new(None),
                _turn: None,
            });
        }
        Context::of(stream.context()).bind_for_cleanup()?;
        Self::in_turn(stream)
    }

    /// The context is current.
    #[inline]
    fn in_turn(stream: &'s CudaStream) -> Result<Self> {
        Ok(Self {
            stream,
            capturing: Cell::new(None),
            id: Cell::new(None),
            _turn: Turn::take(stream)?,
        })
    }

    /// Follows what other threads have enqueued since this began, and has them follow its work so far.
    #[inline]
    pub fn renew_turn(&self) -> Result<()> {
        Turn::take(self.stream).map(drop)
    }

    #[inline]
    pub fn raw(&self) -> Stream<'s> {
        raw(self.stream)
    }

    #[inline]
    pub fn context(&self) -> &'s Context {
        Context::of(self.stream.context())
    }

    #[inline]
    pub fn is_capturing(&self) -> Result<bool> {
        let capturing = match self.capturing.get() {
            Some(known) => known,
            None => self.raw().is_capturing()?,
        };
        self.capturing.set(Some(capturing));
        Ok(capturing)
    }

    /// Tells the stream from all others, also from earlier ones with its handle. Asking ruins a capture.
    pub fn id(&self) -> Result<u64> {
        let id = self.id.get().map_or_else(|| self.raw().id(), Ok)?;
        self.id.set(Some(id));
        Ok(id)
    }

    /// Whether an event can be recorded for its work so far, which a capture forbids.
    pub fn can_record(&self) -> Result<bool> {
        let is_blocked = self.raw() == Stream::LEGACY && Stream::legacy_is_blocked()?;
        Ok(!is_blocked && !self.is_capturing()?)
    }

    #[inline]
    pub fn refuse_capture(self, refusal: impl Display) -> Result<Self> {
        if self.is_capturing()? {
            bail!(Unsupported, "{refusal} while its stream is being captured");
        }
        Ok(self)
    }

    /// Waits for the work so far, unless it is only being captured.
    #[cold]
    pub fn synchronize(&self) -> Result<()> {
        if self.is_capturing()? { Ok(()) } else { self.raw().synchronize() }
    }

    /// Makes the context current again after the user's own code, which may also have begun or
    /// ended a capture.
    pub fn resume(&self) -> Result<()> {
        self.capturing.set(None);
        self.context().bind_for_cleanup()
    }

    /// Runs work from before this stream's capture on another stream, after `event`, and waits for it.
    pub fn outside_capture(
        &self,
        event: Event<'_>,
        work: impl FnOnce(&Order<'_>) -> Result<()>,
    ) -> Result<()> {
        Stream::with_temporary(|other| {
            other.wait(event)?;
            // SAFETY: the stream outlives this value, which nobody can clone.
            let stream = unsafe { self.stream.context().wrap_borrowed_stream(other.raw().cast()) };
            work(&Order::in_turn(&stream)?).and(other.synchronize())
        })
    }
}
