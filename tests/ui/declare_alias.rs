use triple_chevron::kernel;

type Real = f64;
#[allow(non_camel_case_types)]
type usize = u32;

#[kernel(ptx = env!("PTX"))]
unsafe fn saxpy(n: usize, a: Real, x: &[f32], y: &mut [f32]);

fn main() {}
