//! Replays and updates, beside the driver's own calls.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{from_ref, null, null_mut};
use std::sync::Arc;

use triple_chevron::cudarc::driver::{
    CudaEvent, CudaFunction, CudaSlice, CudaStream, DevicePtr, sys,
};
use triple_chevron::graph::{Handle, Node, Replay};
use triple_chevron::{Graph, Result, launch};

use crate::common::Case;
use crate::{BLOCK, BY_HAND, FLOOR, OURS, SAXPY, compare, load, saxpy};

/// The words of the guards' argument for a kernel with two buffers.
const GUARD_WORDS: usize = 6;

/// Saxpys that are dealt in turn to chains. Each chain writes one of two buffers of its own.
#[derive(Clone, Copy)]
pub struct Shape {
    pub nodes: usize,
    pub chains: usize,
}

impl Shape {
    fn buffer(self, node: usize, turn: usize) -> usize {
        2 * (node % self.chains) + turn % 2
    }
}

pub struct Ours {
    shape: Shape,
    pub ready: Replay,
    nodes: Vec<Node>,
    x: Handle<f32>,
    ys: Vec<Handle<f32>>,
}

impl Ours {
    pub fn new(stream: &Arc<CudaStream>, shape: Shape) -> Result<Self> {
        let mut graph = Graph::new(stream);
        let x = graph.zeros(BLOCK)?;
        let ys = (0..2 * shape.chains).map(|_| graph.zeros(BLOCK)).collect::<Result<Vec<_>>>()?;
        let record =
            |node| launch!(saxpy<<<1, BLOCK, 0, &mut graph>>>(1.0, x, ys[shape.buffer(node, 0)]));
        let nodes = (0..shape.nodes).map(record).collect::<Result<_>>()?;
        Ok(Self { shape, ready: graph.instantiate()?, nodes, x, ys })
    }

    fn update(&mut self, a: f32, turn: usize) -> Result<()> {
        let Self { shape, ready, nodes, x, ys } = self;
        nodes.iter().enumerate().try_for_each(|(index, &node)| {
            launch!(saxpy<<<1, BLOCK, 0, ready.update(node)>>>(a, *x, ys[shape.buffer(index, turn)]))
        })
    }
}

pub struct ByHand {
    shape: Shape,
    function: CudaFunction,
    graph: sys::CUgraph,
    executable: sys::CUgraphExec,
    nodes: Vec<sys::CUgraphNode>,
    /// Those of the chains' buffers, and then that of `x`.
    addresses: Vec<u64>,
    buffers: Vec<CudaSlice<f32>>,
    event: CudaEvent,
}

// SAFETY: the driver lets any one thread at a time use a graph.
unsafe impl Send for ByHand {}

impl ByHand {
    pub fn new(stream: &Arc<CudaStream>, shape: Shape) -> Result<Self> {
        Self::of_ptx(stream, shape, SAXPY)
    }

    /// Its kernel also takes the guards' argument, which the driver has to copy in each update.
    fn with_bounds(stream: &Arc<CudaStream>, shape: Shape) -> Result<Self> {
        let last = ".param .u64 saxpy_param_3";
        let ptx = SAXPY.replace(last, &format!("{last}, .param .u64 bounds[{GUARD_WORDS}]"));
        Self::of_ptx(stream, shape, &ptx)
    }

    fn of_ptx(stream: &Arc<CudaStream>, shape: Shape, ptx: &str) -> Result<Self> {
        let buffers = vec![stream.alloc_zeros(BLOCK)?; 2 * shape.chains + 1];
        let mut new = Self {
            shape,
            function: load(stream.context(), ptx, "saxpy")?,
            graph: null_mut(),
            executable: null_mut(),
            nodes: Vec::new(),
            addresses: buffers.iter().map(|buffer| buffer.device_ptr(stream).0).collect(),
            buffers,
            event: stream.record_event(None)?,
        };
        // SAFETY: each handle has just been made.
        unsafe {
            sys::cuGraphCreate(&mut new.graph, 0).result()?;
            for index in 0..shape.nodes {
                let earlier = index.checked_sub(shape.chains).map(|earlier| &new.nodes[earlier]);
                let after = earlier.map_or(null(), from_ref);
                let count = earlier.iter().len();
                let mut node = null_mut();
                new.with_params(index, 1.0, 0, |params| {
                    sys::cuGraphAddKernelNode_v2(&mut node, new.graph, after, count, params)
                })?;
                new.nodes.push(node);
            }
            sys::cuGraphInstantiateWithFlags(&mut new.executable, new.graph, 0).result()?;
        }
        Ok(new)
    }

