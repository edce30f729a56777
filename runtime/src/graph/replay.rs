//! Launches a recorded graph, and changes it between launches.

use std::fmt;
use std::sync::Arc;

use bytemuck::{NoUninit, Pod, cast_slice, cast_slice_mut, try_cast_slice_mut};

use super::backend::{Backend, Change};
use super::buffers::{Allocator, Buffers};
use super::handle::{Handle, Handles, Pinned};
use super::moves::Moves;
use super::op::Op;
use super::params::NodeParams;
use super::program::{Node, Program};
use super::record::Graph;
use crate::error::{Result, bail};
use crate::interop::CudaStream;
use crate::launch::permit::AsTarget;
use crate::launch::{Accesses, Call, LaunchTarget};
use crate::order::{Access, Resource};

/// A graph that is ready to launch, and still owns its buffers.
///
/// A change affects only later launches. It may be dropped while a launch is under way.
pub struct Replay<B: Backend = Arc<CudaStream>> {
    /// First, so that it goes before the code and the memory that it refers to.
    pub(super) executable: B::Executable,
    pub(super) graph: Graph<B>,
    /// There are none until an update has moved a range.
    moves: Option<Moves>,
}

impl<B: Backend> Graph<B> {
    /// Ends the recording.
    pub fn instantiate(mut self) -> Result<Replay<B>> {
        self.program.check_closed()?;
        self.buffers.locate_all(&self.on)?;
        let executable = self.on.instantiate(&mut self.program, &self.buffers)?;
        Ok(Replay { executable, graph: self, moves: None })
    }
}

impl<B: Backend> Replay<B> {
    /// Runs the graph once, in order with all other work on its buffers.
    ///
    /// On a stream this allocates nothing, and waits only while the context has 48 replays under way.
    pub fn launch(&mut self) -> Result<()> {
        let Graph { program, buffers, on } = &mut self.graph;
        on.replay(&mut self.executable, program, buffers)
    }

    /// The target of a `launch!` that gives a kernel node new arguments and dimensions.
    ///
    /// The launch is checked like any other, and must name the node's own kernel. A range may move or
    /// change its size, unless it would then conflict with a node that the edges do not order it against.
    pub fn update(&mut self, node: Node) -> Update<'_, B> {
        Update { replay: self, node }
    }

    /// Turns a kernel, copy or fill off, or on again. Its neighbours keep their order.
    ///
    /// A kernel whose grid is empty does nothing either way. A node from [`Graph::edges`] is
    /// refused: it may be a library's, whose `unsafe` launches rely on each other.
    pub fn set_enabled(&mut self, node: Node, enabled: bool) -> Result<()> {
        let Graph { program, buffers, on } = &mut self.graph;
        let index = program.index(node)?;
        if !node.recorded {
            bail!(Argument, "a node from `edges` cannot be turned off or on; use the one recorded");
        }
        let step = &mut program.steps[index];
        if !matches!(step.op, Op::Kernel(_) | Op::Raw(_) | Op::Copy(_) | Op::Fill(_)) {
            let name = step.op.name();
            bail!(Unsupported, "only a kernel, a copy or a fill can be turned off, not `{name}`");
        }
        let runs = enabled && !step.op.has_empty_grid();
        if runs != step.runs() {
            on.bind()?;
            on.change(&mut self.executable, buffers, Change { step: index, op: &step.op, runs })?;
        }
        step.enabled = enabled;
        Ok(())
    }

    /// The parameters of a kernel node, as last updated.
    pub fn params(&self, node: Node) -> Result<NodeParams> {
        self.graph.params(node)
    }

    /// Waits for the launches so far, and copies a range to the host.
    pub fn read<T: Pod>(&self, from: Handle<T>) -> Result<Vec<T>> {
        let storage = self.graph.buffers.get(from.span)?;
        let mut values = vec![T::zeroed(); from.len()];
        self.graph.on.read(storage, from.span.start, cast_slice_mut(&mut values))?;
        self.graph.on.wait(&self.graph.buffers)?;
        Ok(values)
    }

    /// Waits for the launches so far, and overwrites a range with as many values.
    pub fn write<T: NoUninit>(&mut self, to: Handle<T>, values: &[T]) -> Result<()> {
        if values.len() != to.len() {
            bail!(Argument, "cannot write {} values to a range of {}", values.len(), to.len());
        }
        let Graph { buffers, on, .. } = &mut self.graph;
        on.write(buffers.get_mut(to.span)?, to.span.start, cast_slice(values))
    }

    /// Waits for the launches so far, and lends the host memory that they upload and download.
    pub fn host<T: Pod>(&mut self, Pinned(pinned): Pinned<T>) -> Result<&mut [T]> {
        self.graph.on.wait(&self.graph.buffers)?;
        let bytes = B::host(self.graph.buffers.get_mut(pinned.span)?, pinned.span.range())?;
        match try_cast_slice_mut(bytes) {
            Ok(values) => Ok(values),
            Err(_) if pinned.is_empty() => Ok(&mut []),
            Err(_) => {
                bail!(Unsupported, "pinned memory is not aligned to {} bytes", align_of::<T>())
            }
        }
    }
}

