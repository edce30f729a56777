//! Orders a stream's use of a buffer against other streams', through cudarc's events.

use std::cell::OnceCell;
use std::mem::take;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use cudarc::driver::sys::CUresult;
use cudarc::driver::{CudaContext, CudaStream, DriverError, SyncOnDrop};

use super::buffer::Borrowed;
use crate::driver;
use crate::error::{Result, bail};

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

/// Whether any buffer has been read on a stream other than its own. Until one is, no buffer has
/// readers on two streams, and launches need not pay for that case.
static FOREIGN_READS: AtomicBool = AtomicBool::new(false);

/// Orders one piece of work on a stream, whose context is current.
pub(crate) struct Order<'s> {
    stream: &'s CudaStream,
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
        let (address, pending) = self.begin(buffer)?;
        let outcome = work(address);
        let ended = self.end(pending);
        outcome.and_then(|value| ended.map(|()| value))
    }

    /// Makes the stream wait for the buffer's earlier users, and gives its address.
    #[inline]
    fn begin<'a>(&self, buffer: &'a mut dyn Borrowed) -> Result<(u64, Pending<'a>)>
    where
        's: 'a,
    {
        let (stream, own) = (self.stream, buffer.stream());
        let tracked = own.context().is_managing_stream_synchronization();
        let untracked = !tracked && !stream.context().is_managing_stream_synchronization();
        if untracked || buffer.is_held() && **own == *stream {
            let (address, guard) = buffer.acquire(stream);
            return Ok((address, Pending { guard: Some(guard), tracked, read: false, own: None }));
        }
        // A captured stream may not wait for an event from outside the capture, and an event that is
        // recorded inside one is of no use afterwards.
        if self.is_capturing()? {
            return Ok((
                bare_address(buffer)?,
                Pending { guard: None, tracked: false, read: false, own: None },
            ));
        }
        let (foreign, read) = (own.cu_stream() != stream.cu_stream(), !buffer.is_exclusive());
        // A buffer from another `CudaContext` value, which tracks nothing, is only ordered by its stream.
        let own = (foreign && !tracked).then(|| own.clone());
        if let Some(own) = &own {
            stream.join(own)?;
        }
        if foreign && read && !FOREIGN_READS.load(Relaxed) {
            FOREIGN_READS.store(true, Relaxed);
        }
        let (address, guard) = buffer.acquire(stream);
        Ok((address, Pending { guard: Some(guard), tracked, read, own }))
    }

    /// Makes the buffer's later users wait for what the stream holds now.
    #[inline]
    fn end(&self, mut pending: Pending<'_>) -> Result<()> {
        if let (true, Some(SyncOnDrop::Record(record))) = (pending.tracked, &mut pending.guard)
            && let Some((event, stream)) = take(record)
        {
            // SAFETY: the event and the stream are borrowed, so alive.
            unsafe {
                // There is one event for all readers, so the new record must cover the old one. The
                // wait comes after the work, which can still run beside the other readers.
                if pending.read && FOREIGN_READS.load(Relaxed) {
                    driver::cuStreamWaitEvent(stream.cu_stream(), event.cu_event(), 0)?;
                }
                driver::cuEventRecord(event.cu_event(), stream.cu_stream())?;
            }
        }
        Ok(pending.own.map_or(Ok(()), |own| own.join(self.stream))?)
    }

    fn is_capturing(&self) -> Result<bool> {
        match self.capturing.get() {
            Some(known) => Ok(*known),
            None => {
                driver::is_capturing(self.stream).inspect(|answer| _ = self.capturing.set(*answer))
            }
        }
    }
}

/// A use of a buffer that has begun.
struct Pending<'a> {
    guard: Option<SyncOnDrop<'a>>,
    tracked: bool,
    read: bool,
    /// The buffer's own stream, if it has to wait for the work.
    own: Option<Arc<CudaStream>>,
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
