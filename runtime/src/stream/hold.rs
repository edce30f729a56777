//! Takes a buffer's cross-stream wait and record once, around many launches.

use std::marker::PhantomData;
use std::sync::Arc;

use super::allocation::Place;
use super::argument::Lent;
use super::buffer::{Buffer, BufferMut};
use crate::error::{Error, Result};
use crate::interop::{CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};
use crate::order::events::check_waits;
use crate::order::{Borrowed, Order, Usage, check_context};

/// Waits for `buffers` once, runs `work` on stand-ins for them, and records their use once.
///
/// To order streams, each use of a buffer records an event, and waits for others once the program
/// has made a stream. That makes a launch slower. The stand-ins cost nothing on `stream`, in launches
/// and in cudarc's own calls alike. `buffers` is `&x`, `&mut y`, or a tuple of up to eight such.
/// `work` may fail with the caller's own error type, so a final `Ok` may have to name one.
///
/// ```
#[doc = crate::given!(saxpy)]
/// hold(&stream, (&x, &mut y), |(x, mut y)| {
///     (0..100).try_for_each(|_| launch!(saxpy<<<4, 256>>>(0.5, &x, &mut y)))
/// })?;
/// assert_eq!(stream.clone_dtoh(&y)?, [50.0; 1024]);
/// # Ok::<(), triple_chevron::Error>(())
/// ```
pub fn hold<B: Holdable<T>, T, R, E: From<Error>>(
    stream: &Arc<CudaStream>,
    buffers: B,
    work: impl for<'h> FnOnce(B::Held<'h>) -> Result<R, E>,
) -> Result<R, E> {
    buffers.hold(stream, |held| Ok(work(held)))?
}

/// What [`hold`] and [`Queue::capture`](crate::Queue::capture) take: buffers whose elements are of the types `T`. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be held",
    label = "expected `&buffer`, `&mut buffer` or a tuple of them"
)]
pub trait Holdable<T>: Sealed {
    /// The stand-ins: a [`Held`], a [`HeldMut`] or a tuple of them.
    type Held<'h>;

    #[doc(hidden)]
    fn hold<'h, R>(
        self,
        stream: &'h Arc<CudaStream>,
        work: impl FnOnce(Self::Held<'h>) -> Result<R>,
    ) -> Result<R>;

    /// Gives `visit` the place of each buffer. It stops, and says so, at one that has no queue.
    #[doc(hidden)]
    fn list_places<'a>(&'a self, visit: &mut impl FnMut(Place<'a>, Usage)) -> bool;

    /// # Safety
    /// Each buffer has a place. For `'h` it stays borrowed, and is ordered on `stream`.
    #[doc(hidden)]
    unsafe fn stand_ins<'h>(&self, stream: &'h Arc<CudaStream>) -> Self::Held<'h>;
}

pub trait Sealed {}
impl<B: ?Sized> Sealed for &B {}
impl<B: ?Sized> Sealed for &mut B {}

impl<T, B: Buffer<T> + ?Sized> Holdable<T> for &B {
    type Held<'h> = Held<'h, T>;

    fn hold<'h, R>(
        self,
        stream: &'h Arc<CudaStream>,
        work: impl FnOnce(Held<'h, T>) -> Result<R>,
    ) -> Result<R> {
        Held::during(self.len(), &mut Lent::new(self), stream, work)
    }

    fn list_places<'a>(&'a self, visit: &mut impl FnMut(Place<'a>, Usage)) -> bool {
        self.place().map(|place| visit(place, Usage::Read)).is_some()
    }

    unsafe fn stand_ins<'h>(&self, stream: &'h Arc<CudaStream>) -> Held<'h, T> {
        let address = self.place().map_or(0, Place::address);
        // SAFETY: the caller's promise.
        unsafe { Held::new(address, self.len(), stream) }
    }
}

impl<T, B: BufferMut<T> + ?Sized> Holdable<T> for &mut B {
    type Held<'h> = HeldMut<'h, T>;

    fn hold<'h, R>(
        self,
        stream: &'h Arc<CudaStream>,
        work: impl FnOnce(HeldMut<'h, T>) -> Result<R>,
    ) -> Result<R> {
        Held::during(self.len(), &mut Lent::new(self), stream, |held| work(HeldMut(held)))
    }

    fn list_places<'a>(&'a self, visit: &mut impl FnMut(Place<'a>, Usage)) -> bool {
        self.place().map(|place| visit(place, Usage::Write)).is_some()
    }

    unsafe fn stand_ins<'h>(&self, stream: &'h Arc<CudaStream>) -> HeldMut<'h, T> {
        // SAFETY: the caller's promise.
        HeldMut(unsafe { <&B>::stand_ins(&&**self, stream) })
    }
}

