use triple_chevron::kernel;

#[kernel(ptx = env!("PTX"), name = "k_a_b", jit(max_regs = 64, cache_mode = L3, verbose, verbose, max_registers))]
unsafe fn typos(x: &mut [f32]);

#[kernel(ptx = env!("PTX"), name = "k_a_b", jit(optimization_level = 9))]
unsafe fn level(x: &mut [f32]);

#[kernel(ptx = env!("PTX"), name = "k_a_b", jit(threads_per_block = 256, target = "sm_90"))]
unsafe fn both(x: &mut [f32]);

#[kernel(ptx = env!("PTX"), name = "k_a_b", jit(min_blocks_per_sm = 2))]
unsafe fn alone(x: &mut [f32]);

#[kernel(ptx = env!("PTX"), name = "k_a_b", jit(target = "sm_75"))]
unsafe fn older(x: &mut [f32]);

fn main() {}
