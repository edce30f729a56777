//! Orders a stream's use of a buffer against all other uses.
//!
//! A buffer's *home* is the stream that allocated it and will free it. cudarc relies on two things:
//! while the buffer is tracked, its events cover all uses so far; while it is not, its home does.
//! These rules keep both true, whenever tracking starts or stops.
//!
//! 1. **Wait first.** Work waits for the buffer's events, and is not enqueued if a wait has failed.
//! 2. **Always record,** unless the program has opted out. `fork` starts tracking without a wait for
//!    earlier work, so that work has to be in the events already.
//! 3. **A record covers the one it replaces.** Readers share an event, and so do the writers of
//!    split views. So the stream waits for the event again, and records it, under one lock.
//! 4. **A home that may be left untracked keeps up.** Unless the home is a created stream that is
//!    tracking, work elsewhere waits for the home, and the home waits for that work.
//! 5. **A read is not lost.** cudarc's own calls break rule 3, so reads go into the
//!    [`ledger`](super::ledger) too.
//! 6. **Per-thread streams take turns,** as if they were one stream. See [`per_thread`](super::per_thread).
//! 7. **Every use is finished,** also after an error or a panic. If it cannot be recorded, the host
//!    waits for it.
//! 8. **Captured work touches no event.** A captured stream may not wait for an event from outside,
//!    and one that is recorded inside is of no use afterwards.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;

use super::events::{self, are_opted_out, is_tracking, raw};
use super::ledger::Ledger;
use super::{Access, Order, Usage};
use crate::driver::{Context, Event, Stream};
use crate::error::{Result, bail};
use crate::interop::{CudaStream, SyncOnDrop};
use crate::sync::lock;

/// A borrowed buffer of any element type.
pub trait Borrowed {
    /// Its home.
    fn stream(&self) -> &Arc<CudaStream>;

    /// Its length in bytes.
    fn size(&self) -> usize;

    fn usage(&self) -> Usage;

    /// Whether others may record the event that [`acquire`](Self::acquire) gives during this borrow.
    fn shares_event(&self) -> bool;

    /// Makes `stream` wait for the buffer, as cudarc does. The guard holds the event to record.
    fn acquire<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>);
}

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

impl Order<'_> {
    /// Runs `work`, which enqueues a use of the buffer at the address that it is given.
    #[inline]
    pub fn using<T>(
        &self,
        buffer: &mut dyn Borrowed,
        work: impl FnOnce(u64) -> Result<T>,
    ) -> Result<T> {
        self.with_uses(|uses| work(uses.add(buffer)?))
    }

    /// Runs `work`, which adds the buffers that it needs and then enqueues a use of them.
    #[inline(always)]
    pub fn with_uses<'a, T>(&'a self, work: impl FnOnce(&mut Uses<'a>) -> Result<T>) -> Result<T> {
        let mut uses = Uses { order: self, pending: SmallVec::new() };
        let outcome = work(&mut uses);
        let finished = uses.finish();
        outcome.and_then(|value| finished.map(|()| value))
    }

    /// Makes this stream, which is not being captured, follow the work so far of a buffer's home.
    pub fn join(&self, home: &CudaStream) -> Result<()> {
        let home = Order::in_turn(home)?;
        if !home.can_record()? {
            bail!(Unsupported, "a buffer's own stream cannot be waited for during this capture");
        }
        self.raw().join(home.raw())
    }

    /// Rule 3. The wait comes after the work, which can therefore run beside the event's other users.
    pub fn record_covering(&self, event: Event<'_>) -> Result<()> {
        self.record_shared(event, || true)
    }

    /// `has_other_users` says whether the event may hold work of another stream.
    fn record_shared(&self, event: Event<'_>, has_other_users: impl Fn() -> bool) -> Result<()> {
        /// A prime, so that aligned addresses spread over all of them.
        const LOCK_COUNT: usize = 61;
        static LOCKS: [Mutex<()>; LOCK_COUNT] = [const { Mutex::new(()) }; LOCK_COUNT];
        let _lock = lock(&LOCKS[event.raw().addr() % LOCK_COUNT]);
        if has_other_users() {
            self.raw().wait(event)?;
        }
        self.raw().record(event)
    }
}

/// The buffers of one piece of work.
pub(crate) struct Uses<'a> {
    order: &'a Order<'a>,
    pending: SmallVec<[Use<'a>; 8]>,
}

