//! A launch on its way from `launch!` to a target: typed at first, then plain data.

use std::any::Any;
use std::ffi::c_void;
use std::iter::{Zip, zip};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::from_ref;
use std::slice::{Iter, IterMut};

use crate::config::{Chevrons, Request};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::kernel::{Entry, Kernel};
use crate::limits::Geometry;
use crate::module::Interface;
use crate::pass::{Arguments, Memory, Pack};
use crate::signature::requires::Fact;
use crate::signature::{Fill, Kind, Parameter, Safe, Signature, Unbound, Unsafe};
use crate::value::Class;

/// Where a launch can go: a stream, a graph, a node's update or the CPU.
pub trait LaunchTarget: Sized {
    /// Where its buffers live.
    type Memory: Memory;
    /// What a launch returns.
    type Output;

    /// Itself. As a method call, this dereferences and reborrows what the user wrote.
    fn launch_target(self) -> Self {
        self
    }

    /// Checks and carries out the launch.
    fn submit(target: Self, call: Call<'_, '_, Self::Memory>) -> Result<Self::Output>;
}

/// A kernel that may be launched, because it is safe or because the caller is in `unsafe`.
pub struct Permit<'k, Params, Names, const PASSED: usize, const TOTAL: usize> {
    entry: &'k Entry,
    signature: PhantomData<fn(Params, Names) -> Params>,
}

impl<'k, P, N, const PASSED: usize, const TOTAL: usize>
    Kernel<'k, Signature<Safe, P, N, PASSED, TOTAL>>
{
    #[doc(hidden)]
    pub fn launch(self) -> Permit<'k, P, N, PASSED, TOTAL> {
        Permit { entry: self.entry, signature: PhantomData }
    }
}

impl<'k, P, N, const PASSED: usize, const TOTAL: usize>
    Kernel<'k, Signature<Unsafe, P, N, PASSED, TOTAL>>
{
    /// # Safety
    /// The launch that follows keeps the kernel's own contract.
    #[doc(hidden)]
    pub unsafe fn launch(self) -> Permit<'k, P, N, PASSED, TOTAL> {
        Permit { entry: self.entry, signature: PhantomData }
    }
}

impl<'k, S, P, N, const PASSED: usize, const TOTAL: usize>
    Kernel<'k, Signature<Unbound<S>, P, N, PASSED, TOTAL>>
{
    /// Only here for its error. The entry has no module, so the launch would fail in any case.
    #[doc(hidden)]
    pub fn launch(self) -> Permit<'k, P, N, PASSED, TOTAL>
    where
        S: HasModule,
    {
        Permit { entry: self.entry, signature: PhantomData }
    }
}

#[diagnostic::on_unimplemented(
    message = "this kernel is declared without `ptx`",
    label = "add `ptx = \"..\"` to it, or launch what `Module::bind` returns"
)]
pub trait HasModule {}

/// A kernel that takes `TAKES` arguments is given `GIVEN`.
#[diagnostic::on_unimplemented(
    message = "this kernel takes {TAKES} argument(s), but the launch gives {GIVEN}",
    note = "`#[len]` and `#[null]` parameters are filled in, not passed"
)]
pub trait Count<const TAKES: usize, const GIVEN: usize> {
    /// `T`. Where the counts differ this is an error type, which silences the errors that follow.
    type Same<T>;

    fn same<T>(value: T) -> Self::Same<T>;
}

#[diagnostic::do_not_recommend]
impl<const N: usize> Count<N, N> for () {
    type Same<T> = T;

    fn same<T>(value: T) -> T {
        value
    }
}

