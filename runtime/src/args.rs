//! Argument lists that are put together at run time.

use std::any::type_name;
use std::fmt;

use crate::KernelArg;
use crate::call::Slot;
use crate::pass::{Memory, Pack, Pass, Passed};
use crate::signature::{Name, Param, Parameter, Signature, Unsafe};
use crate::stream::Gpu;

/// The signature of [`Module::kernel`](crate::Module::kernel): unsafe, with one argument, an [`Args`].
pub type Dynamic = Signature<Unsafe, Listed, Name<0>, 1, 0>;

/// The parameter that takes a whole list.
pub enum Listed {}

/// The arguments of a generated kernel, whose number is known only at run time.
///
/// Each launch checks the list against the entry, as `#[kernel]` checks a declaration. `M` is
/// inferred from the launch's target.
///
/// ```no_run
/// # use triple_chevron::{Args, Module, cudarc::driver::CudaSlice, launch};
/// # fn sum(module: &Module, inputs: &[CudaSlice<f32>], out: &mut CudaSlice<f32>) -> triple_chevron::Result<()> {
/// let (kernel, n) = (module.kernel("sum")?, out.len());
/// let mut args = Args::new();
/// args.value(n).buffer_mut(out);
/// for input in inputs {
///     args.buffer(input);
/// }
/// unsafe { launch!(kernel<<<auto(n)>>>(args)) }
/// # }
/// ```
pub struct Args<'a, M: Memory = Gpu> {
    list: Vec<(Parameter, Box<dyn Pack<M> + 'a>)>,
}

impl<'a, M: Memory> Args<'a, M> {
    /// An empty list.
    pub fn new() -> Self {
        Self { list: Vec::new() }
    }

    /// Adds a value.
    pub fn value<T: KernelArg>(&mut self, value: T) -> &mut Self {
        self.push::<T, T>(value, Some(T::CLASS))
    }

    /// Adds a buffer that the kernel only reads.
    pub fn buffer<T: 'static, B>(&mut self, buffer: B) -> &mut Self
    where
        (): Pass<B, &'static [T], M, Packed: 'a>,
    {
        self.push::<B, &[T]>(buffer, None)
    }

    /// Adds a buffer that the kernel may write.
    pub fn buffer_mut<T: 'static, B>(&mut self, buffer: B) -> &mut Self
    where
        (): Pass<B, &'static mut [T], M, Packed: 'a>,
    {
        self.push::<B, &mut [T]>(buffer, None)
    }

    /// Adds a device address, or 0 for null.
    pub fn address(&mut self, address: u64) -> &mut Self {
        self.push::<u64, *mut u8>(address, None);
        if let Some((param, _)) = self.list.last_mut() {
            *param = param.cast();
        }
        self
    }

    fn push<A, P: Param>(&mut self, argument: A, class: Option<crate::value::Class>) -> &mut Self
    where
        (): Pass<A, P, M, Packed: 'a>,
    {
        // A list has no attributes with which to say that a non-`const` pointer is only read.
        let param = Parameter::new::<P>("_", type_name::<P>(), class).read_only();
        self.list.push((param, Box::new(<() as Pass<A, P, M>>::pass(argument).0)));
        self
    }
}

impl<M: Memory> Default for Args<'_, M> {
    fn default() -> Self {
        Self::new()
    }
}

impl<M: Memory> fmt::Debug for Args<'_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.list.iter().map(|(param, _)| param.spelling)).finish()
    }
}

impl<'a, M: Memory> Pass<Args<'a, M>, Listed, M> for () {
    type Packed = Args<'a, M>;

    fn pass(args: Args<'a, M>) -> Passed<Listed, Args<'a, M>> {
        Passed::new(args)
    }
}

impl<M: Memory> Pack<M> for Args<'_, M> {
    fn slots<'a>(&'a mut self, next: &mut dyn FnMut(Slot<'a, M>)) {
        self.list.iter_mut().for_each(|(_, argument)| argument.slots(next));
    }

    fn listed(&self) -> Option<Vec<Parameter>> {
        Some(self.list.iter().map(|(param, _)| *param).collect())
    }
}
