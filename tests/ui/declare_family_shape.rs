use triple_chevron::kernel;

#[kernel(ptx = env!("PTX"), instances(f32))]
unsafe fn unnamed<T>(x: &mut [T]);

#[kernel(ptx = env!("PTX"))]
unsafe fn none<T: Empty>(x: &mut [T]);

#[kernel(ptx = env!("PTX"), instances(f32))]
unsafe fn cast<A: Cast<B>, B>(x: &[A], y: &mut [B]);

#[kernel(ptx = env!("PTX"), name = "k_a_b", also(two), instances(f32))]
unsafe fn one(x: &mut [f32]);

fn main() {}
