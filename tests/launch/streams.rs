//! Launches are ordered across streams, and work on any thread and inside a capture.

use std::process::Command;

use triple_chevron::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use triple_chevron::{ErrorKind, hold, launch};

use crate::SLOW;
use crate::common::{OnGpu, assert_error, context};
use crate::work::{add, poke, slow_copy};

#[test]
#[ignore = "needs a GPU"]
fn a_launch_can_be_a_threads_first_call() {
    let bench = OnGpu::new();
    let mut y = bench.upload(&[1]);
    std::thread::scope(|scope| {
        scope.spawn(|| launch!(add<<<1, 1>>>(None, &mut y))).join().unwrap()
    })
    .unwrap();
    assert_eq!(bench.download(&y), [2]);
    // SAFETY: the launch is refused.
    assert_error(
        unsafe { launch!(poke<<<1, 1>>>(0)) },
        ErrorKind::Argument,
        "name one with `on = &stream`",
    );
}

#[test]
#[ignore = "needs a GPU"]
fn a_writer_waits_for_readers_on_every_stream() {
    let own = OnGpu::new();
    let [first, second] = [(); 2].map(|()| own.0.context().new_stream().unwrap());
    for quick in [&second, &own.0] {
        let mut x = own.upload(&[7]);
        let mut slow = own.upload(&[0]);
        let mut fast = own.upload(&[0]);
        launch!(slow_copy<<<1, 1, 0, &first>>>(SLOW, &x, &mut slow)).unwrap();
        // This reader's record replaces the slow one's, which cudarc alone would then forget.
        launch!(slow_copy<<<1, 1, 0, quick>>>(0, &x, &mut fast)).unwrap();
        launch!(add<<<1, 1>>>(None, &mut x)).unwrap();
        assert_eq!([&slow, &fast, &x].map(|buffer| own.download(buffer)[0]), [7, 7, 8]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn buffers_of_another_context_value_are_ordered() {
    let plain = context().default_stream();
    let tracking = OnGpu::new();
    let x = plain.clone_htod(&[5]).unwrap();
    let mut y = plain.clone_htod(&[0]).unwrap();
    launch!(slow_copy<<<1, 1, 0, &plain>>>(SLOW, &x, &mut y)).unwrap();
    launch!(add<<<1, 1, 0, &tracking.0>>>(None, &mut y)).unwrap();
    assert_eq!(plain.clone_dtoh(&y).unwrap(), [6]);
}

#[test]
#[ignore = "needs a GPU"]
fn held_buffers_are_ordered_around_the_whole_scope() {
    let bench = OnGpu::new();
    let other = bench.0.context().new_stream().unwrap();
    let seed = bench.upload(&[3]);
    let mut x = bench.upload(&[0]);
    let mut y = bench.upload(&[0]);
    launch!(slow_copy<<<1, 1>>>(SLOW, &seed, &mut x)).unwrap();
    hold(&other, (&x, &mut y), |(x, mut y)| {
        launch!(slow_copy<<<1, 1>>>(SLOW, &x, &mut y))?;
        launch!(add<<<1, 1, 0, &bench.0>>>(Some(&x), &mut y))?;
        (0..200).try_for_each(|_| launch!(add<<<1, 1>>>(Some(&x), &mut y)))
    })
    .unwrap();
    assert_eq!(bench.download(&y), [3 * 202]);
}

#[test]
#[ignore = "needs a GPU"]
fn launches_are_captured_with_tracking_on_or_turned_off() {
    for tracking in [true, false] {
        let bench = OnGpu::new();
        let x = bench.upload(&[10]);
        let mut y = bench.upload(&[0]);
        if !tracking {
            // SAFETY: only one stream is used.
            unsafe { bench.0.context().disable_event_tracking() };
        }
        // A module of its own is first loaded inside the capture.
        let fresh = add().with_jit(triple_chevron::JitOptions::new()).unwrap();
        bench.0.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).unwrap();
        launch!(fresh<<<1, 1>>>(Some(&x), &mut y)).unwrap();
        launch!(add<<<1, 1>>>(None, &mut y)).unwrap();
        let graph = bench.0.end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap();
        assert_eq!(bench.download(&y), [0]);
        (0..3).for_each(|_| graph.launch().unwrap());
        launch!(add<<<1, 1>>>(None, &mut y)).unwrap();
        assert_eq!(bench.download(&y), [34]);
    }
}

#[test]
#[ignore = "needs a GPU, and its timing"]
fn a_fault_says_that_the_context_is_ruined_and_who_did_it() {
    // A ruined context takes its process with it, so the fault happens in another.
    if std::env::var_os("TRIPLE_CHEVRON_SYNC").is_some() {
        let bench = OnGpu::new();
        let mut y = bench.upload(&[0]);
        // SAFETY: this faults on purpose, and no host memory is at that address.
        let failure = unsafe { launch!(poke<<<1, 1, 0, &bench.0>>>(16)) }.and_then(|()| {
            std::thread::sleep(std::time::Duration::from_millis(500));
            launch!(add<<<1, 1>>>(None, &mut y))
        });
        return println!("{}", failure.unwrap_err());
    }
    for (synchronous, blamed) in [("1", "kernel `poke`"), ("0", "kernel `add`")] {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child
            .args(["a_fault_says", "--ignored", "--nocapture"])
            .env("TRIPLE_CHEVRON_SYNC", synchronous);
        let output = String::from_utf8(child.output().unwrap().stdout).unwrap();
        assert!(output.contains(blamed) && output.contains("The context is ruined"), "{output}");
    }
}

also_emulated! {
    a_launch_can_be_a_threads_first_call,
    a_writer_waits_for_readers_on_every_stream,
    buffers_of_another_context_value_are_ordered,
    held_buffers_are_ordered_around_the_whole_scope,
    launches_are_captured_with_tracking_on_or_turned_off,
}
