//! A thread waits for its per-thread stream before it ends, or else the driver could deadlock.

use std::sync::{Arc, Barrier};
use std::thread;

use triple_chevron::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use triple_chevron::cudarc::driver::{CudaContext, CudaEvent};
use triple_chevron::{Result, launch};

use crate::common::context;
use crate::common::timeout::with_timeout;
use crate::work::{add, slow_copy};

/// Cycles, or about 20 ms.
const SLOW: i64 = 40_000_000;

/// Leaves a slow kernel on this thread's stream, and gives the event that follows it.
fn leave_work(context: &Arc<CudaContext>) -> Result<CudaEvent> {
    let stream = context.per_thread_stream();
    let x = stream.clone_htod(&[7])?;
    let mut y = stream.clone_htod(&[0])?;
    launch!(slow_copy<<<1, 1>>>(SLOW, &x, &mut y))?;
    Ok(stream.record_event(None)?)
}

fn assert_that_a_thread_finishes_its_work(context: &Arc<CudaContext>) -> Result<()> {
    let run_thread = || thread::scope(|scope| scope.spawn(|| leave_work(context)).join());
    let event = with_timeout("the end of a thread".into(), run_thread).unwrap()?;
    assert!(event.try_is_complete()?);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_thread_finishes_its_work() -> Result<()> {
    assert_that_a_thread_finishes_its_work(&context())
}

#[test]
#[ignore = "needs a GPU"]
fn a_thread_finishes_its_work_without_event_tracking() -> Result<()> {
    let context = context();
    // SAFETY: each buffer stays on one stream.
    unsafe { context.disable_event_tracking() };
    assert_that_a_thread_finishes_its_work(&context)
}

#[test]
#[ignore = "needs a GPU"]
fn a_thread_may_end_during_the_capture_of_another() -> Result<()> {
    let context = context();
    add().load(&context)?;
    let stream = context.new_stream()?;
    let mut y = stream.clone_htod(&[0])?;
    let has_worked = Barrier::new(2);
    let is_capturing = Barrier::new(2);
    thread::scope(|scope| {
        let worker = scope.spawn(|| {
            let event = leave_work(&context);
            has_worked.wait();
            is_capturing.wait();
            event
        });
        has_worked.wait();
        let begun = stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL);
        is_capturing.wait();
        begun?;
        worker.join().unwrap()
    })?;
    launch!(add<<<1, 1>>>(None, &mut y))?;
    let graph = stream.end_capture(CUgraphInstantiate_flags(0))?.unwrap();
    graph.launch()?;
    assert_eq!(stream.clone_dtoh(&y)?, [1]);
    Ok(())
}

also_emulated! {
    a_thread_finishes_its_work,
    a_thread_finishes_its_work_without_event_tracking,
    a_thread_may_end_during_the_capture_of_another,
}
