//! Sorting data that is already on the device.

use std::sync::Arc;

use bytemuck::Pod;
use triple_chevron::cudarc::driver::sys::CUdevice_attribute;
use triple_chevron::cudarc::driver::{CudaSlice, CudaStream, DeviceRepr};
use triple_chevron::{BufferMut, hold};

use crate::launches::{sort_keys, sort_pairs};
use crate::plan::{Plan, paired};
use crate::{Error, Key, Result};

/// Reusable device memory for sorting keys that are on the device.
///
/// ```no_run
/// use triple_chevron::cudarc::driver::CudaContext;
/// use triple_chevron_kernels::Scratch;
///
/// let stream = CudaContext::new(0)?.default_stream();
/// let mut keys = stream.clone_htod(&[3, -1, 2])?;
/// Scratch::new(&stream, keys.len())?.sort(&stream, &mut keys)?;
/// assert_eq!(stream.clone_dtoh(&keys)?, [-1, 2, 3]);
/// # Ok::<(), triple_chevron_kernels::Error>(())
/// ```
#[derive(Debug)]
pub struct Scratch<K> {
    keys: CudaSlice<K>,
    ledger: CudaSlice<u64>,
    max_shared: usize,
}

impl<K: Key> Scratch<K> {
    /// Allocates enough to sort up to `capacity` keys.
    pub fn new(stream: &Arc<CudaStream>, capacity: usize) -> Result<Self> {
        Ok(Self {
            keys: allocate(stream, capacity)?,
            ledger: allocate(stream, Plan::max_ledger_words::<K, ()>(capacity))?,
            max_shared: max_shared(stream)?,
        })
    }

    /// The most keys that it can sort.
    pub fn capacity(&self) -> usize {
        self.keys.len()
    }

    /// Enqueues a sort of `keys`, in place. It neither allocates nor waits for the GPU.
    ///
    /// If the driver refuses a launch half-way, what `keys` then holds is unspecified.
    pub fn sort(&mut self, stream: &Arc<CudaStream>, keys: &mut impl BufferMut<K>) -> Result<()> {
        let plan = plan::<K, ()>(keys.len(), self.capacity(), self.max_shared)?;
        hold(stream, (keys, &mut self.keys, &mut self.ledger), |mut held| {
            let (keys, spare_keys, ledger) = &mut held;
            // SAFETY: the plan is for these keys, which are within the capacity.
            unsafe { sort_keys(stream, plan, ledger, keys, spare_keys) }
        })
    }
}

/// Reusable device memory for sorting keys that each carry a value. Equal keys keep their order.
///
/// Values are of any [`Key`] type, and are only moved.
///
/// ```no_run
/// use triple_chevron::cudarc::driver::CudaContext;
/// use triple_chevron_kernels::PairScratch;
///
/// let stream = CudaContext::new(0)?.default_stream();
/// let mut prices = stream.clone_htod(&[2.5, 0.5, 2.5, 1.0])?;
/// let mut rows = stream.clone_htod(&[0, 1, 2, 3])?;
/// PairScratch::new(&stream, 4)?.sort(&stream, &mut prices, &mut rows)?;
/// assert_eq!(stream.clone_dtoh(&rows)?, [1, 3, 0, 2]);
/// # Ok::<(), triple_chevron_kernels::Error>(())
/// ```
#[derive(Debug)]
pub struct PairScratch<K, V> {
    keys: CudaSlice<K>,
    values: CudaSlice<V>,
    ledger: CudaSlice<u64>,
    max_shared: usize,
}

impl<K: Key, V: Key> PairScratch<K, V> {
    /// Allocates enough to sort up to `capacity` pairs.
    pub fn new(stream: &Arc<CudaStream>, capacity: usize) -> Result<Self> {
        Ok(Self {
            keys: allocate(stream, capacity)?,
            values: allocate(stream, capacity)?,
            ledger: allocate(stream, Plan::max_ledger_words::<K, V>(capacity))?,
            max_shared: max_shared(stream)?,
        })
    }

    /// The most pairs that it can sort.
    pub fn capacity(&self) -> usize {
        self.keys.len()
    }

    /// Enqueues a stable sort of the pairs, and is otherwise like [`Scratch::sort`].
    pub fn sort(
        &mut self,
        stream: &Arc<CudaStream>,
        keys: &mut impl BufferMut<K>,
        values: &mut impl BufferMut<V>,
    ) -> Result<()> {
        let len = paired(keys.len(), values.len())?;
        let plan = plan::<K, V>(len, self.capacity(), self.max_shared)?;
        let buffers = (keys, &mut self.keys, values, &mut self.values, &mut self.ledger);
        hold(stream, buffers, |mut held| {
            let (keys, spare_keys, values, spare_values, ledger) = &mut held;
            // SAFETY: the plan is for these pairs, which are within the capacity.
            unsafe { sort_pairs(stream, plan, ledger, keys, spare_keys, values, spare_values) }
        })
    }
}

fn plan<K, V>(keys: usize, capacity: usize, max_shared: usize) -> Result<Plan> {
    if keys > capacity {
        return Err(Error::ScratchTooSmall { keys, capacity });
    }
    Ok(Plan::new::<K, V>(keys, max_shared))
}

/// The most shared memory that a block can have on the stream's device, in bytes.
pub fn max_shared(stream: &CudaStream) -> Result<usize> {
    let attribute = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
    Ok(stream.context().attribute(attribute)? as usize)
}

/// Allocates device memory, and leaves it uninitialised.
pub fn allocate<T: Pod + DeviceRepr>(stream: &Arc<CudaStream>, len: usize) -> Result<CudaSlice<T>> {
    // Some drivers refuse zero bytes. The upper limit keeps cudarc's count of bytes from
    // overflowing, so that the driver sees a size that it refuses.
    let len = len.clamp(1, isize::MAX.cast_unsigned() / size_of::<T>());
    // SAFETY: any bytes are a valid `T`.
    Ok(unsafe { stream.alloc(len) }?)
}
