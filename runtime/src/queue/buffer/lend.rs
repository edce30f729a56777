//! Orders a use of a queue's buffer that is not one of the queue's deferred launches.

use std::sync::Arc;

use crate::error::Result;
use crate::interop::{CudaStream, SyncOnDrop};
use crate::order::deferred::Flush;
use crate::order::events::{are_opted_out, is_legacy, is_opted_out, is_same, is_tracking};
use crate::order::{Order, Usage};
use crate::queue::shared::Shared;
use crate::stream::allocation::{Events, Place};

/// What has to come after a use.
enum Ending {
    /// The stream's own order covers it, or the program has taken that upon itself.
    Nothing,
    /// It is on the queue's stream, and moves the marker.
    Marker,
    /// It records the event of the slice that holds the memory.
    Event,
    /// No event would be recorded, so the host waits for the other stream.
    HostWait,
}

impl Shared {
    /// Does what `device_ptr` promises. `record` gives the guard of the slice that holds the memory.
    #[inline]
    pub(super) fn device_ptr<'a>(
        &'a self,
        place: Place<'a>,
        stream: &'a CudaStream,
        usage: Usage,
        record: impl FnOnce() -> SyncOnDrop<'a>,
    ) -> (u64, SyncOnDrop<'a>) {
        let guard = match self.lend(place, stream, usage) {
            Ok(Ending::Nothing) => SyncOnDrop::Sync(None),
            Ok(Ending::Marker) => SyncOnDrop::Record(Some((&self.pending.marker, stream))),
            Ok(Ending::Event) => record(),
            Ok(Ending::HostWait) => SyncOnDrop::Sync(Some(stream)),
            Err(error) => {
                // The caller cannot be told. A null address makes its own call fail.
                self.fail_later(error, stream);
                return (0, SyncOnDrop::Sync(None));
            }
        };
        (place.address(), guard)
    }

    fn lend(&self, place: Place<'_>, stream: &CudaStream, usage: Usage) -> Result<Ending> {
        let home = self.order_for_cleanup(Flush::ExternalUse)?;
        let allocation = place.allocation;
        self.pending.check(allocation)?;
        if is_same(stream, home.stream) {
            if allocation.captures.add_if_captured(&home)? {
                return Ok(Ending::Nothing);
            }
            place.reclaim(&home, usage)?;
            return Ok(if is_legacy(stream) { Ending::Nothing } else { Ending::Marker });
        }

        let home_is_free = home.can_record()?;
        if home_is_free {
            place.reclaim(&home, usage)?;
            home.raw().record(self.pending.marker())?;
        }
        let borrower = Order::for_borrower(stream)?;
        let is_same_context = borrower.context().raw() == home.context().raw();
        // Captured work touches no event, and the driver itself orders the default streams.
        if allocation.captures.add_if_captured(&borrower)?
            || is_same_context && home.raw().is_default() && borrower.raw().is_default()
        {
            return Ok(Ending::Nothing);
        }
        borrower.raw().wait(self.pending.marker())?;
        if !home_is_free {
            place.follow(&borrower, usage)?;
        }
        if are_opted_out(home.stream, stream) {
            return Ok(Ending::Nothing);
        }
        // A default stream is tracked only for as long as a created stream of its context value lives.
        let stays_tracked = is_tracking(stream)
            && (!borrower.raw().is_default()
                || Arc::ptr_eq(stream.context(), home.stream.context()));
        if !(is_same_context && stays_tracked && allocation.events.exist()) {
            return Ok(Ending::HostWait);
        }
        allocation.events.lend(if home_is_free { &home } else { &borrower }, usage)?;
        Ok(Ending::Event)
    }

    /// Prepares for cudarc's builder, which does not show its stream, and goes by the slice's events.
    ///
    /// Its stream may be of another context value, which tracks although the queue's own does not.
    pub(super) fn lend_to_builder(&self, place: Place<'_>, usage: Usage) {
        if let Err(error) = self.lend_by_events(place, &place.allocation.events, usage) {
            self.fail_later(error, self.stream());
        }
    }

    /// Prepares for any uses of the slice that has these events, for as long as the buffer is borrowed.
    pub(super) fn lend_by_events(
        &self,
        place: Place<'_>,
        events: &Events,
        usage: Usage,
    ) -> Result<()> {
        let home = self.order_for_cleanup(Flush::ExternalUse)?;
        self.pending.check(place.allocation)?;
        if place.allocation.captures.add_if_captured(&home)? {
            return Ok(());
        }
        place.reclaim(&home, usage)?;
        if is_opted_out(home.stream) {
            return Ok(());
        }
        events.publish(&home)?;
        // Whoever may write may also read.
        events.lend(&home, Usage::Read)?;
        events.lend(&home, usage)
    }

    /// Makes an adopted slice's events and its own stream cover the queue's launches, as cudarc expects.
    pub(super) fn give_back(&self, place: Place<'_>, own_stream: &CudaStream) -> Result<()> {
        let home = self.order_for_freeing()?;
        self.submit_users_of(&home, [place.allocation].into_iter());
        if !home.can_record()? {
            return self.pending.marker().synchronize();
        }
        place.reclaim(&home, Usage::Write)?;
        if !are_opted_out(home.stream, own_stream) {
            place.allocation.events.publish(&home)?;
        }
        if is_same(own_stream, home.stream) {
            return Ok(());
        }
        let own = Order::for_borrower(own_stream)?;
        if own.can_record()? { own.join(home.stream) } else { home.synchronize() }
    }
}
