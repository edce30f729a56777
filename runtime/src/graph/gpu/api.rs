//! The driver's graph functions and structs, as `cuda.h` declares them, and owners for its objects.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::CudaContext;
use cudarc::driver::sys::{CUcontext, CUfunction, CUgraph, CUgraphExec, CUgraphNode, CUstream};

use crate::Result;

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[repr(C)]
pub struct KernelParams {
    pub function: CUfunction,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub params: *mut *mut c_void,
    pub extra: *mut *mut c_void,
    /// `kern` and `ctx`, which a function overrides.
    pub unused: [usize; 2],
}

/// `CUDA_MEMSET_NODE_PARAMS`.
#[repr(C)]
pub struct MemsetParams {
    pub address: u64,
    pub pitch: usize,
    pub value: u32,
    pub element_size: u32,
    pub width: usize,
    pub height: usize,
}

/// `CUDA_MEMCPY3D`.
#[repr(C)]
pub struct CopyParams {
    pub from: CopyEnd,
    pub to: CopyEnd,
    pub extent: [usize; 3],
}

/// The fields of `CUDA_MEMCPY3D` that start with `src`, or those with `dst`.
#[derive(Default)]
#[repr(C)]
pub struct CopyEnd {
    position: [usize; 4],
    memory_type: u32,
    host: usize,
    address: u64,
    array_and_reserved: [usize; 2],
    pitch_and_height: [usize; 2],
}

impl CopyEnd {
    /// Device or pinned memory: the driver tells which from the address.
    pub fn at(address: u64) -> Self {
        const UNIFIED: u32 = 4;
        Self { memory_type: UNIFIED, address, ..Self::default() }
    }
}

/// `CUgraphNodeParams`, of a conditional node.
#[repr(C)]
pub struct ConditionalParams {
    node_type: [u32; 4],
    condition: u64,
    repeats: u32,
    body_count: u32,
    /// The driver points this at its own array.
    pub bodies: *const CUgraph,
    context: CUcontext,
    reserved: [u64; 26],
}

impl ConditionalParams {
    pub fn new(condition: u64, repeats: bool, context: CUcontext) -> Self {
        const CONDITIONAL: u32 = 13;
        let (node_type, repeats) = ([CONDITIONAL, 0, 0, 0], repeats.into());
        Self {
            node_type,
            condition,
            repeats,
            body_count: 1,
            bodies: null_mut(),
            context,
            reserved: [0; 26],
        }
    }
}

/// `CUgraphEdgeData`.
pub type EdgeData = [u8; 8];

/// From the programmatic port, to the whole node, of the programmatic type.
pub const PROGRAMMATIC: EdgeData = [1, 0, 1, 0, 0, 0, 0, 0];

const _: () = assert!(size_of::<CopyParams>() == 200 && size_of::<ConditionalParams>() == 256);

crate::driver::functions! {
    pub fn cuGraphCreate(graph: *mut CUgraph, flags: u32);
    fn cuGraphDestroy(graph: CUgraph);
    pub fn cuGraphAddKernelNode_v2(
        node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize,
        params: *const KernelParams,
    );
    pub fn cuGraphAddMemcpyNode(
        node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize,
        params: *const CopyParams, context: CUcontext,
    );
    pub fn cuGraphAddMemsetNode(
        node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize,
        params: *const MemsetParams, context: CUcontext,
    );
    pub fn cuGraphAddChildGraphNode(
        node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize,
        child: CUgraph,
    );
    pub fn cuGraphAddEmptyNode(node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize);
    pub fn cuGraphAddNode_v2(
        node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, data: *const EdgeData,
        count: usize, params: *mut ConditionalParams,
    );
    pub fn cuGraphAddDependencies_v2(
        graph: CUgraph, from: *const CUgraphNode, to: *const CUgraphNode, data: *const EdgeData,
        count: usize,
    );
    pub fn cuGraphChildGraphNodeGetGraph(node: CUgraphNode, graph: *mut CUgraph);
    pub fn cuGraphConditionalHandleCreate(
        condition: *mut u64, graph: CUgraph, context: CUcontext, default: u32, flags: u32,
    );
    pub fn cuGraphKernelNodeSetAttribute(node: CUgraphNode, attribute: u32, value: *const [u32; 16]);

    pub fn cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
    fn cuGraphExecDestroy(executable: CUgraphExec);
    pub fn cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    pub fn cuGraphExecKernelNodeSetParams_v2(executable: CUgraphExec, node: CUgraphNode, params: *const KernelParams);
    pub fn cuGraphNodeSetEnabled(executable: CUgraphExec, node: CUgraphNode, enabled: u32);

    pub fn cuStreamBeginCapture_v2(stream: CUstream, mode: u32);
    pub fn cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);
    pub fn cuMemsetD8Async(address: u64, value: u8, size: usize, stream: CUstream);
    pub fn cuMemHostAlloc(address: *mut *mut u8, size: usize, flags: u32);
    fn cuMemFreeHost(address: *mut u8);
}

/// An object of the driver's, which is destroyed when this is dropped.
pub struct Owned<T> {
    pub raw: *mut T,
    pub context: Arc<CudaContext>,
    destroy: unsafe fn(*mut T) -> Result<()>,
}

// SAFETY: any thread may use the object, as long as one does at a time, and it is only used by
// whoever has the graph that owns it, or an exclusive borrow of that.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Owned<T> {}

macro_rules! constructors {
    ($($name:ident: $raw:ty => $destroy:ident;)*) => {$(
        /// # Safety
        /// What `create` writes, if it succeeds, is a new object of `context`.
        pub unsafe fn $name(
            context: &Arc<CudaContext>,
            create: impl FnOnce(*mut *mut $raw) -> Result<()>,
        ) -> Result<Owned<$raw>> {
            Ok(Owned { raw: crate::driver::output(create)?, context: context.clone(), destroy: $destroy })
        }
    )*};
}
constructors! {
    own_graph: cudarc::driver::sys::CUgraph_st => cuGraphDestroy;
    own_executable: cudarc::driver::sys::CUgraphExec_st => cuGraphExecDestroy;
    own_pinned: u8 => cuMemFreeHost;
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        self.context.record_err(self.context.bind_to_thread());
        // SAFETY: this is the only owner. The driver lets a launch that is under way finish.
        _ = unsafe { (self.destroy)(self.raw) };
    }
}
