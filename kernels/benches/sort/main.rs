//! The sort beside CUB's and the standard library's, interleaved, with each ratio beside its target.
//!
//! Times are medians, on the host's clock, from the call until the result is ready. Name key
//! types or parts (`keys`, `pairs`, `slice`, `ordered`, `automatic`) as arguments to run only those.

mod cub;
mod input;

use std::any::type_name;
use std::cell::LazyCell;
use std::f64::consts::SQRT_2;
use std::sync::Arc;
use std::time::Instant;

use bytemuck::cast_slice;
use cub::Cub;
use input::{Sample, patterns, random};
use libloading::Library;
use triple_chevron::Graph;
use triple_chevron::cudarc::driver::{CudaContext, CudaStream};
use triple_chevron_kernels::{
    Mode, PairScratch, Scratch, Thresholds, gpus, record_sort, sort_with,
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

// The targets, as ratios to CUB's time.
const DEVICE_TARGET: f64 = 0.9;
const HOST_SLICE_TARGET: f64 = 0.4;
/// The device memory that the sort of a host slice may take, over the slice's size.
const MEMORY_TARGET: f64 = 2.2;
/// The automatic mode's time, over that of the better of the other two.
const AUTOMATIC_TARGET: f64 = 1.15;

const TYPES: [&str; 4] = ["i32", "f32", "i64", "f64"];
const PARTS: [&str; 5] = ["keys", "pairs", "slice", "ordered", "automatic"];

/// Inputs of this many keys or more have a target on the device.
const LONG: usize = 1 << 24;
const LONGEST: usize = 1 << 27;

const CALIBRATIONS: usize = 5;

fn micros(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_secs_f64() * 1e6)
}

/// The median of each case over the rounds, after one round to warm up.
fn medians<const N: usize>(
    rounds: usize,
    mut round: impl FnMut() -> Result<[f64; N]>,
) -> Result<[f64; N]> {
    round()?;
    let mut times = (0..rounds).map(|_| round()).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|case| {
        times.sort_by(|a, b| a[case].total_cmp(&b[case]));
        times[rounds / 2][case]
    }))
}

fn verdict(ratio: f64, target: Option<f64>) -> String {
    match target {
        Some(target) if ratio <= target => format!("{ratio:.2}x (target {target:.2}: met)"),
        Some(target) => format!("{ratio:.2}x (target {target:.2}: MISSED)"),
        None => format!("{ratio:.2}x"),
    }
}

fn label<K>(keys: &[K], what: &str) -> String {
    format!("{} 2^{:<2} {what:<12}", type_name::<K>(), keys.len().ilog2())
}

/// Whether the arguments name this one of the `choices`, or none of them.
fn wanted(name: &str, choices: &[&str]) -> bool {
    let named = |name: &str| std::env::args().any(|word| word == name);
    named(name) || !choices.iter().any(|choice| named(choice))
}

/// The target on the device for this many keys.
fn device_target(len: usize) -> Option<f64> {
    (len >= LONG).then_some(DEVICE_TARGET)
}

struct Bench {
    stream: Arc<CudaStream>,
    library: Library,
}

