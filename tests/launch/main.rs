//! Declares and launches real kernels, as a user would. What needs a GPU is ignored by default.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

mod arguments;
mod checks;
mod config;
mod declarations;
mod devices;
mod jit;
mod modern;
mod none;
mod ordering;
mod parameters;
mod soak;
mod streams;
mod thread_exit;
mod tuning;
mod variables;

use triple_chevron::kernel;

/// The cycles for which `slow_copy` takes about 20 ms.
const SLOW: i64 = 40_000_000;

#[kernel(ptx = "tests/launch/kernels/work.ptx", unsafe(trusted))]
mod work {
    /// Adds `x`, or else 1, to `y`.
    pub fn add(#[len(x, y)] n: u8, x: Option<&[i32]>, y: &mut [i32]);

    pub fn copy4(#[len(x, y)] n: usize, #[align(16)] x: &[f32], #[align(16)] y: &mut [f32]);

    #[kernel(requires(w >= 0 && h >= 0, x.len().min(y.len()) >= w * h))]
    pub fn transpose(w: i32, h: i32, x: &[i32], y: &mut [i32]);

    #[kernel(requires(bytes > 0, shared >= bytes, !out.is_empty()))]
    pub fn last_byte(bytes: u32, out: &mut [u8]);

    #[kernel(requires(out.len() == 1))]
    pub fn static_tile(out: &mut [i32]);

    #[kernel(requires(y.len() == 1))]
    pub fn bounded(y: &mut [i32]);

    #[kernel(requires(x.len() > 0, y.len() > 0))]
    pub fn slow_copy(cycles: i64, x: &[i32], y: &mut [i32]);

    pub unsafe fn poke(address: *mut i32);

    #[cfg(any())]
    pub fn absent_and_never_checked(x: String);
}

#[kernel(ptx = "examples/kernels/saxpy.ptx", unsafe(trusted))]
fn saxpy(#[len(x, y)] n: usize, a: f32, x: &[f32], y: &mut [f32]);
