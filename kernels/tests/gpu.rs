//! The sort on a real GPU, against the standard sort.

mod common;
#[macro_use]
#[path = "../../tests/common/emulated.rs"]
mod also_emulated;

use std::sync::Arc;
use std::thread;

use common::{Pattern, Sample, assert_same, assert_sorted, assert_sorted_pairs, for_each_key};
use triple_chevron::ErrorKind;
use triple_chevron::cudarc::driver::result::ctx::get_current;
use triple_chevron::cudarc::driver::{CudaContext, CudaStream};
use triple_chevron_kernels::{Error, Key, Mode, PairScratch, Place, Scratch, gpus, sort_with};

/// Around the end of the small sort, of the smallest tile, and of the range where tiles grow.
const LENGTHS: [usize; 9] = [0, 1, 33, 8192, 8193, 9216, 50_001, 393_217, LONGEST];
const LONGEST: usize = 2_400_001;

fn stream() -> Arc<CudaStream> {
    CudaContext::new(0).unwrap().new_stream().unwrap()
}

/// Sorts the middle of a buffer, whose ends must not change.
fn check_keys<K: Key + Sample>(stream: &Arc<CudaStream>, scratch: &mut Scratch<K>, input: &[K]) {
    let edge = &K::EDGES[..1];
    let mut buffer = stream.clone_htod(&[edge, input, edge].concat()).unwrap();
    scratch.sort(stream, &mut buffer.slice_mut(1..1 + input.len())).unwrap();
    let output = stream.clone_dtoh(&buffer).unwrap();
    assert_sorted(input, &output[1..][..input.len()]);
    assert_same(&[output[0], output[input.len() + 1]], &[edge[0]; 2]);
}

/// The keys and the values start at different places in a sector, on which the stores depend.
fn check_pairs<K: Key + Sample, V: Key + Sample>(stream: &Arc<CudaStream>, input: &[K]) {
    let values = common::values::<V>(input.len());
    let mut keys = stream.clone_htod(&[&K::EDGES[..1], input].concat()).unwrap();
    let mut values = stream.clone_htod(&[&V::EDGES[..3], &values].concat()).unwrap();
    let mut scratch = PairScratch::new(stream, input.len()).unwrap();
    scratch.sort(stream, &mut keys.slice_mut(1..), &mut values.slice_mut(3..)).unwrap();
    assert_sorted_pairs(
        input,
        &stream.clone_dtoh(&keys).unwrap()[1..],
        &stream.clone_dtoh(&values).unwrap()[3..],
    );
}

#[test]
#[ignore = "needs a GPU, and its speed"]
fn keys_sort_at_awkward_lengths_with_one_scratch() {
    fn check<K: Key + Sample>(stream: &Arc<CudaStream>) {
        let mut scratch = Scratch::<K>::new(stream, LONGEST).unwrap();
        for len in LENGTHS {
            check_keys(stream, &mut scratch, &Pattern::Random.keys(len));
        }
        for pattern in Pattern::ALL {
            check_keys(stream, &mut scratch, &pattern.keys(500_009));
        }
    }
    let stream = stream();
    for_each_key!(check(&stream));
}

#[test]
#[ignore = "needs a GPU, and its speed"]
fn pairs_sort_stably() {
    fn check<K: Key + Sample>(stream: &Arc<CudaStream>) {
        let lengths = LENGTHS.into_iter().map(|len| (Pattern::Random, len));
        for (pattern, len) in lengths.chain(Pattern::ALL.map(|pattern| (pattern, 100_003))) {
            check_pairs::<K, u32>(stream, &pattern.keys(len));
            check_pairs::<K, f64>(stream, &pattern.keys(len));
        }
    }
    let stream = stream();
    for_each_key!(check(&stream));
}

/// Few enough launches to run under compute-sanitizer.
#[test]
#[ignore = "needs a GPU"]
fn every_kernel_runs() {
    fn check<K: Key + Sample>(stream: &Arc<CudaStream>) {
        for (pattern, len) in
            [(Pattern::Random, 100), (Pattern::Random, 9001), (Pattern::Masked(0x0303), 9001)]
        {
            let input = pattern.keys::<K>(len);
            check_keys(stream, &mut Scratch::new(stream, len).unwrap(), &input);
            check_pairs::<K, u32>(stream, &input);
            check_pairs::<K, u64>(stream, &input);
        }
    }
    let stream = stream();
    check::<f32>(&stream);
    check::<i64>(&stream);

    let input = Pattern::Random.keys::<u32>(9001);
    let mut keys = input.clone();
    gpus()[0].sort(&mut keys).unwrap();
    assert_sorted(&input, &keys);
}

