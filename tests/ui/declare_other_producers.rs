use triple_chevron::kernel;

#[kernel(ptx = concat!(env!("UI"), "/foreign.ptx"))]
unsafe fn triton(x: &[f32]);

#[kernel(ptx = concat!(env!("UI"), "/foreign.ptx"))]
unsafe fn rustc(x: &[f32], p: u64);

fn main() {}
