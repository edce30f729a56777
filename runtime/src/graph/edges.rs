//! Infers which nodes must wait for which, from what they read and write. Nothing here calls the driver.

use std::collections::BTreeMap;

use super::handle::Span;

/// Something that nodes can contend for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Resource {
    Buffer(usize),
    /// The variables of the module with this id.
    Variables(usize),
    /// What libraries keep between their calls, such as the workspace of a cuBLAS handle.
    Libraries,
    /// Every node reads this, and one that might touch anything writes it.
    Everything,
}

/// A node's use of a range of a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Access {
    pub resource: Resource,
    pub start: usize,
    pub end: usize,
    pub write: bool,
}

impl Access {
    pub fn of(span: Span, write: bool) -> Self {
        Self {
            resource: Resource::Buffer(span.buffer),
            start: span.start,
            end: span.range().end,
            write,
        }
    }

    pub fn exclusive(resource: Resource) -> Self {
        Self { resource, start: 0, end: 1, write: true }
    }

    /// The part that both use, if the order of the two matters.
    pub fn conflict(self, other: Self) -> Option<Self> {
        let (start, end) = (self.start.max(other.start), self.end.min(other.end));
        (self.resource == other.resource && start < end && (self.write || other.write))
            .then_some(Self { start, end, write: true, ..self })
    }
}

/// Gives each node's predecessors, in ascending order.
///
/// A node is its accesses, and the earlier nodes that it was told to follow. It comes after every
/// earlier node that it conflicts with, and has no edge that other edges imply.
pub(super) fn infer<'a>(
    nodes: impl Iterator<Item = (&'a [Access], impl Iterator<Item = usize>)>,
) -> Vec<Vec<usize>> {
    let mut histories = BTreeMap::<Resource, History>::new();
    let (mut barrier, mut since_barrier) = (None, 0);
    let predecessors = |(node, (accesses, told)): (usize, (&[Access], _))| {
        let mut earlier = Vec::from_iter(barrier);
        earlier.extend(told);
        for access in accesses.iter().filter(|access| access.start < access.end) {
            if access.resource == Resource::Everything {
                earlier.extend(since_barrier..node);
                (barrier, since_barrier) = (Some(node), node);
            } else {
                histories.entry(access.resource).or_default().record(node, access, &mut earlier);
            }
        }
        earlier.retain(|&other| other != node);
        earlier.sort_unstable();
        earlier.dedup();
        earlier
    };
    let mut edges: Vec<_> = nodes.enumerate().map(predecessors).collect();
    reduce(&mut edges);
    edges
}

/// Who has used a resource. Each key starts a range that ends at the next.
#[derive(Default)]
struct History(BTreeMap<usize, Users>);

#[derive(Clone, Default)]
struct Users {
    writer: Option<usize>,
    /// Those since the writer.
    readers: Vec<usize>,
}

impl History {
    /// Notes the access, and adds to `earlier` the nodes that it has to follow.
    fn record(&mut self, node: usize, access: &Access, earlier: &mut Vec<usize>) {
        let &Access { start, end, write, .. } = access;
        self.split(start);
        self.split(end);
        let mut merged = Vec::new();
        for (&at, users) in self.0.range_mut(start..end) {
            earlier.extend(users.writer);
            if !write {
                users.readers.push(node);
                continue;
            }
            earlier.append(&mut users.readers);
            users.writer = Some(node);
            merged.extend((at != start).then_some(at));
        }
        for at in merged {
            self.0.remove(&at);
        }
    }

    fn split(&mut self, at: usize) {
        match self.0.range(..=at).next_back() {
            Some((&start, _)) if start == at => {}
            around => {
                _ = self.0.insert(at, around.map(|(_, users)| users.clone()).unwrap_or_default())
            }
        }
    }
}

/// Removes each edge that a longer path implies.
///
/// It follows 64 sources at a time, one to a bit, and only as far as their last edge. So memory is
/// linear, and so is time unless many edges are long.
fn reduce(edges: &mut [Vec<usize>]) {
    const BATCH: usize = u64::BITS as usize;
    let mut last_in_doubt = vec![0; edges.len().div_ceil(BATCH)];
    for (node, earlier) in edges.iter().enumerate() {
        // No path leads from a node's latest predecessor to another.
        for source in earlier.iter().rev().skip(1) {
            last_in_doubt[source / BATCH] = node;
        }
    }
    let mut ancestors = vec![0_u64; edges.len()];
    for (batch, last) in last_in_doubt.into_iter().enumerate() {
        let first = batch * BATCH;
        let bit = |node: usize| if node / BATCH == batch { 1 << (node % BATCH) } else { 0 };
        for node in first..=last {
            let (mut direct, mut indirect) = (0, 0);
            for &source in edges[node].iter().rev().take_while(|&&source| source >= first) {
                direct |= bit(source);
                indirect |= ancestors[source];
            }
            if direct & indirect != 0 {
                edges[node].retain(|&source| bit(source) & indirect == 0);
            }
            ancestors[node] = direct | indirect;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The definition, at any cost: every conflict, closed under paths, less what a path implies.
    fn by_definition(nodes: &[(Vec<Access>, Option<usize>)]) -> Vec<Vec<usize>> {
        let is_barrier =
            |node: usize| nodes[node].0.contains(&Access::exclusive(Resource::Everything));
        let mut follows = vec![vec![false; nodes.len()]; nodes.len()];
        for (b, (accesses, told)) in nodes.iter().enumerate() {
            for a in (0..b).rev() {
                let conflicts = |x: &Access| nodes[a].0.iter().any(|y| x.conflict(*y).is_some());
                follows[b][a] = *told == Some(a)
                    || is_barrier(a)
                    || is_barrier(b)
                    || accesses.iter().any(conflicts)
                    || (a..b).any(|via| follows[b][via] && follows[via][a]);
            }
        }
        let needed =
            |a, b: usize| follows[b][a] && !(a..b).any(|via| follows[b][via] && follows[via][a]);
        (0..nodes.len()).map(|b| (0..b).filter(|&a| needed(a, b)).collect()).collect()
    }

    #[test]
    fn random_programs_get_exactly_the_edges_that_they_need() {
        let mut state = 1_u64;
        let mut below = |limit: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize % limit
        };
        for round in 0..40 {
            let mut nodes = Vec::new();
            for node in 0..5 * round {
                let mut accesses = Vec::new();
                for _ in 0..below(4) {
                    let (resource, start) = (Resource::Buffer(below(1 + round % 20)), below(12));
                    accesses.push(Access {
                        resource,
                        start,
                        end: start + below(8),
                        write: below(3) == 0,
                    });
                }
                accesses.extend((below(90) == 0).then(|| Access::exclusive(Resource::Everything)));
                nodes.push((accesses, (node > 0 && below(10) == 0).then(|| below(node))));
            }
            let inferred =
                infer(nodes.iter().map(|(accesses, told)| (&accesses[..], told.iter().copied())));
            assert_eq!(inferred, by_definition(&nodes), "round {round}");
        }
    }
}
