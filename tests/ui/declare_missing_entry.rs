use triple_chevron::kernel;

#[kernel(ptx = env!("PTX"))]
unsafe fn saxpi();

fn main() {}
