//! The host memory that a launch on the CPU target takes.

use std::cell::Cell;

use bytemuck::{NoUninit, Pod, cast_slice, cast_slice_mut};
use triple_chevron_cpu::Memory as Bytes;

use crate::call::{Slot, Slots};
use crate::pass::{Memory, Pack, Pass, Passed};

/// The memory of a launch on the CPU target.
pub enum Host {}

impl Memory for Host {
    type Buffer<'a> = Bytes<'a>;
}

/// A buffer's bytes, and its length in elements.
pub struct Borrowed<'b>(Bytes<'b>, usize);

impl Pack<Host> for Borrowed<'_> {
    fn pack<'a>(&'a mut self, slots: &mut Slots<'_, 'a, Host>) {
        slots.push(Slot::of_buffer(self.0, self.1));
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a host buffer of `{T}`",
    label = "expected a slice, array or `Vec` of `{T}`",
    note = "the CPU target reads elements as bytes, so they must be `bytemuck::NoUninit`, and `Pod` to be written"
)]
pub trait HostBuffer<T> {
    fn borrowed(&self) -> Borrowed<'_>;
}

#[diagnostic::do_not_recommend]
impl<T: NoUninit> HostBuffer<T> for [T] {
    fn borrowed(&self) -> Borrowed<'_> {
        Borrowed(Bytes::ReadOnly(cast_slice(self)), self.len())
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writable host buffer of `{T}`",
    label = "expected a slice, array or `Vec` of `{T}`",
    note = "the CPU target writes elements as bytes, so they must be `bytemuck::Pod`"
)]
pub trait HostBufferMut<T> {
    fn borrowed_mut(&mut self) -> Borrowed<'_>;
}

#[diagnostic::do_not_recommend]
impl<T: Pod> HostBufferMut<T> for [T] {
    fn borrowed_mut(&mut self) -> Borrowed<'_> {
        let len = self.len();
        Borrowed(Bytes::Writable(Cell::from_mut(cast_slice_mut(self)).as_slice_of_cells()), len)
    }
}

/// Cells are what the host has for a shared buffer that is written, as by a kernel that works in place.
#[diagnostic::do_not_recommend]
impl<T: Pod> HostBuffer<T> for [Cell<T>] {
    fn borrowed(&self) -> Borrowed<'_> {
        // SAFETY: `Cell<T>` has the layout of `T`, which has no padding and no invalid bytes.
        let bytes = unsafe { std::slice::from_raw_parts(self.as_ptr().cast(), size_of_val(self)) };
        Borrowed(Bytes::Writable(bytes), self.len())
    }
}

macro_rules! containers {
    ($([$($generics:tt)*] $container:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: NoUninit, $($generics)*> HostBuffer<T> for $container {
            fn borrowed(&self) -> Borrowed<'_> {
                self[..].borrowed()
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T: Pod, $($generics)*> HostBufferMut<T> for $container {
            fn borrowed_mut(&mut self) -> Borrowed<'_> {
                self[..].borrowed_mut()
            }
        }
    )*};
}
containers! {
    [const N: usize] [T; N];
    [] Vec<T>;
    [] Box<[T]>;
    [] &mut [T];
}

#[diagnostic::do_not_recommend]
impl<T, B: HostBuffer<T> + ?Sized> HostBuffer<T> for &B {
    fn borrowed(&self) -> Borrowed<'_> {
        B::borrowed(self)
    }
}

macro_rules! accepted {
    ($(<$($generic:ident: [$($bound:tt)*]),*> $param:ty: $argument:ty => $convert:expr;)*) => {$(
        impl<'b, $($generic: $($bound)*),*> Pass<$argument, $param, Host> for () {
            type Packed = Borrowed<'b>;

            fn pass(buffer: $argument) -> Passed<$param, Borrowed<'b>> {
                Passed::new($convert(buffer))
            }
        }
    )*};
}
accepted! {
    <T: [], B: [HostBuffer<T> + ?Sized]> &'static [T]: &'b B => B::borrowed;
    <T: [], B: [HostBufferMut<T> + ?Sized]> &'static mut [T]: &'b mut B => B::borrowed_mut;
    <T: [], B: [HostBuffer<T> + ?Sized]> *const T: &'b B => B::borrowed;
    <T: [], B: [HostBuffer<T> + ?Sized]> *const T: &'b mut B => |buffer: &'b mut B| B::borrowed(buffer);
    <T: [], B: [HostBufferMut<T> + ?Sized]> *mut T: &'b mut B => B::borrowed_mut;
    <T: [Pod]> *mut T: &'b [Cell<T>] => <[Cell<T>] as HostBuffer<T>>::borrowed;
}
