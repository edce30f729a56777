use triple_chevron::cudarc::driver::CudaSlice;
use triple_chevron::{Error, hold};

fn run(x: &CudaSlice<f32>) {
    let mut kept = None;
    _ = hold(x.stream(), x, |held| Ok::<_, Error>(kept = Some(held)));
}

fn main() {}
