//! A stream as the target of a launch.

use std::ffi::c_void;
use std::iter::zip;
use std::ptr::null_mut;
use std::sync::Arc;

use smallvec::SmallVec;

use super::argument::Argument;
use super::table::write_table;
use super::wait::wait_and_collect;
use crate::declare::{Function, Overlap};
use crate::driver::launch::Attribute;
use crate::driver::{Geometry, Scratch};
use crate::error::{Result, bail};
use crate::guard::{Lease, is_recovering, pass_faults_on};
use crate::interop::CudaStream;
use crate::launch::config::BufferStream;
use crate::launch::slot::Gpu;
use crate::launch::{Call, Hidden, LaunchTarget, arguments};
use crate::order::{Order, Uses, check_context};
use crate::small;

/// The driver's `kernelParams`: a pointer to each argument.
type Pointers = SmallVec<[*mut c_void; 32]>;

impl LaunchTarget for BufferStream {
    type Memory = Gpu;
    type Output = ();

    /// Launches on the stream of the first buffer that may be written, or else of the first.
    #[inline(always)]
    fn submit(&mut self, call: Call<'_, '_, Gpu>) -> Result<()> {
        let mut written = zip(call.params, &*call.slots).filter(|(param, _)| param.is_mutable());
        let first_written = written.find_map(|(_, slot)| slot.buffer.as_ref());
        let Some(leading) = first_written.or_else(|| buffers(&call).next()) else {
            bail!(
                Argument,
                "no buffer is passed whose stream could be used; name one with `on = &stream`"
            );
        };
        match leading.home() {
            Some(mut stream) => stream.submit(call),
            None => (&Arc::clone(leading.buffer.stream())).submit(call),
        }
    }
}

impl LaunchTarget for &CudaStream {
    type Memory = Gpu;
    type Output = ();

    /// In a `launch!`, the buffers' types settle this test.
    #[inline(always)]
    fn submit(&mut self, mut call: Call<'_, '_, Gpu>) -> Result<()> {
        if buffers(&call).any(|buffer| buffer.is_queued) {
            return launch_on_queue(self, &mut call);
        }
        launch_now(self, &mut call)
    }
}

impl LaunchTarget for &Arc<CudaStream> {
    type Memory = Gpu;
    type Output = ();

    #[inline(always)]
    fn submit(&mut self, call: Call<'_, '_, Gpu>) -> Result<()> {
        self.as_ref().submit(call)
    }
}

/// A launch that has passed its checks.
#[derive(Clone, Copy)]
pub(crate) struct Checked<'r> {
    pub order: &'r Order<'r>,
    pub(super) function: &'r Function,
    geometry: &'r Geometry,
    lease: Option<&'r Lease>,
}

/// One whose memory is ordered on its stream, too.
pub(crate) struct Ready<'r, 'a> {
    pub checked: Checked<'r>,
    pub(super) call: &'r Call<'r, 'a, Gpu>,
    params: *mut *mut c_void,
}

type Work<'w> = &'w dyn Fn(&Ready<'_, '_>) -> Result<()>;

impl Ready<'_, '_> {
    /// Puts the launch on its stream, each time that it is called.
    #[inline(always)]
    pub fn enqueue(&self) -> Result<()> {
        let Checked { order, function, geometry, .. } = self.checked;
        // SAFETY: the arguments match the entry and are ordered on this stream. The kernel's guards,
        // its author or the caller of an `unsafe fn` answer for what it does with them.
        unsafe { enqueue(order, function, geometry, self.params) }
    }
}

#[inline(always)]
fn buffers<'c, 'a>(call: &'c Call<'_, 'a, Gpu>) -> impl Iterator<Item = &'c Argument<'a>> {
    call.slots.iter().filter_map(|slot| slot.buffer.as_ref())
}

fn launch_on_queue(stream: &CudaStream, call: &mut Call<'_, '_, Gpu>) -> Result<()> {
    let queue = buffers(call).find_map(|buffer| buffer.place()?.allocation.queue.upgrade());
    queue.expect("a buffer keeps its queue alive").submit(stream, call)
}

/// Launches at once, whatever buffers the call has.
pub(crate) fn launch_now(stream: &CudaStream, call: &mut Call<'_, '_, Gpu>) -> Result<()> {
    let order = Order::begin(stream)?;
    launch_with(
        &order,
        call,
        #[inline(always)]
        |launch| launch.enqueue(),
    )
}

/// Checks a launch and orders its memory around `work`, which is not called for an empty grid.
#[inline(always)]
pub(crate) fn launch_with(
    order: &Order<'_>,
    call: &mut Call<'_, '_, Gpu>,
    work: impl Fn(&Ready<'_, '_>) -> Result<()>,
) -> Result<()> {
    let function = &**call.entry.function(order.context(), Overlap::AsDeclared)?;
    let geometry = &call.check(function)?;
    if geometry.is_empty() {
        return Ok(());
    }
    let checked = Checked { order, function, geometry, lease: None };
    let has_state = function.captures.is_some() || function.recovers() || function.synchronous;
    if has_state
        || is_recovering()
        || !buffers(call).all(|buffer| buffer.is_direct_on(order.stream))
    {
        return checked.in_order(call, &work);
    }
    checked.with_params(call, &work)
}

