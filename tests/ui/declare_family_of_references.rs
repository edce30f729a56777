use triple_chevron::kernel;

#[kernel(ptx = env!("PTX"), name = "saxpy", instances(&'static [f32]), unsafe(trusted))]
fn by_value<T: Input>(#[len(y)] n: usize, a: f32, x: T, y: &mut [f32]);

#[kernel(ptx = env!("PTX"), name = "saxpy", instances(f32))]
unsafe fn shadowing<T: Copy>(n: usize, a: T, x: &[T], y: &mut [T]);

fn main() {}
