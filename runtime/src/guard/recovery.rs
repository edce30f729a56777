//! Brings each fault of a kernel with `guard(recover)` to the stream that has launched it.
//!
//! A launch leases a record, and its stream watches that record. Every wait looks at what its stream
//! watches. Streams go by their ids, since the driver reuses their handles and never says when one has
//! gone. A record is used again once no lease of it is left.
//!
//! A fault also spoils what is computed from its kernel's results. So a stream inherits the watches of
//! another when it uses memory or variables that the other has written and not yet waited for.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard};

use rangemap::RangeMap;

use super::record::{Outcome, Record};
use crate::driver::{PerDriverContext, Stream, allocation_id};
use crate::error::Result;
use crate::order::{Access, Hold, InFlight, Order, Resource};
use crate::sync::lock;

/// How many streams can have a fault that nobody has collected. Beyond that, the oldest are forgotten.
const MAX_FAULTY_STREAMS: usize = 1 << 16;

/// A sweep comes when the writes and watchers have doubled since the last, and are at least so many.
const MIN_TO_SWEEP: usize = 64;

/// Until some context has a record, launches pay nothing but a look at this.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

/// Orders the events of one [`Recovery`].
type Time = u64;

/// The records of one driver context, and who watches them.
#[derive(Default)]
struct Recovery {
    leased: Vec<Arc<Record>>,
    free: Vec<Arc<Record>>,
    watchers: BTreeMap<Watcher, Watched>,
    launches: InFlight<Hold>,
    /// The last writes of the streams that had launches to watch.
    writes: RangeMap<(Resource, usize), Write>,
    /// How many writes and watchers the last sweep has left.
    survivors: usize,
    /// How many records it has left leased.
    busy_records: usize,
    now: Time,
}

#[derive(Clone, PartialEq, Eq)]
struct Write {
    writer: Watcher,
    at: Time,
    /// The address may since have gone to another allocation.
    allocation: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Watcher {
    /// A stream, by its id.
    Stream(u64),
    /// The graphs that were captured from the stream with this handle. A captured stream has no id.
    Captures(usize),
    /// Those from the per-thread stream of the thread with this number, which they cannot leave.
    ThreadCaptures(u64),
}

#[derive(Default)]
struct Watched {
    /// The record that the stream's next launch gets.
    open: Option<Arc<Record>>,
    watches: Vec<Watch>,
    /// Its work up to this time has ended, and its faults have been reported.
    waited_at: Time,
}

#[derive(Clone)]
struct Watch {
    record: Arc<Record>,
    outcome: Outcome,
    /// When the watcher first, and last, got work that depends on the record.
    first_at: Time,
    last_at: Time,
    /// Whether it comes from another stream, whose kernels may still be using the record.
    is_inherited: bool,
}

/// The right to give a record to launches.
#[derive(Clone)]
pub(crate) struct Lease {
    record: Arc<Record>,
    hold: Hold,
}

/// What a stream was watching at some point.
#[derive(Default)]
pub(crate) struct Watches {
    all: Vec<(Watcher, Watch)>,
    at: Time,
}

impl Recovery {
    fn of<'s>(order: &Order<'s>) -> Result<MutexGuard<'s, Self>> {
        static ALL: PerDriverContext<Mutex<Recovery>> = PerDriverContext::new();
        Ok(lock(ALL.get(order.context(), || Ok(Mutex::default()))?))
    }

    fn take_record(&mut self, order: &Order<'_>) -> Result<Arc<Record>> {
        IS_IN_USE.store(true, Relaxed);
        // A sweep asks about each busy record, so it waits until there are twice as many.
        if self.free.is_empty() && self.leased.len() >= 2 * self.busy_records {
            self.sweep()?;
        }
        let record = self.free.pop().map_or_else(|| Record::for_recovery(order.context()), Ok)?;
        self.leased.push(record.clone());
        Ok(record)
    }

    /// Frees the records that no work can write, and forgets what can no longer lead to a fault.
    fn sweep(&mut self) -> Result<()> {
        self.launches.retire()?;
        for record in self.leased.extract_if(.., |record| !record.writers.any()) {
            record.reset(&record.read());
            self.free.push(record);
        }
        self.busy_records = self.leased.len();
        self.watchers.retain(|_, Watched { open, watches, .. }| {
            open.take_if(|open| !open.writers.any());
            watches.retain(|watch| !matches!(watch.outcome.get(), Some(Ok(()))));
            open.is_some() || !watches.is_empty()
        });
        while self.watchers.len() > MAX_FAULTY_STREAMS + self.leased.len() {
            self.watchers.pop_first();
        }
        let is_in_doubt = |(_, write): &(_, Write)| {
            self.watchers.get(&write.writer).is_some_and(|one| one.behind(write).next().is_some())
        };
        self.writes = std::mem::take(&mut self.writes).into_iter().filter(is_in_doubt).collect();
        self.survivors = self.len();
        Ok(())
    }

    fn len(&self) -> usize {
        self.writes.len() + self.watchers.len()
    }

    fn tick(&mut self) -> Time {
        self.now += 1;
        self.now
    }

    fn watch(&mut self, watcher: Watcher, record: &Arc<Record>) {
        let now = self.tick();
        let outcome = record.read();
        let record = record.clone();
        let watch = Watch { record, outcome, first_at: now, last_at: now, is_inherited: false };
        self.watchers.entry(watcher).or_default().add(watch);
    }

    /// Gives `heir` the watches that other streams had when they wrote this memory.
    fn inherit(&mut self, heir: Watcher, access: Access) -> Result<()> {
        let now = self.tick();
        let mut inherited = Vec::new();
        for (_, write) in self.writes.overlapping(span(access)) {
            let Some(writer) = self.watchers.get_mut(&write.writer) else { continue };
            let is_in_doubt = write.writer != heir && writer.behind(write).next().is_some();
            if is_in_doubt && write.allocation == allocation_of(access)? {
                // The writer's later faults are none of the heir's, so they go to another record.
                writer.open = None;
                inherited.extend(writer.behind(write).cloned());
            }
        }
        for watch in inherited {
            let watch = Watch { first_at: now, last_at: now, is_inherited: true, ..watch };
            self.watchers.entry(heir).or_default().add(watch);
        }
        Ok(())
    }
}