impl Checked<'_> {
    /// Orders `work` against the other uses of the kernel's buffers, variables and fault record.
    #[inline(never)]
    fn in_order(
        self,
        call: &mut Call<'_, '_, Gpu>,
        work: &impl Fn(&Ready<'_, '_>) -> Result<()>,
    ) -> Result<()> {
        let Self { order, function, .. } = self;
        if let Some(captures) = &function.captures {
            captures.add_if_captured(order)?;
        }
        let lease = function.recovers().then(|| Lease::for_stream(order)).transpose()?;
        let leased = Checked { lease: lease.as_ref(), ..self };
        let outcome = order.sharing(function.footprint.variables.as_slice(), || {
            order.with_uses(|uses| {
                use_buffers(order.stream, call, uses)?;
                pass_faults_on(order, call.memory().chain(function.footprint.variables))?;
                leased.with_params(call, work)
            })
        });
        outcome.and(lease.map_or(Ok(()), |lease| lease.extend(order)))?;
        if function.synchronous { wait_and_collect(order) } else { Ok(()) }
    }

    /// Gives `work` the driver's `kernelParams` for a call whose buffers have their addresses.
    #[inline(always)]
    fn with_params(
        mut self,
        call: &mut Call<'_, '_, Gpu>,
        work: &impl Fn(&Ready<'_, '_>) -> Result<()>,
    ) -> Result<()> {
        if let Some(version) = call.version(self.function, self.geometry) {
            self.function = version;
        }
        if self.function.is_composite {
            return self.with_composed_params(call, work);
        }
        let declared = call.kernel_params()?;
        let mut params = declared.as_mut_ptr();
        let mut guarded;
        let mut hidden;
        if let Some(guard) = &self.function.guard {
            guarded = Pointers::from_slice(declared);
            hidden = Hidden::new();
            call.write_hidden(guard, self.lease, &mut hidden);
            guarded.push(hidden.as_mut_ptr().cast());
            params = guarded.as_mut_ptr();
        }
        work(&Ready { checked: self, call, params })
    }

    /// The same for a kernel that takes an aggregate, a table, a tensor map or a `#[host]` array.
    #[inline(never)]
    fn with_composed_params(self, call: &mut Call<'_, '_, Gpu>, work: Work<'_>) -> Result<()> {
        call.check_alignment()?;
        let mut tables = Vec::new();
        call.store_tables(self.function, |addresses| {
            let table = Scratch::new(self.order.raw(), size_of_val(addresses))?;
            let address = table.address();
            tables.push(table);
            // SAFETY: it has room for them, and is freed after the launch.
            unsafe { write_table(self.order, address, addresses) }.map(|()| address)
        })?;
        let mut bytes = SmallVec::<[u8; 1024]>::new();
        call.write_bytes_for(self.function, self.lease, &mut bytes)?;
        let pointers = arguments(call.params, &bytes).map(|one| one.as_ptr().cast_mut().cast());
        let mut pointers: Pointers = small::collect(pointers);
        work(&Ready { checked: self, call, params: pointers.as_mut_ptr() })
    }
}

/// Orders the call's buffers on `stream`, and gives them their addresses.
#[inline(always)]
fn use_buffers<'u, 'a: 'u>(
    stream: &CudaStream,
    call: &mut Call<'_, 'a, Gpu>,
    uses: &mut Uses<'u>,
) -> Result<()> {
    let needs_order = |argument: &mut Argument<'_>| !argument.is_direct_on(stream);
    for (param, slot) in zip(call.params, &mut *call.slots) {
        if let Some(Argument { buffer, .. }) = slot.buffer.take_if(needs_order) {
            check_context(param.name, buffer.stream(), stream)?;
            slot.words[0] = uses.add(buffer)?;
        }
    }
    Ok(())
}

/// # Safety
/// The function is of the stream's context, and may run on these arguments in the stream's order.
#[inline(always)]
pub(crate) unsafe fn enqueue(
    order: &Order<'_>,
    function: &Function,
    geometry: &Geometry,
    params: *mut *mut c_void,
) -> Result<()> {
    let launch = |attributes: &[Attribute]| {
        // SAFETY: the caller's promise.
        unsafe {
            function.raw.launch(
                function.shape(geometry),
                order.raw(),
                attributes,
                params,
                null_mut(),
            )
        }
    };
    if geometry.has_attributes() || function.overlap {
        return launch(&attributes(function, *geometry));
    }
    launch(&[])
}

#[inline(never)]
fn attributes(function: &Function, geometry: Geometry) -> SmallVec<[Attribute; 4]> {
    // The driver does not let a cooperative kernel start early.
    let overlap = (function.overlap && !geometry.cooperative).then(Attribute::overlap);
    small::collect(geometry.attributes().chain(overlap))
}
