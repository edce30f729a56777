//! Sorts that are recorded into graphs, on the CPU target and on a GPU.

#[allow(dead_code, unused_imports, unused_macros)]
mod common;
#[macro_use]
#[path = "../../tests/common/emulated.rs"]
mod also_emulated;

use common::{Pattern, Sample, assert_sorted, assert_sorted_pairs};
use triple_chevron::cudarc::driver::CudaContext;
use triple_chevron::graph::{Backend, Graph};
use triple_chevron::{Cpu, Target};
use triple_chevron_kernels::{Key, record_sort, record_sort_pairs};

/// Copies keys and sorts them, sorts pairs beside that, and replays it all on new inputs.
fn check<K: Key + Sample, V: Key + Sample>(on: &impl Backend, len: usize) {
    let mut graph = Graph::new(on);
    let halves = graph.zeros::<K>(2 * len + 1).unwrap();
    let keys = halves.slice(..len).unwrap();
    let paired = halves.slice(len + 1..).unwrap();
    let values = graph.zeros::<V>(len + 1).unwrap().slice(1..).unwrap();
    graph.copy(paired, keys).unwrap();
    record_sort(&mut graph, keys).unwrap();
    record_sort_pairs(&mut graph, paired, values).unwrap();

    let mut replay = graph.instantiate().unwrap();
    for pattern in [Pattern::Masked(0x0301), Pattern::Random] {
        let input = pattern.keys::<K>(len);
        replay.write(paired, &input).unwrap();
        replay.write(values, &common::values(len)).unwrap();
        replay.launch().unwrap();
        assert_sorted(&input, &replay.read(keys).unwrap());
        assert_sorted_pairs(&input, &replay.read(paired).unwrap(), &replay.read(values).unwrap());
    }
}

#[test]
fn replays_sort_on_the_cpu_target() {
    let cpu = Cpu::new();
    for len in [0, 1, 100] {
        check::<i64, f32>(&cpu, len);
    }
    check::<f32, u64>(&cpu, 8193);
}

#[test]
#[ignore = "needs a GPU"]
fn short_replays_sort_on_a_gpu() {
    let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
    for len in [0, 1, 100, 8193] {
        check::<f32, u64>(&stream, len);
        check::<i64, f32>(&stream, len);
    }
}

#[test]
#[ignore = "needs a GPU, and its speed"]
fn long_replays_sort_on_a_gpu() {
    let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
    for len in [65_537, 1_000_003, 6_000_011] {
        check::<f32, u64>(&stream, len);
        check::<i64, f32>(&stream, len);
    }
}

#[test]
fn sorts_of_different_keys_do_not_wait_for_each_other() {
    let edges = |sorts| {
        let mut graph = Graph::new(&Cpu::new());
        for _ in 0..sorts {
            let keys = graph.zeros::<u32>(10_000).unwrap();
            record_sort(&mut graph, keys).unwrap();
        }
        graph.edges().len()
    };
    assert_eq!([edges(1), edges(2)], [5, 10]);
}

#[test]
fn long_sorts_are_recorded_for_a_device_with_little_shared_memory() {
    let mut graph = Graph::new(&Cpu::like(Target::new(7, 5)).unwrap());
    let keys = graph.zeros::<u64>(1 << 21).unwrap();
    let values = graph.zeros::<u32>(1 << 21).unwrap();
    record_sort(&mut graph, keys).unwrap();
    record_sort_pairs(&mut graph, keys, values).unwrap();
    // Each sort is a chain of ten launches, and the second follows the first.
    assert_eq!(graph.edges().len(), 2 * 9 + 1);
}

#[test]
fn a_refused_sort_changes_no_key() {
    let mut graph = Graph::new(&Cpu::new());
    let mut other = Graph::new(&Cpu::new());
    let keys = graph.add_copy(&[3, 2, 1]).unwrap();
    let errors = [
        record_sort_pairs(&mut graph, keys, keys.slice(1..).unwrap()),
        record_sort_pairs(&mut graph, keys, keys),
        record_sort(&mut other, keys),
    ];
    let causes = ["cannot pair 3 keys with 2 values", "overlaps `values`", "of another graph"];
    for (error, cause) in errors.into_iter().map(Result::unwrap_err).zip(causes) {
        assert!(error.to_string().contains(cause), "{error}");
    }
    let mut replay = graph.instantiate().unwrap();
    replay.launch().unwrap();
    assert_eq!(replay.read(keys).unwrap(), [3, 2, 1]);
}

/// The later kernels would write out of bounds without the earlier ones.
#[test]
fn no_step_of_a_sort_can_be_turned_off() {
    let mut graph = Graph::new(&Cpu::new());
    let keys = graph.zeros::<u32>(10_000).unwrap();
    record_sort(&mut graph, keys).unwrap();
    let (first, _) = graph.edges()[0];
    let error = graph.instantiate().unwrap().set_enabled(first, false).unwrap_err();
    assert!(error.to_string().contains("cannot be turned off"), "{error}");
}

also_emulated! {
    short_replays_sort_on_a_gpu,
}