impl<P, N, const PASSED: usize, const TOTAL: usize> Permit<'_, P, N, PASSED, TOTAL> {
    /// Itself, if it takes `GIVEN` arguments.
    pub fn given<const GIVEN: usize>(self) -> <() as Count<PASSED, GIVEN>>::Same<Self>
    where
        (): Count<PASSED, GIVEN>,
    {
        <()>::same(self)
    }

    /// Lays the arguments out on the stack, and hands them to the target.
    #[inline]
    pub fn run<W: LaunchTarget>(
        self,
        chevrons: Chevrons<W>,
        mut arguments: impl Arguments<P> + Pack<W::Memory>,
    ) -> Result<W::Output> {
        let Self { entry, .. } = self;
        let Chevrons { config, target } = chevrons;
        // The wide form is copied in its own arm, so that a plain launch never stores it.
        let other;
        let request = match config.plain() {
            Some(plain) => Request::Plain(plain),
            None => {
                other = config;
                Request::Other(&other)
            }
        };
        let listed = arguments.listed();
        let (mut stack, mut heap);
        let (params, slots, pointers): (&[_], &mut [_], &mut [_]) = if let Some(params) = &listed {
            let slots = Vec::from_iter(params.iter().map(|_| Slot::NULL));
            heap = (slots, Box::new_uninit_slice(params.len()));
            (params, &mut heap.0, &mut heap.1)
        } else {
            stack = ([Slot::NULL; TOTAL], [MaybeUninit::uninit(); TOTAL]);
            (&entry.declaration.params.unwrap_or_default()[..TOTAL], &mut stack.0, &mut stack.1)
        };
        arguments.pack(&mut Slots(params.iter().zip(&mut *slots)));
        entry.blame(|| W::submit(target, Call { entry, request, params, slots, pointers }))
    }
}

/// The slots that no argument has reached yet.
pub struct Slots<'c, 'a, M: Memory>(Zip<Iter<'c, Parameter>, IterMut<'c, Slot<'a, M>>>);

impl<'a, M: Memory> Slots<'_, 'a, M> {
    /// Fills the next slot that is the caller's to fill.
    #[inline]
    pub(crate) fn push(&mut self, argument: Slot<'a, M>) {
        if let Some((_, slot)) = self.0.find(|(param, _)| matches!(param.fill, Fill::Passed)) {
            *slot = argument;
        }
    }
}

/// One argument.
pub struct Slot<'a, M: Memory> {
    /// Its value, unless that is in `words`.
    pub(crate) value: Option<&'a dyn Any>,
    /// Its buffer, until the target takes it and writes the address.
    pub(crate) buffer: Option<M::Buffer<'a>>,
    /// Whether it was given a buffer.
    pub(crate) is_buffer: bool,
    /// An address or a filled-in length, and then the buffer's length, as a `#[slice]` takes them.
    pub(crate) words: [u64; 2],
}

impl<'a, M: Memory> Slot<'a, M> {
    pub(crate) const NULL: Self =
        Self { value: None, buffer: None, is_buffer: false, words: [0; 2] };

    pub(crate) fn of_buffer(buffer: M::Buffer<'a>, len: usize) -> Self {
        Self { value: None, buffer: Some(buffer), is_buffer: true, words: [0, len as u64] }
    }

    #[inline]
    fn len(&self) -> Option<usize> {
        self.is_buffer.then_some(self.words[1] as usize)
    }

    #[inline]
    fn check_alignment(&self, param: &Parameter) -> Result<()> {
        let Parameter { name, kind, align, .. } = param;
        let excess = self.words[0] & (*align as u64 - 1);
        if excess != 0 && self.len() != Some(0) && !matches!(kind, Kind::Value(_)) {
            bail!(
                Argument,
                "`{name}` must be aligned to {align} bytes, but starts {excess} past such a boundary"
            );
        }
        Ok(())
    }

    /// Writes the argument, but for its padding, to the start of `out`.
    fn write(&self, param: &Parameter, out: &mut [u8]) {
        match (self.value, param.kind) {
            (Some(value), Kind::Value(write)) => write(value, out),
            _ => out[..param.width()]
                .copy_from_slice(&bytemuck::bytes_of(&self.words)[..param.width()]),
        }
    }

    /// The value of an integer or `bool` argument.
    fn integer(&self, param: &Parameter) -> Option<i128> {
        let mut bytes = [0; 16];
        self.write(param, &mut bytes);
        let unused = 128 - 8 * param.size;
        match param.class {
            Some(Class::Signed) => Some(i128::from_le_bytes(bytes) << unused >> unused),
            _ => u128::from_le_bytes(bytes).try_into().ok(),
        }
    }
}

// A narrow length is read from the start of its word.
const _: () = assert!(cfg!(target_endian = "little"));

/// A launch as plain data, and the checks that every target makes of it.
pub struct Call<'c, 'a, M: Memory> {
    pub(crate) entry: &'c Entry,
    pub(crate) request: Request<'c>,
    pub(crate) params: &'c [Parameter],
    /// One for each parameter.
    pub(crate) slots: &'c mut [Slot<'a, M>],
    /// Room for the driver's `kernelParams`.
    pointers: &'c mut [MaybeUninit<*mut c_void>],
}

