//! Two operations that use the same bytes, and the things that order them.

use std::ptr::null_mut;

use triple_chevron::cudarc::driver::sys::CUresult::CUDA_ERROR_LAUNCH_FAILED as RACE;
use triple_chevron::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use triple_chevron::cudarc::driver::{CudaGraph, result};

use crate::*;

/// Two streams, and two buffers of eight zeros that cudarc does not order.
struct Untracked {
    first: Arc<CudaStream>,
    second: Arc<CudaStream>,
    x: CudaSlice<i32>,
    y: CudaSlice<i32>,
}

impl Untracked {
    fn new() -> Result<Self> {
        Self::on(new_machine()?)
    }

    fn on(first: Arc<CudaStream>) -> Result<Self> {
        // SAFETY: a race on the emulator harms nothing.
        unsafe { first.context().disable_event_tracking() };
        let second = first.context().new_stream()?;
        let x = first.alloc_zeros(8)?;
        let y = first.alloc_zeros(8)?;
        wait(&first)?;
        Ok(Self { first, second, x, y })
    }

    /// Writes `x` on the first stream, calls `between`, and copies `x` to `y` on the second.
    fn hand_over(&mut self, between: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        launch!(set<<<1, 8, 0, &self.first>>>(7, &mut self.x))?;
        between(self)?;
        launch!(copy<<<1, 8, 0, &self.second>>>(&self.x, &mut self.y))
    }

    fn result(&self) -> Result<Vec<i32>> {
        wait(&self.first)?;
        Ok(self.first.clone_dtoh(&self.y)?)
    }
}

/// A graph of what `work` puts on `stream` and on the streams that join it.
pub fn capture(stream: &Arc<CudaStream>, work: impl FnOnce() -> Result<()>) -> Result<CudaGraph> {
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    work()?;
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    Ok(stream.end_capture(flags)?.unwrap())
}

#[test]
fn a_race_names_both_kernels_with_their_streams_and_lines() -> Result<()> {
    let mut pair = Untracked::new()?;
    pair.hand_over(|_| Ok(()))?;
    let parts = [
        "a race on bytes 0..32 of an allocation of 32 bytes",
        &format!("kernel `set` on stream 1 writes them through parameter 2, at {}", place("set")),
        &format!("kernel `copy` on stream 2 reads them through parameter 1, at {}", place("copy")),
    ];
    assert_fault(pair.result(), RACE, &parts);
    Ok(())
}

#[test]
fn events_and_waits_of_the_host_give_order() -> Result<()> {
    let ways: [fn(&Untracked) -> Result<()>; 4] = [
        |pair| Ok(pair.second.wait(&pair.first.record_event(None)?)?),
        |pair| Ok(pair.first.record_event(None)?.synchronize()?),
        |pair| Ok(pair.first.synchronize()?),
        |pair| wait(&pair.first),
    ];
    for order in ways {
        let mut pair = Untracked::new()?;
        pair.hand_over(order)?;
        assert_eq!(pair.result()?, [7; 8]);
    }
    Ok(())
}

#[test]
fn waiting_for_the_wrong_thing_gives_none() -> Result<()> {
    let ways: [fn(&Untracked) -> Result<()>; 3] = [
        |pair| Ok(pair.first.join(&pair.second)?),
        |pair| Ok(pair.second.synchronize()?),
        |pair| Ok(pair.first.context().default_stream().synchronize()?),
    ];
    for no_order in ways {
        let mut pair = Untracked::new()?;
        pair.hand_over(no_order)?;
        assert_fault(pair.result(), RACE, &["a race"]);
    }
    Ok(())
}

#[test]
fn an_event_covers_only_the_work_before_it() -> Result<()> {
    let mut pair = Untracked::new()?;
    let early = pair.first.record_event(None)?;
    pair.hand_over(|pair| Ok(pair.second.wait(&early)?))?;
    assert_fault(pair.result(), RACE, &["a race"]);
    Ok(())
}

#[test]
fn only_common_bytes_race() -> Result<()> {
    for start in [4, 3] {
        let mut pair = Untracked::new()?;
        launch!(set<<<1, 4, 0, &pair.first>>>(1, &mut pair.y))?;
        launch!(set<<<1, 4, 0, &pair.second>>>(2, &mut pair.y.slice_mut(start..)))?;
        match start {
            4 => assert_eq!(pair.result()?, [1, 1, 1, 1, 2, 2, 2, 2]),
            _ => _ = assert_fault(pair.result(), RACE, &["a race on bytes 12..16"]),
        }
    }
    Ok(())
}

