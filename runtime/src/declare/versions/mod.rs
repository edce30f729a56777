//! The versions of a `specialize` kernel, each compiled for some of its launches' values.
//!
//! A launch becomes a list of words, as [`fields`] lays them out. It runs a version only if those
//! match that version's pattern, which is all that the compiler was told. The [`policy`] says which
//! patterns get a version, and [`background`] compiles them.
//!
//! A version stays for as long as its module does: unloading would wait for all kernels, and a
//! captured graph may have it.

mod background;
pub(crate) mod fields;
mod policy;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, Weak};

pub use background::wait_for_versions;
use fields::Fields;
pub(crate) use policy::MIN_THREADS;
use policy::{MAX_VERSIONS, Pattern, Policy};

use super::function::{Code, Function, Overlap, Recipe};
use super::signature::Declaration;
use crate::driver::{Context, Geometry, relax_capture, volume};
use crate::error::{ErrorKind, Result, bail};
use crate::guard::Plan;
use crate::interop::CudaContext;
use crate::module::{self, WeakModule};

/// Of the launches of a version that leaves values open, one in this many is shown to the policy, in
/// case those have settled. A prime does not fall into step with a program's loops.
const SAMPLING: u64 = 37;

/// The versions of one general kernel. It keeps neither the module nor the context alive.
pub(crate) struct Versions {
    pub fields: Fields,
    /// In the order in which they were asked for. Launches read them without a lock.
    all: [OnceLock<Version>; MAX_VERSIONS],
    policy: Mutex<Policy>,
    general: General,
}

/// What the general kernel was loaded from, and what a version must have in common with it.
struct General {
    module: WeakModule,
    context: Weak<CudaContext>,
    declaration: Declaration,
    plan: Option<Plan>,
    overlap: Overlap,
    overlaps: bool,
    copies_arrays: bool,
}

struct Version {
    pattern: Pattern,
    open_count: usize,
    /// The kernel, or why there is none, once the compiler has finished.
    function: OnceLock<Result<Arc<Function>, String>>,
    launches: AtomicU64,
}

impl Versions {
    /// `general` was loaded from `recipe`.
    pub(super) fn new(recipe: Recipe<'_>, general: &Function) -> Self {
        background::prepare();
        let Recipe { module, declaration, context, overlap, plan } = recipe;
        let params = declaration.params.unwrap_or_default();
        Self {
            fields: Fields::new(params, plan.is_some(), !general.copies_arrays),
            all: Default::default(),
            policy: Mutex::default(),
            general: General {
                module: module.downgrade(),
                context: Arc::downgrade(context),
                declaration: declaration.clone(),
                plan,
                overlap,
                overlaps: general.overlap,
                copies_arrays: general.copies_arrays,
            },
        }
    }

    /// Counts a large launch, and gives the version that is to run it, if one is ready.
    ///
    /// The context is current. The launch is within the general kernel's limits.
    #[inline(always)]
    pub fn choose(self: &Arc<Self>, words: &[u64], geometry: &Geometry) -> Option<&Arc<Function>> {
        let best = self.best(words).filter(|(_, function)| can_run(function, geometry));
        let Some((version, function)) = best else {
            self.observe(words, geometry);
            return None;
        };
        let launches = version.launches.fetch_add(1, Relaxed);
        if version.open_count > 0 && launches % SAMPLING == 0 {
            self.observe(words, geometry);
        }
        Some(function)
    }

    pub(super) fn report(&self) -> impl Iterator<Item = module::KernelVersion> {
        self.iter().map(|version| {
            let outcome = version.function.get();
            module::KernelVersion {
                values: self.fields.describe(&version.pattern),
                launches: version.launches.load(Relaxed),
                registers: outcome.and_then(|one| Some(one.as_ref().ok()?.limits.registers)),
                resident_blocks: outcome.and_then(|one| one.as_ref().ok()?.resident_blocks),
                failure: outcome.and_then(|one| one.as_ref().err().cloned()),
            }
        })
    }

    #[inline]
    fn iter(&self) -> impl Iterator<Item = &Version> {
        self.all.iter().map_while(OnceLock::get)
    }

    /// Of the versions that are ready and match, the one that leaves the fewest values open.
    #[inline(always)]
    fn best(&self, words: &[u64]) -> Option<(&Version, &Arc<Function>)> {
        let mut best: Option<(&Version, _)> = None;
        for version in self.iter() {
            if let Some(Ok(function)) = version.function.get()
                && best.is_none_or(|(other, _)| version.open_count < other.open_count)
                && version.pattern.matches(words)
            {
                best = Some((version, function));
            }
        }
        best
    }

    #[inline(never)]
    fn observe(self: &Arc<Self>, words: &[u64], geometry: &Geometry) {
        // If another thread is at it, this launch goes uncounted rather than wait.
        let Ok(mut policy) = self.policy.try_lock() else { return };
        let Some(pattern) = policy.observe(words, geometry.threads()) else { return };
        let index = self.iter().count();
        let version = self.all[index].get_or_init(|| Version {
            open_count: pattern.open_count(),
            pattern,
            function: OnceLock::new(),
            launches: AtomicU64::new(0),
        });
        let versions = Arc::downgrade(self);
        let work = move || versions.upgrade().iter().for_each(|versions| versions.compile(index));
        if let Err(error) = background::spawn(work) {
            _ = version.function.set(Err(format!("no thread could be started: {error}")));
        }
    }

    fn compile(&self, index: usize) {
        let Some(version) = self.all[index].get() else { return };
        let outcome = self.load(&version.pattern).map(Arc::new).map_err(|error| {
            // To print a fault would count as the program's having seen it.
            if error.is(ErrorKind::Fault) {
                "a kernel has failed".into()
            } else {
                error.to_string()
            }
        });
        _ = version.function.set(outcome);
    }

    fn load(&self, pattern: &Pattern) -> Result<Function> {
        let General { ref declaration, overlap, overlaps, copies_arrays, .. } = self.general;
        let Some((context, module)) =
            self.general.context.upgrade().zip(self.general.module.upgrade())
        else {
            bail!(Load, "its context or its module has been dropped")
        };
        let context = Context::of(&context);
        // A failure that cudarc has kept is for the program's own next call.
        context.bind_for_cleanup()?;
        let plan = self.general.plan.clone();
        let recipe = Recipe { module: &module, declaration, context, overlap, plan };
        let known = self.fields.known(pattern, !copies_arrays);
        let function = relax_capture(|| Function::new(&recipe, Some(known)))?;
        if function.overlap != overlaps || function.copies_arrays != copies_arrays {
            bail!(Unsupported, "it would have to be launched differently from the general kernel");
        }
        Ok(function)
    }
}

/// A version can need more registers than the general kernel, and so have lower limits.
#[inline]
fn can_run(version: &Function, geometry: &Geometry) -> bool {
    let is_ordinary = geometry.shared == 0 && !geometry.has_attributes();
    volume(geometry.block) <= version.limits.threads.into()
        && (is_ordinary || version.allow(geometry).is_ok())
}
