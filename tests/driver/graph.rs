//! The graphs that the driver is given.

use triple_chevron::cudarc::driver::DriverError;
use triple_chevron::cudarc::driver::sys::CUresult;
use triple_chevron::graph::Replay;
use triple_chevron::{Graph, launch};
use triple_chevron_emulator::testing::{Live, Machine};

use crate::*;

#[kernel(ptx = "tests/driver/ptx/kernels.ptx", name = "read", overlap, unsafe(trusted))]
fn eager_read(x: &[f32]);

/// A write, two reads of which the second may overlap, and a write.
fn diamond(stream: &Arc<CudaStream>) -> Result<Graph> {
    let mut graph = Graph::new(stream);
    let x = graph.zeros(1)?;
    launch!(write<<<1, 1, 0, &mut graph>>>(x))?;
    launch!(read<<<1, 1, 0, &mut graph>>>(x))?;
    launch!(eager_read<<<1, 1, 0, &mut graph>>>(x))?;
    launch!(write<<<1, 1, 0, &mut graph>>>(x))?;
    Ok(graph)
}

#[test]
fn edges_are_programmatic_only_where_device_and_driver_have_that() {
    for (device, cuda, early) in
        [("sm_90", 12030, true), ("sm_90", 12020, false), ("sm_80", 12030, false)]
    {
        Machine::with(&[device]).cuda(cuda).run(|driver| {
            diamond(&default_stream(0)).unwrap().instantiate().unwrap();
            let mut edges = Vec::from_iter(
                driver.edges().iter().map(|edge| (edge.from, edge.to, edge.programmatic)),
            );
            edges.sort_unstable();
            assert_eq!(edges, [(1, 2, false), (1, 3, early), (2, 4, false), (3, 4, false)]);
            assert_eq!(
                driver.loads().iter().any(|load| load.text.contains("griddepcontrol")),
                device == "sm_90"
            );
        });
    }
}

#[test]
fn branches_and_loops_name_the_driver_that_they_need() {
    Machine::default().cuda(12020).run(|_| {
        let mut graph = Graph::new(&default_stream(0));
        let flag = graph.zeros(1).unwrap();
        assert_error(
            graph.while_nonzero(flag, |_| Ok(())),
            ErrorKind::Unsupported,
            &["12.4", "12.2"],
        );
    });
}

#[test]
fn a_buffer_of_another_device_is_refused() {
    Machine::with(&["sm_90", "sm_90"]).run(|_| {
        let mut graph = Graph::new(&default_stream(0));
        let x = graph.add(buffer(&default_stream(1)));
        assert_error(
            launch!(read<<<1, 1, 0, &mut graph>>>(x)),
            ErrorKind::Argument,
            &["device 1", "device 0"],
        );
        assert_error(graph.instantiate(), ErrorKind::Argument, &["device 1", "device 0"]);
    });
}

#[test]
fn each_call_can_fail_and_nothing_is_left() {
    Machine::default().run(|driver| {
        for after in 0.. {
            let [stream] = streams();
            driver.fail_after(after, 999);
            let (ready, calls) = driver.watch(|| {
                let mut ready = diamond(&stream)?.instantiate()?;
                ready.launch().map(|()| ready)
            });
            if driver.cancel_failure() {
                assert!(ready.is_ok() && after > 20);
                break;
            }
            let failed = calls[after].name;
            // Counting a replay comes after its launch, and the host waits if that fails.
            let is_launched = calls[..after].iter().any(|call| call.name == "cuGraphLaunch");
            let code = ready.err().and_then(|error| error.driver_code());
            assert!(code == Some(999) || failed == RELAX_CAPTURE || is_launched, "{failed}");
            drop(stream);
            assert_eq!(driver.live(), Live::default(), "call {after}, {failed}");
        }
    });
}

