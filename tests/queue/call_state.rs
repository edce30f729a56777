//! Calls in `Queue::capture` that use more than the buffers which they list.

use std::hash::{Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};

use cudarc::cublaslt::{CudaBlasLT, Matmul, MatmulConfig};
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::{DevicePtrMut, LaunchConfig, PushKernelArg};
use triple_chevron::HeldMut;

use crate::calls::{Failure, Library, call};
use crate::*;

/// cudarc's cuBLASLt does this with its workspace, and so records the slice's event inside the capture.
#[test]
#[ignore = "needs a GPU"]
fn a_workspace_that_cudarc_tracks_can_be_dropped_after_a_capture() -> Result<()> {
    let (queue, stream) = warm_queue()?;
    let library = Library::new(&stream)?;
    // The last call is captured, audited or deferred.
    for calls in [2, 3, 5] {
        // SAFETY: it is never read.
        let workspace = unsafe { stream.alloc::<u8>(1) }?;
        let mut y = queue.zeros(1)?;
        for _ in 0..calls {
            call(&queue, calls, &mut y, |y| {
                let _in_use = workspace.device_ptr(&stream);
                library.mix(1, y)
            })?;
        }
        queue.synchronize()?;
        drop(workspace);
        assert_eq!(read(&y)?, [mixed((0..calls).map(|_| 1))]);
    }
    assert_eq!(queue.statistics().calls_captured, 3);
    Ok(())
}

