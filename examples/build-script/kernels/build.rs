//! Compiles `cuda/*.cu` to PTX. Without nvcc it leaves empty files, so `cargo check` and docs still work.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use cudaforge::{CudaToolkit, KernelBuilder};

const SOURCES: [&str; 2] = ["histogram", "polynomial"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=cuda");
    println!("cargo::rerun-if-env-changed=NVCC");
    if CudaToolkit::detect().is_ok() {
        // The builder's own cache would take the empty files below for finished work.
        let builder = KernelBuilder::new().no_incremental().compute_cap(75);
        builder.source_files(SOURCES.map(|name| format!("cuda/{name}.cu"))).build_ptx()?;
    } else {
        println!("cargo::rerun-if-env-changed=PATH");
        println!("cargo::warning=nvcc was not found, so the kernels are left empty");
        for name in SOURCES {
            fs::write(Path::new(&env::var("OUT_DIR")?).join(format!("{name}.ptx")), "")?;
        }
    }
    Ok(())
}
