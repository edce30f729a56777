//! Each kind of argument, variables and futures, on one stream.

use std::ffi::c_void;
use std::future::Future;
use std::pin::pin;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use bytemuck::{bytes_of, cast_slice_mut};
use triple_chevron::cudarc::driver::result::{free_async, malloc_async};
use triple_chevron::cudarc::driver::{
    CudaSlice, CudaStream, DevicePtr, DevicePtrMut, DeviceRepr, PushKernelArg, sys,
};
use triple_chevron::cudarc::nvrtc::Ptx;
use triple_chevron::{Args, JitOptions, Module, Result, TensorMap, finished, kernel, launch};

use crate::common::Case;
use crate::{
    BLOCK, BY_HAND, FLOOR, ONE_BLOCK, OURS, SAXPY, add_ordering, compare, load, saxpy,
    saxpy_by_hand,
};

#[kernel(ptx = "tests/composite/kernels.ptx", aggregate(out..=high))]
fn count(out: &mut [i32], total: i64, low: i32, high: i32);

#[kernel(ptx = "tests/composite/kernels.ptx")]
fn sum(#[len(inputs)] count: i32, #[max_len(40)] inputs: &[&[i32]], out: &mut [i32]);

#[kernel(ptx = "tests/composite/kernels.ptx", name = "sum", unsafe(trusted))]
fn trusted_sum(#[len(inputs)] count: i32, inputs: &[&[i32]], out: &mut [i32]);

#[kernel(ptx = "examples/tensor_map/kernels.ptx")]
unsafe fn scale(from: &TensorMap<f32>, to: &mut TensorMap<f32>, a: f32);

#[kernel(ptx = "tests/real_code/kernels/variables.ptx", name = "weights")]
static WEIGHTS: [f32; 3];

#[kernel(ptx = "tests/real_code/kernels/variables.ptx")]
fn weigh(#[len(y)] n: usize, y: &mut [f32]);

const COMPOSITE: &str = include_str!("../../tests/composite/kernels.ptx");
const STORE_TABLE: &str = include_str!("../../runtime/src/stream/table.ptx");
const CALLS: (usize, usize) = (128, 1);

pub fn compare_all(stream: &Arc<CudaStream>) -> Result<()> {
    compare_modules(stream)?;
    compare_aggregates(stream)?;
    for len in [4, 40] {
        compare_lists(stream, len)?;
        compare_tables(stream, len)?;
    }
    compare_tensor_maps(stream)?;
    compare_variables(stream)?;
    compare_futures(stream)
}

fn compare_modules(stream: &Arc<CudaStream>) -> Result<()> {
    let function = load(stream.context(), SAXPY, "saxpy")?;
    let bound = Module::from_ptx(SAXPY, JitOptions::new())?.bind(saxpy)?;
    let x = &stream.alloc_zeros(BLOCK)?;
    let y = &mut stream.alloc_zeros(BLOCK)?;
    let event = &stream.record_event(None)?;
    compare(
        "saxpy",
        stream,
        CALLS,
        y,
        &[
            (BY_HAND, &|y| saxpy_by_hand(&function, x, y)),
            (FLOOR, &|y| saxpy_by_hand(&function, x, y).and(add_ordering(stream, event, 1))),
            (OURS, &|y| launch!(saxpy<<<1, BLOCK>>>(1.0, x, y))),
            ("from a run-time module", &|y| launch!(bound<<<1, BLOCK>>>(1.0, x, y))),
        ],
    )
}

fn compare_aggregates(stream: &Arc<CudaStream>) -> Result<()> {
    let function = load(stream.context(), COMPOSITE, "count")?;
    let by_hand = |out: &mut CudaSlice<i32>| {
        let (address, _guard) = out.device_ptr_mut(stream);
        let counts = Words([address, BLOCK as u64, 0]);
        // SAFETY: the words are the kernel's struct, and `out` has an element for each thread.
        unsafe { stream.launch_builder(&function).arg(&counts).launch(ONE_BLOCK) }?;
        Ok(())
    };
    let ours = |out: &mut CudaSlice<i32>| launch!(count<<<1, BLOCK>>>(out, BLOCK as i64, 0, 0));
    let out = &mut stream.alloc_zeros(BLOCK)?;
    compare("an aggregate", stream, CALLS, out, &[(BY_HAND, &by_hand), (OURS, &ours)])
}

/// `len` values and one buffer, for a kernel that does nothing.
fn compare_lists(stream: &Arc<CudaStream>, len: usize) -> Result<()> {
    let params = String::from_iter((0..len).map(|index| format!(".param .u32 a{index}, ")));
    let ptx = format!(
        ".version 8.0 .target sm_75 .address_size 64 .entry idle({params}.param .u64 y) {{ ret; }}"
    );
    let function = load(stream.context(), &ptx, "idle")?;
    let kernel = Module::from_ptx(ptx, JitOptions::new())?.kernel("idle")?;
    let values = vec![1_u32; len];
    let by_hand = |y: &mut CudaSlice<f32>| {
        let mut builder = stream.launch_builder(&function);
        values.iter().for_each(|value| _ = builder.arg(value));
        // SAFETY: the arguments are the kernel's.
        unsafe { builder.arg(y).launch(ONE_BLOCK) }?;
        Ok(())
    };
    let ours = |y: &mut CudaSlice<f32>| {
        let mut args = Args::new();
        values.iter().for_each(|&value| _ = args.value(value));
        args.buffer_mut(y);
        // SAFETY: the kernel does nothing.
        unsafe { launch!(kernel<<<1, BLOCK>>>(args)) }
    };
    let title = format!("Args with {len} values");
    let y = &mut stream.alloc_zeros(BLOCK)?;
    compare(&title, stream, CALLS, y, &[(BY_HAND, &by_hand), (OURS, &ours)])
}

/// A copy from the host may wait, and cannot be captured. So at the floor, a kernel writes the table.
fn compare_tables(stream: &Arc<CudaStream>, len: usize) -> Result<()> {
    let function = load(stream.context(), COMPOSITE, "sum")?;
    let inputs = vec![stream.alloc_zeros::<i32>(BLOCK)?; len];
    let store = load(stream.context(), STORE_TABLE, "store_table")?;
    let borrow = || -> (Vec<_>, Vec<_>) { inputs.iter().map(|one| one.device_ptr(stream)).unzip() };
    let by_hand = |out: &mut CudaSlice<i32>| {
        let (addresses, _guards) = borrow();
        let table = stream.clone_htod(&addresses)?;
        let mut builder = stream.launch_builder(&function);
        // SAFETY: the arguments are the kernel's, and each buffer has an element for each thread.
        unsafe { builder.arg(&(len as i32)).arg(&table).arg(out).launch(ONE_BLOCK) }?;
        Ok(())
    };
    let event = &stream.record_event(None)?;
    let floor = |out: &mut CudaSlice<i32>| {
        let (addresses, _guards) = borrow();
        let mut words = Words([0; BLOCK]);
        words.0[..len].copy_from_slice(&addresses);
        // SAFETY: as above, and the table has a word for each thread of `store`.
        unsafe {
            let table = malloc_async(stream.cu_stream(), size_of_val(&words))?;
            stream.launch_builder(&store).arg(&table).arg(&words).launch(ONE_BLOCK)?;
            let mut builder = stream.launch_builder(&function);
            builder.arg(&(len as i32)).arg(&table).arg(out).launch(ONE_BLOCK)?;
            free_async(table, stream.cu_stream())?;
        }
        add_ordering(stream, event, len)
    };
    compare(
        &format!("a table of {len}"),
        stream,
        (32, 1),
        &mut stream.alloc_zeros(BLOCK)?,
        &[
            (BY_HAND, &by_hand),
            (FLOOR, &floor),
            (OURS, &|out| launch!(sum<<<1, BLOCK>>>(&inputs, out))),
            ("without guards", &|out| launch!(trusted_sum<<<1, BLOCK>>>(&inputs, out))),
        ],
    )
}

/// By hand, the maps are encoded once. A launch learns an address only as it orders the buffer.
fn compare_tensor_maps(stream: &Arc<CudaStream>) -> Result<()> {
    const BOX: [usize; 2] = [16, 8];
    let ptx = include_str!("../../examples/tensor_map/kernels.ptx");
    let function = load(stream.context(), ptx, "scale")?;
    let x = stream.alloc_zeros::<f32>(BLOCK)?;
    let mut y = stream.alloc_zeros::<f32>(BLOCK)?;
    let addresses = [x.device_ptr(stream).0, y.device_ptr(stream).0];
    let from = encode(addresses[0], BOX)?;
    let to = encode(addresses[1], BOX)?;
    let by_hand = |y: &mut CudaSlice<f32>| {
        let _guards = (x.device_ptr(stream), y.device_ptr_mut(stream));
        let mut builder = stream.launch_builder(&function);
        // SAFETY: the maps have the box that the kernel expects.
        unsafe { builder.arg(&from).arg(&to).arg(&1f32).launch(ONE_BLOCK) }?;
        Ok(())
    };
    let event = &stream.record_event(None)?;
    let floor = |y: &mut CudaSlice<f32>| {
        addresses.iter().try_for_each(|&address| encode(address, BOX).map(drop))?;
        by_hand(y).and(add_ordering(stream, event, 1))
    };
    let tiled = TensorMap::tiled(BOX, BOX);
    let from = tiled.build(&x)?;
    let ours = |y: &mut CudaSlice<f32>| {
        let mut to = tiled.build_mut(y)?;
        // SAFETY: as above.
        unsafe { launch!(scale<<<1, BLOCK>>>(&from, &mut to, 1.0)) }
    };
    let cases: &[Case<'_, _>] = &[(BY_HAND, &by_hand), (FLOOR, &floor), (OURS, &ours)];
    compare("two tensor maps", stream, CALLS, &mut y, cases)
}

/// The map of a matrix of `f32`s that is one box.
fn encode(address: u64, [columns, rows]: [usize; 2]) -> Result<Words<16>> {
    let mut map = sys::CUtensorMap { opaque: [0; 16] };
    // SAFETY: each array has an element for each dimension, but the strides leave out the first.
    unsafe {
        sys::cuTensorMapEncodeTiled(
            &mut map,
            sys::CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
            2,
            address as *mut c_void,
            [columns as u64, rows as u64].as_ptr(),
            [(columns * size_of::<f32>()) as u64].as_ptr(),
            [columns as u32, rows as u32].as_ptr(),
            [1, 1].as_ptr(),
            sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
            sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_NONE,
            sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
    }
    .result()?;
    Ok(Words(map.opaque))
}

/// Both ways return when the copy is done.
fn compare_variables(stream: &Arc<CudaStream>) -> Result<()> {
    let ptx = Ptx::from_src(include_str!("../../tests/real_code/kernels/variables.ptx"));
    let module = stream.context().load_module(ptx)?;
    let write = |values: &[f32; 3], copies: usize| {
        for _ in 0..copies {
            stream.memcpy_htod(bytes_of(values), &mut module.get_global("weights", stream)?)?;
        }
        Ok(stream.synchronize()?)
    };
    let read = |values: &mut [f32; 3]| {
        let bytes = cast_slice_mut::<_, u8>(values);
        stream.memcpy_dtoh(&module.get_global("weights", stream)?, bytes)?;
        Ok(stream.synchronize()?)
    };
    // Kernels are compiled apart, so each that uses a constant has a copy of it.
    weigh().load(stream.context())?;
    let values = &mut [1.0; 3];
    compare(
        "writing a constant",
        stream,
        CALLS,
        values,
        &[
            (BY_HAND, &|values| write(values, 1)),
            (FLOOR, &|values| write(values, 2)),
            (OURS, &|values| WEIGHTS.write(stream, values)),
        ],
    )?;
    let ours = |values: &mut [f32; 3]| WEIGHTS.read_into(stream, values);
    compare("reading it", stream, CALLS, values, &[(BY_HAND, &read), (OURS, &ours)])
}

/// By hand, the driver's callback wakes the waiting thread. A waker may not run there, so at the floor
/// another thread passes the news on.
fn compare_futures(stream: &Arc<CudaStream>) -> Result<()> {
    unsafe extern "C" fn send(sender: *mut c_void) {
        // SAFETY: this is the box from below, and the driver calls back once.
        _ = unsafe { Box::from_raw(sender.cast::<Sender<()>>()) }.send(());
    }
    let (direct, news) = channel();
    let (relayed, relay) = channel();
    let onward = direct.clone();
    thread::spawn(move || relay.iter().try_for_each(|()| onward.send(())));

    let x = &stream.alloc_zeros(BLOCK)?;
    let step = |y: &mut CudaSlice<f32>| launch!(saxpy<<<1, BLOCK>>>(1.0, x, y));
    let wait = |sender: &Sender<()>| {
        let sender = Box::into_raw(Box::new(sender.clone())).cast();
        // SAFETY: the stream is alive, and the callback takes this data.
        unsafe { sys::cuLaunchHostFunc(stream.cu_stream(), Some(send), sender) }.result()?;
        news.recv().expect("the callback sends");
        Ok(())
    };
    compare(
        "a launch and its future",
        stream,
        (16, 1),
        &mut stream.alloc_zeros(BLOCK)?,
        &[
            (BY_HAND, &|y| step(y).and_then(|()| wait(&direct))),
            (FLOOR, &|y| step(y).and_then(|()| wait(&relayed))),
            (OURS, &|y| step(y).and_then(|()| block_on(finished(stream)))),
        ],
    )
}

fn block_on<F: Future>(future: F) -> F::Output {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

/// A struct of a kernel's, as its words.
#[repr(C)]
struct Words<const N: usize>([u64; N]);

// SAFETY: it is plain data.
unsafe impl<const N: usize> DeviceRepr for Words<N> {}
