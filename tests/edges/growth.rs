//! A loop costs no more in its last turn than in an early one, as the emulator counts it.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Mutex;

use triple_chevron::cudarc::driver::CudaSlice;
use triple_chevron::cudarc::driver::sys::cuLaunchHostFunc;
use triple_chevron::{Emulator, JitOptions, Module, finished};
use triple_chevron_emulator::testing::Machine;

use crate::*;

/// y[0] += the first element of each of `xs`
#[kernel(ptx = "tests/edges/kernels.ptx")]
fn sum_firsts(#[len(xs)] count: i32, xs: &[&[u32]], y: &mut [u32]);

#[kernel(name = "increment")]
fn late_increment(#[len(x, y)] n: usize, x: &[u32], y: &mut [u32]);

#[kernel(ptx = "tests/edges/kernels.ptx", name = "increment", guard(recover))]
fn recovering_increment(#[len(x, y)] n: usize, x: &[u32], y: &mut [u32]);

/// Asserts that no late turn has a higher cost than the highest among the early ones.
fn assert_flat(turns: usize, cost_of_turn: impl FnMut(usize) -> Result<usize>) {
    let costs = (0..turns).map(cost_of_turn).collect::<Result<Vec<_>>>().unwrap();
    let (early, late) = costs.split_at(turns / 2);
    assert!(late.iter().max() <= early.iter().max(), "{costs:?}");
}

#[test]
fn updates_of_a_table_add_neither_calls_nor_memory() {
    const TURNS: usize = 200;
    Machine::default().run(|driver| {
        let [stream] = streams().unwrap();
        let mut graph = Graph::new(&stream);
        let x = graph.zeros::<u32>(TURNS).unwrap();
        let y = graph.zeros::<u32>(1).unwrap();
        let window = |at: usize| [x.slice(at..at + 1).unwrap()];
        let node = launch!(sum_firsts<<<1, 1, 0, &mut graph>>>(window(0), y)).unwrap();
        let mut replay = graph.instantiate().unwrap();
        assert_flat(TURNS, |turn| {
            let (outcome, calls) = driver.watch(|| {
                launch!(sum_firsts<<<1, 1, 0, replay.update(node)>>>(window(turn), y))?;
                replay.launch()?;
                replay.read(y)
            });
            outcome.map(|_| calls.len() + driver.live().allocations)
        });
    });
}

#[test]
fn a_read_on_another_stream_is_not_waited_for_ever_after() {
    const LATER_LAUNCHES: usize = 1000;
    Machine::default().run(|driver| {
        let [home, other] = streams().unwrap();
        let mut x = home.alloc_zeros::<u32>(1).unwrap();
        let mut y = other.alloc_zeros::<u32>(1).unwrap();
        let waits_of_a_write = |x: &mut CudaSlice<u32>| {
            let before = driver.count("cuStreamWaitEvent");
            launch!(set<<<1, 1>>>(0, 7, x)).unwrap();
            driver.count("cuStreamWaitEvent") - before
        };
        let usual = waits_of_a_write(&mut x);
        launch!(increment<<<1, 1>>>(&x, &mut y)).unwrap();
        assert!(waits_of_a_write(&mut x) > usual);
        synchronize(&other).unwrap();
        (0..LATER_LAUNCHES).for_each(|_| launch!(set<<<1, 1>>>(0, 7, &mut x)).unwrap());
        assert_eq!(waits_of_a_write(&mut x), usual);
    });
}

#[test]
fn a_future_does_not_ask_about_each_that_is_outstanding() {
    const FUTURES: usize = 200;
    const QUERIES_EACH: usize = 8;
    static GATE: Mutex<()> = Mutex::new(());
    extern "C" fn pass_gate(_: *mut c_void) {
        drop(GATE.lock());
    }
    Machine::default().run(|driver| {
        let [stream] = streams().unwrap();
        let x = stream.alloc_zeros::<u32>(1).unwrap();
        let mut y = stream.alloc_zeros::<u32>(1).unwrap();
        launch!(recovering_increment<<<1, 1>>>(&x, &mut y)).unwrap();
        let closed = GATE.lock();
        // SAFETY: the callback follows no pointer.
        let held = unsafe { cuLaunchHostFunc(stream.cu_stream(), Some(pass_gate), null_mut()) };
        held.result().unwrap();
        for _ in 0..FUTURES {
            launch!(recovering_increment<<<1, 1>>>(&x, &mut y)).unwrap();
            drop(finished(&stream));
        }
        drop(closed);
        synchronize(&stream).unwrap();
        let queries = driver.count("cuEventQuery");
        assert!(queries <= FUTURES * QUERIES_EACH, "{queries}");
    });
}

#[test]
fn a_queues_graphs_keep_no_dropped_module() {
    Machine::default().run(|driver| {
        let [stream] = streams().unwrap();
        let queue = Queue::new(&stream).unwrap();
        let x = queue.zeros::<u32>(1).unwrap();
        let mut y = queue.zeros::<u32>(1).unwrap();
        assert_flat(12, |_| {
            let kernel = Module::from_ptx(PTX, JitOptions::new())?.bind(late_increment)?;
            for _ in 0..STEPS {
                (0..8).try_for_each(|_| launch!(kernel<<<1, 1>>>(&x, &mut y)))?;
                queue.synchronize()?;
            }
            Ok(driver.live().modules)
        });
        assert!(queue.statistics().replayed > 0);
    });
}

#[test]
fn a_captured_buffer_is_freed_once_its_graph_has_gone() -> Result<()> {
    const DEVICE: usize = 16 << 20;
    Emulator::builder().memory(DEVICE).start()?;
    let [stream] = streams()?;
    let queue = Queue::new(&stream)?;
    for _ in 0..20 {
        let mut y = queue.alloc::<u32>(DEVICE / 4 / size_of::<u32>())?;
        let ((), graph) =
            capture(&stream, RELAXED, || launch!(set<<<1, 1>>>(0, 7, &mut y.slice_mut(..1))))?;
        graph.launch()?;
        assert_eq!(read(&y.slice(..1))?, [7]);
    }
    Ok(())
}
