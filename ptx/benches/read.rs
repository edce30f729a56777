//! Shows that reading grows with the size of the file and no faster.
//!
//! `cargo bench -p triple-chevron-ptx --profile dev` measures what a procedural macro pays.

use std::hint::black_box;
use std::time::{Duration, Instant};

use triple_chevron_ptx::{Module, overlap};

/// Instances of one template, with about 6.7 kB of body each.
fn module(entries: usize) -> String {
    let body =
        "\tld.global.nc.f32 \t%f1, [%rd4+16];\n\tfma.rn.f32 \t%f4, %f2, %f1, %f3;\n".repeat(98);
    let entry = |i| {
        format!(
            ".visible .entry _Z4tileIfLi{i}EEvPKT_PS0_m(.param .u64 a, .param .u64 b, .param .u64 n)\n{{\n{body}}}\n"
        )
    };
    ".version 8.4\n.target sm_75\n.address_size 64\n".to_owned()
        + &(0..entries).map(entry).collect::<String>()
}

fn fastest<T>(mut job: impl FnMut() -> T) -> Duration {
    let time = |_| {
        let start = Instant::now();
        black_box(job());
        start.elapsed()
    };
    (0..3).map(time).min().unwrap()
}

fn main() {
    println!("entries       MB      parse   C++ names    overlap");
    for entries in [75, 750, 7500] {
        let text = module(entries);
        let parse = fastest(|| Module::parse(&text).unwrap());
        let module = Module::parse(&text).unwrap();
        let names = fastest(|| {
            let unindexed = module.clone();
            let types =
                |i| unindexed.cpp_params(unindexed.find(&format!("tile<float, {i}>")).unwrap());
            (0..entries).map(types).collect::<Option<Vec<_>>>().unwrap()
        });
        let rewrite = fastest(|| overlap(&text, &module, 132).unwrap());
        let megabytes = text.len() as f64 / 1e6;
        println!("{entries:7} {megabytes:8.1} {parse:10.1?} {names:11.1?} {rewrite:10.1?}");
    }
}
