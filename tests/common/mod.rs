//! Runs one test on both targets.

#![allow(dead_code, unused_macros, reason = "each test crate uses a part")]

use std::sync::Arc;

use triple_chevron::cudarc::driver::{CudaContext, CudaSlice, CudaStream, DeviceRepr};
use triple_chevron::{Cpu, Device, ErrorKind, Result};

/// Makes two tests of each `fn name(bench: Bench) { .. }`: `name::cpu`, and the ignored `name::gpu`.
macro_rules! on_both_targets {
    ($($(#[$attribute:meta])* fn $name:ident($bench:ident: Bench) $body:block)*) => {$(
        $(#[$attribute])*
        mod $name {
            use super::*;

            #[test]
            fn cpu() -> triple_chevron::Result<()> {
                let $bench = $crate::common::OnCpu::new();
                $body;
                Ok(())
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn gpu() -> triple_chevron::Result<()> {
                let $bench = $crate::common::OnGpu::new();
                $body;
                Ok(())
            }
        }
    )*};
}

pub struct OnCpu(pub Cpu);

impl OnCpu {
    pub fn new() -> Self {
        Self(Cpu::new())
    }

    pub fn target(&self) -> &Cpu {
        &self.0
    }

    pub fn device(&self) -> Device {
        self.0.device()
    }

    pub fn upload<T: Clone>(&self, values: &[T]) -> Vec<T> {
        values.to_vec()
    }

    pub fn download<T: Clone>(&self, buffer: &[T]) -> Vec<T> {
        buffer.to_vec()
    }
}

pub struct OnGpu(pub Arc<CudaStream>);

impl OnGpu {
    pub fn new() -> Self {
        Self(context().new_stream().unwrap())
    }

    pub fn target(&self) -> &CudaStream {
        &self.0
    }

    pub fn device(&self) -> Device {
        Device::of(self.0.context()).unwrap()
    }

    pub fn upload<T: DeviceRepr>(&self, values: &[T]) -> CudaSlice<T> {
        self.0.clone_htod(values).unwrap()
    }

    pub fn download<T: DeviceRepr>(&self, buffer: &CudaSlice<T>) -> Vec<T> {
        self.0.clone_dtoh(buffer).unwrap()
    }
}

pub fn context() -> Arc<CudaContext> {
    CudaContext::new(0).unwrap()
}

/// Asserts that `result` is an error of this kind whose message holds `words`.
#[track_caller]
pub fn assert_error<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = result else { panic!("expected an error with {words:?}") };
    assert!(error.to_string().contains(words), "{words:?} is not in: {error}");
    assert_eq!(error.kind(), kind, "{error}");
}
