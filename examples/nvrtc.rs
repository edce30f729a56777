//! Compiles kernels with NVRTC while it runs, and launches them with the same checks as embedded ones.
//!
//! It needs the CUDA toolkit's NVRTC library.

mod common;

use std::error::Error;

use cudarc::nvrtc::compile_ptx;
use triple_chevron::{Args, JitOptions, Module, kernel, launch};

/// Without a file, a declaration waits to be bound to a module.
#[kernel]
fn power(#[len(x, y)] n: usize, x: &[f32], y: &mut [f32]);

fn main() -> Result<(), Box<dyn Error>> {
    let stream = common::context()?.default_stream();
    let values: Vec<f32> = (0..1000).map(|i| (i % 10) as f32).collect();
    let n = values.len();
    let x = stream.clone_htod(&values)?;

    // One signature, with code that is specialised at run time.
    let mut powers = Vec::new();
    for exponent in 1..=4 {
        let product = vec!["x[i]"; exponent].join(" * ");
        let module =
            elementwise("power", "const float* x, float* y", &format!("y[i] = {product}"))?;
        let power = module.bind(power)?;
        let mut y = stream.alloc_zeros(n)?;
        launch!(power<<<auto(n)>>>(&x, &mut y))?;
        powers.push(y);
    }

    // A fused kernel, whose number of parameters is known only now.
    let mut parameters = String::from("float* y");
    let mut statement = String::from("y[i] = 1");
    for k in 0..powers.len() {
        parameters += &format!(", const float* x{k}");
        statement += &format!(" + x{k}[i]");
    }
    let fused = elementwise("fused", &parameters, &statement)?.kernel("fused")?;
    let mut y = stream.alloc_zeros::<f32>(n)?;
    let mut args = Args::new();
    args.value(n).buffer_mut(&mut y);
    for power in &powers {
        args.buffer(power);
    }
    // SAFETY: every buffer has `n` elements.
    unsafe { launch!(fused<<<auto(n)>>>(args)) }?;

    let expected: Vec<f32> = values.iter().map(|x| (0..=4).map(|k| x.powi(k)).sum()).collect();
    assert_eq!(stream.clone_dtoh(&y)?, expected);
    println!("all {n} results are right");

    // The kernels are not `extern "C"`, so their symbols show even what a pointer points to.
    let wrong = elementwise("power", "const double* x, float* y", "y[i] = x[i]")?;
    println!("a mismatch is refused: {}", wrong.bind(power).unwrap_err());
    Ok(())
}

/// Compiles a kernel that runs `statement` for each `i` below its first parameter.
fn elementwise(name: &str, parameters: &str, statement: &str) -> Result<Module, Box<dyn Error>> {
    let source = format!(
        "__global__ void {name}(size_t n, {parameters}) {{
            size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
            if (i < n) {statement};
        }}"
    );
    Ok(Module::from_ptx(compile_ptx(source)?.to_src(), JitOptions::new())?)
}
