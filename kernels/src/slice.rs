//! Sorting a host slice wherever it is quickest.

use std::any::type_name;
use std::fmt;
use std::io::{self, Write};

use crate::gpu::{Claim, too_few_to_ask};
use crate::settings::verbose;
use crate::{Error, Key, Mode, Result, gpus, mode};

/// Where a sort ran. It prints as "the host" or "GPU 0".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Place {
    /// On the calling thread, with the standard library's sort.
    Host,
    /// On the GPU with this [id](crate::Gpu::id).
    Gpu(usize),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.pad("the host"),
            Self::Gpu(id) => f.pad(&format!("GPU {id}")),
        }
    }
}

/// Sorts `keys` in [ascending order](Key), on a GPU if there are enough of them to gain.
///
/// The output is the same, bit for bit, wherever it runs. Any number of threads may call it, and
/// each takes the least busy GPU. It fails only in [`Mode::Always`] or when the environment names
/// no [`mode`], and then `keys` is unchanged.
///
/// ```
/// let mut keys = [2.5, -f32::NAN, 0.0, -0.0, -1.0];
/// let place = triple_chevron_kernels::sort(&mut keys)?;
/// assert_eq!(format!("{keys:?}"), "[-1.0, -0.0, 0.0, 2.5, NaN]");
/// println!("sorted on {place}");
/// # Ok::<(), triple_chevron_kernels::Error>(())
/// ```
pub fn sort<K: Key>(keys: &mut [K]) -> Result<Place> {
    sort_with(mode()?, keys)
}

/// Like [`sort`], in the given mode instead of the process's.
pub fn sort_with<K: Key>(mode: Mode, keys: &mut [K]) -> Result<Place> {
    let len = keys.len();
    let claim = match mode {
        Mode::Never => return on_host(keys, &"the mode is `never`"),
        Mode::Auto if too_few_to_ask::<K>(len) => return on_host(keys, &"below every threshold"),
        Mode::Auto => Claim::least_busy(gpus().iter().filter(|gpu| gpu.wants::<K>(len))),
        // When none works, trying one anyway gives the reason.
        Mode::Always => Claim::least_busy(gpus().iter().filter(|gpu| gpu.works()))
            .or_else(|| Claim::least_busy(gpus().iter())),
    };
    let Some(claim) = claim else {
        return match mode {
            // Asking again recovers the reason, such as a missing driver.
            Mode::Always => {
                Err(triple_chevron::devices().map_or_else(Error::Cuda, |_| Error::NoGpu))
            }
            _ if gpus().is_empty() => on_host(keys, &"there is no GPU"),
            _ => on_host(keys, &"below the threshold of every working GPU"),
        };
    };
    let Claim(gpu) = claim;
    match claim.sort(keys) {
        Ok(()) => Ok(report::<K>(len, Place::Gpu(gpu.id()), &gpu.device().name)),
        Err(error) if mode == Mode::Always => Err(error),
        Err(error) => on_host(keys, &format_args!("GPU {} failed: {error}", gpu.id())),
    }
}

fn on_host<K: Key>(keys: &mut [K], why: &dyn fmt::Display) -> Result<Place> {
    K::sort_on_host(keys);
    Ok(report::<K>(keys.len(), Place::Host, why))
}

fn report<K>(len: usize, place: Place, note: &dyn fmt::Display) -> Place {
    if verbose() {
        // Unlike `eprintln!`, this does not panic when standard error is closed.
        let _ = writeln!(io::stderr(), "sort: {len} {} on {place} ({note})", type_name::<K>());
    }
    place
}
