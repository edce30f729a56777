//! Orders the uses of memory that cudarc's events miss.
//!
//! A module's variables have no events. A buffer's readers share one, and cudarc's own calls record
//! it without regard to earlier readers. So each such use is noted with an event of our own.

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard};

use smallvec::SmallVec;

use super::events::{is_opted_out, raw};
use super::{Access, InFlight, Order, Resource, Usage, deferred};
use crate::driver::PerDriverContext;
use crate::error::Result;
use crate::interop::CudaStream;
use crate::sync::lock;

/// The noted uses in one driver context.
#[derive(Default)]
pub(super) struct Ledger {
    /// Until it is set, a program pays nothing but a look at it.
    is_in_use: AtomicBool,
    entries: Mutex<Entries>,
}

#[derive(Default)]
struct Entries {
    uses: InFlight<Access>,
    /// The handles of the streams whose buffers another stream has written. Only these note the reads
    /// of their own buffers, so that streams which keep to their own pay nothing.
    shared_homes: HashSet<usize>,
}

impl Order<'_> {
    /// Orders `work` against all other uses of these variables in the context.
    #[inline]
    pub fn sharing<T>(&self, variables: &[Access], work: impl FnOnce() -> Result<T>) -> Result<T> {
        if variables.is_empty() {
            return work();
        }
        self.follow(variables)?;
        let outcome = work();
        let noted = if is_opted_out(self.stream) { Ok(()) } else { self.note(variables) };
        outcome.and_then(|value| noted.map(|()| value))
    }

    /// Makes the stream wait for the uses of these variables that conflict. Only reads are ever deferred.
    pub fn follow(&self, variables: &[Access]) -> Result<()> {
        if variables.iter().any(|access| access.write) {
            deferred::submit_all(self.context())?;
        }
        if self.is_capturing()? { Ok(()) } else { Ledger::of(self)?.lock().follow(self, variables) }
    }

    /// Makes the stream, which is not being captured, wait for the noted reads of a buffer of `home`.
    pub fn follow_reads(&self, home: &CudaStream, address: u64, size: usize) -> Result<()> {
        Ledger::of(self)?.follow_reads(self, home, Access::memory(address, size, Usage::Write))
    }

    /// Notes that the stream's work so far uses these variables.
    pub fn note(&self, variables: &[Access]) -> Result<()> {
        if variables.is_empty() || self.is_capturing()? {
            return Ok(());
        }
        let mut entries = Ledger::of(self)?.lock();
        variables.iter().try_for_each(|&access| entries.uses.push(self, access))
    }
}

/// Its methods expect a stream that is not being captured.
impl Ledger {
    #[inline]
    pub fn of<'s>(order: &Order<'s>) -> Result<&'s Arc<Self>> {
        static ALL: PerDriverContext<Ledger> = PerDriverContext::new();
        ALL.get(order.context(), || Ok(Self::default()))
    }

    /// Notes that the stream's work so far reads a buffer of `home`.
    #[inline]
    pub fn note_read(&self, order: &Order<'_>, home: &CudaStream, read: Access) -> Result<()> {
        let Some(mut entries) = self.lock_for(order, home) else { return Ok(()) };
        let is_away = raw(home) != order.raw();
        if is_away || entries.shared_homes.contains(&raw(home).address()) {
            entries.uses.push(order, read)?;
        }
        Ok(())
    }

    /// Makes the stream wait for the reads of a buffer of `home` that it is about to write.
    #[inline]
    pub fn follow_reads(&self, order: &Order<'_>, home: &CudaStream, write: Access) -> Result<()> {
        let Some(mut entries) = self.lock_for(order, home) else { return Ok(()) };
        let handle = raw(home).address();
        let buffers = Resource::BuffersOf(handle);
        if raw(home) != order.raw() && !entries.shared_homes.contains(&handle) {
            // One entry stands for all the reads that the home has not noted.
            let home = Order::in_turn(home)?;
            if home.can_record()? {
                entries.uses.push(&home, Access::whole(buffers, Usage::Read))?;
                entries.shared_homes.insert(handle);
            }
        }
        entries.follow(order, &[write, Access::exclusive(buffers)])
    }

    /// The entries, unless no buffer has been used away from its home yet, nor is now.
    #[inline]
    fn lock_for(&self, order: &Order<'_>, home: &CudaStream) -> Option<MutexGuard<'_, Entries>> {
        if raw(home) != order.raw() {
            self.is_in_use.store(true, SeqCst);
        }
        self.is_in_use.load(SeqCst).then(|| self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, Entries> {
        lock(&self.entries)
    }
}

impl Entries {
    /// Waits for the last conflicting use on each other stream.
    fn follow(&mut self, order: &Order<'_>, accesses: &[Access]) -> Result<()> {
        self.uses.count_search()?;
        let mut followed = SmallVec::<[u64; 8]>::from_slice(&[order.id()?]);
        for entry in self.uses.newest_first() {
            let conflicts = accesses.iter().any(|access| access.conflict(entry.value).is_some());
            if conflicts && !followed.contains(&entry.stream) {
                order.raw().wait(entry.event)?;
                followed.push(entry.stream);
            }
        }
        Ok(())
    }
}
