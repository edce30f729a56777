//! Where guarded kernels leave their faults.
//!
//! A driver context has one record for all kernels that trap, since it ends with the first of those
//! faults. Kernels that recover have one for each stream, so that a fault reaches whoever caused it.
//!
//! No driver call is made under a lock here, since a call that fails comes back to [`ruinous_fault`].

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use triple_chevron_ptx::guard::{Record, Sites};

use crate::context::{Context, Identity, WeakContexts};
use crate::driver::{self, MappedWords};
use crate::error::{Error, ErrorKind, Result};
use crate::interop::CudaStream;
use crate::stream::events::raw;
use crate::sync::lock;

type Mapped = MappedWords<{ Record::WORDS }>;

/// The records of every context that has loaded a guarded kernel.
static ALL: Mutex<Vec<Arc<Records>>> = Mutex::new(Vec::new());

/// What is needed to put one kernel's faults into words.
pub(crate) struct Explainer {
    pub name: String,
    pub sites: Sites,
}

impl Explainer {
    /// What the kernel calls itself in a record.
    #[inline]
    pub(super) fn tag(self: &Arc<Self>) -> u64 {
        Arc::as_ptr(self).addr() as u64
    }
}

/// The records of one driver context. They can be read only while that is alive.
pub(super) struct Records {
    identity: Identity,
    /// The values through which guarded kernels were loaded. Any of them keeps the context alive.
    owners: Mutex<WeakContexts>,
    trapping: Mapped,
    /// By the stream's handle.
    recovering: Mutex<BTreeMap<usize, Recovering>>,
    /// By tag.
    explainers: Mutex<HashMap<u64, Arc<Explainer>>>,
}

/// The record of one stream.
#[derive(Clone, Copy)]
struct Recovering {
    record: Mapped,
    /// How many faults have been taken from it, which tells one fault from the next.
    collected: u64,
}

/// Looks at a stream's record from the driver's callback, where no CUDA call is allowed.
pub(crate) struct Witness {
    records: Arc<Records>,
    stream: usize,
    /// The fault that was on record, and how many had been collected before it.
    seen: Option<(Record, u64)>,
    /// Keeps the faulty kernel registered, even if it is unloaded.
    explainer: Option<Arc<Explainer>>,
}

impl Witness {
    /// There is none if no kernel that recovers has been launched on the stream.
    pub fn of(stream: &CudaStream) -> Result<Option<Self>> {
        let records = Records::find(Context::of(stream.context()))?;
        let records = records.filter(|records| records.of_stream(stream).is_some());
        let stream = raw(stream).address();
        Ok(records.map(|records| Self { records, stream, seen: None, explainer: None }))
    }

    /// Notes the fault that is on record, and leaves it there.
    ///
    /// # Safety
    /// The stream's context is alive.
    pub unsafe fn look(&mut self) {
        let recovering = lock(&self.records.recovering);
        let Recovering { record, collected } = recovering[&self.stream];
        // SAFETY: the caller's promise.
        let found = Record::from_words(&unsafe { record.read() });
        if found.state == Record::WHOLE {
            self.explainer = lock(&self.records.explainers).get(&found.kernel).cloned();
            self.seen = Some((found, collected));
        }
    }

    /// Reports the fault that it saw, and collects that if it is still on the record of `stream`.
    pub fn report(&self, stream: &CudaStream) -> Result<()> {
        let Some((found, earlier)) = &self.seen else { return Ok(()) };
        self.records.collect_if(stream, |collected| collected == *earlier)?;
        Err(self.records.explain(found, ""))
    }
}

impl Records {
    pub fn find(context: &Context) -> Result<Option<Arc<Self>>> {
        let identity = context.identity()?;
        Ok(lock(&ALL).iter().find(|records| records.identity == identity).cloned())
    }

    /// Finds or makes those of a context, which is current.
    pub fn of(context: &Context) -> Result<Arc<Self>> {
        if let Some(records) = Self::find(context)? {
            return Ok(records);
        }
        let new = Self {
            identity: context.identity()?,
            owners: Mutex::new(WeakContexts::new()),
            trapping: Mapped::zeros()?,
            recovering: Mutex::default(),
            explainers: Mutex::default(),
        };
        let mut all = lock(&ALL);
        all.retain(|records| !records.identity.has_ended(&new.identity));
        let position = all.iter().position(|records| records.identity == new.identity);
        let position = position.unwrap_or_else(|| {
            all.push(Arc::new(new));
            all.len() - 1
        });
        Ok(all[position].clone())
    }

