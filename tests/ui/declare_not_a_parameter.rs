use triple_chevron::kernel;

#[kernel(ptx = env!("PTX"))]
unsafe fn saxpy(n: usize, a: f32, x: Vec<f32>, y: &mut f32);

fn main() {}
