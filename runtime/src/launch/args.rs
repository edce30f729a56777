//! Argument lists that are put together at run time.

use std::any::type_name;
use std::borrow::Cow;
use std::fmt;

use bytemuck::{NoUninit, bytes_of_mut};
use triple_chevron_ptx::HostArray;

use crate::declare::signature::{
    Declaration, OnHost, Param, Parameter, ParameterName, Signature, Trust, Unsafe,
};
use crate::declare::value::{Class, KernelArg};
use crate::declare::{Bound, Describe};
use crate::error::Result;
use crate::launch::pass::{Pack, Pass, Passed};
use crate::launch::slot::{Gpu, Memory, Slot, Slots};
use crate::module::Module;

/// The signature of [`Module::kernel`](crate::Module::kernel): unsafe, with one argument, an [`Args`].
pub type Dynamic = Signature<Unsafe, Listed, ParameterName<'_'>, 1, 0>;

/// The parameter that takes a whole list.
pub enum Listed {}

impl Module {
    /// An entry that has no declaration. It is launched, unsafely, with [`Args`].
    pub fn kernel(&self, name: &str) -> Result<Bound<Dynamic>> {
        let name = Cow::<str>::Owned(name.to_owned());
        let declaration = Declaration {
            entry: name.clone(),
            name,
            params: None,
            listed_arrays: Vec::new(),
            requires: &[],
            trust: Trust::Unsafe,
            specializes: false,
        };
        Bound::new(declaration, self)
    }
}

/// The arguments of a generated kernel, whose number is known only at run time.
///
/// Each launch checks the list against the entry, as `#[kernel]` checks a declaration. `M` is
/// inferred from the launch's target. Pass `&mut args` to launch with one list again.
///
/// ```
#[doc = crate::given!(stream)]
/// # let ptx = std::fs::read_to_string("../examples/kernels/saxpy.ptx").unwrap();
/// let kernel = Module::from_ptx(ptx, JitOptions::new())?.kernel("saxpy")?;
/// let n = y.len();
/// let mut args = Args::new();
/// args.value(n).value(2f32).buffer(&x).buffer_mut(&mut y);
/// // SAFETY: saxpy uses `n` elements of each buffer.
/// unsafe { launch!(kernel<<<auto(n)>>>(args)) }?;
/// assert_eq!(stream.clone_dtoh(&y)?, [2f32; 1024]);
/// # Ok::<(), triple_chevron::Error>(())
/// ```
pub struct Args<'a, M: Memory = Gpu> {
    params: Vec<Describe>,
    arguments: Vec<Argument<'a, M>>,
}

enum Argument<'a, M: Memory> {
    /// The bytes of a value that is this small, which is most of them.
    Word(u64),
    Boxed(Box<dyn Pack<M> + 'a>),
}

impl<'a, M: Memory> Args<'a, M> {
    /// An empty list.
    pub fn new() -> Self {
        const USUAL_LEN: usize = 16;
        Self { params: Vec::with_capacity(USUAL_LEN), arguments: Vec::with_capacity(USUAL_LEN) }
    }

    /// Adds a value.
    pub fn value<T: KernelArg>(&mut self, value: T) -> &mut Self {
        let param = || describe::<T>(Some(T::CLASS));
        if size_of::<T>() > size_of::<u64>() {
            return self.push(param, Argument::of::<T, T>(value));
        }
        let mut word = 0;
        value.write(bytes_of_mut(&mut word));
        self.push(param, Argument::Word(word))
    }

    /// Adds a buffer that the kernel only reads.
    pub fn buffer<T: 'static, B>(&mut self, buffer: B) -> &mut Self
    where
        (): Pass<B, &'static [T], M, Packed: 'a>,
    {
        self.push(|| describe::<&[T]>(None), Argument::of::<B, &[T]>(buffer))
    }

    /// Adds a buffer that the kernel may write.
    pub fn buffer_mut<T: 'static, B>(&mut self, buffer: B) -> &mut Self
    where
        (): Pass<B, &'static mut [T], M, Packed: 'a>,
    {
        self.push(|| describe::<&mut [T]>(None), Argument::of::<B, &mut [T]>(buffer))
    }

    /// Adds a Rust slice of at most 256 bytes that the kernel only reads, as for `#[host]`.
    pub fn host<T: NoUninit>(&mut self, slice: &'a [T]) -> &mut Self {
        const { assert!(align_of::<T>() <= align_of::<HostArray>(), "`T` is aligned to over 16 bytes") };
        self.push(|| describe::<&[T]>(None).host(), Argument::of::<_, OnHost<&[T]>>(slice))
    }

    /// Adds a device address, or 0 for null.
    pub fn address(&mut self, address: u64) -> &mut Self {
        self.push(|| describe::<*mut u8>(None).cast(), Argument::Word(address))
    }

    #[inline]
    fn push(&mut self, param: Describe, argument: Argument<'a, M>) -> &mut Self {
        self.params.push(param);
        self.arguments.push(argument);
        self
    }
}

/// A parameter that has no name yet.
fn describe<P: Param>(class: Option<Class>) -> Parameter {
    Parameter::new::<P>("_", type_name::<P>(), class)
}

impl<'a, M: Memory> Argument<'a, M> {
    fn of<A, P>(argument: A) -> Self
    where
        (): Pass<A, P, M, Packed: 'a>,
    {
        Self::Boxed(Box::new(<() as Pass<A, P, M>>::pass(argument).0))
    }
}

impl<M: Memory> Default for Args<'_, M> {
    fn default() -> Self {
        Self::new()
    }
}

impl<M: Memory> fmt::Debug for Args<'_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.params.iter().map(|describe| describe().spelling)).finish()
    }
}

impl<'a, M: Memory> Pass<Args<'a, M>, Listed, M> for () {
    type Packed = Args<'a, M>;

    fn pass(args: Args<'a, M>) -> Passed<Listed, Args<'a, M>> {
        Passed::new(args)
    }
}

impl<'b, 'a, M: Memory> Pass<&'b mut Args<'a, M>, Listed, M> for () {
    type Packed = &'b mut Args<'a, M>;

    fn pass(args: &'b mut Args<'a, M>) -> Passed<Listed, Self::Packed> {
        Passed::new(args)
    }
}

impl<M: Memory> Pack<M> for &mut Args<'_, M> {
    fn pack<'a>(&'a mut self, slots: &mut Slots<'_, 'a, M>) {
        Args::pack(self, slots);
    }

    fn listed(&self) -> Option<&[Describe]> {
        Args::listed(self)
    }
}

impl<M: Memory> Pack<M> for Args<'_, M> {
    fn pack<'a>(&'a mut self, slots: &mut Slots<'_, 'a, M>) {
        for argument in &mut self.arguments {
            match argument {
                Argument::Word(word) => slots.push(Slot { words: [*word, 0], ..Slot::NULL }),
                Argument::Boxed(argument) => argument.pack(slots),
            }
        }
    }

    fn listed(&self) -> Option<&[Describe]> {
        Some(&self.params)
    }
}
