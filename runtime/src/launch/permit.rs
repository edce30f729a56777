//! What `launch!` calls: it takes a kernel and typed arguments, and hands a [`Call`] to the target.

use std::marker::PhantomData;
use std::ptr::null_mut;

use crate::declare::signature::{Parameter, Safe, Signature, Unbound, Unsafe, table};
use crate::declare::{Entry, Kernel, List};
use crate::error::Result;
use crate::launch::config::{Chevrons, Request};
use crate::launch::pass::{Arguments, Pack};
use crate::launch::slot::{Slot, Slots};
use crate::launch::{Call, LaunchTarget};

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
    #[expect(unsafe_code, reason = "it takes a promise")]
    pub unsafe fn launch(self) -> Permit<'k, P, N, PASSED, TOTAL> {
        Permit { entry: self.entry, signature: PhantomData }
    }
}

impl<'k, S, P, N, const PASSED: usize, const TOTAL: usize>
    Kernel<'k, Signature<Unbound<S>, P, N, PASSED, TOTAL>>
{
    /// This method exists only for its error: no type implements [`HasModule`].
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
    /// The same permit, if the kernel takes `GIVEN` arguments.
    pub fn given<const GIVEN: usize>(self) -> <() as Count<PASSED, GIVEN>>::Same<Self>
    where
        (): Count<PASSED, GIVEN>,
    {
        <()>::same(self)
    }

    /// Launches the kernel.
    ///
    /// This part is inlined into each `launch!`, where most of the configuration is a constant.
    #[inline(always)]
    pub fn run<W: LaunchTarget>(
        self,
        chevrons: Chevrons<W>,
        arguments: impl Arguments<P> + Pack<W::Memory>,
    ) -> Result<W::Output> {
        let Chevrons { config, target } = chevrons;
        // The wide form is copied in its own arm, so that a narrow launch never stores it.
        let wide;
        let request = match config.narrow() {
            Some(narrow) => Request::Narrow(narrow),
            None => {
                wide = config;
                Request::Wide(&wide)
            }
        };
        self.submit(request, target, arguments)
    }

    /// Lays the arguments out, on the stack if their number is known, and hands them to the target.
    #[inline]
    fn submit<W: LaunchTarget>(
        self,
        request: Request<'_>,
        mut target: W,
        mut arguments: impl Pack<W::Memory>,
    ) -> Result<W::Output> {
        let entry = self.entry;
        // Only an `Args` brings its own parameters, whose number no type knows.
        if let Some(described) = arguments.listed() {
            let list = &*entry.list(described);
            let entry = list.with_arrays.as_deref().unwrap_or(entry);
            let params = &list.params;
            return entry
                .blame(|| submit_on_heap(entry, request, params, Some(list), target, arguments));
        }
        let declaration = entry.declared()?;
        let params = &declaration.params.unwrap_or_default()[..TOTAL];
        let mut table_lens = Vec::new();
        arguments.measure_tables(&mut table_lens);
        if !table_lens.is_empty() {
            return entry.blame(|| {
                let params = table::with_buffers(params, &table_lens, declaration.trust)?;
                submit_on_heap(entry, request, &params, None, target, arguments)
            });
        }
        let slots = &mut [Slot::NULL; TOTAL];
        let pointers = &mut [null_mut(); TOTAL];
        arguments.pack(&mut Slots::new(params, slots));
        entry.blame(|| target.submit(Call { entry, request, params, list: None, slots, pointers }))
    }
}

/// Like [`Permit::submit`], for any number of parameters.
fn submit_on_heap<W: LaunchTarget>(
    entry: &Entry,
    request: Request<'_>,
    params: &[Parameter],
    list: Option<&List>,
    mut target: W,
    mut arguments: impl Pack<W::Memory>,
) -> Result<W::Output> {
    let slots = &mut Vec::from_iter(params.iter().map(|_| Slot::NULL));
    let pointers = &mut vec![null_mut(); params.len()];
    // Those after the declared ones are tables' buffers.
    let declared = entry.declaration.params.unwrap_or(params).len();
    arguments.pack(&mut Slots::with_tables(params, slots, declared));
    target.submit(Call { entry, request, params, list, slots, pointers })
}

/// Turns what the user wrote for the target into a [`LaunchTarget`].
///
/// A method call dereferences, borrows and reborrows its receiver as needed, so `stream` works
/// where it is an `Arc`, and `graph` is not moved. Where nothing fits, rustc's error shows the
/// method's name, which therefore says what is expected.
pub trait AsTarget: Sized {
    /// The receiver.
    #[allow(clippy::wrong_self_convention)]
    fn as_stream_or_mut_graph_or_cpu(self) -> Self {
        self
    }
}

impl<T> AsTarget for &T where Self: LaunchTarget {}
impl<T> AsTarget for &mut T where Self: LaunchTarget {}
