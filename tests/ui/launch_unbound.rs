use triple_chevron::cudarc::driver::CudaSlice;
use triple_chevron::{kernel, launch};

#[kernel]
fn k(x: &mut [f32]);

fn run(y: &mut CudaSlice<f32>) {
    launch!(k<<<1, 1>>>(y));
}

fn main() {}
