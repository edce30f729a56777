//! A kernel in one driver context.

use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use cudarc::driver::CudaContext;
use cudarc::driver::sys::CUfunction;

use super::loaded::Loaded;
use super::report::{Report, Spills};
use super::{Interface, Module};
use crate::Target;
use crate::config::Config;
use crate::driver::{self, LaunchAttribute, LaunchConfig, output};
use crate::error::{Result, bail};
use crate::limits::{Geometry, Limits, volume};
use crate::signature::Declaration;

// `CUfunction_attribute`s.
const MAX_THREADS: u32 = 0;
const STATIC_SHARED: u32 = 1;
const LOCAL: u32 = 3;
const REGISTERS: u32 = 4;
const BINARY_VERSION: u32 = 6;
const MAX_DYNAMIC_SHARED: u32 = 8;
const LARGE_CLUSTERS: u32 = 14;

/// The most blocks in a cluster that every device with clusters allows.
const PORTABLE_CLUSTER: u64 = 8;

/// A loaded kernel whose declaration has been checked.
///
/// It is only reached through a living context, which its methods expect to be current.
pub(crate) struct Function {
    pub raw: CUfunction,
    pub interface: Interface,
    pub limits: Limits,
    /// Whether it may start before the kernel ahead of it has ended.
    pub overlap: bool,
    /// Whether `TRIPLE_CHEVRON_SYNC` makes each launch wait.
    pub synchronous: bool,
    loaded: Arc<Loaded>,
    large_shared: AtomicBool,
    large_clusters: AtomicBool,
    best_block: Memo,
    blocks_per_sm: Memo,
    largest_cluster: Memo,
}

// SAFETY: the driver lets any thread use a function's handle.
unsafe impl Send for Function {}
// SAFETY: as above.
unsafe impl Sync for Function {}

impl Function {
    #[cold]
    pub fn load(
        module: &Module,
        declaration: &Declaration,
        context: &Arc<CudaContext>,
    ) -> Result<Self> {
        let (loaded, name) = (module.load(context)?, &declaration.entry);
        // SAFETY: `context` is the module's, and is alive.
        let (raw, interface) = unsafe {
            match module.builds().get(loaded.build) {
                Some(build) => {
                    let interface = Interface::of_ptx(build, name)?;
                    (loaded.function(&interface.symbol)?, interface)
                }
                None => {
                    let raw = loaded.function(name)?;
                    (raw, Interface::of_binary(raw, name)?)
                }
            }
        };
        declaration.params.map_or(Ok(()), |params| interface.check(params))?;
        let mut directives = interface.directives;
        if module.0.options.override_directives {
            directives.max_threads = None;
        }
        let limits = Limits {
            device: loaded.device.clone(),
            directives,
            threads: attribute(raw, MAX_THREADS)?,
            registers: attribute(raw, REGISTERS)?,
            static_shared: attribute(raw, STATIC_SHARED)?,
        };
        Ok(Self {
            raw,
            overlap: loaded.overlap && !interface.manages_overlap,
            synchronous: driver::is_synchronous(),
            interface,
            limits,
            loaded,
            large_shared: AtomicBool::new(false),
            large_clusters: AtomicBool::new(false),
            best_block: Memo::new(),
            blocks_per_sm: Memo::new(),
            largest_cluster: Memo::new(),
        })
    }

    /// Checks a configuration, and opts the kernel into what it needs.
    pub fn geometry(&self, config: &Config) -> Result<Geometry> {
        let geometry = self.limits.resolve(config, |shared| self.best_block(shared))?;
        self.allow_shared(geometry.shared)?;
        if let Some(blocks) = geometry.cluster.map(volume).filter(|n| *n > PORTABLE_CLUSTER) {
            self.allow_cluster(blocks, &geometry)?;
        }
        if geometry.cooperative {
            self.check_residency(&geometry)?;
        }
        Ok(geometry)
    }

    fn allow_cluster(&self, blocks: u64, geometry: &Geometry) -> Result<()> {
        self.opt_in(&self.large_clusters, LARGE_CLUSTERS, 1)?;
        let Geometry { block, shared, .. } = *geometry;
        let limit = self.largest_cluster.get(Memo::key(block, shared), || {
            let (grid, stream, attributes) = (geometry.grid.map(|n| n.max(1)), null_mut(), null());
            let config =
                LaunchConfig { grid, block, shared, stream, attributes, attribute_count: 0 };
            // SAFETY: the function is alive, and the call writes one integer.
            output(|size| unsafe {
                driver::cuOccupancyMaxPotentialClusterSize(size, self.raw, &config)
            })
        })?;
        if blocks > limit.into() {
            let device = &self.limits.device.name;
            bail!(Config, "the cluster has {blocks} blocks, but the limit is {limit} on {device}");
        }
        Ok(())
    }

