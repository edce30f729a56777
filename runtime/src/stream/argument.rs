//! How a buffer is passed to a launch on a stream.

use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::null;
use std::sync::Arc;

use super::allocation::Place;
use super::buffer::{Buffer, BufferMut};
use crate::interop::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};
use crate::launch::none::optional_buffers;
use crate::launch::pass::{Elements, Lend, LendMut, Pack, lend};
use crate::launch::slot::{Gpu, Memory, Sealed, Slot, Slots};
use crate::order::{Borrowed, Usage};

impl Sealed for Gpu {}

impl Memory for Gpu {
    type Buffer<'a> = Argument<'a>;
}

optional_buffers!(Gpu: &'b CudaSlice<T>, &'b mut CudaSlice<T>);

/// A buffer in a launch.
pub struct Argument<'a> {
    pub(super) buffer: &'a mut dyn Placed,
    /// Its stream if it is a [`Buffer`], and otherwise null.
    home: *const CudaStream,
    /// Whether it needs no ordering there. If so, the slot has its address.
    is_direct: bool,
    pub(super) is_queued: bool,
}

impl<'a> Argument<'a> {
    #[inline]
    pub(super) fn is_direct_on(&self, stream: &CudaStream) -> bool {
        self.is_direct && std::ptr::eq(self.home, stream)
    }

    /// Where the buffer is, if it belongs to a queue.
    #[inline]
    pub(crate) fn place(&self) -> Option<Place<'_>> {
        self.is_queued.then(|| self.buffer.place()).flatten()
    }

    /// The buffer's own stream, if the buffer is known to keep that.
    #[inline]
    pub(super) fn home(&self) -> Option<&'a CudaStream> {
        // SAFETY: a `Buffer` keeps its stream for as long as it is borrowed.
        unsafe { self.home.as_ref() }
    }
}

/// A borrowed buffer that may belong to a queue.
pub trait Placed: Borrowed {
    fn place(&self) -> Option<Place<'_>>;
}

/// A buffer of `T`s behind `R`, which is `&` if it is read and `&mut` if it may be written.
pub struct Lent<R: Deref, T> {
    buffer: R,
    /// Whether it is known to be a [`Buffer`].
    is_buffer: bool,
    direct: Option<u64>,
    locate: fn(&R::Target) -> Option<Place<'_>>,
    is_whole: bool,
    element: PhantomData<T>,
}

impl<R: Deref, T> Lent<R, T> {
    #[inline]
    pub(crate) fn new(buffer: R) -> Self
    where
        R::Target: Buffer<T>,
    {
        let direct = buffer.direct();
        let is_whole = buffer.is_whole();
        Self {
            is_buffer: true,
            direct,
            locate: Buffer::place,
            is_whole,
            ..Self::for_pointer(buffer)
        }
    }

    /// Only the buffer for a slice is known to be a [`Buffer`]. For a pointer, cudarc's traits are enough.
    #[inline]
    fn for_pointer(buffer: R) -> Self {
        Self {
            buffer,
            is_buffer: false,
            direct: None,
            locate: |_| None,
            is_whole: false,
            element: PhantomData,
        }
    }
}

macro_rules! borrowed {
    ($($reference:ty where $trait:ident::$acquire:ident, $usage:ident;)*) => {$(
        impl<B: $trait<T> + ?Sized, T> Borrowed for Lent<$reference, T> {
            fn stream(&self) -> &Arc<CudaStream> {
                self.buffer.stream()
            }

            fn size(&self) -> usize {
                self.buffer.num_bytes()
            }

            fn usage(&self) -> Usage {
                Usage::$usage
            }

            fn shares_event(&self) -> bool {
                self.usage() == Usage::Read || !self.is_whole
            }

            fn acquire<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
                self.buffer.$acquire(stream)
            }
        }

        impl<B: $trait<T> + ?Sized, T> Placed for Lent<$reference, T> {
            #[inline]
            fn place(&self) -> Option<Place<'_>> {
                (self.locate)(self.buffer)
            }
        }

        impl<B: $trait<T> + ?Sized, T> Pack<Gpu> for Lent<$reference, T> {
            #[inline(always)]
            fn pack<'a>(&'a mut self, slots: &mut Slots<'_, 'a, Gpu>) {
                let len = DeviceSlice::len(self.buffer);
                let direct = self.direct;
                let home = if self.is_buffer { Arc::as_ptr(self.stream()) } else { null() };
                let is_queued = self.place().is_some();
                let argument = Argument { buffer: self, home, is_direct: direct.is_some(), is_queued };
                let mut slot = Slot::of_buffer(argument, len);
                slot.words[0] = direct.unwrap_or(0);
                slots.push(slot);
            }
        }
    )*};
}
borrowed! {
    &B where DevicePtr::device_ptr, Read;
    &mut B where DevicePtrMut::device_ptr_mut, Write;
}

impl<T, B: Buffer<T> + ?Sized> Elements<T, Gpu> for B {
    fn len(&self) -> usize {
        DeviceSlice::len(self)
    }
}

lend! {
    Gpu;
    [T, B: Buffer<T> + ?Sized] B, &'static [T]: Lend::lend(&Self) => Lent<&'b B, T>, Lent::new;
    [T, B: BufferMut<T> + ?Sized] B, &'static mut [T]: LendMut::lend_mut(&mut Self) => Lent<&'b mut B, T>, Lent::new;
    [T, B: DevicePtr<T> + ?Sized] B, *const T: Lend::lend(&Self) => Lent<&'b B, T>, Lent::for_pointer;
    [T, B: DevicePtr<T> + ?Sized] B, *mut T: Lend::lend(&Self) => Lent<&'b B, T>, Lent::for_pointer;
    [T, B: DevicePtrMut<T> + ?Sized] B, *mut T: LendMut::lend_mut(&mut Self) => Lent<&'b mut B, T>, Lent::for_pointer;
}
