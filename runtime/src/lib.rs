//! CUDA's `<<<grid, block>>>` for Rust, checked at compile time and as the kernel runs.
//!
//! [`#[kernel]`](macro@kernel) checks a declaration against a `.cu` file or PTX, and embeds the code.
//! [`launch!`] runs it on [cudarc]'s streams and buffers.
//!
//! ```
//! use triple_chevron::{cudarc::driver::CudaContext, kernel, launch};
//!
//! #[kernel(ptx = "../examples/kernels/saxpy.ptx")]
//! fn saxpy(#[len(x, y)] n: usize, a: f32, x: &[f32], y: &mut [f32]);
//!
//! # if !cfg!(target_os = "linux") { return Ok(()); }
//! triple_chevron::emulate()?; // leave this out to use a real GPU
//! let stream = CudaContext::new(0)?.default_stream();
//! let x = stream.clone_htod(&[1.0; 1000])?;
//! let mut y = stream.clone_htod(&[5.0; 1000])?;
//! launch!(saxpy<<<4, 256>>>(2.0, &x, &mut y))?;
//! assert_eq!(stream.clone_dtoh(&y)?, [7.0; 1000]);
//! # Ok::<(), triple_chevron::Error>(())
//! ```
//!
//! The [`manual`] starts with a [tutorial](manual::tutorial).
//!
//! | to | see |
//! | --- | --- |
//! | pass a struct, or a buffer type of your own | [`KernelArg`](trait@KernelArg), [`Buffer`] |
//! | describe a buffer to tensor copies | [`tensor_map`] |
//! | learn that a kernel has left its buffers | [`synchronize`], [`Fault`] |
//! | run ordinary launches at the speed of a graph | [`queue`] |
//! | await a stream's work | [`finished`] |
//! | record launches once and replay them | [`graph`] |
//! | run and check kernels without a GPU | `Cpu`, with the feature `cpu` |
//! | run a whole cudarc program without a GPU | `emulate`, with the feature `emulator` |
//! | write one function for a stream, a graph and the CPU | [`generic`] |
//! | tune the compiler, and see what it made | [`JitOptions`], [`Kernel::load`] |
//! | have a kernel compiled for its launches' values | [`specialize`](manual::tuning#specialising), [`wait_for_versions`] |
//! | time a launch, or find its fastest block | [`tune`] |
//! | launch code that is compiled at run time | [`Module`], [`Args`] |
//! | pay for cudarc's events once around many launches | [`hold`] |
//! | find the GPUs, or learn that there is no driver | [`devices`] |

// Each folder uses only those below it in the table of `docs/architecture.md`.

#![deny(unsafe_code)]

#[cfg(feature = "cpu")]
mod cpu;
mod declare;
#[allow(unsafe_code, reason = "it calls the driver")]
mod driver;
mod error;
pub mod generic;
pub mod graph;
mod guard;
mod interop;
mod launch;
#[cfg(all(doc, unix, not(doctest)))]
pub mod manual;
mod module;
#[allow(unsafe_code, reason = "it takes the driver's handles out of cudarc's values")]
mod order;
pub mod queue;
mod small;
#[allow(unsafe_code, reason = "it enqueues work on memory that it has ordered")]
mod stream;
mod sync;
pub mod tune;

/// The hidden start of an example: an emulated `stream`, `x` full of ones, `y` of zeros, and perhaps `saxpy`.
macro_rules! given {
    (stream) => {
        "# use triple_chevron::*;
         # if !cfg!(target_os = \"linux\") { return Ok(()); }
         # emulate()?;
         # let stream = cudarc::driver::CudaContext::new(0)?.default_stream();
         # let x = stream.clone_htod(&[1f32; 1024])?;
         # let mut y = stream.alloc_zeros::<f32>(1024)?;"
    };
    (saxpy) => {
        concat!(
            $crate::given!(stream),
            "
            # #[kernel(ptx = \"../examples/kernels/saxpy.ptx\")]
            # fn saxpy(#[len(x, y)] n: usize, a: f32, x: &[f32], y: &mut [f32]);"
        )
    };
}
use given;

