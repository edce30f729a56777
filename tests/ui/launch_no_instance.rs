use triple_chevron::cudarc::driver::CudaSlice;
use triple_chevron::{kernel, launch};

#[kernel(ptx = env!("PTX"), instances(f32, f64))]
unsafe fn fill<T: Fill>(value: T, x: &mut [T]);

fn run(y: &mut CudaSlice<u8>) {
    unsafe { launch!(fill::<u8><<<1, 1>>>(1, y)) };
}

fn main() {}
