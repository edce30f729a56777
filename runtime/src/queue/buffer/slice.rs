//! A buffer that belongs to a queue.

use std::mem::ManuallyDrop;
use std::ops::RangeBounds;
use std::sync::{Arc, OnceLock};

use super::view::{QueueView, QueueViewMut, expect_within, ranges};
use crate::driver::relax_capture;
use crate::error::Result;
use crate::graph::handle::within;
use crate::interop::{CudaContext, CudaSlice, CudaStream, DeviceRepr};
use crate::order::Owned;
use crate::order::deferred::Flush;
use crate::queue::handle::Queue;
use crate::queue::pool::Block;
use crate::stream::allocation::{Allocation, Place};

const FITS: &str = "a block holds its buffer";
const IS_THERE: &str = "the memory is taken only with its buffer";

/// Device memory whose launches its [`Queue`] can defer.
///
/// It goes wherever a `CudaSlice` does: to `launch!`, to cudarc's copies and builder, and to cuBLAS.
/// Dropping it returns the memory to the queue's pool. It keeps the queue alive.
pub struct QueueSlice<T> {
    /// It is there until it is given back, or the destructor takes it.
    pub(super) memory: Option<Memory<T>>,
    /// A second slice over pooled memory, once it has been lent as one. It is never dropped, only leaked.
    pub(super) alias: OnceLock<Box<ManuallyDrop<CudaSlice<T>>>>,
    pub(super) len: usize,
    pub(super) queue: Queue,
}

pub(super) enum Memory<T> {
    Pooled(Box<Block>),
    Adopted(Box<Adopted<T>>),
}

pub(super) struct Adopted<T> {
    pub slice: CudaSlice<T>,
    pub allocation: Allocation,
}

impl<T> QueueSlice<T> {
    /// # Safety
    /// The memory is the queue's, and holds `len` valid `T`s by the time that anything reads them.
    #[inline]
    pub(super) unsafe fn new(queue: &Queue, memory: Memory<T>, len: usize) -> Self {
        Self { memory: Some(memory), alias: OnceLock::new(), len, queue: queue.clone() }
    }

    /// Its queue, from which an operation can allocate its output.
    pub fn queue(&self) -> Queue {
        self.queue.clone()
    }

    /// The stream of its queue.
    pub fn stream(&self) -> &Arc<CudaStream> {
        self.queue.stream()
    }

    /// The context of its queue.
    pub fn context(&self) -> &Arc<CudaContext> {
        self.stream().context()
    }

    /// The number of its device.
    pub fn ordinal(&self) -> usize {
        self.context().ordinal()
    }

    /// All of it, to read.
    #[inline]
    pub fn as_view(&self) -> QueueView<'_, T> {
        let view = match self.memory() {
            // SAFETY: the block holds that many `T`s.
            Memory::Pooled(block) => unsafe { block.memory.transmute(self.len) }.expect(FITS),
            Memory::Adopted(adopted) => adopted.slice.as_view(),
        };
        QueueView { view, queue: &self.queue.0, place: self.whole() }
    }

    /// All of it, to write.
    #[inline]
    pub fn as_view_mut(&mut self) -> QueueViewMut<'_, T> {
        let (view, allocation) = match self.memory.as_mut().expect(IS_THERE) {
            Memory::Pooled(block) => {
                // SAFETY: the block holds that many `T`s.
                let view = unsafe { block.memory.transmute_mut(self.len) }.expect(FITS);
                (view, &block.allocation)
            }
            Memory::Adopted(adopted) => (adopted.slice.as_view_mut(), &adopted.allocation),
        };
        QueueViewMut {
            view,
            queue: &self.queue.0,
            place: allocation.place(self.len * size_of::<T>()),
        }
    }

    ranges!();

    /// Gives back the very slice that was adopted. Memory from the pool is copied to a new one.
    pub fn into_cuda_slice(mut self) -> Result<CudaSlice<T>>
    where
        T: DeviceRepr,
    {
        self.queue.0.flush(Flush::ExternalUse)?;
        self.queue.0.pending.check(self.whole().allocation)?;
        if let Some(Memory::Adopted(adopted)) =
            self.memory.take_if(|memory| matches!(memory, Memory::Adopted(_)))
        {
            return adopted.release(&self.queue);
        }
        let copy = || Ok(relax_capture(|| self.stream().clone_dtod(&self))?);
        copy().or_else(|error| self.queue.0.retry_with_room(error, self.len * size_of::<T>(), copy))
    }

    #[inline]
    pub(super) fn memory(&self) -> &Memory<T> {
        self.memory.as_ref().expect(IS_THERE)
    }

    pub(super) fn memory_mut(&mut self) -> &mut Memory<T> {
        self.memory.as_mut().expect(IS_THERE)
    }

    #[inline]
    pub(super) fn whole(&self) -> Place<'_> {
        let allocation = match self.memory() {
            Memory::Pooled(block) => &block.allocation,
            Memory::Adopted(adopted) => &adopted.allocation,
        };
        allocation.place(self.len * size_of::<T>())
    }
}

impl<T> Adopted<T> {
    /// If this fails, the memory is leaked, since a launch may yet use it.
    fn release(self, Queue(queue): &Queue) -> Result<CudaSlice<T>> {
        let slice = ManuallyDrop::new(self.slice);
        queue.give_back(self.allocation.place(0), slice.stream())?;
        // Another slice may come to have its address.
        _ = queue.pending.check(&self.allocation);
        Ok(ManuallyDrop::into_inner(slice))
    }
}

impl<T> Drop for QueueSlice<T> {
    #[inline]
    fn drop(&mut self) {
        let outcome = match self.memory.take() {
            Some(Memory::Pooled(mut block)) => {
                let retired = self.retire_alias(&mut block.allocation);
                self.queue.0.recycle(block).and(retired)
            }
            Some(Memory::Adopted(adopted)) => {
                adopted.release(&self.queue).map(|slice| drop(Owned::new(slice, self.stream())))
            }
            None => Ok(()),
        };
        if let Err(error) = outcome {
            self.queue.0.fail_later(error, self.stream());
        }
    }
}
