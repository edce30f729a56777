//! Work that is recorded once and replayed, with the edges between its nodes inferred.
//!
//! A [`Graph`] owns its buffers and hands out [`Handle`]s, which [`launch!`](crate::launch) takes in
//! their place. A [`Replay`] gives the result of running the nodes in recording order, and runs side
//! by side those whose declarations show that they are independent.
//!
//! ```
#![doc = crate::given!(saxpy)]
//! let mut graph = Graph::new(&stream);
//! let x = graph.add_copy(&[1.0; 1024])?;
//! let y = graph.add_copy(&[0.0; 1024])?;
//! let node = launch!(saxpy<<<4, 256, 0, &mut graph>>>(1.0, x, y))?;
//! let mut ready = graph.instantiate()?;
//! ready.launch()?;
//! launch!(saxpy<<<4, 256, 0, ready.update(node)>>>(2.0, x, y))?;
//! ready.launch()?;
//! assert_eq!(stream.clone_dtoh(&ready.view(y)?)?, [3.0; 1024]);
//! # Ok::<(), triple_chevron::Error>(())
//! ```
//!
//! The [manual](crate::manual::graphs) has the common uses. A handle of another graph is an error,
//! and so are arguments that overlap if one of them is `&mut`. A kernel runs at the priority of the
//! graph's stream, unless its launch gave it one. A graph has at most 262,144 nodes, bodies 32 deep,
//! and 256 bytes in a fill's element.
//!
//! # Edges
//!
//! | recorded by | runs after |
//! | --- | --- |
//! | `launch!` | earlier writers of the ranges that it uses, and earlier readers of those that it writes |
//! | `copy`, `fill`, and `upload` and `download` with `pinned` host memory | the same |
//! | `child`, `if_nonzero`, `while_nonzero` | the same, for all that the body uses, and the flag |
//! | `capture` (`unsafe`), for foreign stream work such as cuBLAS | the same, for the ranges that it states; and earlier captures, which may share a workspace |
//! | `launch!` that uses a module's variables, or prints | also the earlier kernels that conflict on those, or print |
//! | `launch!` with `guard(recover)` | also the earlier such kernels, since they share the record of a fault |
//! | `launch!` with a raw pointer, that stores the time, or of an `unsafe fn` whose addresses cannot be traced to its slices; `add_raw` (`unsafe`) | all earlier nodes, and all later ones follow it |
//!
//! An `unsafe fn` counts as using the whole buffer of each view. Two conditional nodes inside a
//! third never run at the same time, because drivers can hang on that.
//!
//! # What the driver gets
//!
//! A profiler shows another graph than `to_dot` does. It gives the same results, and differs in
//! these ways:
//!
//! | recorded | in the driver's graph | why |
//! | --- | --- | --- |
//! | `fill` | a kernel, `fill` | A memset node repeats at most four bytes at memory speed. |
//! | a kernel or fill that is off | a kernel that does nothing, `idle` | Around a disabled memset node, drivers run other nodes out of order. So no node is disabled. |
//! | a copy that is off | a copy of one byte to scratch memory | The same. |
//! | `child` | its nodes, beside their parent's | A child graph cannot hold a conditional node. |
//! | a flag's test | a kernel, `set_condition` | Only device code can set a condition. |
//! | many nodes that each wait for the same many others | an `idle` kernel between the two sets | The edges would grow with the square of the nodes. |
//! | more than 128 nodes side by side | 128 chains | No GPU runs more kernels at once, and the driver's time to instantiate grows faster than the width. |
//!
//! So instantiating takes memory and time nearly in proportion to the nodes
//! ([figures](crate::manual::benchmarks#graphs)). `edges` and `to_dot` spell out each pair of
//! nodes, and so cost as much as there are such pairs.

// Each layer uses only those below it:
//
// | layer | modules |
// | --- | --- |
// | backends | `gpu`, `cpu` |
// | the public types | `replay`, `record`, `dot`, `backend` |
// | what was recorded | `moves`, `concurrency`, `program`, `op`, `params`, `launch` |
// | memory | `buffers`, `handle` |
// | foundations | `edges` |
mod backend;
mod buffers;
mod concurrency;
#[cfg(feature = "cpu")]
mod cpu;
mod dot;
mod edges;
#[allow(unsafe_code, reason = "it knows for how long a node's code and memory live")]
mod gpu;
pub(crate) mod handle;
mod launch;
mod moves;
mod op;
mod params;
mod program;
mod record;
mod replay;

pub use backend::Backend;
pub(crate) use concurrency::Concurrency;
pub use gpu::Capture;
pub(crate) use gpu::{Executable, Obstacle, fill_shape, kernels_of, record};
pub use handle::{Handle, Pinned};
pub(crate) use launch::{Code, Foreign, Launch};
pub(crate) use op::{MAX_FILL_ELEMENT, Op};
pub use params::{NodeArguments, NodeParams};
pub use program::Node;
pub(crate) use program::{Program, Step};
pub use record::Graph;
pub use replay::{Replay, Update};
