//! Who last wrote each part of a resource, and who has read it since.

use std::collections::BTreeMap;

use super::edges::Access;

#[derive(Default)]
pub(super) struct History {
    /// No two overlap, and each has one node.
    writes: Ranges,
    reads: Ranges,
}

impl History {
    /// Notes an access that is not empty, and adds to `earlier` the nodes that it has to follow.
    pub fn record(&mut self, node: usize, access: &Access, earlier: &mut Vec<usize>) {
        let range = (access.start, access.end);
        if !access.write {
            self.writes.overlapping(range).for_each(|(_, writer)| earlier.extend(writer));
            return self.reads.nodes(range).push(node);
        }
        self.reads.cut(range, earlier);
        // Most writes are to the very range of the last one.
        if let Some(writer) = self.writes.class(range).get_mut(&range) {
            return earlier.push(std::mem::replace(&mut writer[0], node));
        }
        self.writes.cut(range, earlier);
        self.writes.nodes(range).push(node);
    }
}

/// A start and an end.
type Range = (usize, usize);
type Nodes = BTreeMap<Range, Vec<usize>>;

/// Ranges that may overlap, by the logarithm of their length. That bounds how far back a search looks.
#[derive(Default)]
struct Ranges(BTreeMap<u32, Nodes>);

impl Ranges {
    fn class(&mut self, (start, end): Range) -> &mut Nodes {
        self.0.entry((end - start).ilog2()).or_default()
    }

    fn nodes(&mut self, range: Range) -> &mut Vec<usize> {
        self.class(range).entry(range).or_default()
    }

    fn overlapping(&self, (start, end): Range) -> impl Iterator<Item = (&Range, &Vec<usize>)> {
        let near = self.0.iter().flat_map(move |(class, ranges)| {
            let longest = usize::MAX >> (usize::BITS - 1 - class);
            ranges.range((start.saturating_sub(longest), 0)..(end, 0))
        });
        near.filter(move |((_, found_end), _)| *found_end > start)
    }

    /// Takes a range out of all that overlap it, and adds their nodes to `users`.
    fn cut(&mut self, range: Range, users: &mut Vec<usize>) {
        for found in Vec::from_iter(self.overlapping(range).map(|(found, _)| *found)) {
            let nodes = self.class(found).remove(&found).unwrap_or_default();
            users.extend(&nodes);
            for rest in [(found.0, range.0), (range.1, found.1)] {
                if rest.0 < rest.1 {
                    self.nodes(rest).extend(&nodes);
                }
            }
        }
    }
}