impl<'a> Uses<'a> {
    /// Makes the stream wait for a buffer, and gives its address.
    pub fn add(&mut self, buffer: &'a mut dyn Borrowed) -> Result<u64> {
        let order = self.order;
        let home = buffer.stream();
        let is_opted_out = are_opted_out(order.stream, home);
        self.pending.push(Use {
            order,
            other_home: (!std::ptr::eq(&**home, order.stream)).then(|| home.clone()),
            shares_event: buffer.shares_event(),
            guard: None,
            stage: Stage::Unordered,
        });
        let pending = self.pending.last_mut().expect("it has just been added");
        if is_opted_out {
            let (address, guard) = buffer.acquire(order.stream);
            pending.guard = Some(guard);
            return events::check_waits(order.stream).map(|()| address);
        }
        if order.is_capturing()? {
            let address = events::without_events(order.stream, |copy| buffer.acquire(copy).0)?;
            pending.stage = Stage::Captured;
            return Ok(address);
        }
        pending.wait_for_home()?;
        let size = buffer.size();
        let usage = buffer.usage();
        let (address, guard) = buffer.acquire(order.stream);
        let event = events::disarm(pending.guard.insert(guard));
        events::check_waits(order.stream)?;
        let access = Access::memory(address, size, usage);
        if access.write {
            Ledger::of(order)?.follow_reads(order, pending.home(), access)?;
        }
        pending.stage = Stage::Acquired(access, event);
        Ok(address)
    }

    /// Rule 7. It gives the first error.
    fn finish(&mut self) -> Result<()> {
        let finished = self.pending.iter().rev().map(Use::finish).fold(Ok(()), Result::and);
        self.pending.clear();
        finished
    }
}

impl Drop for Uses<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.pending.is_empty() {
            // The work has panicked, so there is nobody to hear of a failure.
            _ = self.order.resume();
            _ = self.finish();
        }
    }
}

/// One use of one buffer, from its waits to its record.
struct Use<'a> {
    order: &'a Order<'a>,
    /// The buffer's home, unless that is the very value that the work goes to.
    other_home: Option<Arc<CudaStream>>,
    shares_event: bool,
    guard: Option<SyncOnDrop<'a>>,
    stage: Stage<'a>,
}

enum Stage<'a> {
    /// There is nothing to record, since the program has opted out or a wait has failed.
    Unordered,
    /// The waits are enqueued, and this is the event to record.
    Acquired(Access, Option<Event<'a>>),
    /// The stream was being captured, so nothing was waited for.
    Captured,
}

impl Use<'_> {
    #[inline]
    fn home(&self) -> &CudaStream {
        self.other_home.as_deref().unwrap_or(self.order.stream)
    }

    /// The home, if rule 4 applies to it.
    #[inline]
    fn home_to_keep_up(&self) -> Option<&CudaStream> {
        let home = self.other_home.as_deref()?;
        let stream = self.order.raw();
        // The driver itself orders the legacy stream and the per-thread streams.
        let is_ordered = raw(home) == stream || raw(home).is_default() && stream.is_default();
        let stays_tracked = is_tracking(home) && !raw(home).is_default();
        (!is_ordered && !stays_tracked).then_some(home)
    }

    #[inline]
    fn wait_for_home(&self) -> Result<()> {
        let Some(home) = self.home_to_keep_up() else { return Ok(()) };
        let waits_for_events =
            is_tracking(home) && Arc::ptr_eq(home.context(), self.order.stream.context());
        // While a capture keeps the home from being asked, the events have to do.
        if waits_for_events
            && (follows_untracked_work(self.order.raw())? || !Order::in_turn(home)?.can_record()?)
        {
            return Ok(());
        }
        self.order.join(home)
    }

    #[inline]
    fn finish(&self) -> Result<()> {
        let recorded = match self.stage {
            Stage::Unordered => Ok(()),
            Stage::Captured => self.order.synchronize(),
            Stage::Acquired(access, event) => self.record(access, event),
        };
        // If the wait fails too, the context is ruined and runs nothing more.
        recorded.inspect_err(|_| _ = self.order.raw().synchronize())
    }

    #[inline]
    fn record(&self, access: Access, event: Option<Event<'_>>) -> Result<()> {
        let order = self.order;
        if order.is_capturing()? {
            return Ok(());
        }
        let is_tracked = || is_tracking(order.stream) || is_tracking(self.home());
        match event {
            Some(event) if self.shares_event => order.record_shared(event, is_tracked)?,
            Some(event) => order.raw().record(event)?,
            None => {}
        }
        if !access.write {
            Ledger::of(order)?.note_read(order, self.home(), access)?;
        }
        let Some(home) = self.home_to_keep_up() else { return Ok(()) };
        let home = Order::in_turn(home)?;
        match event {
            _ if !home.can_record()? => order.synchronize(),
            Some(event) => home.raw().wait(event),
            None => home.raw().join(order.raw()),
        }
    }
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
