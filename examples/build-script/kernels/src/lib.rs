//! Kernels whose PTX the build script generates. Other crates launch them.

use triple_chevron::kernel;

/// Replaces each element of `y` by the polynomial's value there. The highest power comes first.
#[kernel(
    ptx = concat!(env!("OUT_DIR"), "/polynomial.ptx"),
    allow_empty,
    instances(f32 = "polynomial<float>", f64 = "polynomial<double>"),
    unsafe(trusted)
)]
pub fn polynomial<T: Real>(
    #[len(coefficients)] terms: usize,
    coefficients: &[T],
    #[len(y)] n: usize,
    y: &mut [T],
);

/// Counting.
#[kernel(ptx = concat!(env!("OUT_DIR"), "/histogram.ptx"), allow_empty, unsafe(trusted))]
pub mod counting {
    /// Adds one to `counts[x.floor()]` for each `x`.
    pub fn histogram(#[len(x)] n: usize, x: &[f32], #[len(counts)] bins: usize, counts: &mut [u32]);

    /// How many values have fallen in no bin.
    #[kernel(name = "outliers")]
    pub static OUTLIERS: u32;
}
