use triple_chevron::cudarc::driver::CudaSlice;
use triple_chevron::graph::Handle;
use triple_chevron::{Graph, kernel, launch};

#[kernel(ptx = env!("PTX"), unsafe(trusted))]
fn saxpy(#[len(x, y)] n: usize, a: f32, x: &[f32], y: &mut [f32]);

fn run(graph: &mut Graph, x: &CudaSlice<f32>, y: Handle<f32>) {
    launch!(saxpy<<<1, 1, 0, graph>>>(3.0, x, y));
}

fn main() {}
