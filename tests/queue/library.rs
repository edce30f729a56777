//! What a tensor library needs of a queue: copies, cudarc's own type, and a pool that stays small.

use cudarc::driver::CudaSlice;
use triple_chevron::queue::Flush;

use crate::*;

#[test]
#[ignore = "needs a GPU"]
fn a_copy_takes_any_alignment_and_length_and_touches_nothing_else() -> Result<()> {
    const LEN: usize = 9000;
    let (queue, stream) = new_queue()?;
    let mut rng = fastrand::Rng::with_seed(1);
    let values = Vec::from_iter((0..LEN).map(|_| rng.u8(1..)));
    let from = queue.upload(&values)?;
    for (start, at) in [(0, 0), (16, 32), (4, 16), (2, 4), (0, 1), (3, 3)] {
        for len in [0, 1, 15, 16, 4099, 8900] {
            let mut to = queue.zeros(LEN)?;
            queue.copy(from.slice(start..start + len), to.slice_mut(at..))?;
            let mut expected = vec![0; LEN];
            expected[at..at + len].copy_from_slice(&values[start..start + len]);
            assert!(stream.clone_dtoh(&to)? == expected, "{len} bytes from {start} to {at}");
        }
    }
    let too_long = queue.copy(&from, &mut queue.zeros(1)?);
    assert_error(too_long, ErrorKind::Argument, "9000 elements does not fit in 1");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_copy_takes_halves_other_queues_and_empty_types() -> Result<()> {
    let (queue, stream) = new_queue()?;
    let mut x = queue.upload(&[1, 2, 3, 4])?;
    let mut far = Queue::new(&stream.fork()?)?.zeros(4)?;
    let (low, high) = x.split_at_mut(2);
    queue.copy(&low, high)?;
    queue.copy(&x, &mut far)?;
    mix_in([0], &mut far)?;
    queue.copy(far.slice(..1), &mut x)?;
    assert_eq!(read(&x)?, [31, 2, 1, 2]);
    assert_eq!(queue.alloc::<[u32; 0]>(5)?.try_clone()?.as_cuda_slice()?.len(), 5);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_clone_is_deferred_and_keeps_the_values_of_its_time() -> Result<()> {
    let (queue, _) = warm_queue()?;
    let mut y = queue.zeros(3)?.try_clone()?;
    let before = queue.statistics().flushes();
    mix_in([1], &mut y)?;
    let clone = y.try_clone()?;
    mix_in([2], &mut y)?;
    assert_eq!(queue.statistics().flushes(), before);
    assert_eq!([read(&clone)?, read(&y)?], [[1; 3], [mixed([1, 2]); 3]]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn code_that_takes_cudarcs_slices_works_in_place_on_any_stream() -> Result<()> {
    fn old_code(on: &CudaStream, x: &CudaSlice<u32>, y: &mut CudaSlice<u32>) -> Result<()> {
        launch!(slow_step<<<1, 3, 0, on>>>(VERY_SLOW / 10, x, y))
    }
    let (queue, stream) = warm_queue()?;
    for on in [stream.clone(), stream.fork()?] {
        let pooled = [queue.zeros(3)?, queue.zeros(3)?];
        let adopt = || queue.adopt(stream.alloc_zeros(3)?);
        for [mut x, mut y] in [pooled, [adopt()?, adopt()?]] {
            let address = x.device_ptr(&stream).0;
            assert_eq!(x.as_cuda_slice()?.device_ptr(&stream).0, address);
            mix_in([2], &mut x)?;
            // SAFETY: the slice stays where it is.
            old_code(&on, x.as_cuda_slice()?, unsafe { y.as_cuda_slice_mut() }?)?;
            mix_in([1], &mut y)?;
            assert_eq!(read(&y)?, [mixed([7, 1]); 3]);

            // The next owner of the memory follows a read that is still under way.
            let mut copy = on.alloc_zeros(3)?;
            let lent = x.as_cuda_slice()?;
            old_code(&on, &on.alloc_zeros(3)?, &mut copy)?;
            on.memcpy_dtod(lent, &mut copy)?;
            drop(x);
            assert_eq!(read(&queue.zeros(3)?)?, [0; 3]);
            assert_eq!(read(&queue.adopt(copy)?)?, [2; 3]);
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_lent_slice_is_ordered_on_a_stream_of_another_context_value() -> Result<()> {
    let other = common::context().new_stream()?;
    for (is_created, is_tracking) in [(true, true), (true, false), (false, true), (false, false)] {
        let context = common::context();
        if !is_tracking {
            // SAFETY: `launch!` orders the uses on the stream of a value that tracks.
            unsafe { context.disable_event_tracking() };
        }
        let stream = if is_created { context.new_stream()? } else { context.default_stream() };
        let queue = Queue::new(&stream)?;
        let mut x = queue.zeros(1)?;
        let mut y = queue.zeros(1)?;
        mix_in([2], &mut x)?;
        // SAFETY: the slice stays where it is.
        let lent = unsafe { y.as_cuda_slice_mut() }?;
        launch!(slow_step<<<1, 1, 0, &other>>>(VERY_SLOW / 10, x.as_cuda_slice()?, lent))?;
        mix_in([1], &mut x)?;
        mix_in([1], &mut y)?;
        assert_eq!(read(&y)?, [mixed([7, 1])]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_write_follows_a_read_whose_event_cudarc_has_replaced() -> Result<()> {
    let (queue, stream) = warm_queue()?;
    let [slow, fast] = [stream.fork()?, stream.fork()?];
    let read_twice = |x: &CudaSlice<u32>| {
        let mut y = slow.alloc_zeros(1)?;
        launch!(slow_step<<<1, 1>>>(VERY_SLOW / 10, &slow.alloc_zeros(1)?, &mut y))?;
        launch!(mix<<<1, 1>>>(0, Some(x), &mut y))?;
        fast.clone_dtod(x)?;
        Ok::<_, triple_chevron::Error>(y)
    };
    for is_adopted in [true, false] {
        let (y, mut x) = if is_adopted {
            let x = stream.clone_htod(&[2])?;
            (read_twice(&x)?, queue.adopt(x)?)
        } else {
            let x = queue.upload(&[2])?;
            (read_twice(x.as_cuda_slice()?)?, x)
        };
        mix_in([5], &mut x)?;
        queue.flush()?;
        assert_eq!(read(&y)?, [mixed([1, 2])]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn flushes_are_counted_by_their_cause() -> Result<()> {
    let (queue, stream) = warm_queue()?;
    let mut y = queue.zeros(1)?;
    let mut plain = stream.alloc_zeros(1)?;
    BIAS.write(&stream, &0)?;
    let mut expect = |cause, flush: &mut dyn FnMut(&QueueSlice<u32>) -> Result<()>| {
        mix_in([1], &mut y)?;
        let before = queue.statistics();
        flush(&y)?;
        let after = queue.statistics();
        assert_eq!(after.flushes_because(cause), before.flushes_because(cause) + 1, "{cause}");
        assert_eq!(after.flushes(), before.flushes() + 1, "{cause}");
        Ok::<(), triple_chevron::Error>(())
    };
    expect(Flush::Wait, &mut |_| queue.flush())?;
    expect(Flush::Wait, &mut |_| queue.synchronize())?;
    expect(Flush::ExternalUse, &mut |y| read(y).map(drop))?;
    expect(Flush::Launch, &mut |_| launch!(mix<<<1, 1>>>(0, None, &mut plain)))?;
    expect(Flush::Module, &mut |_| BIAS.write(&*stream.fork()?, &0))?;
    expect(Flush::Module, &mut |_| BIAS.write(&stream, &0))?;
    expect(Flush::Call, &mut |_| calls::call(&queue, 0, &mut plain, |_| Ok(())))?;
    let adopt = || queue.adopt(stream.alloc_zeros(1)?);
    expect(Flush::Free, &mut |_| mix_in([1], &mut adopt()?))?;
    expect(Flush::Wait, &mut |_| adopt().map(drop).and_then(|()| queue.flush()))?;
    queue.set_pool_limit(0)?;
    expect(Flush::Free, &mut |_| queue.zeros::<u32>(1).map(drop))
}

#[test]
#[ignore = "needs a GPU"]
fn a_growing_buffer_leaves_little_in_the_pool() -> Result<()> {
    const STEPS: usize = 400;
    const GROWTH: usize = 1 << 10;
    let (queue, _) = new_queue()?;
    queue.set_pool_limit(16 << 20)?;
    let mut cache = queue.alloc::<u8>(0)?;
    for step in 1..=STEPS {
        cache = queue.alloc(step * GROWTH)?;
        (0..500).try_for_each(|_| queue.alloc::<u8>(1).map(drop))?;
    }
    let pooled = queue.statistics().pooled_bytes;
    assert!(pooled < 4 * cache.len(), "{pooled} bytes");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_size_that_comes_once_in_a_long_step_is_soon_kept() -> Result<()> {
    const RARE: usize = 1 << 20;
    let (queue, _) = new_queue()?;
    queue.set_pool_limit(2 * RARE)?;
    let mut is_kept = Vec::new();
    for _ in 0..3 {
        drop(queue.alloc::<u8>(RARE)?);
        (0..10_000).try_for_each(|_| queue.alloc::<u8>(1).map(drop))?;
        is_kept.push(queue.statistics().pooled_bytes >= RARE);
    }
    assert_eq!(is_kept, [false, true, true]);
    Ok(())
}

also_emulated! {
    a_write_follows_a_read_whose_event_cudarc_has_replaced,
    a_lent_slice_is_ordered_on_a_stream_of_another_context_value,
    a_copy_takes_halves_other_queues_and_empty_types,
    a_copy_takes_any_alignment_and_length_and_touches_nothing_else,
    a_clone_is_deferred_and_keeps_the_values_of_its_time,
    code_that_takes_cudarcs_slices_works_in_place_on_any_stream,
    flushes_are_counted_by_their_cause,
    a_growing_buffer_leaves_little_in_the_pool,
    a_size_that_comes_once_in_a_long_step_is_soon_kept,
}
