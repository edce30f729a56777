//! The cost of a warm launch beside a bare `cuLaunchKernel` and cudarc's builder. It needs a GPU.
//!
//! Each case launches a one-block saxpy 256 times and waits. The cases take turns, so that drift hits
//! all alike, and each ratio is the median over the rounds of that round's own ratio.

use std::ffi::c_void;
use std::ptr::{from_ref, null_mut};
use std::sync::Arc;
use std::time::Instant;

use triple_chevron::cudarc::driver::{
    CudaContext, CudaSlice, CudaStream, DevicePtr, LaunchConfig, PushKernelArg, sys,
};
use triple_chevron::cudarc::nvrtc::Ptx;
use triple_chevron::{JitOptions, Module, Result, devices, hold, kernel, launch};

#[kernel(ptx = "examples/kernels/saxpy.ptx", unsafe(trusted))]
fn saxpy(#[len(x, y)] n: usize, a: f32, x: &[f32], y: &mut [f32]);

#[kernel(ptx = "examples/kernels/saxpy.ptx", name = "saxpy", requires(x.len() >= n, y.len() >= n, block.x == 256), unsafe(trusted))]
fn guarded(n: usize, a: f32, x: &[f32], y: &mut [f32]);

const PTX: &str = include_str!("../examples/kernels/saxpy.ptx");
const BATCH: usize = 256;
const ROUNDS: usize = 501;

/// A stream and its buffers.
struct Lane {
    stream: Arc<CudaStream>,
    x: CudaSlice<f32>,
    y: CudaSlice<f32>,
}

impl Lane {
    /// cudarc tracks events unless told not to, once a stream has been made.
    fn new(tracking: bool) -> Result<Self> {
        let context = CudaContext::new(0)?;
        if !tracking {
            // SAFETY: the lane's buffers stay on its one stream.
            unsafe { context.disable_event_tracking() };
        }
        let stream = context.new_stream()?;
        Ok(Self { x: stream.clone_htod(&[1.0; 256])?, y: stream.alloc_zeros(256)?, stream })
    }
}

fn batch(mut launch: impl FnMut() -> Result<()>) -> Result<()> {
    (0..BATCH).try_for_each(|_| launch())
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

type Case<'a> = (&'a str, &'a dyn Fn(&mut Lane) -> Result<()>);

/// Times the cases, of which the first is the yardstick.
fn compare(title: &str, lane: &mut Lane, cases: &[Case<'_>]) -> Result<()> {
    let mut times = vec![Vec::new(); cases.len()];
    for round in 0..ROUNDS {
        for turn in 0..cases.len() {
            let case = (round + turn) % cases.len();
            let start = Instant::now();
            cases[case].1(lane)?;
            lane.stream.synchronize()?;
            times[case].push(start.elapsed().as_secs_f64() * 1e9 / BATCH as f64);
        }
    }
    let launches = (ROUNDS * BATCH * cases.len()) as f32;
    assert_eq!(lane.stream.clone_dtoh(&lane.y)?, [launches; 256]);
    println!("\n{title}");
    for ((name, _), own) in cases.iter().zip(&times) {
        let ratio = median(own.iter().zip(&times[0]).map(|(own, bare)| own / bare));
        println!("  {name:<48}{:6.0} ns  {ratio:.3}x", median(own.iter().copied()));
    }
    Ok(())
}

fn main() -> Result<()> {
    let Some(device) = devices().unwrap_or_default().into_iter().next() else {
        println!("this benchmark needs a GPU");
        return Ok(());
    };
    println!("{device}");
    let (mut untracked, mut tracked) = (Lane::new(false)?, Lane::new(true)?);
    let function =
        untracked.stream.context().load_module(Ptx::from_src(PTX))?.load_function("saxpy")?;
    // SAFETY: it is the PTX that `saxpy` vouches for.
    let bound = unsafe { Module::from_ptx(PTX, JitOptions::new())?.bind(saxpy) }?;

    let bare = |Lane { stream, x, y }: &mut Lane| {
        let (n, a, x, y) = (256usize, 1f32, x.device_ptr(stream).0, y.device_ptr(stream).0);
        let mut params: [*const c_void; 4] =
            [from_ref(&n).cast(), from_ref(&a).cast(), from_ref(&x).cast(), from_ref(&y).cast()];
        let (function, stream, params) =
            (function.cu_function(), stream.cu_stream(), params.as_mut_ptr().cast());
        // SAFETY: the arguments are saxpy's, and the buffers have 256 elements.
        batch(|| {
            Ok(unsafe {
                sys::cuLaunchKernel(function, 1, 1, 1, 256, 1, 1, 0, stream, params, null_mut())
            }
            .result()?)
        })
    };
    let builder = |Lane { stream, x, y }: &mut Lane| {
        let config =
            LaunchConfig { grid_dim: (1, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
        batch(|| {
            // SAFETY: as above.
            unsafe {
                stream
                    .launch_builder(&function)
                    .arg(&256usize)
                    .arg(&1f32)
                    .arg(&*x)
                    .arg(&mut *y)
                    .launch(config)
            }?;
            Ok(())
        })
    };
    let named = |Lane { stream, x, y }: &mut Lane| {
        batch(|| launch!(saxpy<<<1, 256, 0, stream>>>(1.0, x, y)))
    };

    compare(
        "event tracking off",
        &mut untracked,
        &[
            ("bare cuLaunchKernel", &bare),
            ("cudarc's builder", &builder),
            ("launch! (target: 1.03x)", &named),
            ("  on the buffers' stream", &|Lane { x, y, .. }| {
                batch(|| launch!(saxpy<<<1, 256>>>(1.0, x, y)))
            }),
            ("  with auto(n)", &|Lane { x, y, .. }| {
                batch(|| launch!(saxpy<<<auto(256)>>>(1.0, x, y)))
            }),
            ("  with three conditions", &|Lane { x, y, .. }| {
                batch(|| launch!(guarded<<<1, 256>>>(256, 1.0, x, y)))
            }),
            ("  bound at run time", &|Lane { x, y, .. }| {
                batch(|| launch!(bound<<<1, 256>>>(1.0, x, y)))
            }),
        ],
    )?;
    compare(
        "event tracking on",
        &mut tracked,
        &[
            ("bare cuLaunchKernel, which orders nothing", &bare),
            ("cudarc's builder", &builder),
            ("launch! (target: no more than the builder)", &named),
            ("launch! with the buffers held (target: 1.03x)", &|Lane { stream, x, y }| {
                hold(stream, (&*x, y), |(x, mut y)| {
                    batch(|| launch!(saxpy<<<1, 256, 0, stream>>>(1.0, &x, &mut y)))
                })
            }),
        ],
    )
}
