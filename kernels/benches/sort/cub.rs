//! Builds `cub.cu` and calls into it.

use std::env;
use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::process::Command;

use libloading::Library;
use triple_chevron::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use triple_chevron::cudarc::driver::{CudaGraph, CudaSlice, DevicePtr};

use crate::Result;

type Sort = unsafe extern "C" fn(u64, *mut usize, u64, u64, u64, u64, i32, *mut c_void) -> i32;

/// The library that `CUB_LIBRARY` names, or else one that `NVCC` builds now.
pub fn load() -> Result<Library> {
    let path = env::var_os("CUB_LIBRARY").map_or_else(build, |path| Ok(path.into()))?;
    // SAFETY: the library's initialisers only register its kernels.
    let library = unsafe { Library::new(path) }?;
    // SAFETY: `cub.cu` defines it as an `int`.
    let version = unsafe { **library.get::<*const i32>("cub_version")? };
    println!("CUB {}.{}.{}", version / 100_000, version / 100 % 1000, version % 100);
    Ok(library)
}

fn build() -> Result<PathBuf> {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libcub_sort.so");
    let mut nvcc = Command::new(env::var_os("NVCC").unwrap_or("nvcc".into()));
    nvcc.args(["-O2", "-shared", "-Xcompiler", "-fPIC", "-arch=native", "-o"]).arg(&library);
    nvcc.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/sort/cub.cu"));
    let status = nvcc.status().map_err(|error| format!("cannot run nvcc; set NVCC: {error}"))?;
    if status.success() { Ok(library) } else { Err(format!("nvcc failed: {status}").into()) }
}

/// CUB's sort, bound to its buffers. It sorts from `input` to `output`.
pub struct Cub<'l, K> {
    pub input: CudaSlice<K>,
    pub output: CudaSlice<K>,
    /// Inputs and outputs.
    pub values: Option<[CudaSlice<u32>; 2]>,
    /// Of all those, taken once so that CUB is not charged for cudarc's events.
    addresses: [u64; 4],
    scratch: Option<(u64, CudaSlice<u8>)>,
    sort: libloading::Symbol<'l, *const Sort>,
}

impl<'l, K: crate::Sample> Cub<'l, K> {
    /// With buffers that are copies of these.
    pub fn new(
        library: &'l Library,
        keys: &CudaSlice<K>,
        values: Option<&CudaSlice<u32>>,
    ) -> Result<Self> {
        let both = |values: &CudaSlice<u32>| Result::Ok([values.try_clone()?, values.try_clone()?]);
        let (input, output) = (keys.try_clone()?, keys.try_clone()?);
        let values = values.map(both).transpose()?;
        let [from, to] = values.as_ref().map_or([0; 2], |both| both.each_ref().map(address));
        let addresses = [address(&input), address(&output), from, to];
        // SAFETY: `cub.cu` defines it as a pointer to a function of this type.
        let sort = unsafe { library.get(format!("cub_sort_{}", std::any::type_name::<K>())) }?;
        let mut cub = Self { input, output, values, addresses, scratch: None, sort };
        let scratch = keys.stream().alloc_zeros(cub.sort()?)?;
        cub.scratch = Some((address(&scratch), scratch));
        Ok(cub)
    }

    /// Enqueues the sort. With no scratch space yet, it only returns the bytes needed.
    pub fn sort(&mut self) -> Result<usize> {
        let (scratch, mut bytes) =
            self.scratch.as_ref().map_or((0, 0), |(address, space)| (*address, space.len()));
        let [input, output, from, to] = self.addresses;
        let (len, stream) = (self.input.len().try_into()?, self.input.stream().cu_stream().cast());
        // SAFETY: the buffers are all `len` long, and are only used on this stream.
        match unsafe { (**self.sort)(scratch, &mut bytes, input, output, from, to, len, stream) } {
            0 => Ok(bytes),
            code => Err(format!("CUB failed with error {code}").into()),
        }
    }

    /// The same sort as a graph, which must not be launched once `self` has gone.
    pub fn capture(&mut self) -> Result<CudaGraph> {
        let stream = self.input.stream().clone();
        stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        self.sort()?;
        Ok(stream.end_capture(CUgraphInstantiate_flags(0))?.ok_or("nothing was captured")?)
    }
}

fn address<T>(buffer: &CudaSlice<T>) -> u64 {
    buffer.device_ptr(buffer.stream()).0
}
