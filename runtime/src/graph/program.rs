//! What a graph has recorded, as plain data that is the same for every backend.

use std::iter::successors;
use std::ops::Range;

use super::buffers::Region;
use super::edges::{Access, infer, merge};
use super::gpu::Captured;
use super::launch::Launch;
use super::{NodeParams, unique_id};
use crate::error::{Result, bail};

const MAX_NODES: usize = 1 << 18;
const MAX_DEPTH: usize = 32;

/// A node of a [`Graph`](super::Graph), and of the [`Replay`](super::Replay) that it becomes.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    id: u64,
    index: usize,
    /// Whether it came from recording the node, and not from looking at the graph.
    pub(super) recorded: bool,
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Node {}

impl std::hash::Hash for Node {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

pub(super) enum Op {
    Kernel(Launch),
    Raw(NodeParams),
    /// The word is "copy", "upload" or "download".
    Copy {
        word: &'static str,
        from: Region,
        to: Region,
    },
    Fill {
        to: Region,
        element: Vec<u8>,
    },
    Captured(Captured),
    /// The steps that follow it, up to its `end`.
    Body(Control),
}

impl Op {
    pub fn launch(&self) -> Option<&Launch> {
        if let Self::Kernel(launch) = self { Some(launch) } else { None }
    }
}

/// How often a body runs.
#[derive(Clone, Copy)]
pub(super) enum Control {
    Once,
    If(Region),
    While(Region),
}

pub(super) struct Step {
    pub op: Op,
    /// Those of its body too.
    pub accesses: Vec<Access>,
    /// The step after it and its body.
    pub end: usize,
    /// False once the user has turned it off.
    pub enabled: bool,
    id: u64,
    parent: Option<usize>,
    /// The steps that it was told to follow.
    pub after: Vec<usize>,
}

impl Step {
    pub fn runs(&self) -> bool {
        self.enabled && self.op.launch().is_none_or(|launch| !launch.geometry.is_empty())
    }

    pub fn name(&self) -> &str {
        match &self.op {
            Op::Kernel(launch) => &launch.name,
            Op::Raw(params) => params.name(),
            Op::Copy { word, .. } => word,
            Op::Fill { .. } => "fill",
            Op::Captured(captured) => &captured.name,
            Op::Body(Control::Once) => "child",
            Op::Body(Control::If(_)) => "if",
            Op::Body(Control::While(_)) => "while",
        }
    }
}

#[derive(Default)]
pub(super) struct Program {
    /// In recording order.
    pub steps: Vec<Step>,
    /// The bodies that are being recorded, outermost first.
    open: Vec<usize>,
}

impl Program {
    pub fn push(&mut self, op: Op, accesses: Vec<Access>) -> Result<Node> {
        let (id, index, parent) = (unique_id(), self.steps.len(), self.open.last().copied());
        if index == MAX_NODES {
            bail!(
                Unsupported,
                "a graph has at most {MAX_NODES} nodes; repeat work with `while_nonzero`"
            );
        }
        self.steps.push(Step {
            op,
            accesses,
            end: index + 1,
            enabled: true,
            id,
            parent,
            after: Vec::new(),
        });
        Ok(Node { id, index, recorded: true })
    }

    /// Starts a body, which gets the steps that are pushed until it is closed.
    pub fn open(&mut self, control: Control) -> Result<Node> {
        if self.open.len() == MAX_DEPTH {
            bail!(Unsupported, "the bodies of a graph nest at most {MAX_DEPTH} deep");
        }
        let flag = match control {
            Control::Once => None,
            Control::If(flag) | Control::While(flag) => Some(Access::of(flag.span, false)),
        };
        let node = self.push(Op::Body(control), Vec::from_iter(flag))?;
        self.open.push(node.index);
        Ok(node)
    }

