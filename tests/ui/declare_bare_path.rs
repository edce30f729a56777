use triple_chevron::kernel;

#[kernel("k.ptx")]
unsafe fn saxpy(n: usize, a: f32, x: &[f32], y: &mut [f32]);

#[kernel(ptx = env!("PTX"))]
mod block {
    #[kernel = "saxpy"]
    unsafe fn saxpy(n: usize, a: f32, x: &[f32], y: &mut [f32]);
}

fn main() {}
