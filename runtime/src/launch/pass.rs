//! Which Rust values `launch!` accepts for each declared parameter.
//!
//! The traits are implemented on `()` with the argument's type first. That lets rustc infer the
//! argument's type from the parameter's, so that literals and reborrows work as in a call, and
//! makes it point at the argument when a bound fails.

use std::any::Any;
use std::marker::PhantomData;

use crate::declare::Describe;
use crate::declare::signature::{Label, Table, Value, table};
use crate::declare::value::KernelArg;
use crate::launch::slot::{Memory, Slot, Slots};

/// Arguments that can take their places in a packed list.
pub trait Pack<M: Memory> {
    /// Puts each into its slot, in order.
    fn pack<'a>(&'a mut self, slots: &mut Slots<'_, 'a, M>);

    /// The parameters, if the arguments bring their own.
    fn listed(&self) -> Option<&[Describe]> {
        None
    }

    /// Adds the length of each table among them.
    #[inline(always)]
    fn measure_tables(&self, _lens: &mut Vec<usize>) {}
}

/// An argument of type `A` can be passed for the parameter `P` to a target with memory `M`.
#[diagnostic::on_unimplemented(
    message = "`{A}` cannot be passed for a parameter of type `{P}`",
    label = "not accepted here"
)]
pub trait Pass<A, P, M: Memory> {
    /// What is kept of the argument during the launch.
    type Packed: Pack<M>;

    /// Takes the argument.
    fn pass(argument: A) -> Passed<P, Self::Packed>;
}

/// A value that the kernel takes as it is.
pub struct ValueArgument<T>(T);

impl<T: Any, M: Memory> Pack<M> for ValueArgument<T> {
    #[inline(always)]
    fn pack<'a>(&'a mut self, slots: &mut Slots<'_, 'a, M>) {
        // The driver reads one byte of an empty struct, which the slot's words supply.
        slots.push(Slot { value: (size_of::<T>() > 0).then_some(&self.0), ..Slot::NULL });
    }
}

#[diagnostic::do_not_recommend]
impl<T: KernelArg, M: Memory> Pass<T, T, M> for () {
    type Packed = ValueArgument<T>;

    fn pass(value: T) -> Passed<T, ValueArgument<T>> {
        Passed::new(ValueArgument(value))
    }
}

impl<T: Any, M: Memory> Pass<T, Value<T>, M> for () {
    type Packed = ValueArgument<T>;

    fn pass(value: T) -> Passed<Value<T>, ValueArgument<T>> {
        Passed::new(ValueArgument(value))
    }
}

impl<A: Pack<M>, M: Memory> Pack<M> for Option<A> {
    #[inline(always)]
    fn pack<'a>(&'a mut self, slots: &mut Slots<'_, 'a, M>) {
        match self {
            Some(argument) => argument.pack(slots),
            None => slots.push(Slot::NULL),
        }
    }
}

impl<A, P, M: Memory> Pass<Option<A>, Option<P>, M> for ()
where
    (): Pass<A, P, M>,
{
    type Packed = Option<<() as Pass<A, P, M>>::Packed>;

    fn pass(argument: Option<A>) -> Passed<Option<P>, Self::Packed> {
        Passed::new(argument.map(|argument| <() as Pass<A, P, M>>::pass(argument).0))
    }
}

/// A buffer in the memory `M`, of which a `&` can be passed for the parameter `P`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a buffer that this target can pass for `{P}`",
    note = "a graph takes its own `Handle`s, and a generic target needs `generic::Readable`"
)]
pub trait Lend<P, M: Memory> {
    /// What is kept of the buffer during the launch.
    type Lent<'b>: Pack<M>
    where
        Self: 'b;

    fn lend(&self) -> Self::Lent<'_>;
}

/// A buffer in the memory `M`, of which a `&mut` can be passed for the parameter `P`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a buffer that this target can pass for `{P}`",
    note = "a graph takes its own `Handle`s, and a generic target needs `generic::Writable`"
)]
pub trait LendMut<P, M: Memory> {
    /// What is kept of the buffer during the launch.
    type Lent<'b>: Pack<M>
    where
        Self: 'b;

    fn lend_mut(&mut self) -> Self::Lent<'_>;
}