    /// Ends a body, and forgets it unless it is to be kept.
    pub fn close(&mut self, node: Node, keep: bool) -> Result<()> {
        if self.index(node).is_err() || !self.open.contains(&node.index) {
            bail!(Argument, "the graph was replaced while one of its bodies was being recorded");
        }
        // An inner body is still open if it panicked, and the panic was caught.
        let complete = self.open.last() == Some(&node.index);
        self.open.retain(|&body| body < node.index);
        if !(keep && complete) {
            self.steps.truncate(node.index);
            return if complete { Ok(()) } else { unfinished() };
        }
        let end = self.steps.len();
        let all = [node.index].into_iter().chain(self.members(node.index + 1..end));
        let mut accesses: Vec<_> =
            all.flat_map(|step| &self.steps[step].accesses).copied().collect();
        merge(&mut accesses);
        let step = &mut self.steps[node.index];
        (step.accesses, step.end) = (accesses, end);
        Ok(())
    }

    pub fn check_closed(&self) -> Result<()> {
        if self.open.is_empty() { Ok(()) } else { unfinished() }
    }

    pub fn order(&mut self, first: Node, then: Node) -> Result<()> {
        let (first, then) = (self.index(first)?, self.index(then)?);
        let (a, b) = (&self.steps[first], &self.steps[then]);
        if first >= then {
            bail!(
                Argument,
                "`{}` cannot follow `{}`, which was not recorded before it",
                b.name(),
                a.name()
            );
        }
        if a.parent != b.parent {
            bail!(
                Argument,
                "`{}` and `{}` are in different bodies; order the node that holds the body instead",
                a.name(),
                b.name()
            );
        }
        self.steps[then].after.push(first);
        Ok(())
    }

    pub fn index(&self, node: Node) -> Result<usize> {
        match self.steps.get(node.index) {
            Some(step) if step.id == node.id => Ok(node.index),
            _ => bail!(Argument, "the node is not one of this graph's"),
        }
    }

    pub fn node(&self, index: usize) -> Node {
        Node { id: self.steps[index].id, index, recorded: false }
    }

    pub fn params(&self, node: Node) -> Result<NodeParams> {
        let step = &self.steps[self.index(node)?];
        match &step.op {
            Op::Kernel(launch) => Ok(NodeParams::of(launch)),
            Op::Raw(params) => Ok(params.clone()),
            _ => {
                bail!(Argument, "the node is a `{}`, and only a kernel has parameters", step.name())
            }
        }
    }

    /// The range of the whole program.
    pub fn all(&self) -> Range<usize> {
        0..self.steps.len()
    }

    /// The range of a step's body, which is empty if it has none.
    pub fn body(&self, step: usize) -> Range<usize> {
        step + 1..self.steps[step].end
    }

    /// The steps of a body, without those of the bodies within it.
    pub fn members(&self, body: Range<usize>) -> impl Iterator<Item = usize> {
        let within = move |step: &usize| *step < body.end;
        successors(Some(body.start).filter(within), move |&step| {
            Some(self.steps[step].end).filter(within)
        })
    }

    /// Each step of a body, and the steps of that body that it waits for.
    pub fn schedule(
        &self,
        body: Range<usize>,
    ) -> impl Iterator<Item = (usize, Vec<usize>)> + use<> {
        let members: Vec<_> = self.members(body).collect();
        let position = |step: &usize| members.partition_point(|member| member < step);
        let steps = members.iter().map(|&step| &self.steps[step]);
        let mut edges =
            infer(steps.map(|step| (&step.accesses[..], step.after.iter().map(position))));
        edges.iter_mut().flatten().for_each(|earlier| *earlier = members[*earlier]);
        members.into_iter().zip(edges)
    }

    /// The edges of every body.
    pub fn edges(&self) -> Vec<(usize, usize)> {
        let bodies = self.all().map(|step| self.body(step)).filter(|body| !body.is_empty());
        let steps = [self.all()].into_iter().chain(bodies).flat_map(|body| self.schedule(body));
        steps
            .flat_map(|(step, earlier)| earlier.into_iter().map(move |from| (from, step)))
            .collect()
    }
}

fn unfinished() -> Result<()> {
    bail!(Argument, "the recording of one of the graph's bodies has not finished")
}
