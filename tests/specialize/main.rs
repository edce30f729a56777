//! `#[host]` arrays, and kernels that are compiled for their launches' values.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;
#[path = "../real_code/nvcc.rs"]
mod nvcc;
#[path = "../edges/process.rs"]
#[allow(dead_code, reason = "nothing is printed here")]
mod process;

mod compiling;
mod copies;
mod edges;
mod host;
mod targets;
mod versions;

use std::sync::Arc;

use triple_chevron::cudarc::driver::CudaStream;
use triple_chevron::{Kernel, KernelVersion, Result, kernel, wait_for_versions};

#[kernel(ptx = "tests/specialize/kernels.ptx", specialize)]
mod kernels {
    #[kernel(instances(u32, u8))]
    pub fn gather<T: Element>(
        #[len(y)] n: usize,
        rank: usize,
        #[host] layout: Option<&[usize]>,
        x: &[T],
        y: &mut [T],
    );

    #[kernel(guard(recover))]
    pub fn lookup(
        #[len(indices, y)] n: i32,
        offset: i32,
        indices: &[i32],
        x: &[i32],
        y: &mut [i32],
    );

    #[kernel(name = "lookup")]
    pub unsafe fn raw_lookup(n: i32, offset: i32, indices: *const i32, x: &[i32], y: &mut [i32]);

    #[kernel(unsafe(trusted))]
    pub fn multiply_add(#[len(x, y)] n: i32, count: i32, x: &[f32], y: &mut [f32]);

    pub fn reverse(words: i32, y: &mut [i32]);

    #[kernel(name = "factor")]
    pub static FACTOR: i32;

    #[kernel(name = "calls")]
    pub static CALLS: i32;
}

const PTX: &str = include_str!("kernels.ptx");

/// A launch of this grid and this block is so large that [`OFTEN`] of them earn a first version.
const GRID: u32 = 4096;
const BLOCK: u32 = 256;
const OFTEN: usize = 8;

/// Reads two rows of three as three rows of two.
const TRANSPOSE: [usize; 4] = [3, 2, 1, 3];

/// Makes a launch often enough for a first version, and waits for that.
fn warm_up(mut launch: impl FnMut() -> Result<()>) -> Result<()> {
    (0..OFTEN).try_for_each(|_| launch())?;
    wait_for_versions();
    Ok(())
}

fn versions<S>(kernel: Kernel<'_, S>, stream: &Arc<CudaStream>) -> Vec<KernelVersion> {
    kernel.load(stream.context()).unwrap().versions
}

/// How often each version has been launched. All must be ready.
#[track_caller]
fn launches<S>(kernel: Kernel<'_, S>, stream: &Arc<CudaStream>) -> Vec<u64> {
    let versions = versions(kernel, stream);
    assert!(versions.iter().all(|version| version.registers.is_some()), "{versions:?}");
    versions.iter().map(|version| version.launches).collect()
}