impl<M: Memory> Call<'_, '_, M> {
    /// Fills in the lengths, and makes the checks that need no address.
    #[inline(always)]
    pub(crate) fn complete(&mut self, interface: &Interface, geometry: &Geometry) -> Result<()> {
        let declaration = &self.entry.declaration;
        if declaration.params.is_none() {
            interface.check_list(self.params)?;
        }
        for (index, param) in self.params.iter().enumerate() {
            if let Fill::Len(buffers) = param.fill {
                self.slots[index].words[0] = self.common_len(param, buffers)?;
            }
        }
        // Conditions guard what a kernel does, and an empty grid does nothing.
        if declaration.requires.is_empty() || geometry.is_empty() {
            return Ok(());
        }
        self.check_requirements(*geometry)
    }

    fn check_requirements(&self, geometry: Geometry) -> Result<()> {
        let facts = |fact| self.fact(fact, &geometry);
        self.entry.declaration.requires.iter().try_for_each(|requirement| requirement.check(&facts))
    }

    #[inline]
    fn common_len(&self, param: &Parameter, buffers: &[usize]) -> Result<u64> {
        let (mut shortest, mut longest) = (usize::MAX, 0);
        for &at in buffers {
            if let Some(len) = self.slots[at].len() {
                (shortest, longest) = (shortest.min(len), longest.max(len));
            }
        }
        if shortest >= longest && longest <= param.max_len {
            return Ok(longest as u64);
        }
        Err(self.len_error(param, buffers))
    }

    #[cold]
    fn len_error(&self, param: &Parameter, buffers: &[usize]) -> Error {
        let Parameter { name, spelling, max_len, .. } = param;
        let mut lens =
            buffers.iter().filter_map(|&at| Some((self.params[at].name, self.slots[at].len()?)));
        let (first, len) = lens.next().unwrap_or_default();
        let fault = match lens.find(|(_, other_len)| *other_len != len) {
            Some((other, other_len)) => {
                format!(
                    " and `{other}` has {other_len}, but `#[len] {name}` needs them equally long"
                )
            }
            None => format!(", but the limit of `{name}: {spelling}` is {max_len}"),
        };
        Error::new(ErrorKind::Argument, format!("`{first}` has {len} elements{fault}"))
    }

    fn fact(&self, fact: Fact, geometry: &Geometry) -> Option<i128> {
        Some(match fact {
            Fact::Value(at) => self.slots[at].integer(&self.params[at])?,
            Fact::Len(at) => self.slots[at].len().unwrap_or(0) as i128,
            Fact::IsSome(at) => self.slots[at].len().is_some().into(),
            Fact::IsNone(at) => self.slots[at].len().is_none().into(),
            Fact::Grid(axis) => geometry.grid[axis].into(),
            Fact::Block(axis) => geometry.block[axis].into(),
            Fact::Shared => geometry.shared.into(),
        })
    }

    /// Checks the addresses, once the target has written them.
    pub(crate) fn check_alignment(&self) -> Result<()> {
        zip(&*self.slots, self.params).try_for_each(|(slot, param)| slot.check_alignment(param))
    }

    /// Checks the addresses, and gives the driver's `kernelParams`, valid until `self` is changed.
    #[inline]
    pub(crate) fn kernel_params(&mut self) -> Result<*mut *mut c_void> {
        for ((slot, param), pointer) in zip(&*self.slots, self.params).zip(&mut *self.pointers) {
            slot.check_alignment(param)?;
            pointer.write(from_ref(slot.value.unwrap_or(&slot.words)).cast_mut().cast());
        }
        Ok(self.pointers.as_mut_ptr().cast())
    }

    /// The arguments' bytes end to end, with zeros for padding.
    pub(crate) fn bytes(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.params.iter().map(Parameter::width).sum()];
        for ((param, place), slot) in places(self.params).zip(&*self.slots) {
            slot.write(param, &mut bytes[place]);
        }
        bytes
    }
}

/// Where each parameter is in [`Call::bytes`].
pub(crate) fn places(params: &[Parameter]) -> impl Iterator<Item = (&Parameter, Range<usize>)> {
    params.iter().scan(0, |end, param| {
        let start = std::mem::replace(end, *end + param.width());
        Some((param, start..*end))
    })
}
