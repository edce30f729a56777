//! All that this crate relies on of cudarc's inner workings, which its documents do not promise.
//!
//! Each assumption has a test of the same name in `tests/driver/assumptions.rs`.
//!
//! - `two_events`: a slice has a read event and a write event. `device_ptr` waits for the write
//!   event and hands out the read event. `device_ptr_mut` waits for both and hands out the write event.
//! - `views_share_events`: all views of a slice have its events, even the halves of a split.
//! - `drop_waits_for_events`: a slice is freed on its own stream, after both events if it is tracked.
//! - `tracking_needs_a_created_stream`: a `CudaContext` value tracks for as long as it has a created
//!   stream. Otherwise nothing is waited for or recorded.
//! - `only_the_first_new_stream_waits`: `new_stream` starts tracking and then waits for the context,
//!   if it makes the first stream. `fork` starts tracking without that wait.
//! - `the_slices_context_decides_waits`: it does so even on a stream of another `CudaContext` value.
//! - `a_guard_can_be_disarmed`: once its event is taken out, a guard does nothing.
//! - `failures_are_deferred`: a failed wait is kept in the stream's context, and until it is
//!   collected, that context skips its driver calls.
//! - `a_null_context_pops`: wrapping a null context pops the thread's stack, and destroys nothing.

use std::mem::{ManuallyDrop, take};
use std::ptr::null_mut;

use crate::driver::{Context, Event, Stream};
use crate::error::Result;
use crate::interop::{
    CUresult, CudaContext, CudaEvent, CudaStream, DevicePtr, DriverError, SyncOnDrop,
};

#[inline]
pub(super) fn raw(stream: &CudaStream) -> Stream<'_> {
    // SAFETY: cudarc keeps the stream alive.
    unsafe { Stream::from_raw(stream.cu_stream().cast()) }
}

#[inline]
pub(crate) fn raw_event(event: &CudaEvent) -> Event<'_> {
    // SAFETY: cudarc keeps the event alive.
    unsafe { Event::from_raw(event.cu_event().cast()) }
}

/// The handles of a stream and of its context, which tell it from all other living streams.
pub(super) type StreamKey = (usize, usize);

#[inline]
pub(super) fn key(stream: &CudaStream) -> StreamKey {
    (raw(stream).address(), Context::of(stream.context()).raw().address())
}

/// Whether both stand for one of the driver's streams, as several of cudarc's values may.
#[inline]
pub(crate) fn is_same(one: &CudaStream, other: &CudaStream) -> bool {
    key(one) == key(other)
}

/// Whether it is the default stream, which cannot be captured.
#[inline]
pub(crate) fn is_legacy(stream: &CudaStream) -> bool {
    raw(stream) == Stream::LEGACY
}

/// Whether cudarc now waits for and records the events of this stream's buffers.
///
/// Another thread can change the answer at any time, unless the stream is a created one.
#[inline]
pub(crate) fn is_tracking(stream: &CudaStream) -> bool {
    stream.context().is_managing_stream_synchronization()
}

/// Whether the program has taken ordering upon itself, with `disable_event_tracking`.
#[inline]
pub(crate) fn is_opted_out(stream: &CudaStream) -> bool {
    !stream.context().is_event_tracking()
}

/// Whether it has done so on both sides, so that nothing orders one stream's work on the other's buffers.
#[inline]
pub(crate) fn are_opted_out(one: &CudaStream, other: &CudaStream) -> bool {
    is_opted_out(one) && is_opted_out(other)
}

/// Reports a wait on this stream that has failed. Work must not be enqueued without its waits.
#[inline]
pub(crate) fn check_waits(stream: &CudaStream) -> Result<()> {
    Ok(stream.context().check_err()?)
}

/// Whether cudarc has deferred a failure. That is left for the next call to report.
pub(crate) fn has_deferred_failure(stream: &CudaStream) -> bool {
    let deferred = stream.context().check_err();
    stream.context().record_err(deferred);
    deferred.is_err()
}

/// The address of a slice or a view, if the program has opted out of its ordering.
#[inline]
pub(crate) fn unordered_address<T>(buffer: &impl DevicePtr<T>) -> Option<u64> {
    let home = buffer.stream();
    // The guard has nothing to record.
    is_opted_out(home).then(|| ManuallyDrop::new(buffer.device_ptr(home)).0)
}

/// Takes the event out of a guard, so that recording it is left to the caller.
#[inline]
pub(crate) fn disarm<'a>(guard: &mut SyncOnDrop<'a>) -> Option<Event<'a>> {
    let SyncOnDrop::Record(record) = guard else { return None };
    take(record).map(|(event, _)| raw_event(event))
}

/// Gives `acquire` a copy of `stream` on which cudarc's waits and records do nothing.
///
/// cudarc only gives a buffer's address to a stream, which it first makes wait. So the copy belongs
/// to a null context that has a failure pending.
#[cold]
pub(super) fn without_events<T>(
    stream: &CudaStream,
    acquire: impl FnOnce(&CudaStream) -> T,
) -> Result<T> {
    let context = Context::of(stream.context());
    // Making the null context pops this again.
    context.raw().push()?;
    // SAFETY: a null context is never destroyed, and the pending failure keeps it from being used.
    let null = unsafe {
        CudaContext::from_raw_context(context.ordinal(), context.device().0, null_mut())
    }?;
    null.record_err::<()>(Err(DriverError(CUresult::CUDA_ERROR_NOT_PERMITTED)));
    // SAFETY: the stream outlives the copy, which nobody can clone.
    Ok(acquire(&*unsafe { null.wrap_borrowed_stream(stream.cu_stream()) }))
}

/// Whether a stream comes from [`without_events`].
pub(super) fn is_without_events(stream: &CudaStream) -> bool {
    stream.context().cu_ctx().is_null()
}
