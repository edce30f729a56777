use triple_chevron::kernel;

#[allow(non_camel_case_types)]
struct f32(u32);
struct Option<T>(T);

#[kernel(ptx = env!("PTX"))]
unsafe fn saxpy(n: u64, a: f32, x: Option<&[u32]>, y: &mut [u32]);

fn main() {}