impl Bench {
    /// The microseconds from an idle stream until the work that `enqueue` adds is done.
    fn time(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<f64> {
        self.stream.synchronize()?;
        micros(|| enqueue().and_then(|()| Ok(self.stream.synchronize()?)))
    }

    /// Each sort follows a fresh copy of its input, so that all find the cache in the same state.
    fn on_device<K: Sample>(&self, input: &[K], what: &str, target: Option<f64>) -> Result<()> {
        let stream = &self.stream;
        let unsorted = stream.clone_htod(input)?;
        let mut cub = Cub::new(&self.library, &unsorted, None)?;
        let mut keys = unsorted.try_clone()?;
        let mut scratch = Scratch::new(stream, input.len())?;
        let mut graph = Graph::new(stream);
        let handle = graph.add(unsorted.try_clone()?);
        record_sort(&mut graph, handle)?;
        let mut replay = graph.instantiate()?;
        let captured = cub.capture()?;

        let [theirs, their_graph, launched, replayed] = medians(21, || {
            stream.memcpy_dtod(&unsorted, &mut cub.keys.slice)?;
            let theirs = self.time(|| cub.sort().map(drop))?;
            stream.memcpy_dtod(&unsorted, &mut cub.keys.slice)?;
            let their_graph = self.time(|| Ok(captured.launch()?))?;
            stream.memcpy_dtod(&unsorted, &mut keys)?;
            let launched = self.time(|| Ok(scratch.sort(stream, &mut keys)?))?;
            stream.memcpy_dtod(&unsorted, &mut replay.view_mut(handle)?)?;
            let replayed = self.time(|| Ok(replay.launch()?))?;
            Ok([theirs, their_graph, launched, replayed])
        })?;
        // The largest inputs are compared only once, by `host_slice`.
        if input.len() <= LONG {
            let expected = stream.clone_dtoh(&cub.sorted_keys.slice)?;
            assert_same(&stream.clone_dtoh(&keys)?, &expected);
            assert_same(&replay.read(handle)?, &expected);
        }
        println!(
            "{} graph: CUB {their_graph:5.0} ours {replayed:5.0} {}   \
             stream: CUB {theirs:5.0} ours {launched:5.0} {}",
            label(input, what),
            verdict(replayed / their_graph, None),
            verdict(launched / theirs, target),
        );
        Ok(())
    }

    fn pairs<K: Sample>(&self, input: &[K]) -> Result<()> {
        let stream = &self.stream;
        let unsorted = stream.clone_htod(input)?;
        let indices = stream.clone_htod(&Vec::from_iter(0..input.len() as u32))?;
        let mut cub = Cub::new(&self.library, &unsorted, Some(&indices))?;
        let mut keys = unsorted.try_clone()?;
        let mut values = indices.try_clone()?;
        let mut scratch = PairScratch::new(stream, input.len())?;
        let [theirs, ours] = medians(21, || {
            stream.memcpy_dtod(&unsorted, &mut cub.keys.slice)?;
            let theirs = self.time(|| cub.sort().map(drop))?;
            stream.memcpy_dtod(&indices, &mut values)?;
            stream.memcpy_dtod(&unsorted, &mut keys)?;
            let ours = self.time(|| Ok(scratch.sort(stream, &mut keys, &mut values)?))?;
            Ok([theirs, ours])
        })?;
        let expected = cub.sorted_values.as_ref().ok_or("CUB was given no values")?;
        assert_same(&stream.clone_dtoh(&values)?, &stream.clone_dtoh(&expected.slice)?);
        let ratio = verdict(ours / theirs, device_target(input.len()));
        println!("{} CUB {theirs:6.0}   stream {ours:5.0} {ratio}", label(input, "u32 values"));
        Ok(())
    }

    fn host_slice<K: Sample>(&self, input: &[K]) -> Result<()> {
        let stream = &self.stream;
        let mut cub = Cub::new(&self.library, &stream.clone_htod(input)?, None)?;
        let mut keys = input.to_vec();
        let mut expected = input.to_vec();
        let [theirs, ours] = medians(3, || {
            let theirs = self.time(|| {
                stream.memcpy_htod(input, &mut cub.keys.slice)?;
                cub.sort()?;
                Ok(stream.memcpy_dtoh(&cub.sorted_keys.slice, &mut expected)?)
            })?;
            keys.copy_from_slice(input);
            let ours = micros(|| Ok(gpus()[0].sort(&mut keys)?))?;
            Ok([theirs, ours])
        })?;
        assert_same(&keys, &expected);

        let context = stream.context();
        let free = || context.synchronize().and_then(|()| Ok(context.mem_get_info()?.0));
        let while_kept = free()?;
        gpus()[0].release_memory();
        let memory = free()?.saturating_sub(while_kept) as f64 / size_of_val(input) as f64;
        println!(
            "{} CUB {theirs:6.0}   ours {ours:6.0} {}   device memory {}",
            label(input, "host slice"),
            verdict(ours / theirs, Some(HOST_SLICE_TARGET)),
            verdict(memory, Some(MEMORY_TARGET)),
        );
        Ok(())
    }

    fn run<K: Sample>(&self) -> Result<()> {
        if !wanted(type_name::<K>(), &TYPES) {
            return Ok(());
        }
        println!();
        let keys = LazyCell::new(|| random::<K>(LONGEST));
        if wanted("keys", &PARTS) {
            for len in [1 << 12, 1 << 16, 1 << 18, 1 << 20, 1 << 22, LONG, LONGEST] {
                self.on_device(&keys[..len], "random", device_target(len))?;
            }
            for (what, input) in patterns(&keys[..LONG])? {
                self.on_device(&input, what, None)?;
            }
        }
        if wanted("pairs", &PARTS) {
            for len in [1 << 16, 1 << 20, 1 << 22, LONG, LONGEST] {
                self.pairs(&keys[..len])?;
            }
        }
        if wanted("slice", &PARTS) {
            self.host_slice(&keys)?;
        }
        if wanted("ordered", &PARTS) {
            for len in [1 << 17, 1 << 20, 1 << 23] {
                for (what, input) in patterns(&random::<K>(len))? {
                    ordered_input(&input, what)?;
                }
            }
        }
        if wanted("automatic", &PARTS) {
            automatic(&random::<K>(LONG))?;
        }
        Ok(())
    }
}

/// The standard sort gains more from order in its input than a radix sort does.
fn ordered_input<K: Sample>(input: &[K], what: &str) -> Result<()> {
    let mut keys = input.to_vec();
    let mut time = |mode| {
        keys.copy_from_slice(input);
        micros(|| Ok(sort_with(mode, &mut keys).map(drop)?))
    };
    let [host, gpu, auto] =
        medians(5, || Ok([time(Mode::Never)?, time(Mode::Always)?, time(Mode::Auto)?]))?;
    let label = label(input, what);
    let ratio = verdict(auto / host.min(gpu), Some(AUTOMATIC_TARGET));
    println!("{label} host {host:6.0}   GPU {gpu:5.0}   automatic {auto:5.0} {ratio}");
    Ok(())
}

/// Finds the length at which the automatic mode loses most to the better of the other two.
fn automatic<K: Sample>(random: &[K]) -> Result<()> {
    let mut lengths: Vec<usize> = (12..=32).map(|power| SQRT_2.powi(power) as usize).collect();
    // A threshold that is off costs most just beside itself.
    let Thresholds { int, long, float, double, .. } = gpus()[0].thresholds();
    for threshold in [int, long, float, double] {
        lengths.extend([threshold - 1, threshold]);
    }

    let mut worst_ratio = 0.0;
    let mut worst_len = 0;
    for len in lengths {
        let ratio = automatic_over_better_choice(random, len)?;
        if ratio > worst_ratio {
            worst_ratio = ratio;
            worst_len = len;
        }
    }
    println!(
        "{} automatic mode against the better choice, at its worst ({worst_len} keys): {}",
        type_name::<K>(),
        verdict(worst_ratio, Some(AUTOMATIC_TARGET)),
    );
    Ok(())
}

fn automatic_over_better_choice<K: Sample>(random: &[K], len: usize) -> Result<f64> {
    /// Shorter sorts are timed in batches of about this many keys.
    const BATCH: usize = 4096;

    // No keys are used twice, or the processor would learn the sort's branches.
    let mut batches = random.chunks_exact(len * (BATCH / len).max(1));
    let mut time = |mode| {
        let mut batch = batches.next().ok_or("too few keys")?.to_vec();
        micros(|| {
            for keys in batch.chunks_mut(len) {
                sort_with(mode, keys)?;
            }
            Ok(())
        })
    };
    // A GPU that has waited for a long sort on the host is slow to wake, so each mode runs twice.
    let mut warm = |mode| time(mode).and_then(|_| time(mode));
    // Ratios are taken within a round, since the host's speed drifts from one to the next.
    let [over_host, over_gpu] = medians(21, || {
        let [gpu, host, auto] = [warm(Mode::Always)?, warm(Mode::Never)?, warm(Mode::Auto)?];
        Ok([auto / host, auto / gpu])
    })?;
    Ok(over_host.max(over_gpu))
}

fn assert_same<T: bytemuck::Pod>(ours: &[T], theirs: &[T]) {
    assert!(
        cast_slice::<T, u8>(ours) == cast_slice::<T, u8>(theirs),
        "the output differs from CUB's"
    );
}

fn main() -> Result<()> {
    let gpu = gpus().first().ok_or("this benchmark needs a GPU")?;
    println!("{gpu}\nthresholds: {}", gpu.thresholds());
    let bench = Bench { stream: CudaContext::new(gpu.id())?.new_stream()?, library: cub::load()? };
    println!("times in µs");
    bench.run::<i32>()?;
    bench.run::<f32>()?;
    bench.run::<i64>()?;
    bench.run::<f64>()?;
    // Their spread shows how near a fixed threshold can stay to the crossover.
    println!();
    for _ in 0..CALIBRATIONS {
        println!("calibrated now: {}", gpu.calibrate()?);
    }
    Ok(())
}
