//! Vector clocks: which operations are known to come before which.
//!
//! Operations are dealt into lanes, such that each one in a lane follows the one before. A lane is
//! not tied to a stream: an operation continues any lane whose end it follows. So clocks stay as
//! short as the program is parallel, however many streams come and go.

/// The position of one operation: its lane, and how many that lane has had with it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tick {
    pub lane: usize,
    pub count: u64,
}

/// A set of operations that holds the predecessors of its members: the last one of each lane.
#[derive(Clone, Debug, Default)]
pub struct Clock(Vec<Tick>);

impl Clock {
    pub fn covers(&self, tick: Tick) -> bool {
        self.search(tick.lane).is_ok_and(|index| self.0[index].count >= tick.count)
    }

    pub fn covers_all(&self, other: &Self) -> bool {
        other.0.iter().all(|&tick| self.covers(tick))
    }

    pub fn add(&mut self, tick: Tick) {
        match self.search(tick.lane) {
            Ok(index) => self.0[index].count = self.0[index].count.max(tick.count),
            Err(index) => self.0.insert(index, tick),
        }
    }

    pub fn join(&mut self, other: &Self) {
        let mut index = 0;
        for &tick in &other.0 {
            while index < self.0.len() && self.0[index].lane < tick.lane {
                index += 1;
            }
            match self.0.get_mut(index) {
                Some(own) if own.lane == tick.lane => own.count = own.count.max(tick.count),
                _ => self.0.insert(index, tick),
            }
        }
    }

    fn search(&self, lane: usize) -> Result<usize, usize> {
        self.0.binary_search_by_key(&lane, |tick| tick.lane)
    }
}

/// How many operations each lane has had.
#[derive(Default)]
pub struct Lanes(Vec<u64>);

impl Lanes {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Gives the tick of an operation that follows `after`.
    pub fn assign(&mut self, after: &Clock) -> Tick {
        let open = after.0.iter().find(|tick| self.0[tick.lane] == tick.count);
        let lane = open.map_or(self.0.len(), |tick| tick.lane);
        if open.is_none() {
            self.0.push(0);
        }
        self.0[lane] += 1;
        Tick { lane, count: self.0[lane] }
    }
}

/// The position of an operation, or of one node of a graph's launch. Nodes have lanes of their own,
/// which mean something only within that launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub operation: Tick,
    pub node: Option<Tick>,
}

/// The lane of an operation, and that of its node. Each stamp in it follows those before.
pub type StampLane = (usize, Option<usize>);

impl Stamp {
    pub fn lane(self) -> StampLane {
        (self.operation.lane, self.node.map(|node| node.lane))
    }

    /// Whether it is `other`, or comes before that in its lane.
    pub fn leads_up_to(self, other: Self) -> bool {
        let position = |stamp: Self| (stamp.operation.count, stamp.node.map(|node| node.count));
        self.lane() == other.lane() && position(self) <= position(other)
    }
}

/// What is running now, and what is ordered before it.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    pub stamp: Stamp,
    /// The operations that come first.
    pub after: &'a Clock,
    /// The nodes of the same launch that come first.
    pub after_nodes: &'a Clock,
    /// Kernels that come first but may still be running, since this one starts early and never waits.
    pub overlapped: &'a [Stamp],
}

impl Moment<'_> {
    pub fn follows(&self, earlier: Stamp) -> bool {
        let comes_first = match earlier.operation == self.stamp.operation {
            true => {
                earlier == self.stamp || earlier.node.is_some_and(|n| self.after_nodes.covers(n))
            }
            false => self.after.covers(earlier.operation),
        };
        comes_first && !self.overlapped.contains(&earlier)
    }
}

#[test]
fn clocks_agree_with_reachability() {
    const OPERATIONS: usize = 100;
    let mut random = fastrand::Rng::with_seed(1);
    let mut lanes = Lanes::default();
    let mut assigned: Vec<(Tick, Clock, u128)> = Vec::new();
    for index in 0..OPERATIONS {
        let mut clock = Clock::default();
        let mut ancestors = 0;
        for _ in 0..random.usize(..4).min(index) {
            let (_, earlier, its_ancestors) =
                &assigned[random.usize(index.saturating_sub(9)..index)];
            clock.join(earlier);
            ancestors |= its_ancestors;
        }
        for (earlier, (tick, ..)) in assigned.iter().enumerate() {
            assert_eq!(clock.covers(*tick), ancestors >> earlier & 1 == 1);
        }
        let tick = lanes.assign(&clock);
        clock.add(tick);
        assigned.push((tick, clock, ancestors | 1 << index));
    }
    assert!(lanes.0.len() < OPERATIONS / 2);
}
