use triple_chevron::kernel;

#[kernel(ptx = env!("PTX"))]
unsafe fn scale(x: &mut [f32], k: f32);

fn main() {}
