//! The types that can be sorted, and their order.

use bytemuck::Pod;
use triple_chevron::KernelArg;
use triple_chevron::cudarc::driver::DeviceRepr;

use crate::Thresholds;

/// A type that can be sorted: `i32`, `i64`, `u32`, `u64`, `f32` or `f64`.
///
/// The order is ascending. Among floats −0.0 comes before +0.0, and every NaN comes last, in an
/// order fixed by its bits. No bit is changed, so there is exactly one right output for any input.
#[expect(private_bounds, reason = "this seals the trait, and hides its workings")]
pub trait Key: Pod + DeviceRepr + Send + Sync + Sealed {}

/// How a kernel reads a key's bits. It mirrors `Kind` in `common.cuh`.
#[derive(Clone, Copy, KernelArg)]
#[repr(u32)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
}

pub(crate) trait Sealed: Sized {
    const KIND: Kind;

    /// The standard library's sort, in the kernels' order.
    fn sort_on_host(keys: &mut [Self]);

    fn threshold(thresholds: &Thresholds) -> usize;
}

macro_rules! integer {
    ($($type:ty: $kind:ident, $threshold:ident;)*) => {$(
        impl Key for $type {}

        impl Sealed for $type {
            const KIND: Kind = Kind::$kind;

            fn sort_on_host(keys: &mut [Self]) {
                keys.sort_unstable();
            }

            fn threshold(thresholds: &Thresholds) -> usize {
                thresholds.$threshold
            }
        }
    )*};
}
integer! {
    i32: Signed, int;
    u32: Unsigned, int;
    i64: Signed, long;
    u64: Unsigned, long;
}

macro_rules! float {
    ($($type:ty: $bits:ty, $threshold:ident;)*) => {$(
        impl Key for $type {}

        impl Sealed for $type {
            const KIND: Kind = Kind::Float;

            // This is `Order` of `common.cuh`. Encoding once is cheaper than in every comparison.
            fn sort_on_host(keys: &mut [Self]) {
                const TOP: u32 = <$bits>::BITS - 1;
                const BIAS: $bits = (1 << TOP) - ((1 << (<$type>::MANTISSA_DIGITS - 1)) - 1);
                let mirror = |bits: $bits| bits ^ ((bits >> TOP).wrapping_neg() >> 1);
                let keys: &mut [$bits] = bytemuck::cast_slice_mut(keys);
                keys.iter_mut().for_each(|key| *key = mirror(*key).wrapping_add(BIAS));
                keys.sort_unstable();
                keys.iter_mut().for_each(|key| *key = mirror(key.wrapping_sub(BIAS)));
            }

            fn threshold(thresholds: &Thresholds) -> usize {
                thresholds.$threshold
            }
        }
    )*};
}
float! {
    f32: u32, float;
    f64: u64, double;
}
