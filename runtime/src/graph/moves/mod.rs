//! Checks that the edges of an instantiated graph still hold when an update moves a node's ranges.
//!
//! Any two steps that conflict are ordered, and each update that is accepted keeps it so. A check
//! therefore looks only at the ranges that the node has newly come to overlap, and of the users of
//! each only at the nearest.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;

use rustc_hash::FxHashMap;

use super::edges::Reachability;
use super::program::Program;
use crate::launch::Accesses;
use crate::order::{Access, Resource};

pub(super) struct Moves {
    /// The recorded edges of each body, by the step that holds it.
    bodies: FxHashMap<Option<usize>, Reachability>,
    /// Whether a step is ordered against all others. It may then use any range, and is left out below.
    runs_alone: Vec<bool>,
    /// The ranges in use of each resource, by the power of two that their size is at most.
    ranges: FxHashMap<Resource, BTreeMap<usize, Ranges>>,
}

/// The users of each range, by its start and its end.
type Ranges = BTreeMap<(usize, usize), Users>;

/// The steps that use one range.
#[derive(Default)]
struct Users {
    readers: BTreeSet<usize>,
    writers: BTreeSet<usize>,
}

impl Moves {
    /// No step of the program has moved yet.
    pub fn of(program: &Program) -> Self {
        let mut bodies = FxHashMap::default();
        let mut runs_alone = vec![false; program.steps.len()];
        for body in program.bodies() {
            let holder = body.start.checked_sub(1);
            let dag = program.schedule(body);
            if holder.is_none_or(|holder| runs_alone[holder]) {
                dag.bottlenecks().for_each(|step| runs_alone[step] = true);
            }
            bodies.insert(holder, Reachability::of(dag));
        }
        let mut moves = Self { bodies, runs_alone, ranges: FxHashMap::default() };
        for (index, step) in program.steps.iter().enumerate() {
            // The steps of a body are there themselves, which leaves its holder only the flag.
            let has_body = !program.body(index).is_empty();
            let flag = Accesses::from_iter(step.op.flag().map(|flag| flag.span.access(false)));
            moves.apply(index, &[], if has_body { &flag } else { &step.accesses });
        }
        moves
    }

    /// A step that no edge orders against `step` although it would conflict with these accesses,
    /// and what the two would share.
    pub fn find_conflict(
        &self,
        program: &Program,
        step: usize,
        new: &[Access],
    ) -> Option<(usize, Access)> {
        if self.runs_alone[step] {
            return None;
        }
        for (position, &access) in new.iter().enumerate() {
            // The step already follows or leads all that its old access conflicts with.
            let old = program.steps[step].accesses.get(position);
            if old == Some(&access) {
                continue;
            }
            let old = old.filter(|old| old.write || !access.write);
            for (range, users) in self.ranges_near(access) {
                let Some(shared) = access.conflict(range) else { continue };
                if old.is_some_and(|old| old.conflict(range).is_some()) {
                    continue;
                }
                let mut others = users.nearest_in_conflict(step, access.write);
                if let Some(other) = others.find(|&other| !self.are_ordered(program, step, other)) {
                    return Some((other, shared));
                }
            }
        }
        None
    }

    /// Notes that a step's accesses have changed.
    pub fn apply(&mut self, step: usize, old: &[Access], new: &[Access]) {
        if self.runs_alone[step] {
            return;
        }
        for &access in old.iter().filter(|access| !new.contains(access)) {
            let ranges = self.ranges_like(access);
            let bounds = (access.start, access.end);
            let users = ranges.entry(bounds).or_default();
            users.of_kind(access).remove(&step);
            if users.readers.is_empty() && users.writers.is_empty() {
                ranges.remove(&bounds);
            }
        }
        for &access in new.iter().filter(|access| !old.contains(access)) {
            let users = self.ranges_like(access).entry((access.start, access.end)).or_default();
            users.of_kind(access).insert(step);
        }
    }

    /// The ranges among which that of `access` is kept.
    fn ranges_like(&mut self, access: Access) -> &mut Ranges {
        let max_size = access.range().len().next_power_of_two();
        self.ranges.entry(access.resource).or_default().entry(max_size).or_default()
    }

    /// The ranges in use that may overlap `access`, and their users.
    ///
    /// Each is given as a write, which conflicts with any access that overlaps it.
    fn ranges_near(&self, access: Access) -> impl Iterator<Item = (Access, &Users)> {
        let Access { resource, .. } = access;
        let classes = self.ranges.get(&resource).into_iter().flatten();
        let near = classes.flat_map(move |(&max_size, ranges)| {
            let first_start = access.start.saturating_sub(max_size);
            ranges.range((first_start, 0)..(access.end, 0))
        });
        near.map(move |(&(start, end), users)| {
            (Access { resource, start, end, write: true }, users)
        })
    }

    /// Whether one holds the other, or edges order them, or order the steps that hold them.
    fn are_ordered(&self, program: &Program, one: usize, other: usize) -> bool {
        let steps = &program.steps;
        let with_holders = |step: usize| successors(Some(step), |&inner| steps[inner].parent);
        let earlier = one.min(other);
        let later = one.max(other);
        // Each is replaced by its member of the innermost body that has them both.
        let holds_later = |step: usize| later < steps[step].end;
        let Some(earlier) = with_holders(earlier).take_while(|&step| !holds_later(step)).last()
        else {
            return true;
        };
        let holder = steps[earlier].parent;
        let later = with_holders(later).find(|&step| steps[step].parent == holder);
        later.is_some_and(|later| self.bodies[&holder].leads(earlier, later))
    }
}

impl Users {
    fn of_kind(&mut self, access: Access) -> &mut BTreeSet<usize> {
        if access.write { &mut self.writers } else { &mut self.readers }
    }

    /// Those that `step` must be ordered against, to read or write the range.
    ///
    /// Any user beyond the nearest writer on either side is ordered through that writer.
    fn nearest_in_conflict(&self, step: usize, write: bool) -> impl Iterator<Item = usize> {
        let before = self.writers.range(..step).next_back().copied();
        let after = self.writers.range(step + 1..).next().copied();
        let between = before.unwrap_or(0)..after.unwrap_or(usize::MAX);
        let readers = write.then(|| self.readers.range(between)).into_iter().flatten();
        before.into_iter().chain(after).chain(readers.copied())
    }
}

#[cfg(test)]
mod tests;
