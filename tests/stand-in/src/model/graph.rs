//! Graphs of kernel nodes. Only their edges are kept.

use super::{Model, Object, Status};
use crate::Edge;
use crate::abi::Ptr;

impl Model {
    pub fn create_graph(&mut self, graph: Ptr<u64>, _flags: u32) -> Status {
        graph.set(self.create(Object::Graph)?)
    }

    /// `params` starts with the function. A node's handle is its number.
    pub fn add_kernel_node(
        &mut self,
        node: Ptr<usize>,
        graph: u64,
        after: Ptr<usize>,
        count: usize,
        params: Ptr<u64>,
    ) -> Status {
        self.object(graph)?;
        self.check_context(params.get())?;
        self.nodes += 1;
        let to = self.nodes;
        self.edges.extend(after.read(count).into_iter().map(|from| Edge {
            from,
            to,
            programmatic: false,
        }));
        node.set(to)
    }

    pub fn add_edges(
        &mut self,
        graph: u64,
        from: Ptr<usize>,
        to: Ptr<usize>,
        data: Ptr<[u8; 8]>,
        count: usize,
    ) -> Status {
        self.object(graph)?;
        self.edges.extend((0..count).map(|at| Edge {
            from: from.at(at).get(),
            to: to.at(at).get(),
            programmatic: data.at(at).get()[..3] == [1, 0, 1],
        }));
        Ok(())
    }

    pub fn instantiate(&mut self, executable: Ptr<u64>, graph: u64, _flags: u64) -> Status {
        self.object(graph)?;
        executable.set(self.create(Object::Graph)?)
    }

    pub fn launch_graph(&mut self, executable: u64, stream: u64) -> Status {
        self.object(executable)?;
        self.working_stream(stream).map(drop)
    }
}
