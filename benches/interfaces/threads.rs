//! Sixteen threads in one context, each with a stream of its own.

use std::sync::Arc;
use std::thread;

use triple_chevron::cudarc::driver::{CudaContext, CudaEvent, CudaSlice, CudaStream};
use triple_chevron::{Queue, QueueSlice, Result, launch};

use crate::graphs::{ByHand, Ours, Shape};
use crate::{BLOCK, BY_HAND, FLOOR, OURS, SAXPY, add_ordering, common, load, saxpy, saxpy_by_hand};

const THREADS: usize = 16;
const ROUNDS: usize = 9;
const LAUNCHES: usize = 512;
/// A context has room for 48 replays. After its share of them, a thread has to ask whether they have ended.
const REPLAYS_PER_THREAD: usize = 48 / THREADS;

type Work<'w, S> = &'w (dyn Fn(&mut S) -> Result<()> + Sync);

/// Each thread makes `calls` calls, which are [`LAUNCHES`] kernels in all, and waits for its stream.
fn compare<S: Send>(
    title: &str,
    context: &Arc<CudaContext>,
    calls: usize,
    prepare: &dyn Fn(&Arc<CudaStream>) -> Result<S>,
    cases: &[(&str, Work<'_, S>)],
) -> Result<()> {
    let mut lanes = Vec::new();
    for _ in 0..THREADS {
        let stream = context.new_stream()?;
        lanes.push((prepare(&stream)?, stream));
    }
    let on_each_thread = |work: Work<'_, S>, lanes: &mut Vec<(S, Arc<CudaStream>)>| {
        thread::scope(|scope| {
            let threads = lanes.iter_mut().map(|(state, stream)| {
                scope.spawn(move || {
                    (0..calls).try_for_each(|_| work(state))?;
                    triple_chevron::synchronize(stream)
                })
            });
            Vec::from_iter(threads).into_iter().try_for_each(|one| one.join().expect("no panic"))
        })
    };
    let cases = Vec::from_iter(cases.iter().map(|&(name, work)| {
        (name, move |lanes: &mut Vec<(S, Arc<CudaStream>)>| on_each_thread(work, lanes))
    }));
    let cases = Vec::from_iter(cases.iter().map(|(name, case)| (*name, case as _)));
    let title = format!("{title}, from {THREADS} threads, for each kernel");
    common::compare(&title, (ROUNDS, THREADS * LAUNCHES), &mut lanes, &cases)
}

pub fn compare_all(context: &Arc<CudaContext>) -> Result<()> {
    let function = &load(context, SAXPY, "saxpy")?;
    compare::<([CudaSlice<f32>; 2], [QueueSlice<f32>; 2], CudaEvent)>(
        "saxpy",
        context,
        LAUNCHES,
        &|stream| {
            let queue = Queue::new(stream)?;
            let plain = [stream.alloc_zeros(BLOCK)?, stream.alloc_zeros(BLOCK)?];
            let queued = [queue.zeros(BLOCK)?, queue.zeros(BLOCK)?];
            Ok((plain, queued, stream.record_event(None)?))
        },
        &[
            (BY_HAND, &|([x, y], ..)| saxpy_by_hand(function, x, y)),
            (FLOOR, &|([x, y], _, event)| {
                saxpy_by_hand(function, x, y).and(add_ordering(x.stream(), event, 1))
            }),
            (OURS, &|([x, y], ..)| launch!(saxpy<<<1, BLOCK>>>(1.0, &*x, y))),
            ("on queues", &|(_, [x, y], _)| launch!(saxpy<<<1, BLOCK>>>(1.0, &*x, y))),
        ],
    )?;
    let shape = Shape { nodes: 8, chains: 1 };
    compare::<(ByHand, Ours, usize)>(
        "graphs of 8 nodes",
        context,
        LAUNCHES / shape.nodes,
        &|stream| Ok((ByHand::new(stream, shape)?, Ours::new(stream, shape)?, 0)),
        &[
            (BY_HAND, &|(by_hand, ..)| by_hand.launch()),
            (FLOOR, &|(by_hand, _, launches)| {
                *launches += 1;
                if *launches % REPLAYS_PER_THREAD == 0 {
                    by_hand.is_idle();
                }
                by_hand.launch_counted()
            }),
            (OURS, &|(_, ours, _)| ours.ready.launch()),
        ],
    )
}
