use triple_chevron::kernel;

#[kernel(ptx = env!("PTX"), nmae = "k_a_b", overlap = true, requires(), ptx = env!("PTX"))]
unsafe fn k_a_b(x: &mut [f32]);

#[kernel(target = "sm_80")]
unsafe fn unbound();

fn main() {}
