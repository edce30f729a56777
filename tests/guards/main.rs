//! Guarded kernels, as their users see them.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

mod cost;
mod declarations;
mod false_stops;
mod fixture;
mod generate;
mod integers;
mod interpreted;
mod kinds;
mod loops;
mod ptxas;
mod random;
mod recovery;
mod soundness;
mod streams;
mod termination;
mod traps;
mod versions;
mod versions_on_device;

use std::sync::Arc;

use triple_chevron::cudarc::driver::{CudaSlice, CudaStream, CudaViewMut};
use triple_chevron::{ErrorKind, Result, synchronize};

const PTX: &str = include_str!("kernels.ptx");
const CANARY: u32 = 0xCAFE_F00D;
/// The words of canaries on each side of a view.
const MARGIN: usize = 64;

fn stream() -> Arc<CudaStream> {
    common::context().new_stream().unwrap()
}

/// A view in the middle of an allocation.
struct Fenced(CudaSlice<u32>);

impl Fenced {
    fn new(stream: &Arc<CudaStream>, words: &[u32]) -> Self {
        Self(stream.clone_htod(&[&[CANARY; MARGIN], words, &[CANARY; MARGIN]].concat()).unwrap())
    }

    fn view(&mut self) -> CudaViewMut<'_, u32> {
        self.0.slice_mut(MARGIN..self.0.len() - MARGIN)
    }

    /// The view's words, once the canaries have been found alive.
    #[track_caller]
    fn words(&self) -> Vec<u32> {
        let all = self.0.stream().clone_dtoh(&self.0).unwrap();
        let end = all.len() - MARGIN;
        assert_eq!([&all[..MARGIN], &all[end..]], [[CANARY; MARGIN]; 2]);
        all[MARGIN..end].to_vec()
    }
}

/// Asserts that a launch went out, and that its fault then comes back once, with these words.
#[track_caller]
fn assert_fault(stream: &CudaStream, launched: Result<()>, words: &str) {
    launched.unwrap();
    common::assert_error(synchronize(stream), ErrorKind::Fault, words);
    synchronize(stream).unwrap();
}
