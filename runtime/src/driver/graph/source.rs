//! A graph that is built node by node.

use std::ptr::null;

use super::params::{
    Conditional, ConditionalParams, CopyParams, EdgeData, KernelCall, KernelParams, Transfer, array,
};
use super::recording::{Recording, cuGraphDestroy, cuGraphKernelNodeSetAttribute};
use crate::driver::Release;
use crate::driver::context::raw::Context;
use crate::driver::launch::Attribute;
use crate::driver::library::{RawHandle, functions, output};
use crate::error::Result;
use crate::small;

functions! {
    safe fn cuGraphCreate(graph: &mut RawHandle, flags: u32);
    fn cuGraphAddKernelNode_v2(
        node: *mut RawHandle, graph: RawHandle, after: *const RawHandle, count: usize,
        params: *const KernelParams,
    );
    fn cuGraphAddMemcpyNode(
        node: *mut RawHandle, graph: RawHandle, after: *const RawHandle, count: usize,
        params: *const CopyParams, context: Context<'_>,
    );
    fn cuGraphAddChildGraphNode(
        node: *mut RawHandle, graph: RawHandle, after: *const RawHandle, count: usize,
        child: RawHandle,
    );
    fn cuGraphAddNode_v2(
        node: *mut RawHandle, graph: RawHandle, after: *const RawHandle, data: *const EdgeData,
        count: usize, params: *mut ConditionalParams<'_>,
    );
    fn cuGraphAddDependencies_v2(
        graph: RawHandle, from: *const RawHandle, to: *const RawHandle, data: *const EdgeData,
        count: usize,
    );
    fn cuGraphConditionalHandleCreate(
        condition: *mut u64, graph: RawHandle, context: Context<'_>, default: u32, flags: u32,
    );
}

impl Release {
    /// The first driver with programmatic edges.
    pub const PROGRAMMATIC_EDGES: Self = Self(12030);
}

/// A `CUgraph`. Its nodes and bodies go by number, so that none can be used after it has gone.
pub(crate) struct Source {
    /// The graph itself, and then the graphs that its conditional nodes own.
    bodies: Vec<RawHandle>,
    nodes: Vec<RawHandle>,
}

/// A node of a [`Source`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Node(usize);

/// A [`Source`] itself, or the body of one of its conditional nodes.
#[derive(Clone, Copy)]
pub(crate) struct Body(usize);

impl Body {
    pub const ROOT: Self = Self(0);
}

/// Where a node goes: its body, and the distinct nodes of that body that it waits for.
#[derive(Clone, Copy)]
pub(crate) struct Position<'a> {
    pub body: Body,
    pub after: &'a [Node],
}

/// A `CUgraphConditionalHandle`, which a kernel passes to `cudaGraphSetConditional`.
#[derive(Clone, Copy)]
pub(crate) struct Condition(pub u64);

impl Source {
    pub fn new() -> Result<Self> {
        let graph = output(|graph| cuGraphCreate(graph, 0))?;
        Ok(Self { bodies: vec![graph], nodes: Vec::new() })
    }

    pub fn add_kernel(
        &mut self,
        position: Position<'_>,
        call: &KernelCall<'_>,
        attributes: impl IntoIterator<Item = Attribute>,
    ) -> Result<Node> {
        let node = self.add(position, |node, graph, after, count| {
            // SAFETY: the arguments are those of the function.
            call.with_params(|params| unsafe {
                cuGraphAddKernelNode_v2(node, graph, after, count, params)
            })
        })?;
        attributes.into_iter().try_for_each(|Attribute { id, value, .. }| {
            // SAFETY: the node is a kernel's, and the value is the attribute's.
            unsafe { cuGraphKernelNodeSetAttribute(self.node(node), id, &value) }
        })?;
        Ok(node)
    }

    pub fn add_copy(
        &mut self,
        position: Position<'_>,
        transfer: Transfer,
        context: Context<'_>,
    ) -> Result<Node> {
        // SAFETY: the driver only looks the addresses up.
        self.add(position, |node, graph, after, count| unsafe {
            cuGraphAddMemcpyNode(node, graph, after, count, &transfer.into(), context)
        })
    }

    /// Adds a copy of `child`.
    pub fn add_child(&mut self, position: Position<'_>, child: &mut Recording) -> Result<Node> {
        // SAFETY: the child is alive.
        self.add(position, |node, graph, after, count| unsafe {
            cuGraphAddChildGraphNode(node, graph, after, count, child.0)
        })
    }

    /// Makes a condition for one conditional node, in any body. It has no value until a kernel sets it.
    pub fn new_condition(&mut self, context: Context<'_>) -> Result<Condition> {
        // SAFETY: the graph is alive, and the call writes one integer.
        output(|handle| unsafe {
            cuGraphConditionalHandleCreate(handle, self.root(), context, 0, 0)
        })
        .map(Condition)
    }

    pub fn add_conditional(
        &mut self,
        position: Position<'_>,
        conditional: Conditional,
        condition: Condition,
        context: Context<'_>,
    ) -> Result<(Node, Body)> {
        let mut params = ConditionalParams::new(conditional, condition.0, context);
        // SAFETY: the parameters are those of a conditional node.
        let node = self.add(position, |node, graph, after, count| unsafe {
            cuGraphAddNode_v2(node, graph, after, null(), count, &mut params)
        })?;
        // SAFETY: the driver has pointed this at an array of one graph.
        self.bodies.push(unsafe { *params.bodies });
        Ok((node, Body(self.bodies.len() - 1)))
    }

    /// Adds edges between kernels, along which the second may start before the first has ended.
    pub fn add_programmatic_edges(&mut self, body: Body, edges: &[(Node, Node)]) -> Result<()> {
        if edges.is_empty() {
            return Ok(());
        }
        let graph = self.bodies[body.0];
        let (from, to): (Vec<_>, Vec<_>) =
            edges.iter().map(|&(from, to)| (self.node(from), self.node(to))).unzip();
        let data = vec![EdgeData::PROGRAMMATIC; edges.len()];
        // SAFETY: the arrays are equally long, and hold living nodes.
        unsafe {
            cuGraphAddDependencies_v2(graph, from.as_ptr(), to.as_ptr(), data.as_ptr(), data.len())
        }
    }

    /// The priority of each kernel, in ascending order.
    #[cfg(test)]
    pub(super) fn priorities(&mut self) -> Result<Vec<i32>> {
        let mut priorities = Vec::new();
        for &body in &self.bodies {
            // SAFETY: the body is alive.
            let kernels = unsafe { super::recording::kernel_priorities(body) }?;
            priorities.extend(kernels.into_iter().map(|(_, priority)| priority));
        }
        priorities.sort_unstable();
        Ok(priorities)
    }

    pub(super) fn root(&self) -> RawHandle {
        self.bodies[Body::ROOT.0]
    }

    pub(super) fn node(&self, node: Node) -> RawHandle {
        self.nodes[node.0]
    }

    /// Calls one of the `cuGraphAdd` functions, with living handles for the arguments that they share.
    fn add(
        &mut self,
        position: Position<'_>,
        call: impl FnOnce(*mut RawHandle, RawHandle, *const RawHandle, usize) -> Result<()>,
    ) -> Result<Node> {
        let graph = self.bodies[position.body.0];
        let after = small::collect::<[_; 8]>(position.after.iter().map(|&node| self.node(node)));
        self.nodes.push(output(|node| call(node, graph, array(&after), after.len()))?);
        Ok(Node(self.nodes.len() - 1))
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        // SAFETY: this is the only owner.
        _ = unsafe { cuGraphDestroy(self.root()) };
    }
}
