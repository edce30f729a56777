//! Work on one buffer is ordered across streams, and no more than that.

use std::panic::{AssertUnwindSafe, catch_unwind};

use triple_chevron::cudarc::driver::{DeviceSlice, SyncOnDrop};
use triple_chevron::{hold, launch};
use triple_chevron_emulator::testing::Machine;

use crate::*;

fn launches<const N: usize>(driver: &Driver) -> [Launch; N] {
    driver.launches().try_into().unwrap()
}

#[test]
fn readers_follow_a_writer_and_the_next_writer_follows_them_all() {
    Machine::default().run(|driver| {
        let [a, b, c, d] = streams();
        let mut x = buffer(&a);
        launch!(write<<<1, 1, 0, &a>>>(&mut x)).unwrap();
        for stream in [&a, &b, &c] {
            launch!(read<<<1, 1, 0, stream>>>(&x)).unwrap();
        }
        launch!(write<<<1, 1, 0, &d>>>(&mut x)).unwrap();
        let [first, readers @ .., last] = launches::<5>(driver);
        assert!(readers.iter().all(|reader| reader.follows(&first) && last.follows(reader)));
        assert!(!readers[2].follows(&readers[1]) && !readers[1].follows(&readers[0]));
    });
}

#[test]
fn no_reader_comes_between_anothers_wait_and_record_of_the_shared_event() {
    const LAUNCHES: usize = 1000;
    Machine::default().run(|driver| {
        driver.skip_kernels();
        let streams = streams::<4>();
        let x = buffer(&streams[0]);
        let read_often = |stream: &CudaStream| {
            (0..LAUNCHES).for_each(|_| launch!(read<<<1, 1, 0, stream>>>(&x)).unwrap());
        };
        let ((), calls) = driver.watch(|| {
            std::thread::scope(|scope| {
                for stream in &streams {
                    scope.spawn(|| read_often(stream));
                }
            });
        });

        let event = calls.iter().find(|call| call.name == "cuEventRecord").unwrap().args[0];
        let stream_of_use = |call: &Call| match (call.name, &call.args[..]) {
            ("cuStreamWaitEvent", &[stream, used, ..]) if used == event => Some(stream),
            ("cuEventRecord", &[used, stream, ..]) if used == event => Some(stream),
            _ => None,
        };
        let users = Vec::from_iter(calls.iter().filter_map(stream_of_use));
        assert_eq!(users.len(), 2 * LAUNCHES * streams.len());
        assert!(users.chunks(2).all(|pair| pair[0] == pair[1]));
    });
}

#[test]
fn tracking_costs_cudarcs_own_waits_and_records_and_without_it_there_are_none() {
    Machine::default().run(|driver| {
        let [stream] = streams();
        let x = buffer(&stream);
        let mut y = buffer(&stream);
        let mut calls =
            || names(&driver.watch(|| launch!(saxpy<<<1, 1>>>(1.0, &x, &mut y)).unwrap()).1);
        calls();
        let wait = "cuStreamWaitEvent";
        let record = "cuEventRecord";
        // The last wait makes the record of the shared read event cover other readers.
        assert_eq!(
            calls(),
            ["cuStreamIsCapturing", wait, wait, wait, "cuLaunchKernelEx", record, wait, record]
        );
        // SAFETY: there is only one stream.
        unsafe { stream.context().disable_event_tracking() };
        assert_eq!(calls(), ["cuLaunchKernelEx"]);
    });
}

#[test]
fn a_buffer_from_a_context_value_that_tracks_nothing_is_ordered_too() {
    Machine::default().run(|driver| {
        let own = default_stream(0);
        let [other] = streams();
        let mut x = buffer(&own);
        for stream in [&own, &other, &own] {
            launch!(write<<<1, 1, 0, stream>>>(&mut x)).unwrap();
        }
        let [first, second, third] = launches(driver);
        assert!(second.follows(&first) && third.follows(&second));
    });
}

#[test]
fn a_tracked_buffer_is_ordered_on_a_stream_whose_context_value_tracks_nothing() {
    Machine::default().run(|driver| {
        let ([own], other) = (streams(), default_stream(0));
        let mut x = buffer(&own);
        for stream in [&own, &other, &own] {
            launch!(write<<<1, 1, 0, stream>>>(&mut x)).unwrap();
        }
        let [first, second, third] = launches(driver);
        assert!(second.follows(&first) && third.follows(&second));
    });
}