/// Implements [`Lend`] and [`LendMut`] for a memory. A row is a buffer, a parameter that accepts it,
/// and what it is lent as.
macro_rules! lend {
    ($memory:ty; $(
        [$($generics:tt)*] $buffer:ty, $param:ty: $trait:ident::$method:ident($receiver:ty) => $lent:ty, $convert:expr;
    )*) => {$(
        impl<$($generics)*> $trait<$param, $memory> for $buffer {
            type Lent<'b> = $lent where Self: 'b;

            #[inline]
            fn $method(self: $receiver) -> Self::Lent<'_> {
                $convert(self)
            }
        }
    )*};
}
pub(crate) use lend;

/// The length of a buffer of `T`s in the memory `M`.
///
/// Generic code reaches these methods through its bounds. Since nobody imports this trait, they
/// never compete with a concrete buffer's own.
pub trait Elements<T, M: Memory> {
    fn len(&self) -> usize;

    fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// A buffer in the memory `M`, of which a `&` can be passed for a `&[T]` or a `*const T`.
///
/// | `M` | buffers |
/// | --- | --- |
/// | [`Gpu`](crate::generic::Gpu) | every [`Buffer<T>`](crate::Buffer) |
/// | [`Handles`](crate::generic::Handles) | [`Handle<T>`](crate::graph::Handle) |
/// | `Host` | slices, arrays and `Vec`s of `T` |
///
/// The bound also gives `len()` and `is_empty()`. This trait is sealed.
pub trait Readable<T: 'static, M: Memory>:
    Elements<T, M> + Lend<&'static [T], M> + Lend<*const T, M>
{
}

impl<T: 'static, M: Memory, B: ?Sized> Readable<T, M> for B where
    B: Elements<T, M> + Lend<&'static [T], M> + Lend<*const T, M>
{
}

/// A [`Readable`] buffer of which a `&mut` can be passed for a `&mut [T]` or a `*mut T`.
///
/// On a stream, that is every [`BufferMut<T>`](crate::BufferMut). This trait is sealed.
pub trait Writable<T: 'static, M: Memory>:
    Readable<T, M> + LendMut<&'static mut [T], M> + LendMut<*mut T, M>
{
}

impl<T: 'static, M: Memory, B: ?Sized> Writable<T, M> for B where
    B: Readable<T, M> + LendMut<&'static mut [T], M> + LendMut<*mut T, M>
{
}

macro_rules! references {
    ($($argument:ty => $param:ty: $trait:ident::$method:ident;)*) => {$(
        impl<'b, T, M: Memory, B: $trait<$param, M> + ?Sized> Pass<$argument, $param, M> for () {
            type Packed = B::Lent<'b>;

            #[inline]
            fn pass(buffer: $argument) -> Passed<$param, B::Lent<'b>> {
                Passed::new(B::$method(buffer))
            }
        }
    )*};
}
references! {
    &'b B => &'static [T]: Lend::lend;
    &'b mut B => &'static mut [T]: LendMut::lend_mut;
    &'b B => *const T: Lend::lend;
    &'b mut B => *const T: Lend::lend;
    &'b B => *mut T: Lend::lend;
    &'b mut B => *mut T: LendMut::lend_mut;
}

/// The buffers of a table.
pub struct TableArgument<A>(Vec<A>);

impl<A: Pack<M>, M: Memory> Pack<M> for TableArgument<A> {
    fn pack<'a>(&'a mut self, slots: &mut Slots<'_, 'a, M>) {
        slots.push(Slot { is_buffer: true, words: [0, self.0.len() as u64], ..Slot::NULL });
        for buffer in &mut self.0 {
            slots.push_into_table(|slot| buffer.pack(slot));
        }
    }

    fn measure_tables(&self, lens: &mut Vec<usize>) {
        lens.push(self.0.len());
    }
}

impl<I: IntoIterator, P, M: Memory> Pass<I, Table<P>, M> for ()
where
    (): Pass<I::Item, P, M>,
{
    type Packed = TableArgument<<() as Pass<I::Item, P, M>>::Packed>;

    fn pass(buffers: I) -> Passed<Table<P>, Self::Packed> {
        // One past the limit is enough for the launch to be refused.
        let buffers = buffers.into_iter().take(table::MAX_BUFFERS + 1);
        let packed = buffers.map(|buffer| <() as Pass<I::Item, P, M>>::pass(buffer).0);
        Passed::new(TableArgument(packed.collect()))
    }
}