#[test]
fn neither_two_reads_nor_two_atomics_race() -> Result<()> {
    let mut pair = Untracked::new()?;
    let total = address(&pair.y);
    for (index, stream) in [&pair.first, &pair.second].into_iter().enumerate() {
        launch!(copy<<<1, 1, 0, stream>>>(&pair.x, &mut pair.y.slice_mut(1 + index..)))?;
        // SAFETY: `y` is alive.
        unsafe { launch!(bare::count<<<1, 32, 0, stream>>>(total)) }?;
    }
    assert_eq!(pair.result()?[0], 64);

    // SAFETY: `y` is alive.
    unsafe { launch!(bare::count<<<1, 32, 0, &pair.first>>>(total)) }?;
    launch!(set<<<1, 1, 0, &pair.second>>>(0, &mut pair.y))?;
    assert_fault(pair.result(), RACE, &["kernel `count`", "kernel `set`"]);
    Ok(())
}

#[test]
fn copies_and_fills_race_too() -> Result<()> {
    let mut pair = Untracked::new()?;
    pair.first.memset_zeros(&mut pair.x)?;
    pair.second.memcpy_dtod(&pair.x, &mut pair.y)?;
    assert_fault(pair.result(), RACE, &["a fill on stream 1 writes", "a copy on stream 2 reads"]);

    let mut pair = Untracked::new()?;
    launch!(copy<<<1, 8, 0, &pair.first>>>(&pair.x, &mut pair.y))?;
    pair.second.memcpy_htod(&[1; 8], &mut pair.x)?;
    assert_fault(pair.result(), RACE, &["a copy to the device on stream 2 writes"]);
    Ok(())
}

#[test]
fn a_graph_needs_an_edge() -> Result<()> {
    for has_edge in [true, false] {
        let mut pair = Untracked::new()?;
        let origin = pair.first.clone();
        let graph = capture(&origin, || {
            pair.second.join(&origin)?;
            pair.hand_over(|pair| if has_edge { Ok(pair.second.join(&origin)?) } else { Ok(()) })?;
            Ok(origin.join(&pair.second)?)
        })?;
        graph.launch()?;
        match has_edge {
            true => assert_eq!(pair.result()?, [7; 8]),
            false => _ = assert_fault(pair.result(), RACE, &["`set`", "`copy`", "graph"]),
        }
    }
    Ok(())
}

#[test]
fn a_node_races_with_one_that_is_far_back_in_another_branch() -> Result<()> {
    for (read, is_race) in [(0, true), (7, false)] {
        let Untracked { first, second, mut x, mut y } = Untracked::new()?;
        let graph = capture(&first, || {
            second.join(&first)?;
            // As the oldest node, it runs last.
            launch!(copy<<<1, 1, 0, &second>>>(&x.slice(read..=read), &mut y.slice_mut(..1)))?;
            for at in 0..7 {
                launch!(set<<<1, 1, 0, &first>>>(1, &mut x.slice_mut(at..=at)))?;
            }
            Ok(first.join(&second)?)
        })?;
        graph.launch()?;
        match is_race {
            true => _ = assert_fault(wait(&first), RACE, &["`set`", "`copy`", "0..4"]),
            false => wait(&first)?,
        }
    }
    Ok(())
}

#[test]
fn only_a_blocking_stream_follows_the_default_stream() -> Result<()> {
    use result::stream::StreamKind::{Default, NonBlocking};
    for (kind, is_blocking) in [(Default, true), (NonBlocking, false)] {
        let pair = Untracked::new()?;
        let stream = result::stream::create(kind)?;
        // SAFETY: `y` is alive, and has 32 bytes.
        unsafe {
            result::memset_d8_async(address(&pair.y), 0, 32, null_mut())?;
            result::memset_d8_async(address(&pair.y), 0xff, 32, stream)?;
        }
        match is_blocking {
            true => assert_eq!(pair.result()?, [-1; 8]),
            false => _ = assert_fault(pair.result(), RACE, &["on the default stream"]),
        }
    }
    Ok(())
}

#[test]
fn the_check_can_be_turned_off() -> Result<()> {
    Emulator::builder().without_ordering_checks().start()?;
    let mut pair = Untracked::on(first_stream()?)?;
    pair.hand_over(|_| Ok(()))?;
    assert_eq!(pair.result()?, [7; 8]);
    Ok(())
}

#[test]
fn a_query_orders_only_once_it_has_said_yes() -> Result<()> {
    let run = |heeds_answer: bool| {
        let Untracked { first, second, x, y } = Untracked::new()?;
        // SAFETY: `x` has eight elements.
        unsafe { launch!(bare::set<<<1, 8, 0, &first>>>(7, address(&x))) }?;
        let event = first.record_event(None)?;
        while !event.is_complete() && heeds_answer {}
        // SAFETY: so has `y`.
        unsafe { launch!(bare::copy<<<1, 8, 0, &second>>>(address(&x), address(&y))) }?;
        wait(&first)
    };
    assert_fault(run(false), RACE, &["a race"]);
    run(true)
}
