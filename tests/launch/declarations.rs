//! Declarations in odd places, and of odd files. Their expansions trip no lint.
#![deny(warnings, clippy::pedantic, clippy::nursery)]
#![allow(clippy::wildcard_imports, reason = "`on_both_targets` has one")]

use triple_chevron::{self as renamed, kernel, launch};

/// The file has a byte order mark, CRLF, a Latin-1 comment and a trailing NUL.
#[kernel(ptx = "tests/launch/kernels/as_saved.ptx", crate = renamed, requires(out.len() == 1), unsafe(trusted))]
fn seven(out: &mut [u32]);

on_both_targets! {
    fn a_file_works_however_it_was_saved(bench: Bench) {
        let mut out = bench.upload(&[0]);
        launch!(seven<<<1, 1, 0, bench.target()>>>(&mut out)).unwrap();
        assert_eq!(bench.download(&out), [7]);
    }
}
