//! The parameters of each type of node.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::{from_ref, null, null_mut, without_provenance};
use std::slice;

use smallvec::SmallVec;

use crate::driver::context::raw::Context;
use crate::driver::function::Function;
use crate::driver::launch::{Attribute, Shape};
use crate::driver::library::RawHandle;
use crate::driver::stream::Stream;
use crate::error::{Result, bail};
use crate::small;

const LAUNCH_PARAM_END: usize = 0;
const LAUNCH_PARAM_BUFFER_POINTER: usize = 1;
const LAUNCH_PARAM_BUFFER_SIZE: usize = 2;
const MEMORYTYPE_UNIFIED: u32 = 4;
pub(super) const GRAPH_NODE_TYPE_CONDITIONAL: u32 = 13;

/// A kernel with a shape, and with the arguments that it takes.
pub(crate) struct KernelCall<'a> {
    function: Function,
    shape: Shape,
    arguments: Arguments<'a>,
}

enum Arguments<'a> {
    /// `kernelParams`.
    Separate(SmallVec<[*const c_void; 16]>, PhantomData<&'a [u8]>),
    /// `extra`.
    Packed(&'a [u8]),
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`. The driver only reads through the pointers, and copies what it reads.
#[repr(C)]
pub(super) struct KernelParams {
    function: Function,
    pub shape: Shape,
    params: *mut *mut c_void,
    extra: *mut *mut c_void,
    /// `kern` and `ctx`, which a function overrides.
    unused: [usize; 2],
}

impl<'a> KernelCall<'a> {
    /// # Safety
    /// There is a value for each of the function's parameters, of at least its size.
    #[inline]
    pub unsafe fn new(
        function: Function,
        shape: Shape,
        values: impl IntoIterator<Item = &'a [u8]>,
    ) -> Self {
        let pointers = small::collect(values.into_iter().map(|value| value.as_ptr().cast()));
        Self { function, shape, arguments: Arguments::Separate(pointers, PhantomData) }
    }

    /// `bytes` has each argument at the offset that the function expects.
    pub fn packed(function: Function, shape: Shape, bytes: &'a [u8]) -> Self {
        Self { function, shape, arguments: Arguments::Packed(bytes) }
    }

    /// # Safety
    /// The kernel may run on these arguments in the stream's order.
    pub unsafe fn launch(&self, stream: Stream<'_>, attributes: &[Attribute]) -> Result<()> {
        // SAFETY: the caller's promise.
        self.with_params(|&KernelParams { function, shape, params, extra, .. }| unsafe {
            function.launch(shape, stream, attributes, params, extra)
        })
    }

    /// A copy that owns its arguments. This needs a driver for CUDA 12.4.
    pub fn store(&self) -> Result<StoredCall> {
        // SAFETY: the parameters have this call's arguments.
        self.with_params(|params| unsafe { StoredCall::read(params) })
    }

    pub(super) fn with_params<T>(&self, call: impl FnOnce(&KernelParams) -> T) -> T {
        let Self { function, shape, .. } = *self;
        let bare =
            KernelParams { function, shape, params: null_mut(), extra: null_mut(), unused: [0; 2] };
        match &self.arguments {
            Arguments::Separate(pointers, _) => {
                call(&KernelParams { params: array(pointers).cast_mut().cast(), ..bare })
            }
            Arguments::Packed(bytes) => {
                let size = bytes.len();
                let mut extra: [*const c_void; 5] = [
                    without_provenance(LAUNCH_PARAM_BUFFER_POINTER),
                    bytes.as_ptr().cast(),
                    without_provenance(LAUNCH_PARAM_BUFFER_SIZE),
                    from_ref(&size).cast(),
                    without_provenance(LAUNCH_PARAM_END),
                ];
                call(&KernelParams { extra: extra.as_mut_ptr().cast(), ..bare })
            }
        }
    }
}

/// A [`KernelCall`] that owns its arguments.
pub(crate) struct StoredCall {
    pub function: Function,
    pub shape: Shape,
    arguments: StoredArguments,
}

enum StoredArguments {
    Separate(Vec<Vec<u8>>),
    Packed(Vec<u8>),
}

impl StoredCall {
    /// # Safety
    /// The function is alive, and the pointers lead to its arguments.
    pub(super) unsafe fn read(params: &KernelParams) -> Result<Self> {
        let &KernelParams { function, shape, params, extra, .. } = params;
        // SAFETY: the caller's promise.
        let arguments = unsafe {
            if extra.is_null() {
                let sizes = function.param_sizes()?.into_iter().enumerate();
                let value = |(index, size)| {
                    slice::from_raw_parts(params.add(index).read().cast(), size).to_vec()
                };
                StoredArguments::Separate(sizes.map(value).collect())
            } else {
                StoredArguments::Packed(read_extra(extra)?)
            }
        };
        Ok(Self { function, shape, arguments })
    }

    /// The bytes of each argument, or of all as one.
    pub fn arguments(&self) -> impl Iterator<Item = &[u8]> {
        let all = match &self.arguments {
            StoredArguments::Separate(values) => values,
            StoredArguments::Packed(bytes) => slice::from_ref(bytes),
        };
        all.iter().map(Vec::as_slice)
    }

    pub fn as_call(&self) -> KernelCall<'_> {
        let Self { function, shape, .. } = *self;
        match &self.arguments {
            // SAFETY: they were read by the sizes of the function's parameters.
            StoredArguments::Separate(_) => unsafe {
                KernelCall::new(function, shape, self.arguments())
            },
            StoredArguments::Packed(bytes) => KernelCall::packed(function, shape, bytes),
        }
    }
}

/// The buffer that `extra` names. It lists pairs of a tag and a value, in any order.
///
/// # Safety
/// It is the `extra` of a launch.
unsafe fn read_extra(mut extra: *mut *mut c_void) -> Result<Vec<u8>> {
    let mut buffer = null::<u8>();
    let mut size = 0;
    // SAFETY: the caller's promise.
    unsafe {
        loop {
            match extra.read().addr() {
                LAUNCH_PARAM_END if buffer.is_null() => return Ok(Vec::new()),
                LAUNCH_PARAM_END => return Ok(slice::from_raw_parts(buffer, size).to_vec()),
                LAUNCH_PARAM_BUFFER_POINTER => buffer = extra.add(1).read().cast(),
                LAUNCH_PARAM_BUFFER_SIZE => size = extra.add(1).read().cast::<usize>().read(),
                tag => bail!(Unsupported, "a kernel's `extra` has the unknown tag {tag}"),
            }
            extra = extra.add(2);
        }
    }
}

/// Null if there are no items, so that the driver never sees a dangling pointer.
pub(super) fn array<T>(items: &[T]) -> *const T {
    if items.is_empty() { null() } else { items.as_ptr() }
}

/// A copy of at least one byte, between addresses of device or pinned memory.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub from: u64,
    pub to: u64,
    pub size: usize,
}

/// `CUDA_MEMCPY3D`.
#[repr(C)]
pub(super) struct CopyParams {
    from: CopyEnd,
    to: CopyEnd,
    extent: [usize; 3],
}

/// The fields of `CUDA_MEMCPY3D` that start with `src`, or those with `dst`.
#[derive(Default)]
#[repr(C)]
struct CopyEnd {
    position: [usize; 4],
    memory_type: u32,
    host: usize,
    address: u64,
    array_and_reserved: [usize; 2],
    pitch_and_height: [usize; 2],
}

impl From<Transfer> for CopyParams {
    fn from(Transfer { from, to, size }: Transfer) -> Self {
        // The driver tells device memory from pinned memory by the address.
        let end =
            |address| CopyEnd { memory_type: MEMORYTYPE_UNIFIED, address, ..CopyEnd::default() };
        Self { from: end(from), to: end(to), extent: [size, 1, 1] }
    }
}

/// `CUgraphConditionalNodeType`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Conditional {
    If = 0,
    While = 1,
}

/// `CUgraphNodeParams`, of a conditional node.
#[repr(C)]
pub(super) struct ConditionalParams<'a> {
    node_type: u32,
    reserved: [u32; 3],
    condition: u64,
    conditional: Conditional,
    body_count: u32,
    /// The driver points this at its own array.
    pub bodies: *const RawHandle,
    context: Context<'a>,
    rest_of_union: [u64; 26],
}

impl<'a> ConditionalParams<'a> {
    pub fn new(conditional: Conditional, condition: u64, context: Context<'a>) -> Self {
        Self {
            node_type: GRAPH_NODE_TYPE_CONDITIONAL,
            reserved: [0; 3],
            condition,
            conditional,
            body_count: 1,
            bodies: null(),
            context,
            rest_of_union: [0; 26],
        }
    }
}

/// `CUgraphEdgeData`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct EdgeData {
    from_port: u8,
    to_port: u8,
    dependency_type: u8,
    reserved: [u8; 5],
}

impl EdgeData {
    const KERNEL_NODE_PORT_PROGRAMMATIC: u8 = 1;
    const KERNEL_NODE_PORT_DEFAULT: u8 = 0;
    const DEPENDENCY_TYPE_PROGRAMMATIC: u8 = 1;

    pub const PROGRAMMATIC: Self = Self {
        from_port: Self::KERNEL_NODE_PORT_PROGRAMMATIC,
        to_port: Self::KERNEL_NODE_PORT_DEFAULT,
        dependency_type: Self::DEPENDENCY_TYPE_PROGRAMMATIC,
        reserved: [0; 5],
    };
}

const _: () = assert!(size_of::<KernelParams>() == 72);
const _: () = assert!(size_of::<CopyParams>() == 200);
const _: () = assert!(size_of::<ConditionalParams<'_>>() == 256);