#[test]
#[ignore = "needs a GPU, and cuBLASLt"]
fn cublaslt_replays_with_the_bits_of_its_plain_calls() -> Result<(), Failure> {
    const N: usize = 256;
    let (queue, stream) = new_queue()?;
    let blas = CudaBlasLT::new(stream.clone())?;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut random = || Vec::from_iter((0..N * N).map(|_| rng.f32() - 0.5));
    let a = queue.upload(&random())?;
    let mut b = queue.zeros(N * N)?;
    let mut c = queue.zeros(N * N)?;
    let config = MatmulConfig {
        transa: false,
        transb: false,
        transc: false,
        m: N as u64,
        n: N as u64,
        k: N as u64,
        alpha: 1.0,
        lda: N as i64,
        ldb: N as i64,
        beta: 0.0,
        ldc: N as i64,
        stride_a: None,
        stride_b: None,
        stride_c: None,
        stride_bias: None,
        batch_size: None,
    };
    for _ in 0..12 {
        let mut expected = queue.zeros(N * N)?;
        queue.copy(&queue.upload(&random())?, &mut b)?;
        // SAFETY: the sizes agree, and the handle stays until the last call has run.
        unsafe {
            blas.matmul(config, &a, &b, &mut expected, None, None)?;
            queue.capture((), (&a, &b, &mut c), |(a, b, mut c)| {
                Ok(blas.matmul(config, &a, &b, &mut c, None, None)?)
            })?;
        }
        assert!(stream.clone_dtoh(&c)? == stream.clone_dtoh(&expected)?);
    }
    drop(blas);
    queue.synchronize()?;
    assert_eq!(queue.statistics().calls_captured, 1, "{}", queue.statistics());
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_buffer_that_is_not_listed_keeps_a_call_from_being_replayed() -> Result<()> {
    let (queue, stream) = warm_queue()?;
    let library = Library::new(&stream)?;
    let mut y = queue.zeros(1)?;
    let mut others = Vec::new();
    for _ in 0..8 {
        let mut other = queue.zeros(1)?;
        call(&queue, 0, &mut y, |_| library.mix(9, &mut other))?;
        others.push(other);
    }
    others.iter().try_for_each(|other| read(other).map(|words| assert_eq!(words, [9])))?;
    assert_eq!(queue.statistics().plain_because(Reason::UnlistedUse), 7);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_recovered_fault_follows_the_result_of_a_call_to_another_stream() -> Result<()> {
    let (queue, stream) = warm_queue()?;
    let other = stream.fork()?;
    let mut y = queue.zeros(1)?;
    let mut z = other.alloc_zeros(1)?;
    for _ in 0..8 {
        call(&queue, 0, &mut y, |y| Ok(launch!(recovering_mix<<<1, 2>>>(2, 0, None, y))?))?;
        launch!(mix<<<1, 1, 0, &other>>>(0, Some(&y), &mut z))?;
        assert_error(triple_chevron::synchronize(&other), ErrorKind::Fault, "`y`");
        assert_error(queue.synchronize(), ErrorKind::Fault, "`y`");
    }
    Ok(())
}

/// Libraries set a kernel's limit to what each launch needs, and so also lower it.
#[test]
#[ignore = "needs a GPU"]
fn a_call_keeps_the_shared_memory_that_it_was_captured_with() -> Result<()> {
    const TURNS: u32 = 12;
    const LARGE: u32 = 60 << 10;
    let (queue, stream) = warm_queue()?;
    let library = Library::new(&stream)?;
    let mut y = queue.zeros(1)?;
    for turn in 0..TURNS {
        for shared_mem_bytes in [LARGE, turn] {
            mix_in([1, 2], &mut y)?;
            call(&queue, shared_mem_bytes, &mut y, |y| {
                let limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                library.mix.set_attribute(limit, shared_mem_bytes as i32)?;
                let address = y.device_ptr_mut(&stream).0;
                let config = LaunchConfig { shared_mem_bytes, ..LaunchConfig::for_num_elems(1) };
                let mut builder = stream.launch_builder(&library.mix);
                builder.arg(&1_usize).arg(&3_u32).arg(&0_usize).arg(&address);
                // SAFETY: these are the kernel's arguments.
                Ok(unsafe { builder.launch(config) }.map(drop)?)
            })?;
        }
    }
    assert_eq!(read(&y)?, [mixed((0..2 * TURNS).flat_map(|_| [1, 2, 3]))]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_library_can_be_replaced_once_its_calls_are_forgotten() -> Result<()> {
    const TURNS: u32 = 12;
    let (queue, stream) = warm_queue()?;
    let mut y = queue.zeros(1)?;
    for salt in 0..3 {
        let library = Library::new(&stream)?;
        for _ in 0..TURNS {
            queue.flush()?;
            call(&queue, 0, &mut y, |y| (0..3).try_for_each(|_| library.mix(salt, y)))?;
        }
        queue.forget_calls()?;
        assert_eq!(queue.statistics().cached_nodes, 0);
    }
    assert_eq!(read(&y)?, [mixed((0..9 * TURNS).map(|launch| launch / (3 * TURNS)))]);
    assert!(queue.statistics().replayed > 0);
    let nested = call(&queue, 0, &mut y, |_| Ok(queue.forget_calls()?));
    assert_error(nested, ErrorKind::Unsupported, "from inside");
    Ok(())
}

/// cudarc cannot wait for this workspace inside a capture, and keeps that failure for its next call.
#[test]
#[ignore = "needs a GPU"]
fn a_panic_that_a_capture_causes_leaves_no_failure_behind() -> Result<()> {
    let (queue, stream) = warm_queue()?;
    let library = Library::new(&stream)?;
    let workspace = stream.alloc_zeros::<u8>(1)?;
    let mut y = queue.zeros(1)?;
    let mut mix = || {
        call(&queue, 0, &mut y, |y| {
            let _in_use = workspace.device_ptr(&stream);
            library.mix(1, y).unwrap();
            Ok(())
        })
    };
    mix()?;
    assert!(catch_unwind(AssertUnwindSafe(&mut mix)).is_err());
    mix()?;
    assert_eq!(read(&y)?, [mixed([1; 2])]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn work_and_keys_may_use_the_queue_and_another() -> Result<()> {
    const TURNS: u32 = 6;
    struct Key(Queue);
    impl Hash for Key {
        fn hash<H: Hasher>(&self, _: &mut H) {
            self.0.flush().unwrap();
        }
    }
    impl PartialEq for Key {
        fn eq(&self, _: &Self) -> bool {
            self.0.zeros::<u32>(1).is_ok()
        }
    }
    impl Eq for Key {}
    impl Drop for Key {
        fn drop(&mut self) {
            call(&self.0, 0, &mut self.0.zeros(1).unwrap(), |_| Ok(())).unwrap();
        }
    }
    let (queue, stream) = warm_queue()?;
    let other = Queue::new(&stream.fork()?)?;
    let mut y = queue.zeros(1)?;
    for _ in 0..TURNS {
        let mut dropped = Some([queue.zeros::<u32>(1)?, other.zeros(1)?]);
        let work = |mut y: HeldMut<'_, u32>| {
            drop(dropped.take());
            queue.flush()?;
            let mut x = queue.zeros(1)?;
            mix_in([3], &mut x)?;
            Ok(launch!(mix<<<1, 1>>>(0, Some(&x), &mut y))?)
        };
        // SAFETY: the work is always the same, and all that it enqueues is ours.
        unsafe { queue.capture(Key(queue.clone()), &mut y, work) }?;
    }
    assert_eq!(read(&y)?, [mixed([3; TURNS as usize])]);
    queue.forget_calls()
}

also_emulated! {
    a_panic_that_a_capture_causes_leaves_no_failure_behind,
    work_and_keys_may_use_the_queue_and_another,
    a_library_can_be_replaced_once_its_calls_are_forgotten,
    a_workspace_that_cudarc_tracks_can_be_dropped_after_a_capture,
    a_buffer_that_is_not_listed_keeps_a_call_from_being_replayed,
    a_recovered_fault_follows_the_result_of_a_call_to_another_stream,
    a_call_keeps_the_shared_memory_that_it_was_captured_with,
}
