//! What the public types promise without any call: their traits, and names that do not clash.

use std::fmt::Debug;
use std::hash::Hash;

// A name that two of these globs have is an error where it is used.
use triple_chevron::cudarc::driver::*;
use triple_chevron::graph::*;
use triple_chevron::*;

/// Compiles only if each of the types has the bounds.
macro_rules! implement {
    ($([$($bounds:tt)*]: $($type:ty),*;)*) => {$(
        const _: () = {
            const fn check<T: $($bounds)*>() {}
            $(check::<$type>();)*
        };
    )*};
}

implement! {
    [Send + Sync + Unpin + Debug]:
        Error, Device, Kernel<'static, Dynamic>, Bound<Dynamic>, Module, Report, KernelVersion, Variable<f32>,
        Handle<f32>, Pinned<f32>, Node, NodeParams, Graph, Replay, Update<'_>,
        Cpu, Graph<Cpu>, Replay<Cpu>,
        triple_chevron_kernels::Error, triple_chevron_kernels::Scratch<i32>;
    [Debug]: Args<'_>, Held<'_, f32>, HeldMut<'_, f32>, Capture<'_>;
    [std::error::Error + From<DriverError> + 'static]: Error, triple_chevron_kernels::Error;
    [Clone]: Bound<Dynamic>, Module, NodeParams, Cpu;
    [Copy]: Kernel<'static, Dynamic>, Handle<String>, Pinned<f32>, Occupancy;
    [Copy + Eq + Hash]: ErrorKind, JitOptions, Node, Target;
    [Buffer<f32>]: CudaView<'_, f32>, Held<'_, f32>, Cast<f32, &CudaView<'_, u8>>;
    [BufferMut<f32>]: CudaSlice<f32>, CudaViewMut<'_, f32>, HeldMut<'_, f32>;
}

#[test]
fn an_error_from_cudarc_keeps_its_code() {
    let error = Error::from(DriverError(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY));
    assert_eq!((error.kind(), error.driver_code()), (ErrorKind::OutOfMemory, Some(2)));
    assert_eq!(format!("{error:?}"), error.to_string());
}
