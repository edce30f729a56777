//! The lengths from which a GPU beats the host: their defaults, and how to measure them.

use std::fmt;
use std::time::{Duration, Instant};

use crate::{Key, Result};

/// The fewest keys of each type that [`Mode::Auto`](crate::Mode::Auto) sorts on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Thresholds {
    /// For `i32` and `u32`.
    pub int: usize,
    /// For `i64` and `u64`.
    pub long: usize,
    /// For `f32`.
    pub float: usize,
    /// For `f64`.
    pub double: usize,
}

/// The middle of the crossovers that were found with each model, which is known by one word of the
/// device's name.
const MEASURED: &[(&str, Thresholds)] = &[("H100", HOPPER), ("H200", HOPPER)];
const HOPPER: Thresholds = Thresholds { int: 2200, long: 2250, float: 2100, double: 2100 };

/// For other models. It errs towards the host, since most have a slower bus and fewer SMs.
const FALLBACK: Thresholds = Thresholds::all(30_000);

impl Thresholds {
    /// The same threshold for every type. With `usize::MAX` a device is never chosen.
    pub const fn all(keys: usize) -> Self {
        Self { int: keys, long: keys, float: keys, double: keys }
    }

    pub(crate) fn for_model(name: &str) -> Self {
        let has_word = |model| name.split([' ', '-']).any(|word| word.eq_ignore_ascii_case(model));
        let measured = MEASURED.iter().find(|(model, _)| has_word(model));
        measured.map_or(FALLBACK, |&(_, thresholds)| thresholds)
    }

    /// The lowest default for `K` on any model.
    pub(crate) fn lowest<K: Key>() -> usize {
        MEASURED
            .iter()
            .map(|(_, thresholds)| K::threshold(thresholds))
            .fold(K::threshold(&FALLBACK), usize::min)
    }
}

impl fmt::Display for Thresholds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { int, long, float, double } = self;
        write!(f, "int {int}, long {long}, float {float}, double {double}")
    }
}

/// Races `on_gpu` against the host on random keys, and returns the length from which it wins.
pub fn measure<K: Key>(on_gpu: impl Fn(&mut [K]) -> Result<()>) -> Result<usize> {
    const ROUNDS: usize = 9;

    let mut random = fastrand::Rng::with_seed(1);
    let mut median_seconds = |len: usize, sort: &dyn Fn(&mut [K]) -> Result<()>| -> Result<f64> {
        let mut keys = vec![K::zeroed(); len];
        let mut times = [Duration::ZERO; ROUNDS];
        for time in &mut times {
            random.fill(bytemuck::cast_slice_mut(&mut keys));
            let start = Instant::now();
            sort(&mut keys)?;
            *time = start.elapsed();
        }
        times.sort();
        Ok(times[ROUNDS / 2].as_secs_f64())
    };
    let on_host = |keys: &mut [K]| {
        K::sort_on_host(keys);
        Ok(())
    };
    crossover(|len| Ok(median_seconds(len, &on_gpu)? / median_seconds(len, &on_host)?))
}

/// Tries ever longer inputs, until the GPU's time over the host's has fallen to one.
fn crossover(mut ratio: impl FnMut(usize) -> Result<f64>) -> Result<usize> {
    const SHORTEST: usize = 256;
    const LONGEST: usize = 1 << 22;
    /// A ratio below this is a draw.
    const DRAW: f64 = 1.03;

    let mut len = SHORTEST;
    while len < LONGEST {
        let ratio = ratio(len)?;
        if ratio < DRAW {
            return Ok(len);
        }
        // The host's time grows with the length and the GPU's hardly does, so they meet near
        // `len * ratio`. Half of that step leaves room for a ratio that noise has raised.
        len = (len as f64 * ratio.sqrt()) as usize;
    }
    Ok(usize::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_go_by_a_whole_word_of_the_name() {
        assert_eq!(Thresholds::for_model("NVIDIA H100 80GB HBM3"), HOPPER);
        assert_eq!(Thresholds::for_model("NVIDIA H100-PCIe"), HOPPER);
        assert_eq!(Thresholds::for_model("NVIDIA H1000"), FALLBACK);
    }

    #[test]
    fn the_crossover_is_found_despite_a_slow_start() {
        let ratio = |len| 5000.0 / len as f64 * if len == 256 { 10.0 } else { 1.0 };
        let found = crossover(|len| Ok(ratio(len))).unwrap();
        assert!((4850..=5000).contains(&found), "{found}");
        assert_eq!(crossover(|_| Ok(1.05)).unwrap(), usize::MAX);
    }
}
