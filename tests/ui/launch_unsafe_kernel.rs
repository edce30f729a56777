use triple_chevron::cudarc::driver::CudaSlice;
use triple_chevron::{kernel, launch};

#[kernel(ptx = env!("PTX"))]
unsafe fn k_a_b(x: &mut [f32]);

fn run(y: &mut CudaSlice<f32>) {
    launch!(k_a_b<<<1, 1>>>(y));
}

fn main() {}
