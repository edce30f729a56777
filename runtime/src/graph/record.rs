//! Records nodes.

use std::fmt;
use std::sync::Arc;

use bytemuck::{NoUninit, Pod, bytes_of, cast_slice};
use smallvec::smallvec;

use super::backend::Backend;
use super::buffers::Buffers;
use super::dot::Dot;
use super::handle::{Handle, Handles, Pinned, Region};
use super::op::{Direction, Fill, MAX_FILL_ELEMENT, Memcpy, Op};
use super::params::NodeParams;
use super::program::{Node, Program};
use crate::error::{Error, Result, bail};
use crate::interop::{CudaStream, DeviceRepr};
use crate::launch::{Accesses, Call, LaunchTarget};

/// A graph that is being recorded. Nothing runs until it is [instantiated](Self::instantiate).
///
/// `launch!(kernel<<<grid, block, 0, &mut graph>>>(..))` records a kernel and returns its [`Node`].
/// The caller of an `unsafe fn` answers there for every replay. A call that fails records nothing.
///
/// The [module](super) has an example.
pub struct Graph<B: Backend = Arc<CudaStream>> {
    pub(super) program: Program,
    pub(super) buffers: Buffers<B>,
    pub(super) on: B,
}

impl<B: Backend> Graph<B> {
    /// An empty graph, to be replayed on this stream or CPU target.
    pub fn new(on: &B) -> Self {
        Self { program: Program::default(), buffers: Buffers::new(), on: on.clone() }
    }

    /// Allocates a buffer of zeros. Replays do not zero it again; [`fill`](Self::fill) does.
    pub fn zeros<T: Pod + DeviceRepr + Send + Sync>(&mut self, len: usize) -> Result<Handle<T>> {
        check_size::<T>(len)?;
        Ok(self.buffers.add(self.on.zeros::<T>(len)?, len))
    }

    /// Allocates a buffer that starts as a copy of `values`.
    pub fn add_copy<T: Pod + DeviceRepr + Send + Sync>(
        &mut self,
        values: &[T],
    ) -> Result<Handle<T>> {
        let mut storage = self.on.zeros::<T>(values.len())?;
        self.on.write(&mut storage, 0, cast_slice(values))?;
        Ok(self.buffers.add(storage, values.len()))
    }

    /// Allocates zeros on the host, which [`Replay::host`](super::Replay::host) reaches between replays.
    pub fn pinned<T: Pod + Send + Sync>(&mut self, len: usize) -> Result<Pinned<T>> {
        check_size::<T>(len)?;
        Ok(Pinned(self.buffers.add(self.on.pinned::<T>(len)?, len)))
    }

    /// Names a buffer for [`to_dot`](Self::to_dot).
    pub fn name<T>(&mut self, buffer: Handle<T>, name: impl Into<String>) -> Result<()> {
        self.buffers.rename(buffer.span, name.into())
    }

    /// Records a copy between ranges that are equally long and do not overlap.
    pub fn copy<T>(&mut self, from: Handle<T>, to: Handle<T>) -> Result<Node> {
        self.transfer(Direction::OnDevice, from, to)
    }

    /// Records a copy from the host.
    pub fn upload<T>(&mut self, from: Pinned<T>, to: Handle<T>) -> Result<Node> {
        self.transfer(Direction::Upload, from.0, to)
    }

    /// Records a copy to the host.
    pub fn download<T>(&mut self, from: Handle<T>, to: Pinned<T>) -> Result<Node> {
        self.transfer(Direction::Download, from, to.0)
    }

    /// Records that each element is set to `value`.
    pub fn fill<T: NoUninit>(&mut self, to: Handle<T>, value: T) -> Result<Node> {
        if size_of::<T>() > MAX_FILL_ELEMENT {
            bail!(
                Unsupported,
                "the element has {} bytes, but the limit of a fill is {MAX_FILL_ELEMENT}",
                size_of::<T>()
            );
        }
        self.buffers.check_writable("to", to.span)?;
        let to = self.buffers.resolve(&self.on, "to", to.span)?;
        let fill = Op::Fill(Fill { to, element: bytes_of(&value).to_vec() });
        self.program.push(fill, smallvec![to.span.access(true)])
    }