impl Watched {
    fn add(&mut self, new: Watch) {
        match self.watches.iter_mut().find(|old| Arc::ptr_eq(&old.outcome, &new.outcome)) {
            Some(old) => old.last_at = new.last_at,
            None => self.watches.push(new),
        }
    }

    /// The watches of the work that has not been waited for.
    fn in_doubt(&self) -> impl Iterator<Item = &Watch> {
        self.watches.iter().filter(|watch| watch.last_at > self.waited_at)
    }

    /// Those of them that one of its writes depends on.
    fn behind(&self, write: &Write) -> impl Iterator<Item = &Watch> {
        self.in_doubt().filter(|watch| self.waited_at < write.at && watch.first_at < write.at)
    }
}

fn span(access: Access) -> Range<(Resource, usize)> {
    (access.resource, access.start)..(access.resource, access.end)
}

/// A module's id is never used again, so only memory needs telling apart.
fn allocation_of(access: Access) -> Result<u64> {
    if access.resource == Resource::Memory { allocation_id(access.start as u64) } else { Ok(0) }
}

/// Keeps faults from the new owner of memory that the driver has not allocated anew.
#[inline]
pub(crate) fn forget_writes(order: &Order<'_>, memory: Access) -> Result<()> {
    if is_recovering() {
        Recovery::of(order)?.writes.remove(span(memory));
    }
    Ok(())
}

/// Whether any kernel with `guard(recover)` has been launched or recorded.
#[inline]
pub(crate) fn is_recovering() -> bool {
    IS_IN_USE.load(Relaxed)
}

/// Lets faults follow the data, through work on the stream that uses this memory or these variables.
pub(crate) fn pass_faults_on(
    order: &Order<'_>,
    accesses: impl IntoIterator<Item = Access, IntoIter: Clone>,
) -> Result<()> {
    if !is_recovering() || order.is_capturing()? {
        return Ok(());
    }
    let stream = Watcher::of(order)?;
    let mut recovery = Recovery::of(order)?;
    if recovery.len() >= MIN_TO_SWEEP.max(2 * recovery.survivors) {
        recovery.sweep()?;
    }
    let accesses = accesses.into_iter().filter(|access| access.start < access.end);
    accesses.clone().try_for_each(|access| recovery.inherit(stream, access))?;
    if recovery.watchers.get(&stream).is_none_or(|watched| watched.in_doubt().next().is_none()) {
        return Ok(());
    }
    let at = recovery.tick();
    for access in accesses.filter(|access| access.write) {
        let allocation = allocation_of(access)?;
        recovery.writes.insert(span(access), Write { writer: stream, at, allocation });
    }
    Ok(())
}

impl Watcher {
    fn of(order: &Order<'_>) -> Result<Self> {
        if order.is_capturing()? {
            return Ok(Self::of_captures(order.raw()));
        }
        order.id().map(Self::Stream)
    }

    fn of_captures(stream: Stream<'_>) -> Self {
        static THREADS: AtomicU64 = AtomicU64::new(0);
        thread_local!(static THREAD: u64 = THREADS.fetch_add(1, Relaxed));
        if stream == Stream::PER_THREAD {
            return Self::ThreadCaptures(THREAD.with(|&number| number));
        }
        Self::Captures(stream.address())
    }
}