    /// Adds a kernel that has been loaded through `context`, which these records are of.
    pub fn register(&self, explainer: &Arc<Explainer>, context: &Context) {
        lock(&self.owners).insert(context);

        // SAFETY: `context` is alive.
        let is_empty = |record: &Mapped| unsafe { record.first() } == Record::EMPTY;
        let recovering = lock(&self.recovering);
        let mut explainers = lock(&self.explainers);
        // A kernel is unloaded only after its launches have ended, but its fault may still be unread.
        if is_empty(&self.trapping) && recovering.values().all(|one| is_empty(&one.record)) {
            explainers.retain(|_, explainer| Arc::strong_count(explainer) > 1);
        }
        explainers.insert(explainer.tag(), explainer.clone());
    }

    /// The address of the record for kernels that recover on a stream, or else for those that trap.
    #[inline]
    pub fn address(&self, recovering_on: Option<&CudaStream>) -> Result<u64> {
        let Some(stream) = recovering_on else {
            return Ok(self.trapping.address());
        };
        if let Some(Recovering { record, .. }) = self.of_stream(stream) {
            return Ok(record.address());
        }
        let new = Recovering { record: Mapped::zeros()?, collected: 0 };
        Ok(lock(&self.recovering).entry(raw(stream).address()).or_insert(new).record.address())
    }

    fn of_stream(&self, stream: &CudaStream) -> Option<Recovering> {
        lock(&self.recovering).get(&raw(stream).address()).copied()
    }

    /// Takes the fault that a kernel on `stream`, which is of this context, has recovered from.
    pub fn collect(&self, stream: &CudaStream) -> Result<()> {
        self.collect_if(stream, |_| true)
    }

    /// Does so only if `is_meant` accepts the number of faults that were collected before it.
    #[inline]
    fn collect_if(&self, stream: &CudaStream, is_meant: impl Fn(u64) -> bool) -> Result<()> {
        let own = self.of_stream(stream).filter(|own| is_meant(own.collected));
        let Some(Recovering { record, .. }) = own else {
            return Ok(());
        };
        // SAFETY: the stream keeps the context alive, here and below.
        if unsafe { record.first() } == Record::EMPTY || raw(stream).is_capturing()? {
            return Ok(());
        }
        // The record must stay until no thread can be waiting for the one that has exited.
        raw(stream).synchronize()?;
        let mut recovering = lock(&self.recovering);
        let own = recovering.get_mut(&raw(stream).address()).expect("no record is removed");
        // SAFETY: as above.
        let found = Record::from_words(&unsafe { record.read() });
        // Another thread may have taken the fault, and even launched a kernel that writes the next.
        if found.state != Record::WHOLE || !is_meant(own.collected) {
            return Ok(());
        }
        let error = self.explain(&found, "");
        // SAFETY: as above.
        unsafe { record.set_first(Record::EMPTY) };
        own.collected += 1;
        Err(error)
    }

    fn explain(&self, record: &Record, advice: &str) -> Error {
        let explainer = lock(&self.explainers).get(&record.kernel).cloned();
        let explained = explainer.and_then(|one| Some((one.sites.explain(record)?, one)));
        let Some((fault, explainer)) = explained else {
            let message = format!("a guarded kernel failed, and its record is damaged{advice}");
            return Error::new(ErrorKind::Fault, message);
        };
        let error = Error::new(ErrorKind::Fault, format!("{fault}{advice}"));
        error.with_source(fault).in_kernel(&explainer.name)
    }

    fn ruinous_fault(&self) -> Option<Error> {
        const ADVICE: &str = ". The context is ruined: restart the process. \
                              With `guard(recover)`, a kernel's fault leaves it usable";
        let _alive = lock(&self.owners).living().next()?;
        // SAFETY: the context is alive.
        let record = Record::from_words(&unsafe { self.trapping.read() });
        (record.state == Record::WHOLE).then(|| self.explain(&record, ADVICE))
    }
}

/// The fault with which a guarded kernel has ruined this thread's context, or any if it has none.
pub(crate) fn ruinous_fault() -> Option<Error> {
    let current = driver::context::current_address();
    let all = lock(&ALL).clone();
    let is_meant = |records: &&Arc<Records>| current.is_none_or(|at| records.identity.is_at(at));
    all.iter().rev().filter(is_meant).find_map(|records| records.ruinous_fault())
}
