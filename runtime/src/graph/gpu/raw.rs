//! Kernels that are given by the driver's own fields.

use std::sync::Arc;

use super::calls;
use crate::context::Context;
use crate::error::Result;
use crate::graph::edges::{Access, Resource};
use crate::graph::op::Op;
use crate::graph::params::{NodeParams, RawLaunch};
use crate::graph::program::Node;
use crate::graph::record::Graph;
use crate::interop::CudaStream;
use crate::stream::events::raw;
use crate::stream::order::Order;

impl NodeParams {
    /// Launches it on a stream, with no checks but the driver's. An empty grid does nothing.
    ///
    /// # Safety
    /// The function is alive in the stream's context, and the arguments are those that it takes.
    /// The memory that it uses stays valid, and is ordered against other work, until it has run.
    pub unsafe fn launch(&self, stream: &CudaStream) -> Result<()> {
        if self.grid.contains(&0) {
            return Ok(());
        }
        Context::of(stream.context()).bind()?;
        let _order = Order::begin(stream)?;
        // SAFETY: the caller's promise.
        let launched = unsafe { calls::unchecked(self).launch(raw(stream)) };
        launched.map_err(|error| error.in_kernel(self.name()))
    }
}

impl Graph<Arc<CudaStream>> {
    /// Records a kernel from the driver's own fields, which the driver checks at instantiation.
    ///
    /// Nothing is known of what it reads and writes, so it runs after all earlier nodes and before
    /// all later ones.
    ///
    /// # Safety
    /// As for [`NodeParams::launch`], at every replay.
    pub unsafe fn add_raw(&mut self, params: NodeParams) -> Result<Node> {
        // SAFETY: the caller's promise.
        let launch = unsafe { RawLaunch::new(params) };
        self.program.push(Op::Raw(launch), vec![Access::exclusive(Resource::Everything)])
    }
}