impl Lease {
    /// For a launch on a stream. It fails with a fault of earlier ones, which it collects.
    pub fn for_stream(order: &Order<'_>) -> Result<Self> {
        Watches::of(order)?.collect_early(order)?;
        let watcher = Watcher::of(order)?;
        let mut recovery = Recovery::of(order)?;
        let open = recovery.watchers.get(&watcher).and_then(|watched| watched.open.clone());
        let record = open.map_or_else(|| recovery.take_record(order), Ok)?;
        recovery.watch(watcher, &record);
        recovery.watchers.entry(watcher).or_default().open = Some(record.clone());
        Ok(Self { hold: record.writers.add(), record })
    }

    /// For a graph's nodes. Each replay calls [`watch`](Self::watch).
    pub fn for_graph(order: &Order<'_>) -> Result<Self> {
        let mut recovery = Recovery::of(order)?;
        let record = recovery.take_record(order)?;
        Ok(Self { hold: record.writers.add(), record })
    }

    #[inline]
    pub fn address(&self) -> u64 {
        self.record.address()
    }

    /// Fails with the fault that is on record, and leaves it there.
    pub fn check(&self) -> Result<()> {
        self.record.read().get().cloned().unwrap_or(Ok(()))
    }

    /// Has a stream watch the record. It fails as [`for_stream`](Self::for_stream) does.
    pub fn watch(&self, order: &Order<'_>) -> Result<()> {
        Watches::of(order)?.collect_early(order)?;
        let watcher = Watcher::of(order)?;
        Recovery::of(order)?.watch(watcher, &self.record);
        Ok(())
    }

    /// Keeps the lease until the work that has just been enqueued with it has ended.
    pub fn extend(&self, order: &Order<'_>) -> Result<()> {
        if self.record.writers.add_if_captured(order)? {
            return Ok(());
        }
        Recovery::of(order)?.launches.push(order, self.hold.clone())
    }
}

impl Watches {
    pub fn of(order: &Order<'_>) -> Result<Self> {
        if !is_recovering() || order.is_capturing()? {
            return Ok(Self::default());
        }
        let watchers = [Watcher::of(order)?, Watcher::of_captures(order.raw())];
        let recovery = Recovery::of(order)?;
        let watches_of = |watcher| {
            let watches = recovery.watchers.get(&watcher).into_iter().flat_map(|one| &one.watches);
            watches.map(move |watch| (watcher, watch.clone()))
        };
        Ok(Self { all: watchers.into_iter().flat_map(watches_of).collect(), at: recovery.now })
    }

    /// Like [`of`](Self::of), and gives the stream's later launches another record.
    pub fn so_far(order: &Order<'_>) -> Result<Self> {
        let watches = Self::of(order)?;
        if let Some(&(watcher @ Watcher::Stream(_), _)) = watches.all.first() {
            Recovery::of(order)?.watchers.entry(watcher).and_modify(|watched| watched.open = None);
        }
        Ok(watches)
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Fails with the first fault that is on record, and leaves it there.
    pub fn check(&self) -> Result<()> {
        self.all.iter().try_for_each(|(_, watch)| watch.check())
    }

    /// Like [`collect`](Self::collect), for work that may not have ended. It waits if there is a fault.
    fn collect_early(&self, order: &Order<'_>) -> Result<()> {
        if self.check().is_ok() {
            return Ok(());
        }
        self.collect(order)
    }

    /// Like [`check`](Self::check) once the work has ended, but later waits no longer report these faults.
    pub fn collect(&self, order: &Order<'_>) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let outcome = self.check();
        if outcome.is_err() {
            // A record must stay until no thread can be waiting to see it.
            order.synchronize()?;
        }
        let mut recovery = Recovery::of(order)?;
        for (watcher, seen) in &self.all {
            let Some(watched) = recovery.watchers.get_mut(watcher) else { continue };
            watched.waited_at = watched.waited_at.max(self.at);
            let is_reported = outcome.is_err() && seen.check().is_err();
            if !is_reported && !seen.is_inherited {
                continue;
            }
            // Work that came later has bad results too, and no fault of its own on record.
            let is_same = |watch: &mut Watch| {
                Arc::ptr_eq(&watch.outcome, &seen.outcome) && watch.last_at == seen.last_at
            };
            let is_removed = watched.watches.extract_if(.., is_same).count() > 0;
            if is_removed && !seen.is_inherited && seen.record.reset(&seen.outcome) {
                recovery.watch(*watcher, &seen.record);
            }
        }
        outcome
    }
}

impl Watch {
    fn check(&self) -> Result<()> {
        self.record.read();
        self.outcome.get().cloned().unwrap_or(Ok(()))
    }
}
