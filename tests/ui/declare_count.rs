use triple_chevron::kernel;

#[kernel(ptx = env!("PTX"))]
unsafe fn saxpy(a: f32, x: &[f32]);

fn main() {}