    pub fn launch(&mut self) -> Result<()> {
        let stream = self.buffers[0].stream();
        stream.context().bind_to_thread()?;
        // SAFETY: the graph's buffers are alive, and are used on no other stream.
        Ok(unsafe { sys::cuGraphLaunch(self.executable, stream.cu_stream()) }.result()?)
    }

    /// With an event, by which the replays that are under way can be counted.
    pub fn launch_counted(&mut self) -> Result<()> {
        let stream = self.buffers[0].stream().clone();
        stream.capture_status()?;
        self.launch()?;
        Ok(self.event.record(&stream)?)
    }

    /// Asks whether the last counted replay has ended.
    pub fn is_idle(&self) -> bool {
        self.event.is_complete()
    }

    /// `prepare` comes before each node's call.
    fn update(&mut self, a: f32, turn: usize, prepare: impl Fn() -> Result<()>) -> Result<()> {
        self.nodes.iter().enumerate().try_for_each(|(index, &node)| {
            prepare()?;
            // SAFETY: the node is the graph's.
            self.with_params(index, a, turn, |params| unsafe {
                sys::cuGraphExecKernelNodeSetParams_v2(self.executable, node, params)
            })
        })
    }

    fn with_params(
        &self,
        node: usize,
        a: f32,
        turn: usize,
        call: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS) -> sys::CUresult,
    ) -> Result<()> {
        let x = self.addresses[2 * self.shape.chains];
        let y = self.addresses[self.shape.buffer(node, turn)];
        let values = [BLOCK as u64, a.to_bits().into(), x, y];
        let bounds = [0; GUARD_WORDS];
        let arguments = [&values[0..], &values[1..], &values[2..], &values[3..], &bounds];
        let mut pointers: [*mut c_void; 5] =
            arguments.map(|words| words.as_ptr().cast_mut().cast());
        #[rustfmt::skip]
        let params = sys::CUDA_KERNEL_NODE_PARAMS {
            func: self.function.cu_function(), gridDimX: 1, gridDimY: 1, gridDimZ: 1,
            blockDimX: BLOCK as u32, blockDimY: 1, blockDimZ: 1, sharedMemBytes: 0,
            kernelParams: pointers.as_mut_ptr(), extra: null_mut(), kern: null_mut(), ctx: null_mut(),
        };
        Ok(call(&params).result()?)
    }
}

impl Drop for ByHand {
    fn drop(&mut self) {
        // SAFETY: this is the only owner.
        unsafe {
            _ = sys::cuGraphExecDestroy(self.executable);
            _ = sys::cuGraphDestroy(self.graph);
        }
    }
}

pub fn compare_all(stream: &Arc<CudaStream>) -> Result<()> {
    for (nodes, chains) in [(1, 1), (100, 1), (1000, 1), (1000, 8), (100, 100), (1000, 1000)] {
        compare_shape(stream, Shape { nodes, chains })?;
    }
    Ok(())
}

fn compare_shape(stream: &Arc<CudaStream>, shape: Shape) -> Result<()> {
    let Shape { nodes, chains } = shape;
    let title = |what| format!("{what} {nodes} node(s) in {chains} chain(s), for each node");
    let calls = (256_usize.div_ceil(nodes).max(4), nodes);
    let all = &mut (
        ByHand::new(stream, shape)?,
        ByHand::with_bounds(stream, shape)?,
        Ours::new(stream, shape)?,
    );
    compare(
        &title("replaying"),
        stream,
        calls,
        all,
        &[
            (BY_HAND, &|(by_hand, ..)| by_hand.launch()),
            (FLOOR, &|(by_hand, ..)| by_hand.launch_counted()),
            (OURS, &|(.., ours)| ours.ready.launch()),
        ],
    )?;
    if nodes == 1 {
        return Ok(());
    }
    // Each case takes an even number of turns at a time, so it always changes its buffers.
    let turns = Cell::new(0);
    let next_turn = || turns.replace(turns.get() + 1);
    for (what, step) in [("new values for", 0), ("other buffers for", 1)] {
        let by_hand = |(by_hand, ..): &mut (ByHand, ByHand, Ours)| {
            let turn = next_turn();
            by_hand.update(turn as f32, turn * step, || Ok(()))?;
            by_hand.launch()
        };
        let floor = |(_, floor, _): &mut (ByHand, ByHand, Ours)| {
            let turn = next_turn();
            floor.update(turn as f32, turn * step, || Ok(stream.context().bind_to_thread()?))?;
            floor.launch_counted()
        };
        let ours = |(.., ours): &mut (ByHand, ByHand, Ours)| {
            let turn = next_turn();
            ours.update(turn as f32, turn * step)?;
            ours.ready.launch()
        };
        let cases: &[Case<'_, _>] = &[(BY_HAND, &by_hand), (FLOOR, &floor), (OURS, &ours)];
        compare(&title(what), stream, calls, all, cases)?;
    }
    Ok(())
}
