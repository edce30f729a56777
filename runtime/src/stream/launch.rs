//! A stream as the target of a launch, and as the place of a variable.

use std::ffi::c_void;
use std::iter::zip;
use std::ptr::null_mut;
use std::sync::Arc;

use super::argument::{Argument, Gpu};
use super::composite;
use super::events::{self, raw};
use super::order::{Order, check_context};
use crate::call::{Call, LaunchTarget};
use crate::config::BufferStream;
use crate::context::Context;
use crate::driver::Stream;
use crate::driver::launch::{Attribute, Shape};
use crate::error::{Result, bail};
use crate::guard::{Guard, Hidden};
use crate::interop::CudaStream;
use crate::limits::Geometry;
use crate::module::{Function, Module};
use crate::queue::{self, registry};
use crate::variable::{Place, Transfer};

impl LaunchTarget for BufferStream {
    type Memory = Gpu;
    type Output = ();

    #[inline]
    fn submit(&mut self, mut call: Call<'_, '_, Gpu>) -> Result<()> {
        let first = buffers(&call).next().and_then(Argument::direct_stream);
        match first.filter(|stream| are_direct_on(stream, &call)) {
            Some(stream) => submit_direct(stream, &mut call),
            None => submit_at_home(&mut call),
        }
    }
}

impl LaunchTarget for &CudaStream {
    type Memory = Gpu;
    type Output = ();

    #[inline]
    fn submit(&mut self, mut call: Call<'_, '_, Gpu>) -> Result<()> {
        if are_direct_on(self, &call) {
            submit_direct(self, &mut call)
        } else {
            submit(self, &mut call)
        }
    }
}

impl LaunchTarget for &Arc<CudaStream> {
    type Memory = Gpu;
    type Output = ();

    #[inline]
    fn submit(&mut self, call: Call<'_, '_, Gpu>) -> Result<()> {
        self.as_ref().submit(call)
    }
}

#[inline]
fn buffers<'c, 'a>(call: &'c Call<'_, 'a, Gpu>) -> impl Iterator<Item = &'c Argument<'a>> {
    call.slots.iter().filter_map(|slot| slot.buffer.as_ref())
}

/// Whether no buffer needs ordering on this stream.
#[inline]
fn are_direct_on(stream: &CudaStream, call: &Call<'_, '_, Gpu>) -> bool {
    buffers(call).all(|buffer| buffer.is_direct_on(stream))
}

/// Launches on the stream of the first buffer that may be written, or else of the first.
fn submit_at_home(call: &mut Call<'_, '_, Gpu>) -> Result<()> {
    let buffers = zip(call.params, &*call.slots)
        .filter_map(|(param, slot)| Some((param, slot.buffer.as_ref()?)));
    let Some((_, leading)) = buffers.min_by_key(|(param, _)| !param.is_mutable()) else {
        bail!(
            Argument,
            "no buffer is passed whose stream could be used; name one with `on = &stream`"
        );
    };
    submit(&Arc::clone(leading.buffer.stream()), call)
}

/// The commonest launch, in which no buffer needs ordering. It does what [`submit`] would, sooner.
fn submit_direct(stream: &CudaStream, call: &mut Call<'_, '_, Gpu>) -> Result<()> {
    let function = call.entry.function(Context::of(stream.context()))?;
    let ordinary = function.limits.ordinary(&call.request);
    let is_alone = || {
        raw(stream) != Stream::PER_THREAD
            && !registry::any_is_waiting()
            && !registry::may_share_variables(function)
    };
    let Some(geometry) = ordinary.filter(|_| is_alone() && !function.is_composite) else {
        return submit(stream, call);
    };
    call.complete(&function.interface, &geometry)?;
    let params = call.kernel_params()?;
    // SAFETY: as in `submit_around`.
    unsafe { enqueue_call(function, &geometry, stream, call, params) }?;
    if must_wait(stream, function, call) {
        Order::begin(stream)?.synchronize()?;
    }
    Ok(())
}

#[inline(never)]
fn submit(stream: &CudaStream, call: &mut Call<'_, '_, Gpu>) -> Result<()> {
    if registry::any_is_alive() && queue::defer(stream, call)? {
        return Ok(());
    }
    submit_around(stream, call, |_, enqueue| enqueue())
}

/// Puts a checked launch on its stream, each time that it is called.
pub(crate) type Enqueue<'e> = &'e dyn Fn() -> Result<()>;

