//! Ready kernels for [triple-chevron](triple_chevron): a GPU radix sort.
//!
//! - [`sort`] sorts a host slice, on a GPU when it is long enough to gain. [`gpus`] lists the
//!   devices and their [`Thresholds`], and a [`Mode`] overrides those.
//! - [`Scratch`] and [`PairScratch`] sort data that is on the device, in stream order.
//! - [`record_sort`] and [`record_sort_pairs`] record the same sorts into a graph.
//!
//! ```
//! let mut keys: Vec<i64> = (0..100_000).map(|i| i * 7919 % 10_007).collect();
//! let place = triple_chevron_kernels::sort(&mut keys)?;
//! assert!(keys.is_sorted());
//! println!("sorted on {place}");
//! # Ok::<(), triple_chevron_kernels::Error>(())
//! ```
//!
//! # Memory
//!
//! | | device | pinned host memory |
//! | --- | --- | --- |
//! | `Scratch`, `PairScratch`, a recorded sort | the input's size, and at most a twelfth and 18 KiB more; from 2^22 keys, at most 2.2% more | none |
//! | a host slice | its size, and a `Scratch` for it | its size, and at most 64 MiB more |
//!
//! A host slice's size is first rounded up, by at most a sixteenth or 256 KiB, so that a slightly
//! longer one can reuse the memory. The whole pinned copy is what restores the slice if the GPU
//! fails half-way through the download. Pinning is slow, so each GPU keeps this memory for later
//! sorts, for up to 1 GiB of keys in all. [`Gpu::release_memory`] frees it.
//!
//! # How it works
//!
//! Up to 8,192 keys take two launches, of which one sorts chunks of 256 and the other merges them.
//! Longer inputs take a least-significant-digit radix sort after Adinets and Merrill's Onesweep.
//! One kernel counts all the bytes' digits, and then one kernel for each byte reads and writes
//! every key once. The kernels are in `cuda/`.
//!
//! - **Ranking by atomics.** A key takes its slot in a tile with one shared-memory atomic. That is
//!   stable if colliding lanes are served in order, which GPUs do but do not promise, so each tile
//!   is checked as it is written and repaired if need be. Warps that see many equal digits use
//!   `match.any` instead.
//! - **Values.** A tile of pairs sorts four-byte tags, by which it then gathers the keys and the
//!   values.
//! - **Whole sectors.** A store to a part of a 32-byte sector is slow. So the warps divide a
//!   tile at the output's sector boundaries, and tiles are longer on a device with more shared
//!   memory, which leaves fewer ends of runs.
//! - **Skipped passes.** Bytes in which all keys agree are not sorted, so small numbers in wide
//!   types cost less.
//! - **Short inputs** get smaller tiles, to occupy every SM, and the kernels are declared with
//!   `overlap`.
//! - **Host slices** are copied in chunks by up to 16 threads while the bus carries other chunks.
//!
//! The tests run the same PTX on the CPU target, the repair included.

mod context;
mod declarations;
mod error;
mod gpu;
mod graph;
mod key;
mod launches;
mod parallel;
mod plan;
mod presorted;
mod scratch;
mod settings;
mod slice;
mod staging;
mod thresholds;
mod workspace;

#[cfg(test)]
#[path = "../tests/common/mod.rs"]
mod common;

pub use error::{Error, Result};
pub use gpu::{Gpu, gpus};
pub use graph::{record_sort, record_sort_pairs};
pub use key::Key;
pub use scratch::{PairScratch, Scratch};
pub use settings::{Mode, mode, set_mode, set_verbose};
pub use slice::{Place, sort, sort_with};
pub use thresholds::Thresholds;
