use triple_chevron::kernel;

#[kernel(ptx = env!("PTX"))]
unsafe fn saxpy(#[align(8)] n: usize, #[len(n)] a: f32, #[null] x: &[f32], #[read_only] y: &mut [f32]);

fn main() {}