#[test]
fn held_buffers_wait_and_record_once() {
    Machine::default().run(|driver| {
        let [a, b] = streams();
        let x = buffer(&a);
        let mut y = buffer(&a);
        launch!(write<<<1, 1>>>(&mut y)).unwrap();
        let (result, calls) = driver.watch(|| {
            hold(&b, (&x, &mut y), |(x, mut y)| {
                (0..10).try_for_each(|_| launch!(saxpy<<<1, 1>>>(1.0, &x, &mut y)))
            })
        });
        result.unwrap();
        let calls = names(&calls);
        let launching = calls.iter().position(|name| *name == "cuLaunchKernelEx").unwrap();
        assert_eq!(calls[launching..][..10], ["cuLaunchKernelEx"; 10]);
        launch!(read<<<1, 1>>>(&y)).unwrap();
        let [before, first, .., last, after] = launches::<12>(driver);
        assert!(first.follows(&before) && after.follows(&last));
        assert_eq!(first.stream, b.cu_stream() as u64);
    });
}

#[test]
fn a_held_buffer_is_ordered_on_other_streams_too() {
    Machine::default().run(|driver| {
        let [a, b] = streams();
        let mut x = buffer(&a);
        hold(&a, &mut x, |mut x| {
            [&a, &b, &a]
                .into_iter()
                .try_for_each(|stream| launch!(write<<<1, 1, 0, stream>>>(&mut x)))
        })
        .unwrap();
        let [first, second, third] = launches(driver);
        assert!(second.follows(&first) && third.follows(&second));
    });
}

#[test]
fn a_panic_inside_hold_still_records() {
    Machine::default().run(|driver| {
        let [a, b] = streams();
        let mut x = buffer(&a);
        let work = AssertUnwindSafe(|| {
            hold(&b, &mut x, |mut x| -> Result<()> {
                launch!(write<<<1, 1>>>(&mut x))?;
                panic!("in the middle of the work")
            })
        });
        catch_unwind(work).unwrap_err();
        launch!(read<<<1, 1>>>(&x)).unwrap();
        let [inside, after] = launches(driver);
        assert!(after.follows(&inside));
    });
}

#[kernel(ptx = "tests/driver/ptx/kernels.ptx")]
#[allow(deprecated, reason = "the body is empty, since only the calls matter")]
unsafe fn four(a: *const f32, b: *mut f32, c: *const f32, d: *const f32);

/// A buffer that panics when it is asked for its address.
struct Panics(Arc<CudaStream>);

impl DeviceSlice<f32> for Panics {
    fn len(&self) -> usize {
        1
    }

    fn stream(&self) -> &Arc<CudaStream> {
        &self.0
    }
}

impl DevicePtr<f32> for Panics {
    fn device_ptr<'a>(&'a self, _: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        panic!("among the buffers of a launch")
    }
}

#[test]
fn a_failure_or_a_panic_among_several_buffers_loses_no_order() {
    Machine::default().run(|driver| {
        let [home, reader, stream] = streams();
        four().load(home.context()).unwrap();
        for after in 0.. {
            let mut x = buffer(&home);
            let mut y = buffer(&home);
            let panics = Panics(home.clone());
            launch!(read<<<1, 1, 0, &reader>>>(&x)).unwrap();
            let earlier = driver.launches().len() - 1;
            // SAFETY: the kernel does nothing.
            let work = || unsafe { launch!(four<<<1, 1, 0, &stream>>>(&x, &mut y, &panics, &x)) };
            catch_unwind(AssertUnwindSafe(work)).unwrap_err();
            driver.fail_after(after, 999);
            // SAFETY: as above.
            let work = || unsafe { launch!(four<<<1, 1, 0, &stream>>>(&x, &mut y, &x, &x)) };
            let (outcome, calls) = driver.watch(work);
            let has_passed = driver.cancel_failure();
            let is_harmless = has_passed || calls[after].name == RELAX_CAPTURE;
            assert_eq!(outcome.is_ok(), is_harmless, "call {after}");
            let so_far = driver.launches().split_off(earlier);
            launch!(write<<<1, 1>>>(&mut x)).unwrap();
            assert!(so_far.iter().all(|one| last_launch(driver).follows(one)), "call {after}");
            if has_passed {
                break;
            }
        }
    });
}

#[test]
fn the_default_stream_follows_a_stream_that_has_gone() {
    Machine::default().run(|driver| {
        let own = default_stream(0);
        let mut x = buffer(&own);
        launch!(write<<<1, 1, 0, &own.context().new_stream().unwrap()>>>(&mut x)).unwrap();
        launch!(read<<<1, 1>>>(&x)).unwrap();
        let [first, second] = launches(driver);
        assert!(second.follows(&first));
    });
}
