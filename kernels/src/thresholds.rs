//! The lengths from which a GPU beats the host: their defaults, and how to measure them.

use std::fmt;
use std::iter::successors;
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

/// What `Gpu::calibrate` found, by a word of the model's name.
const MEASURED: &[(&str, Thresholds)] =
    &[("H100", Thresholds { int: 1900, long: 2000, float: 1900, double: 1900 })];

/// For other models. It errs towards the host, since most have a slower bus and fewer SMs.
const FALLBACK: Thresholds = Thresholds::all(30_000);

impl Thresholds {
    /// The same threshold for every type. With `usize::MAX` a device is never chosen.
    pub const fn all(keys: usize) -> Self {
        Self { int: keys, long: keys, float: keys, double: keys }
    }

    pub(crate) fn for_model(name: &str) -> Self {
        let named = |model| name.split([' ', '-']).any(|word| word.eq_ignore_ascii_case(model));
        MEASURED.iter().find(|(model, _)| named(model)).map_or(FALLBACK, |&(_, found)| found)
    }

    /// The lowest default for `K` on any model.
    pub(crate) fn lowest<K: Key>() -> usize {
        MEASURED
            .iter()
            .map(|(_, found)| K::threshold(found))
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
    let mut state = 1_u64;
    let mut time = |len: usize, sort: &dyn Fn(&mut [K]) -> Result<()>| -> Result<Duration> {
        let mut words = vec![0; len];
        words.fill_with(|| {
            state ^= state << 13;
            state ^= state >> 7;
            state ^= state << 17;
            state
        });
        let start = Instant::now();
        sort(&mut bytemuck::cast_slice_mut(&mut words)[..len])?;
        Ok(start.elapsed())
    };
    let on_host = |keys: &mut [K]| {
        K::sort_on_host(keys);
        Ok(())
    };
    crossover(|len| {
        let mut wins = 0;
        for _ in 0..ROUNDS {
            wins += usize::from(time(len, &on_gpu)? < time(len, &on_host)?);
        }
        Ok(wins > ROUNDS / 2)
    })
}

/// The first of a rising series of lengths at which the GPU wins three times running.
fn crossover(mut gpu_wins: impl FnMut(usize) -> Result<bool>) -> Result<usize> {
    let mut streak = Vec::new();
    for len in successors(Some(256), |len| Some(len + len / 8)).take_while(|&len| len < 1 << 22) {
        if gpu_wins(len)? {
            streak.push(len);
        } else {
            streak.clear();
        }
        if streak.len() == 3 {
            break;
        }
    }
    Ok(streak.first().copied().unwrap_or(usize::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_go_by_a_whole_word_of_the_name() {
        assert_eq!(Thresholds::for_model("NVIDIA H100 80GB HBM3"), MEASURED[0].1);
        assert_eq!(Thresholds::for_model("NVIDIA H100-PCIe"), MEASURED[0].1);
        assert_eq!(Thresholds::for_model("NVIDIA H1000"), FALLBACK);
    }

    #[test]
    fn the_crossover_is_found_despite_a_lucky_win() {
        let found = crossover(|len| Ok(len == 256 || len >= 5000)).unwrap();
        assert!((5000..5625).contains(&found), "{found}");
        assert_eq!(crossover(|_| Ok(false)).unwrap(), usize::MAX);
    }
}
