//! Launches that a queue has not yet given to their stream, and that go before other work there.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, Weak};

use smallvec::SmallVec;

use super::Order;
use super::events::{StreamKey, key};
use crate::driver::Context;
use crate::error::Result;
use crate::interop::CudaStream;
use crate::small;
use crate::sync::lock;

/// A stream has several only while an old queue of it is being dropped.
type Entries = BTreeMap<StreamKey, Vec<Entry>>;

static ALL: Mutex<Entries> = Mutex::new(BTreeMap::new());

/// How many of them have launches pending.
static PENDING: AtomicUsize = AtomicUsize::new(0);

/// Why a [`Queue`](crate::Queue) submitted its pending launches before their batch was complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Flush {
    /// The program has flushed the queue, or has waited for it.
    Wait,
    /// A buffer has gone to cudarc or to another library, as for a copy or a cuBLAS call.
    ExternalUse,
    /// A call in [`Queue::capture`](crate::Queue::capture) was made at once, or was captured.
    Call,
    /// A launch was not deferred, or the stream has got other work, such as a replay.
    Launch,
    /// Memory was freed that a pending launch uses.
    Free,
    /// A module's variable was read or may have been written, or a module was unloaded.
    Module,
}

/// The deferred launches of one stream.
pub(crate) trait Deferred: Send + Sync {
    fn stream(&self) -> &CudaStream;

    fn has_launches(&self) -> &PendingFlag;

    /// Gives the launches to the stream. A failure is not the caller's, and is kept for their owner.
    fn submit(&self, order: &Order<'_>, cause: Flush);

    /// Reports a failure that was kept, once.
    fn take_failure(&self) -> Result<()>;

    /// Drops all that refers to the kernels of the module with this id.
    fn forget_module(&self, module: usize);
}

struct Entry {
    deferred: Arc<dyn Deferred>,
    /// Their queue, which removes the entry once it has submitted the last of them.
    queue: Weak<dyn Any + Send + Sync>,
}

impl Entry {
    fn queue<Q: Any + Send + Sync>(&self) -> Option<Arc<Q>> {
        self.queue.upgrade()?.downcast().ok()
    }
}

/// Whether launches are pending. Its owner changes it under a lock.
#[derive(Default)]
pub(crate) struct PendingFlag(AtomicBool);

impl PendingFlag {
    #[inline]
    pub fn set(&self, is_pending: bool) {
        if self.0.load(Acquire) != is_pending {
            self.0.store(is_pending, Release);
            if is_pending {
                PENDING.fetch_add(1, Release)
            } else {
                PENDING.fetch_sub(1, Release)
            };
        }
    }
}

/// The queue of the stream of `deferred`. If there is none, `make` gives one that owns `deferred`.
pub(crate) fn find_or_register<Q: Any + Send + Sync>(
    deferred: Arc<dyn Deferred>,
    make: impl FnOnce() -> Q,
) -> Arc<Q> {
    let mut all = lock(&ALL);
    let entries = all.entry(key(deferred.stream())).or_default();
    entries.iter().find_map(Entry::queue).unwrap_or_else(|| {
        let queue = Arc::new(make());
        entries.push(Entry { deferred, queue: Arc::<Q>::downgrade(&queue) });
        queue
    })
}

pub(crate) fn unregister(deferred: &dyn Deferred) {
    let mut all = lock(&ALL);
    let stream = key(deferred.stream());
    let entries = all.entry(stream).or_default();
    entries.retain(|one| !std::ptr::addr_eq(Arc::as_ptr(&one.deferred), deferred));
    if entries.is_empty() {
        all.remove(&stream);
    }
}

/// The queues of the context, which is current.
pub(crate) fn queues_in<Q: Any + Send + Sync>(context: &Context) -> Vec<Arc<Q>> {
    let all = lock(&ALL);
    entries_in(&all, context).filter_map(Entry::queue).collect()
}

pub(super) fn exists_for(stream: &CudaStream) -> bool {
    lock(&ALL).contains_key(&key(stream))
}

/// Submits the launches that are pending for a stream, whose context is current.
///
/// Another thread may just have done so, and so the caller takes its turn only afterwards.
#[inline(always)]
pub(super) fn submit(stream: &CudaStream, cause: Flush) -> Result<()> {
    if PENDING.load(Acquire) == 0 {
        return Ok(());
    }
    submit_those(of_stream(stream), cause)
}

/// Submits those of all streams of the context, which is current.
pub(crate) fn submit_all(context: &Context) -> Result<()> {
    submit_those(in_context(context), Flush::Module)
}

#[inline(never)]
fn submit_those(found: Found, cause: Flush) -> Result<()> {
    for deferred in found.iter().filter(|one| one.has_launches().0.load(Acquire)) {
        deferred.submit(&Order::in_turn(deferred.stream())?, cause);
    }
    Ok(())
}

/// Reports that the driver has refused one of a stream's launches, once.
pub(crate) fn take_failure(stream: &CudaStream) -> Result<()> {
    of_stream(stream).iter().try_for_each(|one| one.take_failure())
}

/// Comes before a module is unloaded from a context, and makes that current.
pub(crate) fn release_module(context: &Context, module: usize) -> Result<()> {
    context.bind_for_cleanup()?;
    submit_all(context)?;
    in_context(context).iter().for_each(|deferred| deferred.forget_module(module));
    Ok(())
}

/// Its holder may become the last owner of one, and dropping that makes its context current. So all
/// are of the holder's context.
type Found = SmallVec<[Arc<dyn Deferred>; 4]>;

#[inline(never)]
fn of_stream(stream: &CudaStream) -> Found {
    let all = lock(&ALL);
    small::collect(all.get(&key(stream)).into_iter().flatten().map(|one| one.deferred.clone()))
}

fn in_context(context: &Context) -> Found {
    entries_in(&lock(&ALL), context).map(|one| one.deferred.clone()).collect()
}

fn entries_in<'a>(all: &'a Entries, context: &'a Context) -> impl Iterator<Item = &'a Entry> {
    let is_in = |one: &&Entry| Context::of(one.deferred.stream().context()).raw() == context.raw();
    all.values().flatten().filter(is_in)
}
