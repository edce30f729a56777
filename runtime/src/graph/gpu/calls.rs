//! The kernel that each kind of node runs, in the driver's form.

use bytemuck::bytes_of;
use triple_chevron_macros::kernel;

use crate::driver::function::Attribute;
use crate::driver::graph::{Condition, KernelCall};
use crate::driver::{self, Context, RawHandle, Shape};
use crate::error::Result;
use crate::graph::handle::Region;
use crate::graph::launch::Launch;
use crate::graph::op::{Fill, MAX_FILL_ELEMENT};
use crate::graph::params::{NodeArguments, NodeParams};
use crate::order::Order;
use crate::small;
use crate::stream::enqueue;

#[kernel(ptx = "src/graph/gpu/condition.ptx", name = "set_condition", crate = crate)]
unsafe fn condition_kernel(condition: u64, flag: *const u32, fault: *const u32);

#[kernel(ptx = "src/graph/gpu/fill.ptx", name = "fill", crate = crate)]
unsafe fn fill_kernel(to: *mut u8, size: usize, period: u32, element: [u8; MAX_FILL_ELEMENT]);

/// It has `overlap` so that it waits along a programmatic edge, as the kernel that it replaces does.
#[kernel(ptx = "src/graph/gpu/idle.ptx", name = "idle", overlap, crate = crate)]
unsafe fn idle_kernel();

/// The bytes that each thread of a fill stores at a time.
const FILL_CHUNK: usize = 16;
/// A fill has about this many blocks at most, which are as fast as the driver's memset.
const FILL_BLOCKS: usize = 4096;

/// A recorded launch. The driver takes no empty grid, so such a launch gets the smallest one.
pub(super) fn launch(launch: &Launch) -> KernelCall<'_> {
    if let Some(kernel) = launch.foreign() {
        return kernel.call.as_call();
    }
    let function = launch.function().expect("the launch was recorded for a GPU");
    let mut shape = function.shape(&launch.geometry);
    if launch.geometry.is_empty() {
        shape.grid = launch.geometry.cluster.unwrap_or([1; 3]);
    }
    // SAFETY: the parameters were checked against the function when it was loaded.
    unsafe { KernelCall::new(function.raw, shape, launch.values()) }
}

impl Launch {
    /// Launches it by itself.
    ///
    /// # Safety
    /// Its module and its memory are alive, and the memory is ordered on this stream.
    pub(crate) unsafe fn enqueue(&self, order: &Order<'_>) -> Result<()> {
        if let Some(kernel) = self.foreign() {
            // SAFETY: the caller's promise.
            return unsafe { kernel.enqueue(order) };
        }
        let function = self.function().expect("the launch was recorded for a GPU");
        let pointers = self.values().map(|value| value.as_ptr().cast_mut().cast());
        let mut params = small::collect::<[_; 16]>(pointers);
        // SAFETY: the caller's promise, and the launch has passed its checks.
        unsafe { enqueue(order, function, &self.geometry, params.as_mut_ptr()) }
    }
}

/// The fields are those that the caller of an `unsafe fn` has vouched for.
pub(super) fn raw(params: &NodeParams) -> KernelCall<'_> {
    let NodeParams { function, grid, block, shared, .. } = *params;
    let shape = Shape { grid, block, shared };
    // SAFETY: only `NodeParams::launch` and `Graph::add_raw` bring fields here, and both take that promise.
    unsafe {
        let function = driver::Function::from_raw(RawHandle(function.cast()));
        match &params.arguments {
            NodeArguments::KernelParams(values) => {
                KernelCall::new(function, shape, values.iter().map(Vec::as_slice))
            }
            NodeArguments::Extra(bytes) => KernelCall::packed(function, shape, bytes),
        }
    }
}

/// Runs `work` on the kernel of a fill that is not empty.
pub(super) fn fill<T>(
    context: &Context,
    Fill { to, element }: &Fill,
    work: impl FnOnce(&KernelCall<'_>) -> Result<T>,
) -> Result<T> {
    fill_at(context, to.address, to.span.size, element, work)
}

/// The same for `size` bytes at any address.
pub(super) fn fill_at<T>(
    context: &Context,
    address: u64,
    size: usize,
    element: &[u8],
    work: impl FnOnce(&KernelCall<'_>) -> Result<T>,
) -> Result<T> {
    let function = fill_kernel().entry.bare_function(context)?;
    let shape = fill_shape(size, element.len());
    let period = element.len() as u32;
    let mut padded = [0; MAX_FILL_ELEMENT];
    padded[..element.len()].copy_from_slice(element);
    let values = [bytes_of(&address), bytes_of(&size), bytes_of(&period), &padded];
    // SAFETY: the values have the declared types.
    work(&unsafe { KernelCall::new(function, shape, values) })
}

/// The shape in which the fill kernel repeats `period` bytes over `size`.
pub(crate) fn fill_shape(size: usize, period: usize) -> Shape {
    const THREADS: usize = MAX_FILL_ELEMENT;
    let blocks = size.div_ceil(THREADS * FILL_CHUNK).min(FILL_BLOCKS.next_multiple_of(period));
    Shape { grid: [blocks as u32, 1, 1], block: [THREADS as u32, 1, 1], shared: 0 }
}

/// Sets a condition from its flag.
pub(super) fn set_condition<'a>(
    context: &Context,
    condition: &'a Condition,
    flag: &'a Region,
    fault_record: &'a u64,
) -> Result<KernelCall<'a>> {
    let function = condition_kernel().entry.bare_function(context)?;
    let values = [bytes_of(&condition.0), bytes_of(&flag.address), bytes_of(fault_record)];
    // SAFETY: the values have the declared types.
    Ok(unsafe { KernelCall::new(function, Shape::ONE_THREAD, values) })
}

/// Does nothing, in a node that may have a cluster.
pub(super) fn idle(context: &Context, cluster: Option<[u32; 3]>) -> Result<KernelCall<'static>> {
    let function = idle_kernel().entry.bare_function(context)?;
    if cluster.is_some() {
        function.set_attribute(Attribute::NonPortableClusterSizeAllowed, 1)?;
    }
    let shape = Shape { grid: cluster.unwrap_or([1; 3]), ..Shape::ONE_THREAD };
    // SAFETY: the kernel has no parameters.
    Ok(unsafe { KernelCall::new(function, shape, []) })
}
