//! A stream and the memory, on both sides of the bus, for one sort of a host slice at a time.

use std::sync::Arc;

use triple_chevron::Cast;
use triple_chevron::cudarc::driver::{
    CudaContext, CudaSlice, CudaStream, DevicePtr, PinnedHostSlice, result,
};

use crate::launches::sort_keys;
use crate::plan::Plan;
use crate::scratch::{allocate, max_shared};
use crate::staging::{Remote, pinned_bytes, round_trip};
use crate::{Key, Result};

/// Capacities are multiples of this at least.
const MIN_STEP: usize = 256 << 10;
/// The capacities between one power of two and the next.
const STEPS_PER_DOUBLING: usize = 16;

/// The memory for one sort. Its buffers hold bytes, so that it serves every type of key.
pub struct Workspace {
    /// Dropped first, since after a failure copies may still be using the pinned memory.
    stream: WaitOnDrop,
    pinned: PinnedHostSlice<u8>,
    keys: CudaSlice<u8>,
    spare: CudaSlice<u8>,
    ledger: CudaSlice<u64>,
    max_shared: usize,
    /// Dropped last, since the driver's pool gives freed memory back only at a wait.
    _freed: WaitOnDrop,
}

struct WaitOnDrop(Arc<CudaStream>);

impl Drop for WaitOnDrop {
    fn drop(&mut self) {
        // If this fails, the stream has stopped for good.
        let _ = self.0.synchronize();
    }
}

impl Workspace {
    /// Allocates room for `bytes` of keys, rounded up so that slowly growing sorts can reuse it.
    pub fn new(context: &Arc<CudaContext>, bytes: usize) -> Result<Self> {
        let step = bytes.next_power_of_two() / 2 / STEPS_PER_DOUBLING;
        let bytes = bytes.next_multiple_of(step.max(MIN_STEP));
        let ledger_words = usize::max(
            Plan::max_ledger_words::<u32, ()>(bytes / size_of::<u32>()),
            Plan::max_ledger_words::<u64, ()>(bytes / size_of::<u64>()),
        );
        let stream = context.new_stream()?;
        // This is made first, so that it also waits when only some of the buffers can be allocated.
        let _freed = WaitOnDrop(stream.clone());
        Ok(Self {
            keys: allocate(&stream, bytes)?,
            spare: allocate(&stream, bytes)?,
            ledger: allocate(&stream, ledger_words)?,
            max_shared: max_shared(&stream)?,
            // SAFETY: a round trip writes each byte before it reads it. With no flags the memory is
            // cached, where cudarc's default of write-combining would be very slow to read.
            pinned: unsafe { context.alloc_pinned_with_flags(pinned_bytes(bytes), 0) }?,
            stream: WaitOnDrop(stream),
            _freed,
        })
    }

    /// The bytes of keys that it has room for.
    pub fn capacity(&self) -> usize {
        self.keys.len()
    }

    /// Sorts `keys`, which fit and are not empty. A failure leaves them unchanged, and uses up the
    /// workspace.
    pub fn sort<K: Key>(mut self, keys: &mut [K]) -> Result<Self> {
        let stream = &*self.stream.0;
        let plan = Plan::new::<K, ()>(keys.len(), self.max_shared);
        let bytes = size_of_val(keys);
        let address = self.keys.device_ptr(stream).0;
        let sort = || {
            let mut used = self.keys.slice_mut(..bytes);
            let keys = &mut Cast::<K, _>::new_mut(&mut used);
            let spare_keys = &mut Cast::<K, _>::new_mut(&mut self.spare);
            // SAFETY: the plan is for these keys, and `new` made room for any that fit.
            unsafe { sort_keys(stream, plan, &mut self.ledger, keys, spare_keys) }
        };
        let mut device = DeviceKeys { stream, address, sort };
        round_trip(bytemuck::cast_slice_mut(keys), self.pinned.as_mut_slice()?, &mut device)?;
        Ok(self)
    }
}

/// A workspace's keys as the far end of a round trip.
struct DeviceKeys<'a, F> {
    stream: &'a CudaStream,
    /// A bare address, because several threads copy to and from parts of the one buffer.
    address: u64,
    sort: F,
}

impl<F: FnMut() -> Result<()> + Sync> Remote for DeviceKeys<'_, F> {
    fn upload(&self, offset: usize, chunk: &[u8]) -> Result<()> {
        self.stream.context().bind_to_thread()?;
        let address = self.address + offset as u64;
        // SAFETY: the chunk is within the keys, which fit. It stays unchanged until the round trip
        // ends, and after that until a download or the workspace's drop has waited for the stream.
        unsafe { result::memcpy_htod_async(address, chunk, self.stream.cu_stream()) }?;
        Ok(())
    }

    fn work(&mut self) -> Result<()> {
        (self.sort)()
    }

    fn download(&self, offset: usize, chunk: &mut [u8]) -> Result<()> {
        self.stream.context().bind_to_thread()?;
        let address = self.address + offset as u64;
        // SAFETY: the chunk is within the keys, which fit. It is not read unless the wait succeeds.
        unsafe { result::memcpy_dtoh_async(chunk, address, self.stream.cu_stream()) }?;
        // Waiting for the stream would also wait for the copies that other threads add meanwhile.
        Ok(self.stream.record_event(None)?.synchronize()?)
    }
}
