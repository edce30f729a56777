use triple_chevron::kernel;

#[kernel(ptx = env!("PTX"), name = "weights")]
static SHORT: [f32; 3];

#[kernel(ptx = env!("PTX"))]
static mut WEIGHTS: [f32; 4];

fn main() {}
