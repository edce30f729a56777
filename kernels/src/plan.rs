//! Which kernels sort a given number of keys, and with what dimensions.

use triple_chevron::KernelArg;

use crate::{Error, Result};

// These mirror the constants in `cuda/`.
pub const COUNT_THREADS: usize = 1024;
pub const COUNT_SHARED: usize = 65536;
pub const SWEEP_THREADS: usize = 384;
const SWEEP_WARPS: usize = SWEEP_THREADS / 32;
const RADIX: usize = 256;
const COUNT_BATCH: usize = 8;
const MAX_PASSES: usize = 8;
const LEDGER_HEADER_WORDS: usize = 16;
const TILE_HEADER_BYTES: usize = 2096;
const CHUNK_KEYS: usize = 256;

/// The shared memory that a block can have on every supported GPU, in bytes.
pub const PORTABLE_SHARED: usize = 64 << 10;
/// The most keys that `stash` and `place` sort, which is a chunk for each lane of a warp.
const SMALL: usize = 32 * CHUNK_KEYS;
/// Tiles shrink until there are this many, which is about one for each SM of a large GPU.
const TILES_TO_FILL: usize = 128;
/// Below this many keys for each thread, a tile's fixed costs dominate.
const MIN_ROWS: usize = 8;
/// A portion has 2^15 tiles, which is the most that keeps it under 2^30 keys.
const PORTION_BITS: u32 = 15;
/// This many blocks of `count` fill a large GPU twice.
const COUNT_BLOCKS_TO_FILL: usize = 264;
/// A block of `count` gets about this many keys at most, so that its 16-bit counts cannot overflow.
const COUNT_KEYS_PER_BLOCK: usize = 1 << 19;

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
    Radix { count_blocks: usize, tiles: usize, tile_bytes: usize, shape: Shape },
}

impl Plan {
    /// For `len` keys of type `K`, with values of type `V`, which is `()` for none, on a device that
    /// gives a block up to `max_shared` bytes of shared memory.
    pub fn new<K, V>(len: usize, max_shared: usize) -> Self {
        if len <= SMALL {
            return Self::Small { len };
        }
        let rows_to_fill = len.div_ceil(TILES_TO_FILL * SWEEP_THREADS);
        let rows = rows_to_fill.clamp(MIN_ROWS, max_rows::<K, V>(max_shared));
        Self::radix::<K, V>(
            len,
            Shape { rows: rows as u32, portion_bits: PORTION_BITS, lane_flip: 0 },
        )
    }

    fn radix<K, V>(len: usize, shape: Shape) -> Self {
        let batches = len.div_ceil(COUNT_BATCH * COUNT_THREADS);
        let count_blocks = batches.min(COUNT_BLOCKS_TO_FILL).max(len / COUNT_KEYS_PER_BLOCK);
        let rows = shape.rows as usize;
        let tiles = len.div_ceil(rows * SWEEP_THREADS);
        Self::Radix { count_blocks, tiles, tile_bytes: tile_bytes::<K, V>(rows), shape }
    }

    /// The length of the ledger that this plan needs.
    pub fn ledger_words(self) -> usize {
        match self {
            Self::Small { .. } => 0,
            Self::Radix { tiles, shape, .. } => ledger_words(tiles, shape.portion_bits),
        }
    }

    /// The largest ledger of any plan for up to `capacity` keys, on any device.
    pub fn max_ledger_words<K, V>(capacity: usize) -> usize {
        if capacity <= SMALL {
            return 0;
        }
        let tiles = |rows| capacity.div_ceil(rows * SWEEP_THREADS);
        let while_tiles_grow = tiles(MIN_ROWS).min(TILES_TO_FILL);
        let with_full_tiles = tiles(max_rows::<K, V>(PORTABLE_SHARED));
        ledger_words(while_tiles_grow.max(with_full_tiles), PORTION_BITS)
    }
}

/// The most keys that a thread of `sweep` can take: `MAX_ROWS` of `tile.cuh`, if that fits.
fn max_rows<K, V>(max_shared: usize) -> usize {
    let mut rows = match (size_of::<K>(), size_of::<V>()) {
        (4, 0) => 42,
        (8, 0) => 22,
        (4, 4) => 48,
        _ => 44,
    };
    // A GPU with less than is portable refuses the launches, whatever their size.
    while tile_bytes::<K, V>(rows) > max_shared.max(PORTABLE_SHARED) {
        rows -= 1;
    }
    rows
}

/// The size of a `Tile` of `tile.cuh` that has this many keys for each thread.
fn tile_bytes<K, V>(rows: usize) -> usize {
    let len = rows * SWEEP_THREADS;
    let entry = if size_of::<V>() == 0 { size_of::<K>() } else { size_of::<u32>() };
    let cursors = SWEEP_WARPS * RADIX * size_of::<u32>();
    let while_sorting = cursors + (1 + len) * entry;
    let while_gathering = len * size_of::<K>().max(size_of::<V>());
    TILE_HEADER_BYTES + while_sorting.max(while_gathering)
}

/// The size of the `Ledger` of `common.cuh`, in 64-bit words.
fn ledger_words(tiles: usize, portion_bits: u32) -> usize {
    let portions = (tiles >> portion_bits) + 1;
    let starts = portions * MAX_PASSES * RADIX;
    // A status has 32 bits.
    let statuses = tiles * RADIX / 2;
    LEDGER_HEADER_WORDS + starts + statuses
}

/// The number of pairs, if there is a value for each key.
pub fn paired(keys: usize, values: usize) -> Result<usize> {
    if keys == values { Ok(keys) } else { Err(Error::Unpaired { keys, values }) }
}

#[cfg(test)]
mod tests;
