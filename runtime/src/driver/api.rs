//! The driver's functions and structs, as `cuda.h` declares them.
//!
//! An `int` that is never negative is written `u32`.

use std::ffi::{c_char, c_int, c_void};

use cudarc::driver::sys::{CUcontext, CUevent, CUfunction, CUlinkState, CUmodule, CUstream};

/// `CUlaunchConfig`.
#[repr(C)]
pub(crate) struct LaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub stream: CUstream,
    pub attributes: *const LaunchAttribute,
    pub attribute_count: u32,
}

/// `CUlaunchAttribute`, for the attributes whose value is up to three integers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C, align(8))]
pub(crate) struct LaunchAttribute {
    pub id: u32,
    padding: u32,
    pub value: [u32; 16],
}

impl LaunchAttribute {
    pub const COOPERATIVE: u32 = 2;
    pub const CLUSTER: u32 = 4;
    pub const PROGRAMMATIC_SERIALIZATION: u32 = 6;
    pub const PRIORITY: u32 = 8;

    pub fn new(id: u32, integers: [u32; 3]) -> Self {
        let mut attribute = Self { id, ..Self::default() };
        attribute.value[..3].copy_from_slice(&integers);
        attribute
    }
}

super::functions! {
    pub(crate) fn cuInit(flags: u32);
    pub(crate) fn cuDriverGetVersion(version: *mut u32);
    pub(crate) fn cuDeviceGetCount(count: *mut u32);
    pub(crate) fn cuDeviceGet(device: *mut c_int, ordinal: u32);
    pub(crate) fn cuDeviceGetName(name: *mut u8, capacity: u32, device: c_int);
    pub(crate) fn cuDeviceTotalMem_v2(bytes: *mut usize, device: c_int);
    pub(crate) fn cuDeviceGetAttribute(value: *mut u32, attribute: u32, device: c_int);
    pub(crate) fn cuCtxGetId(context: CUcontext, id: *mut u64);

    pub(crate) fn cuModuleLoadDataEx(
        module: *mut CUmodule, image: *const c_void,
        count: u32, options: *mut u32, values: *mut *mut c_void,
    );
    pub(crate) fn cuModuleUnload(module: CUmodule);
    pub(crate) fn cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    pub(crate) fn cuModuleGetGlobal_v2(
        address: *mut u64, size: *mut usize, module: CUmodule, name: *const c_char,
    );
    pub(crate) fn cuLinkCreate_v2(
        count: u32, options: *mut u32, values: *mut *mut c_void, state: *mut CUlinkState,
    );
    pub(crate) fn cuLinkAddData_v2(
        state: CUlinkState, kind: u32, data: *const c_void, size: usize, name: *const c_char,
        count: u32, options: *mut u32, values: *mut *mut c_void,
    );
    pub(crate) fn cuLinkComplete(state: CUlinkState, image: *mut *const c_void, size: *mut usize);
    pub(crate) fn cuLinkDestroy(state: CUlinkState);

    pub(crate) fn cuFuncGetAttribute(value: *mut u32, attribute: u32, function: CUfunction);
    pub(crate) fn cuFuncSetAttribute(function: CUfunction, attribute: u32, value: u32);
    pub(crate) fn cuFuncGetParamInfo(function: CUfunction, index: usize, offset: *mut usize, size: *mut usize);
    pub(crate) fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: *mut u32, function: CUfunction, threads: u32, shared: usize,
    );
    pub(crate) fn cuOccupancyMaxPotentialBlockSize(
        blocks: *mut u32, threads: *mut u32, function: CUfunction,
        shared_for_block: *const c_void, shared: usize, max_threads: u32,
    );
    pub(crate) fn cuOccupancyMaxPotentialClusterSize(
        blocks: *mut u32, function: CUfunction, config: *const LaunchConfig,
    );

    pub(crate) fn cuLaunchKernel(
        function: CUfunction, grid_x: u32, grid_y: u32, grid_z: u32,
        block_x: u32, block_y: u32, block_z: u32, shared: u32, stream: CUstream,
        params: *mut *mut c_void, extra: *mut *mut c_void,
    );
    pub(crate) fn cuLaunchKernelEx(
        config: *const LaunchConfig, function: CUfunction,
        params: *mut *mut c_void, extra: *mut *mut c_void,
    );
    pub(crate) fn cuStreamIsCapturing(stream: CUstream, status: *mut u32);
    pub(crate) fn cuStreamSynchronize(stream: CUstream);
    pub(crate) fn cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: u32);
    pub(crate) fn cuEventRecord(event: CUevent, stream: CUstream);
    pub(crate) fn cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, size: usize, stream: CUstream);
    pub(crate) fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, size: usize, stream: CUstream);
}
