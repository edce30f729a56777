use triple_chevron::kernel;

#[kernel(ptx = env!("PTX"))]
unsafe fn saxpy(#[len(x, z)] n: usize, #[aling(16)] a: f32, #[align(12)] x: &[f32], #[cast(f32)] y: &mut [f32]);

fn main() {}
