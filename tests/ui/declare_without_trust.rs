use triple_chevron::kernel;

#[kernel(ptx = env!("PTX"))]
fn k_a_b(x: &mut [f32]);

#[kernel(ptx = env!("PTX"), trusted)]
fn fill_f32(a: f32, x: &mut [f32]);

fn main() {}
