use triple_chevron::kernel;

#[kernel(ptx = env!("PTX"))]
const unsafe fn k_a_b((x, _): &mut [f32]) -> u32;

#[kernel(ptx = env!("PTX"))]
fn saxpy() {}

fn main() {}
