use triple_chevron::kernel;

#[kernel(ptx = env!("PTX"))]
unsafe fn scalars(a: i32, b: i64, c: usize, d: f32);

fn main() {}