    fn check_residency(&self, geometry: &Geometry) -> Result<()> {
        let (blocks, sms) = (volume(geometry.grid), self.limits.device.multiprocessors);
        let per_sm = self.blocks_per_sm(geometry.block, geometry.shared)?;
        if blocks > u64::from(per_sm * sms) {
            bail!(
                Config,
                "a cooperative grid must be resident at once: it has {blocks} blocks, \
                 but the limit is {} ({per_sm} on each of {sms} SMs)",
                per_sm * sms
            );
        }
        Ok(())
    }

    /// The launch attributes that `geometry` needs, on a stream or in a graph.
    pub fn attributes(geometry: &Geometry) -> impl Iterator<Item = LaunchAttribute> + use<> {
        let one = |id, value| LaunchAttribute::new(id, [value, 0, 0]);
        let cluster =
            geometry.cluster.map(|blocks| LaunchAttribute::new(LaunchAttribute::CLUSTER, blocks));
        let cooperative = geometry.cooperative.then(|| one(LaunchAttribute::COOPERATIVE, 1));
        let priority =
            geometry.priority.map(|level| one(LaunchAttribute::PRIORITY, level.cast_unsigned()));
        cluster.into_iter().chain(cooperative).chain(priority)
    }

    /// The block size with the highest occupancy. `shared` is within its limit.
    pub fn best_block(&self, shared: u32) -> Result<u32> {
        self.best_block.get(shared, || {
            self.allow_shared(shared)?;
            // SAFETY: the function is alive, and the call writes two integers.
            output(|threads| unsafe {
                driver::cuOccupancyMaxPotentialBlockSize(
                    &mut 0,
                    threads,
                    self.raw,
                    null(),
                    shared as usize,
                    0,
                )
            })
            .map(|threads| threads.max(1))
        })
    }

    /// How many such blocks an SM holds at once. Both arguments are within their limits.
    pub fn blocks_per_sm(&self, block: [u32; 3], shared: u32) -> Result<u32> {
        let threads = volume(block) as u32;
        self.blocks_per_sm.get(Memo::key(block, shared), || {
            self.allow_shared(shared)?;
            // SAFETY: the function is alive, and the call writes one integer.
            output(|blocks| unsafe {
                driver::cuOccupancyMaxActiveBlocksPerMultiprocessor(
                    blocks,
                    self.raw,
                    threads,
                    shared as usize,
                )
            })
        })
    }

    #[inline]
    fn allow_shared(&self, bytes: u32) -> Result<()> {
        if !self.limits.needs_opt_in(bytes) {
            return Ok(());
        }
        // Always the maximum, so that one thread cannot lower what another relies on.
        self.opt_in(&self.large_shared, MAX_DYNAMIC_SHARED, self.limits.max_shared())
    }

    fn opt_in(&self, done: &AtomicBool, attribute: u32, value: u32) -> Result<()> {
        if !done.load(Acquire) {
            // SAFETY: the function is alive.
            unsafe { driver::cuFuncSetAttribute(self.raw, attribute, value) }?;
            done.store(true, Release);
        }
        Ok(())
    }

    pub fn report(&self) -> Result<Report> {
        let Loaded { target, outcome, .. } = &*self.loaded;
        let (jit_time, log) = outcome.compiled.clone().unzip();
        let binary = attribute(self.raw, BINARY_VERSION)?;
        Ok(Report {
            symbol: self.interface.symbol.clone(),
            target: target.unwrap_or(Target::new(binary / 10, binary % 10)),
            registers: self.limits.registers,
            local_memory: attribute(self.raw, LOCAL)?,
            spills: log.as_deref().and_then(|log| Spills::read(log, &self.interface.symbol)),
            static_shared_memory: self.limits.static_shared,
            max_dynamic_shared_memory: self.limits.max_shared(),
            max_threads_per_block: self.limits.threads,
            threads_per_block_achieved: outcome.threads_per_block,
            jit_time,
            log,
        })
    }
}

fn attribute(function: CUfunction, attribute: u32) -> Result<u32> {
    // SAFETY: callers hold the function's context, and the call writes one integer.
    output(|value| unsafe { driver::cuFuncGetAttribute(value, attribute, function) })
}

/// Remembers the last question and its answer, without a lock.
struct Memo(AtomicU64);

impl Memo {
    fn new() -> Self {
        Self(AtomicU64::new(u64::MAX))
    }

    /// A question about a block, which has at most 1024 threads and 2 MiB of shared memory.
    fn key(block: [u32; 3], shared: u32) -> u32 {
        shared << 11 | volume(block) as u32
    }

    fn get(&self, question: u32, ask: impl FnOnce() -> Result<u32>) -> Result<u32> {
        let last = self.0.load(Relaxed);
        if last >> 32 == u64::from(question) {
            return Ok(last as u32);
        }
        ask()
            .inspect(|answer| self.0.store(u64::from(question) << 32 | u64::from(*answer), Relaxed))
    }
}