#[test]
fn a_replay_makes_no_call_for_each_buffer() {
    Machine::default().run(|driver| {
        let calls_with = |buffers: usize| {
            let [stream] = streams();
            let mut graph = Graph::new(&stream);
            for _ in 0..buffers {
                let owned = graph.zeros(1).unwrap();
                let shared = graph.share(Arc::new(buffer(&stream)));
                launch!(write<<<1, 1, 0, &mut graph>>>(owned)).unwrap();
                launch!(read<<<1, 1, 0, &mut graph>>>(shared)).unwrap();
            }
            let mut ready = graph.instantiate().unwrap();
            ready.launch().unwrap();
            driver.watch(|| ready.launch().unwrap()).1.len()
        };
        assert_eq!(calls_with(1), calls_with(10));
    });
}

#[test]
fn a_buffer_that_is_lent_after_each_replay_waits_for_no_later_work() {
    Machine::default().run(|driver| {
        let [stream, other] = streams();
        let mut unrelated = buffer(&stream);
        let mut graph = Graph::new(&stream);
        let y = graph.zeros(1).unwrap();
        launch!(write<<<1, 1, 0, &mut graph>>>(y)).unwrap();
        let mut ready = graph.instantiate().unwrap();
        for _ in 0..3 {
            ready.launch().unwrap();
            launch!(write<<<1, 1>>>(&mut unrelated)).unwrap();
            let later_work = last_launch(driver);
            launch!(read<<<1, 1, 0, &other>>>(&ready.view(y).unwrap())).unwrap();
            assert!(!last_launch(driver).follows(&later_work));
        }
    });
}

/// Starts a graph that copies `from` to a buffer of its own. The emulator sees what races with that.
fn replay_copy(stream: &Arc<CudaStream>, from: &Arc<CudaSlice<f32>>) -> Replay {
    let mut graph = Graph::new(stream);
    let from = graph.share(from.clone());
    let to = graph.zeros(from.len()).unwrap();
    graph.copy(from, to).unwrap();
    let mut ready = graph.instantiate().unwrap();
    ready.launch().unwrap();
    ready.launch().unwrap();
    ready
}

#[test]
fn each_call_of_a_drop_can_fail_and_a_writer_still_follows_the_replays() {
    Machine::default().run(|driver| {
        let [created, other] = streams();
        let context = created.context();
        for stream in [&created, &context.default_stream(), &context.per_thread_stream()] {
            for after in 0.. {
                let mut weights = Arc::new(buffer(&other));
                let ready = replay_copy(stream, &weights);
                driver.fail_after(after, 999);
                drop(ready);
                let has_passed = driver.cancel_failure();
                _ = context.check_err();
                other.memset_zeros(Arc::get_mut(&mut weights).unwrap()).unwrap();
                context.synchronize().unwrap();
                if has_passed {
                    break;
                }
            }
        }
    });
}

#[test]
fn a_drop_keeps_a_deferred_failure_and_frees_nothing_too_soon() {
    const FAILURE: DriverError = DriverError(CUresult::CUDA_ERROR_INVALID_VALUE);
    Machine::default().run(|_| {
        let [stream, sibling] = streams();
        let [of_another_context_value] = streams();
        for home in [sibling, of_another_context_value] {
            let ready = replay_copy(&stream, &Arc::new(buffer(&home)));
            home.context().record_err::<()>(Err(FAILURE));
            drop(ready);
            assert_eq!(home.context().check_err(), Err(FAILURE));
            stream.context().synchronize().unwrap();
        }
    });
}

#[test]
fn neither_refused_replays_nor_many_threads_use_up_the_room_for_replays() {
    /// More than the replays that a context may have under way.
    const MANY: usize = 64;
    Machine::default().run(|driver| {
        let all = streams::<MANY>();
        let mut replays = all.map(|stream| diamond(&stream).unwrap().instantiate().unwrap());
        for replay in &mut replays {
            driver.fail_next("cuGraphLaunch", 999);
            assert_eq!(replay.launch().unwrap_err().driver_code(), Some(999));
        }
        std::thread::scope(|scope| {
            for mut replay in replays {
                scope.spawn(move || replay.launch().and_then(|()| replay.launch()).unwrap());
            }
        });
        assert_eq!(driver.count("cuGraphLaunch"), 3 * MANY);
    });
}