/// Checks a launch and orders its buffers around `work`, which decides how often it is enqueued.
///
/// `work` sees the buffers' addresses. It is not called for an empty grid.
pub(crate) fn submit_around(
    stream: &CudaStream,
    call: &mut Call<'_, '_, Gpu>,
    work: impl Fn(&Call<'_, '_, Gpu>, Enqueue<'_>) -> Result<()>,
) -> Result<()> {
    let function = call.entry.function(Context::of(stream.context()))?;
    let geometry = match function.limits.ordinary(&call.request) {
        Some(geometry) => geometry,
        None => function.geometry(&call.request.config())?,
    };
    call.complete(&function.interface, &geometry)?;
    if geometry.is_empty() {
        return Ok(());
    }
    let order = Order::begin(stream)?;
    if registry::may_share_variables(function) {
        registry::follow_variables(stream)?;
    }
    let launch = |call: &Call<'_, '_, Gpu>, params| {
        // SAFETY: the arguments match the entry and are ordered on this stream. The kernel's
        // guards, its author or the caller of an `unsafe fn` answer for what it does with them.
        work(call, &|| unsafe { enqueue_call(function, &geometry, stream, call, params) })
    };
    let start = |call: &mut Call<'_, '_, Gpu>| {
        if function.is_composite {
            return composite::with_params(stream, call, launch);
        }
        let params = call.kernel_params()?;
        launch(call, params)
    };
    if are_direct_on(stream, call) {
        start(call)?;
    } else {
        in_order(call, 0, &order, &start)?;
    }
    if must_wait(stream, function, call) {
        order.synchronize()?;
    }
    Ok(())
}

/// Whether the host has to wait for a launch that has just been enqueued.
///
/// That is so on request, and where cudarc has begun to track a buffer that was passed as untracked.
#[inline]
fn must_wait(stream: &CudaStream, function: &Function, call: &Call<'_, '_, Gpu>) -> bool {
    let is_untracked = |buffer: &Argument<'_>| buffer.is_direct_on(stream) && !buffer.is_held;
    function.synchronous || events::is_tracking(stream) && buffers(call).any(is_untracked)
}

/// Orders `launch` against other uses of the buffers from `first` on, and gives them their addresses.
///
/// It recurses to keep each buffer's guard on the stack.
fn in_order<'c, 'a>(
    call: &mut Call<'c, 'a, Gpu>,
    first: usize,
    order: &Order<'_>,
    launch: &impl Fn(&mut Call<'c, 'a, Gpu>) -> Result<()>,
) -> Result<()> {
    for index in first..call.slots.len() {
        let buffer = &mut call.slots[index].buffer;
        if let Some(argument) = buffer.take_if(|argument| !argument.is_direct_on(order.stream)) {
            check_context(call.params[index].name, argument.buffer.stream(), order.stream)?;
            return order.using(argument.buffer, |address| {
                call.slots[index].words[0] = address;
                in_order(call, index + 1, order, launch)
            });
        }
    }
    events::check_waits(order.stream)?;
    launch(call)
}

/// Adds the hidden argument, if the kernel is guarded.
///
/// # Safety
/// As for [`enqueue`], and `params` are the call's.
#[inline(always)]
unsafe fn enqueue_call(
    function: &Function,
    geometry: &Geometry,
    stream: &CudaStream,
    call: &Call<'_, '_, Gpu>,
    params: *mut *mut c_void,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match &function.guard {
            None => enqueue(function, geometry, raw(stream), params),
            Some(guard) => enqueue_guarded(function, guard, *geometry, stream, call, params),
        }
    }
}

/// # Safety
/// As for [`enqueue_call`].
#[inline(never)]
unsafe fn enqueue_guarded(
    function: &Function,
    guard: &Guard,
    geometry: Geometry,
    stream: &CudaStream,
    call: &Call<'_, '_, Gpu>,
    params: *mut *mut c_void,
) -> Result<()> {
    guard.collect(stream)?;
    let mut hidden = Hidden::new();
    guard.write_hidden(stream, call, &mut hidden)?;
    let count = function.interface.count().expect("a guarded kernel comes from PTX");
    // SAFETY: there is a pointer for each of the entry's parameters.
    let declared = unsafe { std::slice::from_raw_parts(params, count) };
    let mut all = composite::Pointers::from_slice(declared);
    all.push(hidden.as_mut_ptr().cast());
    // SAFETY: the caller's promise.
    unsafe { enqueue(function, &geometry, raw(stream), all.as_mut_ptr()) }?;
    if function.synchronous && guard.recovers() && !raw(stream).is_capturing()? {
        raw(stream).synchronize()?;
        guard.collect(stream)?;
    }
    Ok(())
}

/// # Safety
/// The stream's context is the function's and is current, and the kernel may run on these arguments.
#[inline(always)]
pub(crate) unsafe fn enqueue(
    function: &Function,
    geometry: &Geometry,
    stream: Stream<'_>,
    params: *mut *mut c_void,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        if geometry.has_attributes() || function.overlap {
            return enqueue_with_attributes(function, *geometry, stream, params);
        }
        function.raw.launch(shape(geometry), stream, &[], params, null_mut())
    }
}

/// # Safety
/// As for [`enqueue`].
#[inline(never)]
unsafe fn enqueue_with_attributes(
    function: &Function,
    geometry: Geometry,
    stream: Stream<'_>,
    params: *mut *mut c_void,
) -> Result<()> {
    const MAX_ATTRIBUTES: usize = 4;
    // The driver does not let a cooperative kernel start early.
    let overlap = (function.overlap && !geometry.cooperative).then(Attribute::overlap);
    let mut attributes = [Attribute::default(); MAX_ATTRIBUTES];
    let mut count = 0;
    for attribute in Function::attributes(&geometry).chain(overlap) {
        attributes[count] = attribute;
        count += 1;
    }
    // SAFETY: the caller's promise.
    unsafe {
        function.raw.launch(shape(&geometry), stream, &attributes[..count], params, null_mut())
    }
}

#[inline]
pub(crate) fn shape(&Geometry { grid, block, shared, .. }: &Geometry) -> Shape {
    Shape { grid, block, shared }
}

impl Place for CudaStream {
    fn transfer(&self, module: &Module, name: &str, transfer: Transfer<'_>) -> Result<()> {
        let loaded = module.in_context(Context::of(self.context()))?;
        transfer.check_size(name, loaded.variable_size(name)?)?;
        let order = Order::begin(self)?;
        if order.is_capturing()? {
            bail!(
                Unsupported,
                "`{name}` cannot be read or written while the stream is being captured"
            );
        }
        registry::follow_all(self)?;
        match transfer {
            Transfer::Write(bytes) => loaded.write_variable(name, raw(self), bytes),
            Transfer::Read(bytes) => loaded.read_variable(name, raw(self), bytes),
        }
    }
}
