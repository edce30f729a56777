use triple_chevron::{KernelArg, kernel};

#[derive(KernelArg)]
#[repr(C, align(16))]
struct Aligned(f64, f64);

#[kernel(ptx = env!("PTX"))]
unsafe fn pair(p: Aligned);

#[kernel(ptx = env!("PTX"), name = "pair")]
unsafe fn short(p: [f64; 1]);

fn main() {}
