//! Calls the driver's compiler and linker.

use std::ffi::{CStr, CString, c_void};
use std::ptr::{null_mut, without_provenance_mut};
use std::time::Duration;

use cudarc::driver::sys::CUmodule;

use crate::driver::{self, Release, output};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::{JitOptions, Target};

/// What the driver is given to load.
pub(super) enum Input<'a> {
    /// Each file's name and text. Several are linked.
    Ptx(&'a [(CString, CString)]),
    /// A cubin or fatbin that someone has vouched for.
    Binary(&'a [u64]),
}

/// What the compiler says of a load that succeeded.
pub(super) struct Outcome {
    /// The time and the info log, or `None` if nothing was compiled.
    pub compiled: Option<(Duration, String)>,
    pub threads_per_block: Option<u32>,
}

/// Loads the input into the current context.
pub(super) fn compile(
    input: Input<'_>,
    options: &JitOptions,
    target: Option<Target>,
    driver: Release,
) -> Result<(CUmodule, Outcome)> {
    let mut table = Table::new(options, target, driver)?;
    // SAFETY: PTX ends in a NUL, and a binary is whole.
    let loaded = unsafe {
        match input {
            Input::Ptx([(_, text)]) => table.load(text.as_ptr().cast()),
            Input::Ptx(files) => table.link(files),
            Input::Binary(image) => table.load(image.as_ptr().cast()),
        }
    };
    match loaded {
        Ok(module) => Ok((module, table.outcome())),
        Err(error) if error.kind() == ErrorKind::Driver => {
            let refusal = Error::new(ErrorKind::Load, error.to_string());
            Err(refusal.with_code(error.driver_code()).with_log(text(&table.error_log)))
        }
        Err(error) => Err(error),
    }
}

const THREADS_PER_BLOCK: u32 = 1;
const WALL_TIME: u32 = 2;

/// The driver's parallel arrays of `CUjit_option`s and values, and the logs that they point at.
///
/// A scalar travels in the slot itself, and so does an output.
struct Table {
    keys: Vec<u32>,
    values: Vec<*mut c_void>,
    info_log: Vec<u8>,
    error_log: Vec<u8>,
}

impl Table {
    fn new(options: &JitOptions, target: Option<Target>, driver: Release) -> Result<Self> {
        let flag = |on: bool| on.then_some(1);
        let scalars = [
            (0, options.max_registers),
            (THREADS_PER_BLOCK, options.threads_per_block),
            (WALL_TIME, Some(0)),
            (4, Some(options.info_log_size.max(1))),
            (6, Some(options.error_log_size.max(1))),
            (7, options.optimization_level),
            (8, flag(options.target_from_context)),
            (9, target.map(Target::jit_number)),
            (10, options.fallback.map(|strategy| strategy as u32)),
            (11, flag(options.debug_info)),
            (12, flag(options.verbose)),
            (13, flag(options.line_info)),
            (14, options.cache_mode.map(|mode| mode as u32)),
            (31, options.min_blocks_per_sm),
            (32, options.max_threads_per_block),
            (33, flag(options.override_directives)),
        ];
        // `min_blocks_per_sm` is a release older, but is never given without `max_threads_per_block`.
        if driver < Release(12040)
            && (options.max_threads_per_block.is_some() || options.override_directives)
        {
            bail!(
                Unsupported,
                "`max_threads_per_block` and `override_directives` need a driver for CUDA 12.4, but this one is for {driver}"
            );
        }
        // A spare NUL ends a log that the driver fills to the brim.
        let mut info_log = vec![0; options.info_log_size as usize + 1];
        let mut error_log = vec![0; options.error_log_size as usize + 1];
        let (keys, values) = scalars
            .into_iter()
            .filter_map(|(key, value)| Some((key, without_provenance_mut(value? as usize))))
            .chain([
                (3, info_log.as_mut_ptr().cast::<c_void>()),
                (5, error_log.as_mut_ptr().cast()),
            ])
            .unzip();
        Ok(Self { keys, values, info_log, error_log })
    }

    /// # Safety
    /// `image` is PTX that ends in a NUL, or a whole binary.
    unsafe fn load(&mut self, image: *const c_void) -> Result<CUmodule> {
        let (count, keys, values) =
            (self.keys.len() as u32, self.keys.as_mut_ptr(), self.values.as_mut_ptr());
        // SAFETY: the caller's promise; the arrays are equally long, and the logs as long as they say.
        output(|module| unsafe { driver::cuModuleLoadDataEx(module, image, count, keys, values) })
    }

    fn link(&mut self, files: &[(CString, CString)]) -> Result<CUmodule> {
        const PTX: u32 = 1;
        let (count, keys, values) =
            (self.keys.len() as u32, self.keys.as_mut_ptr(), self.values.as_mut_ptr());
        // SAFETY: as in `load`. The table outlives the link state, and the state the image it owns.
        unsafe {
            let state = output(|state| driver::cuLinkCreate_v2(count, keys, values, state))?;
            let add = |(name, text): &(CString, CString)| {
                let (data, size) = (text.as_ptr().cast(), text.count_bytes() + 1);
                driver::cuLinkAddData_v2(
                    state,
                    PTX,
                    data,
                    size,
                    name.as_ptr(),
                    0,
                    null_mut(),
                    null_mut(),
                )
            };
            let module = files
                .iter()
                .try_for_each(add)
                .and_then(|()| output(|image| driver::cuLinkComplete(state, image, &mut 0)))
                .and_then(|image| {
                    output(|module| {
                        driver::cuModuleLoadDataEx(module, image, 0, null_mut(), null_mut())
                    })
                });
            // The module does not need the state, so failing to free that is no reason to lose it.
            _ = driver::cuLinkDestroy(state);
            module
        }
    }

    fn outcome(&self) -> Outcome {
        let get = |wanted| {
            self.keys.iter().position(|key| *key == wanted).map(|at| self.values[at].addr() as u32)
        };
        // A load that the driver answers from its disk cache leaves every output as it was.
        let time = Duration::try_from_secs_f32(get(WALL_TIME).map_or(0.0, f32::from_bits) / 1e3);
        let time = time.ok().filter(|time| !time.is_zero());
        Outcome {
            compiled: time.map(|time| (time, text(&self.info_log))),
            threads_per_block: time.and(get(THREADS_PER_BLOCK)),
        }
    }
}

fn text(log: &[u8]) -> String {
    CStr::from_bytes_until_nul(log).unwrap_or_default().to_string_lossy().trim_end().to_owned()
}
