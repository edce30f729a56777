//! A thread waits for its per-thread stream before it ends, or else the driver could deadlock.

use std::sync::{Arc, Barrier};
use std::thread;

use triple_chevron::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use triple_chevron::cudarc::driver::{CudaContext, CudaEvent};
use triple_chevron::{Graph, Result, launch};

use crate::SLOW;
use crate::common::context;
use crate::common::timeout::with_timeout;
use crate::work::{add, slow_copy};

/// Leaves a slow kernel on this thread's stream, and gives the event that follows it.
fn leave_work(context: &Arc<CudaContext>) -> Result<CudaEvent> {
    let stream = context.per_thread_stream();
    let x = stream.clone_htod(&[7])?;
    let mut y = stream.clone_htod(&[0])?;
    launch!(slow_copy<<<1, 1>>>(SLOW, &x, &mut y))?;
    Ok(stream.record_event(None)?)
}

/// Runs `work` on a new thread. The event that it gives must be complete when the thread has ended.
fn assert_finished_with_its_thread(work: impl FnOnce() -> Result<CudaEvent> + Send) -> Result<()> {
    let run_thread = || thread::scope(|scope| scope.spawn(work).join());
    let event = with_timeout("the end of a thread", run_thread).unwrap()?;
    assert!(event.try_is_complete()?);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_thread_finishes_its_work() -> Result<()> {
    let context = context();
    assert_finished_with_its_thread(|| leave_work(&context))
}

#[test]
#[ignore = "needs a GPU"]
fn a_thread_finishes_its_work_without_event_tracking() -> Result<()> {
    let context = context();
    // SAFETY: each buffer stays on one stream.
    unsafe { context.disable_event_tracking() };
    assert_finished_with_its_thread(|| leave_work(&context))
}

#[test]
#[ignore = "needs a GPU"]
fn a_thread_finishes_a_launch_of_a_nodes_fields() -> Result<()> {
    let context = context();
    let mut graph = Graph::new(&context.default_stream());
    let x = graph.zeros::<i32>(1)?;
    let y = graph.zeros::<i32>(1)?;
    let node = launch!(slow_copy<<<1, 1, 0, &mut graph>>>(SLOW, x, y))?;
    let params = graph.params(node)?;
    context.synchronize()?;
    assert_finished_with_its_thread(|| {
        let stream = context.per_thread_stream();
        // SAFETY: the graph keeps the kernel and its buffers alive, and nothing else uses them.
        unsafe { params.launch(&stream) }?;
        Ok(stream.record_event(None)?)
    })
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
    a_thread_finishes_a_launch_of_a_nodes_fields,
    a_thread_may_end_during_the_capture_of_another,
}