/// An address that the caller of an `unsafe fn` answers for.
pub struct Address(pub(super) u64);

impl<M: Memory> Pack<M> for Address {
    #[inline(always)]
    fn pack<'a>(&'a mut self, slots: &mut Slots<'_, 'a, M>) {
        slots.push(Slot { words: [self.0, 0], ..Slot::NULL });
    }
}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        impl<T, M: Memory> Pass<u64, $pointer, M> for () {
            type Packed = Address;

            fn pass(address: u64) -> Passed<$pointer, Address> {
                Passed::new(Address(address))
            }
        }

        impl<A, T, M: Memory> Pass<Option<A>, $pointer, M> for ()
        where
            (): Pass<A, $pointer, M>,
        {
            type Packed = Option<<() as Pass<A, $pointer, M>>::Packed>;

            fn pass(argument: Option<A>) -> Passed<$pointer, Self::Packed> {
                Passed::new(argument.map(|argument| <() as Pass<A, $pointer, M>>::pass(argument).0))
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T> Nullable<Option<()>, $pointer> for () {
            fn null(_: Option<()>) -> Passed<$pointer, Address> {
                Passed::new(Address(0))
            }
        }
    )*};
}
pointers!(*const T, *mut T);

/// A bare `None`, whose type is `A`, can be passed for the parameter `P`.
#[diagnostic::on_unimplemented(
    message = "`None` cannot be passed for a parameter of type `{P}`",
    label = "this parameter is not optional"
)]
pub trait Nullable<A, P> {
    /// Takes the `None`.
    fn null(none: A) -> Passed<P, Address>;
}

#[diagnostic::do_not_recommend]
impl<P> Nullable<Option<()>, Option<P>> for () {
    fn null(_: Option<()>) -> Passed<Option<P>, Address> {
        Passed::new(Address(0))
    }
}

/// A label of type `L` may stand before the argument whose parameter has the name `N`.
#[diagnostic::on_unimplemented(
    message = "this label is not the name of argument {POSITION}",
    label = "labels follow the order of the declaration"
)]
pub trait Labelled<L, N, const POSITION: usize> {}

#[diagnostic::do_not_recommend]
impl<N, const POSITION: usize> Labelled<Label<N>, N, POSITION> for () {}

// With one impl alone, rustc would infer the label's type from it, and report a mismatch of types.
#[diagnostic::do_not_recommend]
impl<N, const POSITION: usize> Labelled<(), N, POSITION> for () {}

/// An argument that has been accepted for the parameter `P`.
///
/// Only this crate makes one, so another crate's `impl Pass` cannot let a wrong argument through.
pub struct Passed<P, A>(pub(crate) A, PhantomData<fn(P) -> P>);

impl<P, A> Passed<P, A> {
    pub(crate) fn new(argument: A) -> Self {
        Self(argument, PhantomData)
    }
}

impl<P, A: Pack<M>, M: Memory> Pack<M> for Passed<P, A> {
    #[inline(always)]
    fn pack<'a>(&'a mut self, slots: &mut Slots<'_, 'a, M>) {
        self.0.pack(slots);
    }

    fn listed(&self) -> Option<&[Describe]> {
        self.0.listed()
    }

    #[inline(always)]
    fn measure_tables(&self, lens: &mut Vec<usize>) {
        self.0.measure_tables(lens);
    }
}

impl<A: Pack<M>, B: Pack<M>, M: Memory> Pack<M> for (A, B) {
    #[inline(always)]
    fn pack<'a>(&'a mut self, slots: &mut Slots<'_, 'a, M>) {
        self.0.pack(slots);
        self.1.pack(slots);
    }

    #[inline(always)]
    fn measure_tables(&self, lens: &mut Vec<usize>) {
        self.0.measure_tables(lens);
        self.1.measure_tables(lens);
    }
}

impl<M: Memory> Pack<M> for () {
    #[inline(always)]
    fn pack<'a>(&'a mut self, _: &mut Slots<'_, 'a, M>) {}
}

/// A tree of accepted arguments that matches the tree of parameters `P`.
pub trait Arguments<P> {}
impl Arguments<()> for () {}
impl<P, A> Arguments<P> for Passed<P, A> {}
impl<P, Q, A: Arguments<P>, B: Arguments<Q>> Arguments<(P, Q)> for (A, B) {}