#[cfg(feature = "cpu")]
pub use cpu::Cpu;
pub use declare::value::{ByValue, KernelArg};
pub use declare::versions::wait_for_versions;
pub use declare::{Bound, Declared, Kernel, Variable};
#[cfg(feature = "emulator")]
pub use driver::emulator::{Emulator, EmulatorBuilder, emulate};
pub use driver::{Device, devices};
pub use error::{Error, ErrorKind, Fault, FaultKind, Result};
pub use graph::Graph;
#[cfg(feature = "half")]
pub use half;
pub use launch::args::{Args, Dynamic};
pub use launch::tensor_map::TensorMap;
pub use launch::{Occupancy, tensor_map};
pub use module::{CacheMode, Fallback, JitOptions, KernelVersion, Module, Report, Spills};
pub use queue::{Queue, QueueSlice};
pub use stream::{Buffer, BufferMut, Cast, Finished, Held, HeldMut, finished, hold, synchronize};
#[cfg(feature = "cpu")]
pub use triple_chevron_cpu::Check as CpuCheck;
/// ```
#[doc = crate::given!(stream)]
/// use triple_chevron::{KernelArg, kernel};
///
/// #[derive(Clone, Copy, KernelArg)]
/// #[repr(transparent)]
/// struct Factor(f32);
///
/// #[kernel(ptx = "../examples/kernels/saxpy.ptx")]
/// fn saxpy(#[len(x, y)] n: usize, a: Factor, x: &[f32], y: &mut [f32]);
///
/// triple_chevron::launch!(saxpy<<<4, 256>>>(Factor(2.0), &x, &mut y))?;
/// assert_eq!(stream.clone_dtoh(&y)?, [2.0; 1024]);
/// # Ok::<(), triple_chevron::Error>(())
/// ```
pub use triple_chevron_macros::KernelArg;
/// ```
#[doc = crate::given!(stream)]
/// use triple_chevron::{kernel, launch};
///
/// #[kernel(ptx = "../examples/kernels/saxpy.ptx", covers(y.len()))]
/// fn saxpy(#[len(x, y)] n: usize, a: f32, x: &[f32], y: &mut [f32]);
///
/// launch!(saxpy<<<4, 256>>>(2.0, &x, &mut y))?;
/// let too_few_threads = launch!(saxpy<<<3, 256>>>(2.0, &x, &mut y));
/// assert!(too_few_threads.is_err());
/// # Ok::<(), triple_chevron::Error>(())
/// ```
pub use triple_chevron_macros::kernel;
pub use triple_chevron_ptx::{ParseTargetError, Target};
pub use {bytemuck, cudarc};

/// Launches a kernel: `launch!(kernel<<<grid, block, shared, target>>>(arguments))`.
///
/// It behaves like a function call. Everything is evaluated once, in the order written; literals
/// take the declared types; references are reborrowed; and an `unsafe fn` needs an `unsafe` block.
/// The result is a [`Result`], of `()` on a stream or the CPU and of a node in a graph.
///
/// [Launching](manual::launching#between-the-chevrons) lists what may stand between the chevrons.
/// An argument may be labelled with its parameter's name. A `&mut` binding that is passed for a raw
/// pointer is moved, so write `&mut *y` to keep it. After a kernel's first launch in a context, a
/// launch allocates nothing and looks up no name.
///
/// ```
#[doc = crate::given!(saxpy)]
/// launch!(saxpy<<<4, 256>>>(2.0, &x, &mut y))?;
/// launch!(saxpy<<<auto(y.len()), on = &stream>>>(a: 3.0, x: &x, y: &mut y))?;
/// assert_eq!(stream.clone_dtoh(&y)?, [5.0; 1024]);
/// # Ok::<(), triple_chevron::Error>(())
/// ```
///
#[doc = include_str!("order/reference.md")]
#[macro_export]
macro_rules! launch {
    ($($launch:tt)*) => {
        $crate::__private::launch!($crate; $($launch)*)
    };
}

/// What the macros' expansions name. It is not part of the API, and changes with any release.
#[doc(hidden)]
pub mod __private {
    pub use triple_chevron_macros::launch;
    pub use triple_chevron_ptx::{Class as PtxClass, Constness, CppLayout, CppType};

    pub use crate::declare::Entry;
    pub use crate::declare::family::{instance, instance_or_hole};
    pub use crate::declare::signature::{
        Aggregate, Cpp, Fill, Formal, Label, OnHost, Parameter, ParameterName, Probe, Safe,
        Signature, SourceKind, SourceMember, SourceType, Table, Trust, Unbound, Unknown, Unsafe,
        Value, body, check, lay_out, requires,
    };
    pub use crate::declare::value::{Class, Parts, write_discriminant};
    pub use crate::launch::LaunchTarget;
    pub use crate::launch::config::{Chevrons, Integer};
    pub use crate::launch::none::{Hint, Settled};
    pub use crate::launch::pass::{Labelled, Nullable, Pass};
    pub use crate::launch::permit::{AsTarget, Permit};
    pub use crate::module::validated;
    pub use crate::module::{Embedded, File, Text, Variant};
}
