//! A module in one driver context.

use std::ffi::CString;
use std::sync::{Arc, Weak};

use cudarc::driver::CudaContext;
use cudarc::driver::sys::{CUfunction, CUmodule};
use triple_chevron_ptx as ptx;

use super::choice::{Needs, choose};
use super::compile::{Input, Outcome, compile};
use super::{Build, Code, Module, Unit, lock};
use crate::driver::{self, output};
use crate::error::{Error, ErrorKind, Result};
use crate::{Device, Target};

pub(crate) struct Loaded {
    raw: CUmodule,
    owner: Owner,
    /// Keeps a run-time module's context alive, so that it can be unloaded. An embedded module
    /// instead goes when its context does.
    keep: Option<Arc<CudaContext>>,
    pub(super) device: Device,
    /// The position of the build that was chosen.
    pub(super) build: usize,
    /// The target that the driver was told.
    pub(super) target: Option<Target>,
    /// Whether its entries were made to wait for the kernel before them.
    pub(super) overlap: bool,
    pub(super) outcome: Outcome,
}

// SAFETY: the driver lets any thread use a module's handle.
unsafe impl Send for Loaded {}
// SAFETY: as above.
unsafe impl Sync for Loaded {}

/// Identifies a driver context, which several `CudaContext` values may share.
struct Owner {
    /// Unlike the handle, this is never reused.
    id: u64,
    /// The device, if this is its primary context.
    primary: Option<i32>,
    value: Weak<CudaContext>,
}

impl Owner {
    fn of(context: &Arc<CudaContext>) -> Result<Self> {
        Ok(Self {
            // SAFETY: the context is alive, and the call writes one integer.
            id: output(|id| unsafe { driver::cuCtxGetId(context.cu_ctx(), id) })?,
            primary: context.is_primary().then(|| context.cu_device()),
            value: Arc::downgrade(context),
        })
    }

    /// Whether this context is known to be gone, given that another, `living`, is not.
    fn is_gone(&self, living: &Self) -> bool {
        match self.primary {
            Some(_) => self.primary == living.primary,
            None => self.value.strong_count() == 0,
        }
    }
}

impl Module {
    /// Binds the context, and loads the module into it unless it is there already.
    pub(crate) fn load(&self, context: &Arc<CudaContext>) -> Result<Arc<Loaded>> {
        context.bind_to_thread()?;
        let owner = Owner::of(context)?;
        // Threads that race to the first launch wait here for one load.
        let mut all = lock(&self.0.loaded);
        if let Some(loaded) = all.iter().find(|loaded| loaded.owner.id == owner.id) {
            return Ok(loaded.clone());
        }
        all.retain(|loaded| !loaded.owner.is_gone(&owner));

        let (device, release, options) =
            (Device::of(context)?, driver::release()?, &self.0.options);
        let (build, target, overlap, (raw, outcome)) = match &*self.0.code {
            Code::Binary { image, .. } => (
                0,
                options.target,
                false,
                compile(Input::Binary(image), options, options.target, release)?,
            ),
            Code::Ptx(builds) => {
                let needs: Vec<_> = builds.iter().map(Build::needs).collect();
                let (position, target) = choose(&needs, options, device.target, release)?;
                let units = &builds[position].units;
                let rewrite =
                    |unit: &Unit| ptx::overlap(&unit.text, &unit.ptx, device.multiprocessors);
                let wanted = self.0.overlap && device.target >= Target::new(9, 0);
                let rewritten: Option<Vec<_>> =
                    wanted.then(|| units.iter().map(rewrite).collect()).flatten();
                let file = |(index, unit): (usize, &Unit)| {
                    let text = rewritten.as_ref().map_or(&*unit.text, |texts| &texts[index]);
                    Ok((c_string(unit.path)?, c_string(&ptx::clean(text))?))
                };
                let files = units.iter().enumerate().map(file).collect::<Result<Vec<_>>>()?;
                (
                    position,
                    target,
                    rewritten.is_some(),
                    compile(Input::Ptx(&files), options, target, release)?,
                )
            }
        };
        let keep = (!self.0.embedded).then(|| context.clone());
        let loaded = Arc::new(Loaded { raw, owner, keep, device, build, target, overlap, outcome });
        all.push(loaded.clone());
        Ok(loaded)
    }

    /// The address and size of a variable in `context`.
    pub(crate) fn locate(&self, context: &Arc<CudaContext>, name: &str) -> Result<(u64, usize)> {
        let loaded = self.load(context)?;
        let symbol = match self.builds().get(loaded.build) {
            Some(build) => &build.variable(name)?.name,
            None => name,
        };
        let (text, mut address, mut size) = (c_string(symbol)?, 0, 0);
        // SAFETY: the module's context is alive, and the call writes two integers.
        unsafe { driver::cuModuleGetGlobal_v2(&mut address, &mut size, loaded.raw, text.as_ptr()) }
            .map_err(|error| name_missing(error, "variable", symbol))?;
        Ok((address, size))
    }
}

impl Build {
    fn needs(&self) -> Needs {
        let first = &self.units[0].ptx;
        let start = Needs { declared: self.target, ptx: first.target, version: first.version };
        self.units.iter().fold(start, |needs, Unit { ptx, .. }| Needs {
            ptx: needs.ptx.max(ptx.target),
            version: needs.version.max(ptx.version),
            ..needs
        })
    }
}

impl Loaded {
    /// # Safety
    /// The module's context is alive.
    pub(super) unsafe fn function(&self, symbol: &str) -> Result<CUfunction> {
        let text = c_string(symbol)?;
        // SAFETY: the caller's promise, and the call writes one handle.
        output(|function| unsafe { driver::cuModuleGetFunction(function, self.raw, text.as_ptr()) })
            .map_err(|error| name_missing(error, "entry", symbol))
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        let Some(context) = &self.keep else { return };
        // The driver does not promise to wait for the module's kernels. If waiting fails, the module
        // stays until its context goes, and cudarc reports the error at its next call.
        match context.synchronize() {
            // SAFETY: the context is alive, current and idle, and nothing else refers to the module.
            Ok(()) => _ = unsafe { driver::cuModuleUnload(self.raw) },
            failure => context.record_err(failure),
        }
    }
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|error| Error::new(ErrorKind::Load, error.to_string()))
}

fn name_missing(error: Error, what: &str, symbol: &str) -> Error {
    match error.driver_code() {
        Some(driver::NOT_FOUND) => {
            Error::new(ErrorKind::NotFound, format!("the module has no {what} `{symbol}`"))
        }
        _ => error,
    }
}