impl<B: Backend> Drop for Replay<B> {
    fn drop(&mut self) {
        self.graph.on.release(&self.graph.buffers);
    }
}

impl<B: Backend> fmt::Debug for Replay<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Replay").field(&self.graph).finish()
    }
}

/// What [`Replay::update`] returns, to stand between the chevrons of a `launch!`.
#[derive(Debug)]
#[must_use = "this is the target of a `launch!`"]
pub struct Update<'r, B: Backend = Arc<CudaStream>> {
    replay: &'r mut Replay<B>,
    node: Node,
}

impl<B: Backend> LaunchTarget for Update<'_, B> {
    type Memory = Handles;
    type Output = ();

    fn submit(&mut self, call: Call<'_, '_, Handles>) -> Result<()> {
        let Replay { executable, graph: Graph { program, buffers, on }, moves } = self.replay;
        let index = program.index(self.node)?;
        let step = &program.steps[index];
        let Op::Kernel(old) = &step.op else {
            bail!(Argument, "the node is a `{}`, and was not recorded by `launch!`", step.op.name())
        };
        on.bind()?;
        let module = call.entry.origin.module()?;
        let mut accesses = Accesses::new();
        let new = on.record(buffers, call, &mut accesses)?;
        old.check_update(&new, module)?;
        let has_moved = accesses != step.accesses;
        if has_moved {
            let moves = moves.get_or_insert_with(|| Moves::of(program));
            check_move(moves, program, buffers, index, &accesses)?;
        }
        let mut op = Op::Kernel(new);
        let runs = step.enabled && !op.has_empty_grid();
        if runs || step.runs() {
            on.change(executable, buffers, Change { step: index, op: &op, runs })?;
        }
        let step = &mut program.steps[index];
        if let Some(moves) = moves
            && has_moved
        {
            moves.apply(index, &step.accesses, &accesses);
        }
        if let (Op::Kernel(old), Op::Kernel(new)) = (&mut step.op, &mut op) {
            new.module = old.module.take();
        }
        step.op = op;
        step.accesses = accesses;
        Ok(())
    }
}

impl<B: Backend> AsTarget for Update<'_, B> {}

/// Refuses to give a step new accesses for which the edges do not hold.
fn check_move(
    moves: &Moves,
    program: &Program,
    buffers: &Buffers<impl Allocator>,
    step: usize,
    new: &[Access],
) -> Result<()> {
    let is_no_buffer = |access: &&Access| !matches!(access.resource, Resource::Buffer(_));
    let old = &program.steps[step].accesses;
    if new.iter().filter(is_no_buffer).ne(old.iter().filter(is_no_buffer)) {
        bail!(
            Argument,
            "an update cannot change whether the kernel may use any memory, as it may through a pointer that is not null"
        );
    }
    let Some((other, shared)) = moves.find_conflict(program, step, new) else { return Ok(()) };
    let name = program.steps[other].op.name();
    let range = buffers.describe(shared);
    bail!(
        Argument,
        "the update would conflict with `{name}` (node {other}) on {range}, but no edge \
         orders the two; record the node with a range that covers this one, or use `Graph::order`"
    )
}