/// Two threads for each type of key sort a slice of each length.
fn check_slices_at_once(lengths: &[usize]) {
    fn check<K: Key + Sample>(lengths: &[usize]) {
        for &len in lengths {
            let input = Pattern::Random.keys::<K>(len);
            let mut keys = input.clone();
            assert!(matches!(sort_with(Mode::Always, &mut keys), Ok(Place::Gpu(_))));
            assert_sorted(&input, &keys);
        }
    }
    fn spawn<'s, K: Key + Sample>(scope: &'s thread::Scope<'s, '_>, lengths: &'s [usize]) {
        scope.spawn(|| check::<K>(lengths));
        scope.spawn(|| check::<K>(lengths));
    }
    thread::scope(|scope| for_each_key!(spawn(scope, lengths)));
}

#[test]
#[ignore = "needs a GPU"]
fn short_slices_sort_from_many_threads_at_once() {
    check_slices_at_once(&[33, 300, 2]);
}

#[test]
#[ignore = "needs a GPU, and its speed"]
fn slices_sort_from_many_threads_at_once() {
    check_slices_at_once(&[&LENGTHS[..], &[5_000_011, 2]].concat());
}

#[test]
#[ignore = "needs a GPU"]
fn the_thread_keeps_its_context() {
    let check = || {
        let before = get_current().unwrap();
        gpus()[0].sort(&mut [2, 3, 1]).unwrap();
        gpus()[0].release_memory();
        assert_eq!(get_current().unwrap(), before);
    };
    assert!(!gpus().is_empty());
    assert_eq!(get_current().unwrap(), None);
    check();

    let own = CudaContext::new(0).unwrap();
    assert_eq!(get_current().unwrap(), Some(own.cu_ctx()));
    check();
}

#[test]
#[ignore = "needs a GPU"]
fn scratch_space_beyond_the_device_is_an_error() {
    for capacity in [1 << 40, usize::MAX] {
        let error = Scratch::<f64>::new(&stream(), capacity).unwrap_err();
        assert!(
            matches!(&error, Error::Cuda(cause) if cause.kind() == ErrorKind::OutOfMemory),
            "{error}"
        );
    }
}

/// Random keys, and the same keys sorted. A huge input is made of many copies of them.
fn block() -> (Vec<i32>, Vec<i32>) {
    let keys = Pattern::Random.keys((1 << 22) + 3);
    let mut sorted = keys.clone();
    sorted.sort_unstable();
    (keys, sorted)
}

/// Whether `output` holds each key of `sorted`, `copies` times in a row.
fn repeats(output: &[i32], sorted: &[i32], copies: usize) -> bool {
    // Without an early exit, the compiler can use vectors.
    let all_equal = |run: &[i32], key| run.iter().fold(true, |same, &found| same & (found == key));
    output.chunks(copies).zip(sorted).all(|(run, &key)| all_equal(run, key))
}

#[test]
#[ignore = "needs a GPU, and its speed"]
fn a_slice_of_more_than_2_to_the_31_keys_sorts() {
    let (block, sorted) = block();
    let mut keys = block.repeat(512);
    gpus()[0].sort(&mut keys).unwrap();
    assert!(repeats(&keys, &sorted, 512));
}

#[test]
#[ignore = "needs a GPU with 40 GiB"]
fn a_buffer_of_more_than_2_to_the_32_keys_sorts() {
    const COPIES: usize = 1025;
    let stream = stream();
    let (block, sorted) = block();
    let block = stream.clone_htod(&block).unwrap();
    let len = COPIES * sorted.len();
    let mut keys = stream.alloc_zeros(len).unwrap();
    for start in (0..len).step_by(block.len()) {
        stream.memcpy_dtod(&block, &mut keys.slice_mut(start..)).unwrap();
    }
    Scratch::new(&stream, len).unwrap().sort(&stream, &mut keys).unwrap();

    let mut output = vec![0; COPIES << 14];
    for (start, sorted) in (0..).step_by(output.len()).zip(sorted.chunks(1 << 14)) {
        let output = &mut output[..COPIES * sorted.len()];
        stream.memcpy_dtoh(&keys.slice(start..start + output.len()), output).unwrap();
        assert!(repeats(output, sorted, COPIES), "from {start}");
    }
}

also_emulated! {
    every_kernel_runs,
    short_slices_sort_from_many_threads_at_once,
    the_thread_keeps_its_context,
    scratch_space_beyond_the_device_is_an_error,
}

#[test]
#[ignore = "needs a GPU, since it times the device"]
fn calibration_sets_the_thresholds() {
    let gpu = &gpus()[0];
    assert_eq!(gpu.calibrate().unwrap(), gpu.thresholds());
}
