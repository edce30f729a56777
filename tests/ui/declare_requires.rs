use triple_chevron::kernel;

#[kernel(ptx = env!("PTX"), requires(a > 0, n.len() > 0, x.is_some(), n, x.len() + 1, n as u8 > 0, grid.w > 0, m > 0))]
unsafe fn saxpy(n: usize, a: f32, x: &[f32], y: &mut [f32]);

fn main() {}
