//! Orders a stream's use of a buffer against other streams', through cudarc's events.

use std::cell::OnceCell;
use std::mem::take;
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use cudarc::driver::sys::{CUresult, CUstream};
use cudarc::driver::{CudaContext, CudaStream, DriverError, SyncOnDrop};

use super::buffer::Borrowed;
use crate::driver;
use crate::error::{Error, Result, bail};

/// Refuses a buffer that lives on `own` if work on `stream` cannot reach it.
#[inline]
pub(crate) fn check_context(name: &str, own: &CudaStream, stream: &CudaStream) -> Result<()> {
    let (own, wanted) = (own.context(), stream.context());
    match (own.ordinal(), wanted.ordinal()) {
        _ if own.cu_ctx() == wanted.cu_ctx() => Ok(()),
        (has, wants) if has == wants => {
            bail!(Argument, "`{name}` belongs to another context of device {has} than the stream")
        }
        (has, wants) => bail!(
            Argument,
            "`{name}` is on device {has}, but the stream is on device {wants}; copy it over first"
        ),
    }
}

/// `CU_STREAM_PER_THREAD`, the last of the handles that stand for a default stream.
const PER_THREAD: usize = 2;

/// Whether any buffer has been read on a stream other than its own. Until one is, no buffer has
/// readers on two streams, and launches need not pay for that case.
static FOREIGN_READS: AtomicBool = AtomicBool::new(false);

/// Orders one piece of work on a stream, whose context is current.
pub(crate) struct Order<'s> {
    pub stream: &'s CudaStream,
    capturing: OnceCell<bool>,
}

impl<'s> Order<'s> {
    pub fn new(stream: &'s CudaStream) -> Self {
        Self { stream, capturing: OnceCell::new() }
    }

    /// Runs `work`, which enqueues a use of the buffer at the address that it is given.
    #[inline]
    pub fn using<T>(
        &self,
        buffer: &mut dyn Borrowed,
        work: impl FnOnce(u64) -> Result<T>,
    ) -> Result<T> {
        let (stream, own, read) = (self.stream, buffer.stream(), !buffer.is_exclusive());
        let (tracked, foreign) = (
            own.context().is_managing_stream_synchronization(),
            own.cu_stream() != stream.cu_stream(),
        );
        // cudarc forgets its events once the last created stream has gone. That cannot happen while
        // a buffer lives on such a stream, but any other buffer's stream must wait at once.
        let follower = Some(own.cu_stream()).filter(|own| foreign && own.addr() <= PER_THREAD);
        let mut joined = None;
        if tracked || stream.context().is_managing_stream_synchronization() {
            // A captured stream may not wait for an event from outside the capture, and an event
            // that is recorded inside one is of no use afterwards.
            if self.is_capturing()? {
                return work(bare_address(buffer)?);
            }
            if foreign && !tracked {
                // It is from another `CudaContext` value, so only its stream can order it.
                stream.join(joined.insert(own.clone()))?;
            } else if foreign && read && !FOREIGN_READS.load(Relaxed) {
                FOREIGN_READS.store(true, Relaxed);
            }
        }
        let (address, guard) = buffer.acquire(stream);
        let outcome = work(address);
        let recorded =
            tracked.then_some(guard).map_or(Ok(()), |guard| record(guard, read, follower));
        let joined = joined.map_or(Ok(()), |own| own.join(stream));
        outcome.and_then(|value| recorded.and(joined.map_err(Error::from)).map(|()| value))
    }

    #[inline]
    fn is_capturing(&self) -> Result<bool> {
        match self.capturing.get() {
            Some(known) => Ok(*known),
            None => {
                driver::is_capturing(self.stream).inspect(|answer| _ = self.capturing.set(*answer))
            }
        }
    }
}

/// Does what dropping the guard would, but reports failure, and also where the stream's
/// `CudaContext` value tracks nothing.
#[inline]
fn record(mut guard: SyncOnDrop<'_>, read: bool, follower: Option<CUstream>) -> Result<()> {
    let SyncOnDrop::Record(record) = &mut guard else { return Ok(()) };
    let Some((event, stream)) = take(record) else { return Ok(()) };
    let (event, stream) = (event.cu_event(), stream.cu_stream());
    // SAFETY: the guard borrows the event and the stream.
    unsafe {
        // There is one event for all readers, so the new record must cover the old one. The wait
        // comes after the work, which can still run beside the other readers.
        if read && FOREIGN_READS.load(Relaxed) {
            driver::cuStreamWaitEvent(stream, event, 0)?;
        }
        driver::cuEventRecord(event, stream)?;
        follower.map_or(Ok(()), |follower| driver::cuStreamWaitEvent(follower, event, 0))
    }
}

/// A buffer's address, with no wait and no record.
///
/// cudarc only gives an address to a stream, which it first makes wait. But it skips each call on a
/// context that has an error pending, so it is handed a stream of such a context.
#[cold]
fn bare_address(buffer: &mut dyn Borrowed) -> Result<u64> {
    let real = buffer.stream().context().clone();
    // SAFETY: a null context is never destroyed, and all that cudarc does with it is unbind this thread.
    let decoy =
        unsafe { CudaContext::from_raw_context(real.ordinal(), real.cu_device(), null_mut()) }?;
    decoy.record_err::<()>(Err(DriverError(CUresult::CUDA_ERROR_NOT_PERMITTED)));
    let address = buffer.acquire(&decoy.default_stream()).0;
    drop(decoy);
    real.bind_to_thread()?;
    Ok(address)
}
