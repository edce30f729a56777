#![forbid(unsafe_code)]

use triple_chevron::kernel;

#[kernel(ptx = env!("PTX"), unsafe(trusted))]
fn k_a_b(x: &mut [f32]);

// Declaring an `unsafe fn` promises nothing, so it is allowed.
#[kernel(ptx = env!("PTX"))]
unsafe fn fill_f32(a: f32, x: &mut [f32]);

#[kernel(ptx = env!("PTX"), name = "weights")]
static WEIGHTS: [f32; 4];

fn main() {}
