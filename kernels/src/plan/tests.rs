//! The real kernels in graphs on the CPU target, which also checks their every access.

use triple_chevron::cudarc::driver::CudaContext;
use triple_chevron::graph::{Backend, Graph, Handle};
use triple_chevron::{Cpu, Target};

use super::*;
use crate::Key;
use crate::common::{self, Pattern, Sample, assert_sorted, assert_sorted_pairs, for_each_key};
use crate::launches::{sort_keys, sort_pairs};

/// Scratch space of exactly this size. It is full of ones, since reused space is not clear either.
fn dirty<T: Key + Sample>(graph: &mut Graph<impl Backend>, len: usize) -> Handle<T> {
    graph.add_copy(&vec![T::from_bits(!0); len]).unwrap()
}

/// The plan for the largest device, or with a `shape` the radix sort in tiles of that shape.
fn plan<K, V>(len: usize, shape: Option<Shape>) -> Plan {
    match shape {
        Some(shape) => Plan::radix::<K, V>(len, shape),
        None => Plan::new::<K, V>(len, usize::MAX),
    }
}

fn check_keys<K: Key + Sample>(on: &impl Backend, shape: Option<Shape>, input: &[K]) {
    let plan = plan::<K, ()>(input.len(), shape);
    let mut graph = Graph::new(on);
    let mut keys = graph.add_copy(input).unwrap();
    let spare = &mut dirty::<K>(&mut graph, input.len());
    let ledger = &mut dirty::<u64>(&mut graph, plan.ledger_words());
    // SAFETY: the plan is for the input, and the scratch space is for the plan.
    unsafe { sort_keys(&mut graph, plan, ledger, &mut keys, spare) }.unwrap();
    let mut replay = graph.instantiate().unwrap();
    replay.launch().unwrap();
    assert_sorted(input, &replay.read(keys).unwrap());
}

fn check_pairs<K: Key + Sample, V: Key + Sample>(
    on: &impl Backend,
    shape: Option<Shape>,
    input: &[K],
) {
    let plan = plan::<K, V>(input.len(), shape);
    let mut graph = Graph::new(on);
    let mut keys = graph.add_copy(input).unwrap();
    let spare = &mut dirty::<K>(&mut graph, input.len());
    let mut values = graph.add_copy(&common::values::<V>(input.len())).unwrap();
    let spare_values = &mut dirty::<V>(&mut graph, input.len());
    let ledger = &mut dirty::<u64>(&mut graph, plan.ledger_words());
    // SAFETY: as above.
    unsafe { sort_pairs(&mut graph, plan, ledger, &mut keys, spare, &mut values, spare_values) }
        .unwrap();
    let mut replay = graph.instantiate().unwrap();
    replay.launch().unwrap();
    assert_sorted_pairs(input, &replay.read(keys).unwrap(), &replay.read(values).unwrap());
}

fn shape(rows: usize) -> Shape {
    Shape { rows: rows as u32, portion_bits: PORTION_BITS, lane_flip: 0 }
}

#[test]
fn small_inputs_sort() {
    fn check<K: Key + Sample>(cpu: &Cpu) {
        for len in [0, 1, 2, 31, 32, 33, CHUNK_KEYS, 300] {
            let input = Pattern::Random.keys::<K>(len);
            check_keys(cpu, None, &input);
            check_pairs::<K, f32>(cpu, None, &input);
            check_pairs::<K, u64>(cpu, None, &input);
        }
    }
    let cpu = Cpu::new();
    for_each_key!(check(&cpu));
}

#[test]
fn equal_keys_keep_their_order_across_every_chunk() {
    check_pairs::<i32, u32>(&Cpu::new(), None, &Pattern::Masked(0x0303).keys(SMALL));
}

#[test]
fn every_type_sorts_by_radix() {
    fn check<K: Key + Sample>(cpu: &Cpu) {
        assert!(matches!(plan::<K, ()>(SMALL + 1, None), Plan::Radix { tiles: 2.., .. }));
        check_keys(cpu, None, &Pattern::Random.keys::<K>(SMALL + 1));
    }
    let cpu = Cpu::new();
    for_each_key!(check(&cpu));
}

#[test]
fn every_pattern_sorts_and_is_stable() {
    let cpu = Cpu::new();
    let shape = Some(shape(2));
    for pattern in Pattern::ALL {
        check_keys(&cpu, shape, &pattern.keys::<f32>(1700));
        check_keys(&cpu, shape, &pattern.keys::<i64>(1700));
        check_pairs::<i32, u32>(&cpu, shape, &pattern.keys(1700));
        check_pairs::<f64, u32>(&cpu, shape, &pattern.keys(1700));
    }
}

