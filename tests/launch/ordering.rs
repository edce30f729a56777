//! The rules of `runtime/src/stream/order.rs`, by their results: one case for each, then at random.

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Barrier};
use std::thread;

use fastrand::Rng;
use triple_chevron::cudarc::driver::{
    CudaContext, CudaSlice, CudaStream, DevicePtr, DeviceSlice, SyncOnDrop,
};
use triple_chevron::{Buffer, BufferMut, JitOptions, Result, hold, launch};

use crate::SLOW;
use crate::common::context;
use crate::common::timeout::with_timeout;
use crate::work::{add, slow_copy};

/// A context whose kernels are loaded, since loading one would wait for the slow work.
fn warm_context() -> Result<Arc<CudaContext>> {
    let context = context();
    add().load(&context)?;
    slow_copy().load(&context)?;
    Ok(context)
}

/// Unwinds like a panic, without its message.
fn unwind() -> ! {
    resume_unwind(Box::new(()))
}

#[test]
#[ignore = "needs a GPU"]
fn a_held_half_does_not_hide_the_writer_of_the_other() -> Result<()> {
    let context = warm_context()?;
    let home = context.new_stream()?;
    let other = context.new_stream()?;
    let seven = home.clone_htod(&[7])?;
    let mut y = home.clone_htod(&[0, 0])?;
    let (mut left, mut right) = y.split_at_mut(1);
    hold(&home, &mut left, |mut left| {
        launch!(slow_copy<<<1, 1, 0, &other>>>(SLOW, &seven, &mut right))?;
        launch!(slow_copy<<<1, 1>>>(0, &seven, &mut left))
    })?;
    assert_eq!(home.clone_dtoh(&y)?, [7, 7]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_panic_in_hold_does_not_free_a_buffer_under_its_kernel() -> Result<()> {
    let context = warm_context()?;
    let home = context.default_stream();
    let seven = home.clone_htod(&[7])?;
    let work = || -> Result<()> {
        let mut y = home.clone_htod(&[0])?;
        let stream = context.new_stream()?;
        // A launch on `seven` itself would make the default stream wait, and so protect `y` too.
        hold(&stream, (&seven, &mut y), |(seven, mut y)| {
            launch!(slow_copy<<<1, 1>>>(SLOW, &seven, &mut y))?;
            unwind()
        })
    };
    catch_unwind(AssertUnwindSafe(work)).unwrap_err();
    let next = home.alloc_zeros::<i32>(1)?;
    context.synchronize()?;
    assert_eq!(home.clone_dtoh(&next)?, [0]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_first_stream_may_appear_during_a_first_launch() -> Result<()> {
    let context = context();
    let home = context.default_stream();
    let seven = home.clone_htod(&[7])?;
    for _ in 0..20 {
        let unloaded = slow_copy().with_jit(JitOptions::new())?;
        let mut y = home.clone_htod(&[0])?;
        let start = Barrier::new(2);
        let first = thread::scope(|scope| {
            let maker = scope.spawn(|| {
                start.wait();
                context.new_stream()
            });
            start.wait();
            launch!(unloaded<<<1, 1>>>(SLOW / 10, &seven, &mut y)).unwrap();
            maker.join().unwrap()
        })?;
        assert_eq!(first.clone_dtoh(&y)?, [7]);
    }
    Ok(())
}

/// A buffer that makes the context's first stream when it is asked for its address, which is after
/// a launch has looked at its other buffers and before the kernel is enqueued.
struct MakesStream {
    buffer: CudaSlice<i32>,
    made: OnceCell<Arc<CudaStream>>,
}

impl DeviceSlice<i32> for MakesStream {
    fn len(&self) -> usize {
        self.buffer.len()
    }

    fn stream(&self) -> &Arc<CudaStream> {
        self.buffer.stream()
    }
}

impl DevicePtr<i32> for MakesStream {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        self.made.get_or_init(|| stream.context().new_stream().unwrap());
        self.buffer.device_ptr(stream)
    }
}

// SAFETY: it passes each question on to a `CudaSlice`.
unsafe impl Buffer<i32> for MakesStream {}

#[test]
#[ignore = "needs a GPU"]
fn the_first_stream_may_appear_just_before_a_kernel_is_enqueued() -> Result<()> {
    let home = warm_context()?.default_stream();
    let seven = MakesStream { buffer: home.clone_htod(&[7])?, made: OnceCell::new() };
    let mut y = home.clone_htod(&[0])?;
    launch!(slow_copy<<<1, 1>>>(SLOW, &seven, &mut y))?;
    assert_eq!(seven.made.get().unwrap().clone_dtoh(&y)?, [7]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn per_thread_streams_take_turns() -> Result<()> {
    let context = warm_context()?;
    let stream = context.per_thread_stream();
    let seven = stream.clone_htod(&[7])?;
    let mut y = stream.clone_htod(&[0])?;
    launch!(slow_copy<<<1, 1>>>(SLOW, &seven, &mut y))?;
    thread::scope(|scope| scope.spawn(|| launch!(add<<<1, 1>>>(None, &mut y))).join().unwrap())?;
    context.synchronize()?;
    assert_eq!(stream.clone_dtoh(&y)?, [8]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_stream_that_is_made_after_a_fork_follows_the_default_stream() -> Result<()> {
    let context = warm_context()?;
    let home = context.default_stream();
    let seven = home.clone_htod(&[7])?;
    let mut y = home.clone_htod(&[0])?;
    launch!(slow_copy<<<1, 1>>>(SLOW, &seven, &mut y))?;
    let _fork = home.fork()?;
    let other = context.new_stream()?;
    launch!(add<<<1, 1, 0, &other>>>(None, &mut y))?;
    assert_eq!(other.clone_dtoh(&y)?, [8]);
    Ok(())
}

/// A buffer of two elements, and what they would be if all work ran in program order.
struct Pair {
    device: CudaSlice<i32>,
    expected: [i32; 2],
}

/// The streams that a random program has at the moment.
struct Streams {
    context: Arc<CudaContext>,
    created: Vec<Arc<CudaStream>>,
}

impl Streams {
    fn home(&self, rng: &mut Rng) -> Arc<CudaStream> {
        let created = self.created.get(rng.usize(..=self.created.len()));
        created.cloned().unwrap_or_else(|| self.context.default_stream())
    }

    fn any(&self, rng: &mut Rng) -> Arc<CudaStream> {
        if rng.u8(..4) == 0 { self.context.per_thread_stream() } else { self.home(rng) }
    }

    fn new_pair(&self, rng: &mut Rng) -> Result<Pair> {
        let expected = [rng.i32(..), rng.i32(..)];
        Ok(Pair { device: self.home(rng).clone_htod(&expected)?, expected })
    }

    fn change(&mut self, rng: &mut Rng) -> Result<()> {
        match rng.u8(..4) {
            0 => self.created.push(self.context.new_stream()?),
            1 => self.created.push(self.home(rng).fork()?),
            2 => self.created.clear(),
            _ => drop(self.created.pop()),
        }
        Ok(())
    }
}

/// Reads `x[0]` and changes `y[0]`, which are expected to be `from` and `to`.
fn combine(
    rng: &mut Rng,
    stream: &Arc<CudaStream>,
    (x, from): (&impl Buffer<i32>, i32),
    (y, to): (&mut impl BufferMut<i32>, &mut i32),
) -> Result<()> {
    if rng.bool() {
        *to = to.wrapping_add(from);
        launch!(add<<<1, 1, 0, stream>>>(Some(x), y))
    } else {
        *to = from;
        launch!(slow_copy<<<1, 1, 0, stream>>>(rng.i64(0..SLOW / 100), x, y))
    }
}

/// Launches once, or several times in a `hold` that may end in a panic.
fn use_buffers(
    rng: &mut Rng,
    streams: &Streams,
    (x, from): (&impl Buffer<i32>, i32),
    (y, to): (&mut impl BufferMut<i32>, &mut i32),
) -> Result<()> {
    let stream = streams.any(rng);
    if rng.bool() {
        return combine(rng, &stream, (x, from), (y, to));
    }
    let work = || {
        hold(&stream, (x, y), |(x, mut y)| {
            for _ in 0..rng.u8(1..4) {
                let target = if rng.u8(..4) == 0 { streams.any(rng) } else { stream.clone() };
                combine(rng, &target, (&x, from), (&mut y, to))?;
            }
            if rng.u8(..4) == 0 { unwind() } else { Ok(()) }
        })
    };
    catch_unwind(AssertUnwindSafe(work)).unwrap_or(Ok(()))
}

/// Two threads read one buffer and write the halves of another, while a stream may appear.
fn use_halves(rng: &mut Rng, streams: &Streams, x: &Pair, y: &mut Pair) -> Result<()> {
    let (left, right) = y.device.split_at_mut(1);
    thread::scope(|scope| {
        for (half, (mut view, to)) in [left, right].into_iter().zip(&mut y.expected).enumerate() {
            let mut rng = rng.fork();
            scope.spawn(move || {
                let source = (&x.device.slice(half..=half), x.expected[half]);
                use_buffers(&mut rng, streams, source, (&mut view, to)).unwrap();
            });
        }
        if rng.u8(..4) == 0 {
            streams.context.new_stream()?;
        }
        Ok(())
    })
}

fn run_program(seed: u64) -> Result<()> {
    const PAIRS: usize = 4;
    const STEPS: usize = 30;
    let rng = &mut Rng::with_seed(seed);
    let mut streams = Streams { context: warm_context()?, created: Vec::new() };
    let mut pairs = (0..PAIRS).map(|_| streams.new_pair(rng)).collect::<Result<Vec<_>>>()?;
    for _ in 0..STEPS {
        rng.shuffle(&mut pairs);
        let [x, y, ..] = &mut pairs[..] else { unreachable!() };
        match rng.u8(..8) {
            0 | 1 => streams.change(rng)?,
            2 => *y = streams.new_pair(rng)?,
            3..=5 => use_halves(rng, &streams, x, y)?,
            _ => {
                let source = (&x.device, x.expected[0]);
                use_buffers(rng, &streams, source, (&mut y.device, &mut y.expected[0]))?;
            }
        }
    }
    streams.context.synchronize()?;
    for Pair { device, expected } in &pairs {
        assert_eq!(device.stream().clone_dtoh(device)?, expected, "seed {seed}");
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn random_programs_give_the_results_of_program_order() -> Result<()> {
    let _keeps_the_kernels_loaded = warm_context()?;
    (0..200).try_for_each(|seed| with_timeout(format!("seed {seed}"), || run_program(seed)))
}

also_emulated! {
    a_held_half_does_not_hide_the_writer_of_the_other,
    a_panic_in_hold_does_not_free_a_buffer_under_its_kernel,
    the_first_stream_may_appear_during_a_first_launch,
    the_first_stream_may_appear_just_before_a_kernel_is_enqueued,
    per_thread_streams_take_turns,
    a_stream_that_is_made_after_a_fork_follows_the_default_stream,
    random_programs_give_the_results_of_program_order,
}
