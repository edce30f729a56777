use triple_chevron::kernel;

type Hidden = *const f32;

#[kernel(ptx = env!("PTX"), unsafe(trusted))]
fn saxpy(n: usize, a: f32, x: Hidden, y: Option<&mut [bool]>);

fn main() {}
