use triple_chevron::kernel;

#[kernel(ptx = env!("PTX"), name = "saxpy")]
mod kernels {
    #[kernel(overlap)]
    unsafe fn k_a_b(x: &mut [f32]);

    unsafe fn fill_f32(value: f64, x: &mut [f32]);
}

fn main() {}
