use triple_chevron::kernel;

#[kernel(ptx = env!("PTX"), target = "sm_75", name = "k_a_b")]
unsafe fn older(x: &mut [f32]);

#[kernel(ptx = env!("PTX"), target = "sm_20", name = "k_a_b")]
unsafe fn removed(x: &mut [f32]);

#[kernel(ptx = env!("PTX"), target = "sm80", name = "k_a_b")]
unsafe fn misspelt(x: &mut [f32]);

#[kernel(ptx(sm_80 = env!("PTX"), sm_80 = env!("PTX")), name = "k_a_b")]
unsafe fn twice(x: &mut [f32]);

#[kernel(ptx(sm_80 = env!("PTX"), sm_120 = concat!(env!("UI"), "/foreign.ptx")), name = "k_a_b")]
unsafe fn each_is_checked(x: &mut [f32]);

fn main() {}
