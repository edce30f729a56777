use triple_chevron::kernel;

#[kernel(ptx = env!("PTX"))]
unsafe fn gather(a: &[f64], b: &[f32], c: u64, d: &[u8], e: &mut [i32]);

#[kernel(ptx = env!("PTX"), name = "gather")]
unsafe fn on_purpose(#[cast] a: &[u8], #[read_only] b: &[f32], #[cast] c: u64, d: i64, e: &[u32]);

fn main() {}
