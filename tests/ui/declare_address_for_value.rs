use triple_chevron::kernel;

#[kernel(ptx = env!("PTX"))]
unsafe fn scalars(a: &[f64], b: [f32; 2], c: *mut u32, d: i32);

fn main() {}
