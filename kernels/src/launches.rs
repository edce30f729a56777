//! The launches that make a sort, on any target.

use triple_chevron::generic::{LaunchTarget, Readable, Writable};
use triple_chevron::launch;

use crate::declarations::{keys, pairs};
use crate::plan::{COUNT_SHARED, COUNT_THREADS, Plan, SWEEP_THREADS};
use crate::{Key, Result};

const WARP_SIZE: usize = 32;
const CLEAR_THREADS: usize = 512;
/// `stash` and `place` give each key a warp.
const SMALL_WARPS: usize = 16;
const SMALL_THREADS: usize = SMALL_WARPS * WARP_SIZE;

/// Launches a sort of `keys`.
///
/// # Safety
/// The plan is for this type and this many keys, `spare_keys` is no shorter than `keys`, and the
/// ledger is no shorter than the plan says.
pub unsafe fn sort_keys<K: Key, W: LaunchTarget>(
    mut target: W,
    plan: Plan,
    ledger: &mut impl Writable<u64, W::Memory>,
    keys: &mut impl Writable<K, W::Memory>,
    spare_keys: &mut impl Writable<K, W::Memory>,
) -> Result<()> {
    match plan {
        // SAFETY: the caller's promise, and `place` follows `stash`.
        Plan::Small { len } => unsafe {
            let stash = keys::try_stash::<K>()?;
            let place = keys::try_place::<K>()?;
            let blocks = len.div_ceil(SMALL_WARPS);
            launch!(stash<<<blocks, SMALL_THREADS, 0, &mut target>>>(
                keys, spare_keys, K::KIND
            ))?;
            launch!(place<<<blocks, SMALL_THREADS, 0, &mut target>>>(
                keys, spare_keys, K::KIND
            ))?;
        },
        // SAFETY: the caller's promise, and the sweeps follow the count in order.
        Plan::Radix { count_blocks, tiles, tile_bytes, shape } => unsafe {
            let sweep = keys::try_sweep::<K>()?;
            count_digits(&mut target, count_blocks, plan.ledger_words(), ledger, keys)?;
            for pass in 0..size_of::<K>() as u32 {
                launch!(sweep<<<tiles, SWEEP_THREADS, tile_bytes, &mut target>>>(
                    keys, spare_keys, ledger, K::KIND, shape, pass
                ))?;
            }
        },
    }
    Ok(())
}

/// Launches a sort of `keys`, which moves `values` with them.
///
/// # Safety
/// As for [`sort_keys`], and `spare_values` is no shorter than `values`.
pub unsafe fn sort_pairs<K: Key, V: Key, W: LaunchTarget>(
    mut target: W,
    plan: Plan,
    ledger: &mut impl Writable<u64, W::Memory>,
    keys: &mut impl Writable<K, W::Memory>,
    spare_keys: &mut impl Writable<K, W::Memory>,
    values: &mut impl Writable<V, W::Memory>,
    spare_values: &mut impl Writable<V, W::Memory>,
) -> Result<()> {
    match plan {
        // SAFETY: the caller's promise, and `place` follows `stash`.
        Plan::Small { len } => unsafe {
            let stash = pairs::try_stash::<K, V>()?;
            let place = pairs::try_place::<K, V>()?;
            let blocks = len.div_ceil(SMALL_WARPS);
            launch!(stash<<<blocks, SMALL_THREADS, 0, &mut target>>>(
                keys, spare_keys, values, spare_values, K::KIND
            ))?;
            launch!(place<<<blocks, SMALL_THREADS, 0, &mut target>>>(
                keys, spare_keys, values, spare_values, K::KIND
            ))?;
        },
        // SAFETY: the caller's promise, and the sweeps follow the count in order.
        Plan::Radix { count_blocks, tiles, tile_bytes, shape } => unsafe {
            let sweep = pairs::try_sweep::<K, V>()?;
            count_digits(&mut target, count_blocks, plan.ledger_words(), ledger, keys)?;
            for pass in 0..size_of::<K>() as u32 {
                launch!(sweep<<<tiles, SWEEP_THREADS, tile_bytes, &mut target>>>(
                    keys, spare_keys, values, spare_values, ledger, K::KIND, shape, pass
                ))?;
            }
        },
    }
    Ok(())
}

/// Clears the ledger's first `words`, and counts the keys' digits into it.
///
/// # Safety
/// `blocks` and `words` are from a plan for these keys, and the ledger has that many words.
unsafe fn count_digits<K: Key, W: LaunchTarget>(
    mut target: W,
    blocks: usize,
    words: usize,
    ledger: &mut impl Writable<u64, W::Memory>,
    keys: &impl Readable<K, W::Memory>,
) -> Result<()> {
    let count = keys::try_count::<K>()?;
    // SAFETY: the caller's promise, and `count` follows `clear`.
    unsafe {
        launch!(keys::clear<<<words.div_ceil(CLEAR_THREADS), CLEAR_THREADS, 0, &mut target>>>(
            words, ledger
        ))?;
        launch!(count<<<blocks, COUNT_THREADS, COUNT_SHARED, &mut target>>>(keys, ledger, K::KIND))?;
    }
    Ok(())
}
