//! The launches that make a sort, for any target, and their dimensions.

use triple_chevron::KernelArg;
use triple_chevron::graph::Handle;

use crate::{Error, Result};

// These mirror the constants in `cuda/`.
pub const COUNT_THREADS: usize = 1024;
pub const COUNT_SHARED: usize = 65536;
pub const SWEEP_THREADS: usize = 384;
pub const SWEEP_SHARED: usize = 65280;
const RADIX: usize = 256;

/// Up to this many keys, comparing all pairs is quicker than the radix sort.
const SMALL: usize = 8192;
/// Tiles shrink until there are this many, which is about one for each SM of a large GPU.
const SPREAD: usize = 128;
/// Below this many keys for each thread, a tile's fixed costs dominate.
const MIN_ROWS: usize = 8;
/// The most for which a portion has fewer than 2^30 keys.
const PORTION_BITS: u32 = 16;

/// How the input is cut into tiles. `Shape` in `sweep.cuh` explains the fields.
#[derive(Clone, Copy, Debug, KernelArg)]
#[repr(C)]
pub struct Shape {
    rows: u32,
    portion_bits: u32,
    lane_flip: u32,
}

/// How to sort a given number of keys.
#[derive(Clone, Copy, Debug)]
pub enum Plan {
    /// By `stash` and `place`.
    Small { len: usize },
    /// By `count`, then a `sweep` for each byte.
    Radix { count_blocks: usize, tiles: usize, shape: Shape },
}

impl Plan {
    /// For `len` keys of type `K`, with values of type `V`, which is `()` for none.
    pub fn new<K, V>(len: usize) -> Self {
        if len <= SMALL {
            return Self::Small { len };
        }
        let rows = len.div_ceil(SPREAD * SWEEP_THREADS).clamp(MIN_ROWS, max_rows::<K, V>());
        Self::radix(len, Shape { rows: rows as u32, portion_bits: PORTION_BITS, lane_flip: 0 })
    }

    fn radix(len: usize, shape: Shape) -> Self {
        // Enough blocks to fill a large GPU twice, and to keep each one's 16-bit counts in range.
        let count_blocks = len.div_ceil(8 * COUNT_THREADS).min(264).max(len >> 19);
        let tiles = len.div_ceil(shape.rows as usize * SWEEP_THREADS);
        Self::Radix { count_blocks, tiles, shape }
    }

    /// The length of the ledger that it needs.
    pub fn ledger_words(self) -> usize {
        match self {
            Self::Small { .. } => 0,
            Self::Radix { tiles, shape, .. } => ledger_words(tiles, shape.portion_bits),
        }
    }

    /// The largest ledger of any plan for up to `capacity` keys.
    pub fn most_ledger_words<K, V>(capacity: usize) -> usize {
        if capacity <= SMALL {
            return 0;
        }
        let tiles = |rows| capacity.div_ceil(rows * SWEEP_THREADS);
        ledger_words(tiles(MIN_ROWS).min(SPREAD).max(tiles(max_rows::<K, V>())), PORTION_BITS)
    }
}

/// `Tile::ROWS` of `sweep.cuh`.
fn max_rows<K, V>() -> usize {
    let origin = if size_of::<V>() > 0 { size_of::<u16>() } else { 0 };
    132 / (size_of::<K>().max(size_of::<V>()) + origin)
}

/// The size of the `Ledger` of `common.cuh`: its header, its starts and its status words.
fn ledger_words(tiles: usize, portion_bits: u32) -> usize {
    16 + ((tiles >> portion_bits) + 1) * 8 * RADIX + tiles * RADIX / 2
}

/// The number of pairs, if there is a value for each key.
pub fn paired(keys: usize, values: usize) -> Result<usize> {
    if keys == values { Ok(keys) } else { Err(Error::Unpaired { keys, values }) }
}

/// Turns what a launch takes for a `&mut [T]` into what it takes for a `&[T]`.
pub trait Share<'a> {
    type Shared;

    fn share(&'a self) -> Self::Shared;
}

impl<'a, B: 'a> Share<'a> for &mut B {
    type Shared = &'a B;

    fn share(&'a self) -> &'a B {
        self
    }
}

impl<T> Share<'_> for Handle<T> {
    type Shared = Self;

    fn share(&self) -> Self {
        *self
    }
}

/// Launches a sort on a stream or in a graph, and evaluates to a `Result<()>`.
///
/// It is a macro because each target takes buffers of its own types: a `&mut` or a handle.
///
/// # Safety
/// The plan is for these types and this many keys, the spare buffers are no shorter than the keys,
/// and the ledger is no shorter than the plan says.
macro_rules! launch_sort {
    (
        $kernels:ident::<$K:ty $(, $V:ty)?>, $plan:ident, $target:expr, $ledger:ident,
        [$keys:ident, $spare_keys:ident] $(, [$values:ident, $spare_values:ident])?
    ) => {(|| -> $crate::Result<()> {
        use triple_chevron::launch;
        use $crate::declarations::{keys::clear, keys::try_count, $kernels as kernels};
        use $crate::plan::{COUNT_SHARED, COUNT_THREADS, Plan, SWEEP_SHARED, SWEEP_THREADS, Share};

        let kind = <$K as $crate::key::Sealed>::KIND;
        match $plan {
            Plan::Small { len } => {
                let stash = kernels::try_stash::<$K $(, $V)?>()?;
                let place = kernels::try_place::<$K $(, $V)?>()?;
                launch!(stash<<<len.div_ceil(256), 256, 0, $target>>>(
                    $keys.share(), $spare_keys, $($values.share(), $spare_values,)? kind
                ))?;
                launch!(place<<<len.div_ceil(8), 8 * 32, 0, $target>>>(
                    $keys, $spare_keys.share(), $($values, $spare_values.share(),)? kind
                ))?;
            }
            Plan::Radix { count_blocks, tiles, shape } => {
                let count = try_count::<$K>()?;
                let sweep = kernels::try_sweep::<$K $(, $V)?>()?;
                let words = $plan.ledger_words();
                launch!(clear<<<words.div_ceil(512), 512, 0, $target>>>(words, $ledger))?;
                launch!(count<<<count_blocks, COUNT_THREADS, COUNT_SHARED, $target>>>(
                    $keys.share(), $ledger, kind
                ))?;
                for pass in 0..size_of::<$K>() as u32 {
                    launch!(sweep<<<tiles, SWEEP_THREADS, SWEEP_SHARED, $target>>>(
                        $keys, $spare_keys, $($values, $spare_values,)? $ledger, kind, shape, pass
                    ))?;
                }
            }
        }
        Ok(())
    })()};
}
pub(crate) use launch_sort;

#[cfg(test)]
mod tests;