#[test]
fn tiles_may_end_anywhere() {
    let cpu = Cpu::new();
    for len in [1, 31, 33, 64, 65, 767, 768, 769, 1536] {
        for pattern in [Pattern::Random, Pattern::Edges] {
            check_keys(&cpu, Some(shape(2)), &pattern.keys::<u32>(len));
            check_pairs::<u32, u32>(&cpu, Some(shape(2)), &pattern.keys(len));
        }
    }
}

#[test]
fn the_largest_tiles_fit() {
    fn largest<K: Sample, V>(cpu: &Cpu) -> (Shape, Vec<K>) {
        let rows = max_rows::<K, V>(cpu.device().max_shared_memory_per_block as usize);
        (shape(rows), Pattern::Masked(0xff00_000f).keys(rows * SWEEP_THREADS + 1))
    }
    fn keys<K: Key + Sample>(cpu: &Cpu) {
        let (shape, input) = largest::<K, ()>(cpu);
        check_keys(cpu, Some(shape), &input);
    }
    fn pairs<K: Key + Sample, V: Key + Sample>(cpu: &Cpu) {
        let (shape, input) = largest::<K, V>(cpu);
        check_pairs::<K, V>(cpu, Some(shape), &input);
    }
    for target in [Target::new(7, 5), Target::new(9, 0)] {
        let cpu = Cpu::like(target).unwrap();
        keys::<i32>(&cpu);
        keys::<u64>(&cpu);
        pairs::<u32, i32>(&cpu);
        pairs::<f32, f64>(&cpu);
        pairs::<i64, u32>(&cpu);
        pairs::<f64, i64>(&cpu);
    }
}

fn check_portions(on: &impl Backend) {
    for len in [4 * SWEEP_THREADS, 5 * SWEEP_THREADS - 1] {
        let shape = Some(Shape { portion_bits: 1, ..shape(1) });
        check_keys(on, shape, &Pattern::Random.keys::<i32>(len));
        check_pairs::<u64, u32>(on, shape, &Pattern::Random.keys(len));
    }
}

fn check_repair(on: &impl Backend) {
    let shape = Some(Shape { lane_flip: 31, ..shape(2) });
    for pattern in [Pattern::Random, Pattern::Masked(0x0303)] {
        check_keys(on, shape, &pattern.keys::<f32>(900));
        check_keys(on, shape, &pattern.keys::<u64>(900));
        check_pairs::<i32, u64>(on, shape, &pattern.keys(900));
    }
}

#[test]
fn portions_hand_over_to_the_next() {
    check_portions(&Cpu::new());
}

#[test]
fn lanes_served_out_of_order_are_repaired() {
    check_repair(&Cpu::new());
}

#[test]
#[ignore = "needs a GPU"]
fn portions_and_repairs_work_on_a_gpu() {
    let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
    check_portions(&stream);
    check_repair(&stream);
}

#[test]
#[cfg(target_os = "linux")]
fn portions_and_repairs_work_on_the_emulator() {
    triple_chevron::emulate().unwrap();
    portions_and_repairs_work_on_a_gpu();
}

/// Lengths of radix sorts up to 2^38, about 1% apart.
fn radix_lengths() -> impl Iterator<Item = usize> {
    std::iter::successors(Some(SMALL + 1), |len| Some(len + len / 99))
        .take_while(|&len| len < 1 << 38)
}

#[test]
fn plans_keep_to_the_kernels_limits() {
    fn check<K, V>(max_shared: usize) {
        let mut largest_ledger = 0;
        for len in radix_lengths() {
            let plan = Plan::new::<K, V>(len, max_shared);
            let Plan::Radix { count_blocks, shape, .. } = plan else { panic!("{plan:?}") };
            largest_ledger = plan.ledger_words().max(largest_ledger);
            assert!(largest_ledger <= Plan::max_ledger_words::<K, V>(len), "{len}");

            // `count.cuh` and `common.cuh` state these limits.
            assert!(len / count_blocks < (1 << 20) - (1 << 14), "{len}");
            let portion_keys = (shape.rows as usize * SWEEP_THREADS) << shape.portion_bits;
            assert!(portion_keys < 1 << 30, "{len}");
        }
    }
    for max_shared in [PORTABLE_SHARED, usize::MAX] {
        check::<u32, ()>(max_shared);
        check::<u64, ()>(max_shared);
        check::<u32, u32>(max_shared);
        check::<u32, u64>(max_shared);
    }
}

#[test]
fn scratch_space_has_the_size_that_the_manual_states() {
    fn check<K, V>() {
        for len in radix_lengths() {
            let input = len * (size_of::<K>() + size_of::<V>());
            let ledger = Plan::max_ledger_words::<K, V>(len) * size_of::<u64>();
            assert!(ledger <= input / 12 + (18 << 10), "{len}");
            assert!(len < 1 << 22 || ledger <= input * 22 / 1000, "{len}");
        }
    }
    check::<u32, ()>();
    check::<u64, ()>();
    check::<u32, u32>();
    check::<u32, u64>();
    check::<u64, u32>();
    check::<u64, u64>();
}