    /// Records a child graph: one node, which holds all that `body` records.
    ///
    /// If `body` fails, its nodes are forgotten. It may fail with the caller's own error type, so a
    /// final `Ok` has to name one: `Ok::<_, Error>(())`. The same goes for the other bodies.
    pub fn child<E: From<Error>>(
        &mut self,
        body: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<Node, E> {
        self.nest(Op::Child, body)
    }

    /// Records a body that runs if `flag`, a single element, is not zero when its turn comes.
    pub fn if_nonzero<E: From<Error>>(
        &mut self,
        flag: Handle<u32>,
        body: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<Node, E> {
        let flag = self.flag(flag)?;
        self.nest(Op::If(flag), body)
    }

    /// Records a body that runs for as long as `flag`, a single element, is not zero before a turn.
    pub fn while_nonzero<E: From<Error>>(
        &mut self,
        flag: Handle<u32>,
        body: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<Node, E> {
        let flag = self.flag(flag)?;
        self.nest(Op::While(flag), body)
    }

    /// Makes `then` wait for `first`, which was recorded earlier in the same body.
    ///
    /// An update can then move the two onto the same memory.
    pub fn order(&mut self, first: Node, then: Node) -> Result<()> {
        self.program.order(first, then)
    }

    /// Each pair of nodes of which the second waits for the first, but for those that others imply.
    pub fn edges(&self) -> Vec<(Node, Node)> {
        let nodes = |(from, to)| (self.program.node(from), self.program.node(to));
        self.program.edges().into_iter().map(nodes).collect()
    }

    /// The parameters of a kernel node.
    pub fn params(&self, node: Node) -> Result<NodeParams> {
        self.program.params(node)
    }

    /// The graph in Graphviz's DOT language, with the reason for each edge.
    pub fn to_dot(&self) -> String {
        Dot { program: &self.program, buffers: &self.buffers }.to_string()
    }

    fn transfer<T>(
        &mut self,
        direction: Direction,
        from: Handle<T>,
        to: Handle<T>,
    ) -> Result<Node> {
        let verb = direction.name();
        if from.len() != to.len() {
            bail!(Argument, "cannot {verb} {} elements to a range of {}", from.len(), to.len());
        }
        self.buffers.check_writable("to", to.span)?;
        let from = self.buffers.resolve(&self.on, "from", from.span)?;
        let to = self.buffers.resolve(&self.on, "to", to.span)?;
        if from.span.overlaps(to.span) {
            bail!(Argument, "cannot {verb} between ranges that overlap");
        }
        let accesses = smallvec![from.span.access(false), to.span.access(true)];
        self.program.push(Op::Copy(Memcpy { direction, from, to }), accesses)
    }

    fn flag(&mut self, flag: Handle<u32>) -> Result<Region> {
        self.on.check_conditions()?;
        if flag.len() != 1 {
            bail!(Argument, "`flag` has {} elements, but must have one; slice it", flag.len());
        }
        self.buffers.resolve(&self.on, "flag", flag.span)?.aligned::<u32>("flag")
    }

    fn nest<E: From<Error>>(
        &mut self,
        op: Op,
        body: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<Node, E> {
        let node = self.program.open(op)?;
        let recorded = body(self);
        let closed = self.program.close(node, recorded.is_ok());
        recorded?;
        Ok(closed.map(|()| node)?)
    }
}

impl<B: Backend> fmt::Debug for Graph<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("nodes", &self.program.steps.len()).finish_non_exhaustive()
    }
}

impl<B: Backend> LaunchTarget for &mut Graph<B> {
    type Memory = Handles;
    type Output = Node;

    fn submit(&mut self, call: Call<'_, '_, Handles>) -> Result<Node> {
        self.on.bind()?;
        let module = call.entry.origin.module()?;
        let mut accesses = Accesses::new();
        let mut launch = self.on.record(&mut self.buffers, call, &mut accesses)?;
        launch.module = Some(module.clone());
        self.program.push(Op::Kernel(launch), accesses)
    }
}

fn check_size<T>(len: usize) -> Result<()> {
    if std::alloc::Layout::array::<T>(len).is_err() {
        bail!(OutOfMemory, "{len} elements of {} bytes do not fit in memory", size_of::<T>());
    }
    Ok(())
}
