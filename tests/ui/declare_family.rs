use triple_chevron::kernel;

#[kernel(ptx = env!("PTX"), instances(f32 = "k_ab"))]
unsafe fn near<T: Near>(x: &mut [T]);

#[kernel(ptx = env!("PTX"), instances(f32, f64, half::bf16, optional(half::f16)))]
unsafe fn fill<T: Fill>(value: f32, x: &mut [T]);

fn main() {}