macro_rules! tuples {
    (@nest $stream:ident, $last:expr;) => { $last };
    (@nest $stream:ident, $last:expr; $first:ident $($rest:ident)*) => {
        $first.hold($stream, |$first| tuples!(@nest $stream, $last; $($rest)*))
    };
    () => {};
    ($first:ident: $First:ident<$T:ident> $(, $buffer:ident: $Buffer:ident<$Element:ident>)*) => {
        impl<$First, $($Buffer),*> Sealed for ($First, $($Buffer),*) {}

        impl<$First: Holdable<$T>, $T, $($Buffer: Holdable<$Element>, $Element),*> Holdable<($T, $($Element),*)>
            for ($First, $($Buffer),*)
        {
            type Held<'h> = ($First::Held<'h>, $($Buffer::Held<'h>),*);

            fn hold<'h, R>(self, stream: &'h Arc<CudaStream>, work: impl FnOnce(Self::Held<'h>) -> Result<R>) -> Result<R> {
                let ($first, $($buffer),*) = self;
                tuples!(@nest stream, work(($first, $($buffer),*)); $first $($buffer)*)
            }

            fn list_places<'a>(&'a self, visit: &mut impl FnMut(Place<'a>, Usage)) -> bool {
                let ($first, $($buffer),*) = self;
                $first.list_places(visit) $(&& $buffer.list_places(visit))*
            }

            unsafe fn stand_ins<'h>(&self, stream: &'h Arc<CudaStream>) -> Self::Held<'h> {
                let ($first, $($buffer),*) = self;
                // SAFETY: the caller's promise.
                unsafe { ($first.stand_ins(stream), $($buffer.stand_ins(stream)),*) }
            }
        }
        tuples!($($buffer: $Buffer<$Element>),*);
    };
}
tuples!(a: A<TA>, b: B<TB>, c: C<TC>, d: D<TD>, e: E<TE>, f: F<TF>, g: G<TG>, h: H<TH>);

/// Stands in for a shared buffer inside [`hold`].
///
/// It works on another stream too, but then each use blocks until it is done.
#[derive(Debug)]
pub struct Held<'h, T> {
    address: u64,
    len: usize,
    stream: &'h Arc<CudaStream>,
    /// Not `Send`, since on another thread the per-thread stream is another stream.
    element: PhantomData<*mut T>,
}

/// Stands in for an exclusive buffer inside [`hold`].
#[derive(Debug)]
pub struct HeldMut<'h, T>(pub(crate) Held<'h, T>);

impl<'h, T> Held<'h, T> {
    /// # Safety
    /// For `'h`, work on `stream` may use `len` elements at `address` with no further ordering.
    pub(crate) unsafe fn new(address: u64, len: usize, stream: &'h Arc<CudaStream>) -> Self {
        Self { address, len, stream, element: PhantomData }
    }

    fn during<R>(
        len: usize,
        buffer: &mut dyn Borrowed,
        stream: &'h Arc<CudaStream>,
        work: impl FnOnce(Self) -> Result<R>,
    ) -> Result<R> {
        check_context("hold", buffer.stream(), stream)?;
        let order = Order::begin(stream)?;
        order.using(buffer, |address| {
            let outcome = work(Self { address, len, stream, element: PhantomData });
            order.resume()?;
            // A failure that cudarc deferred during the work is reported here.
            outcome.and_then(|value| check_waits(stream).map(|()| value))
        })
    }
}

impl<T> DeviceSlice<T> for Held<'_, T> {
    fn len(&self) -> usize {
        self.len
    }

    fn stream(&self) -> &Arc<CudaStream> {
        self.stream
    }
}

impl<T> DevicePtr<T> for Held<'_, T> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        let foreign = Some(stream).filter(|stream| **stream != **self.stream);
        if let Some(stream) = foreign {
            stream.context().record_err(stream.join(self.stream));
        }
        (self.address, SyncOnDrop::Sync(foreign))
    }
}

impl<T> DeviceSlice<T> for HeldMut<'_, T> {
    fn len(&self) -> usize {
        self.0.len
    }

    fn stream(&self) -> &Arc<CudaStream> {
        self.0.stream
    }
}

impl<T> DevicePtr<T> for HeldMut<'_, T> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        self.0.device_ptr(stream)
    }
}

impl<T> DevicePtrMut<T> for HeldMut<'_, T> {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        self.0.device_ptr(stream)
    }
}

// SAFETY: `hold` borrows the buffer for as long as this lives, and orders it around all that the
// stream does meanwhile. Work on another stream is joined to that and waited for.
unsafe impl<T> Buffer<T> for Held<'_, T> {
    #[inline]
    fn direct(&self) -> Option<u64> {
        Some(self.address)
    }
}
// SAFETY: as above.
unsafe impl<T> Buffer<T> for HeldMut<'_, T> {
    #[inline]
    fn direct(&self) -> Option<u64> {
        self.0.direct()
    }
}
// SAFETY: as above, and the borrow is exclusive.
unsafe impl<T> BufferMut<T> for HeldMut<'_, T> {}
