use triple_chevron::cudarc::driver::CudaSlice;
use triple_chevron::{kernel, launch};

#[kernel(ptx = env!("PTX"), unsafe(trusted))]
fn saxpy(#[len(x, y)] n: usize, a: f32, x: &[f32], y: &mut [f32]);

fn run(x: &CudaSlice<f32>) {
    launch!(saxpy<<<1, 1, 0, &triple_chevron::Cpu::new()>>>(3.0, x, &mut [0.0]));
}

fn main() {}
