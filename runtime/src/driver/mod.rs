//! The CUDA driver, found at run time.
//!
//! cudarc's bindings vary with the application's choice of features, and panic where the library or
//! a symbol is missing. So this crate resolves the symbols it needs itself, and uses plain integers
//! for the driver's enums.

mod api;

use std::ffi::{CStr, c_int, c_uint};
use std::fmt;
use std::sync::OnceLock;

pub(crate) use api::*;
use cudarc::driver::CudaStream;
use libloading::Library;

use crate::error::{Result, bail};

pub(crate) const INVALID_VALUE: u32 = 1;
pub(crate) const OUT_OF_MEMORY: u32 = 2;
pub(crate) const STUB_LIBRARY: u32 = 34;
pub(crate) const NO_DEVICE: u32 = 100;
pub(crate) const NOT_FOUND: u32 = 500;
pub(crate) const NOT_SUPPORTED: u32 = 801;

/// Whether every later call in the context fails too, by `cuda.h`.
pub(crate) fn ruins_context(code: u32) -> bool {
    matches!(code, 226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911)
}

/// Whether the environment asks each launch to wait for its kernel.
pub(crate) fn is_synchronous() -> bool {
    std::env::var_os("TRIPLE_CHEVRON_SYNC").is_some_and(|value| !value.is_empty() && value != "0")
}

/// Declares driver functions. Each returns a `Result`, also when the driver lacks it.
macro_rules! functions {
    ($($visibility:vis fn $name:ident($($arg:ident: $type:ty),* $(,)?);)*) => {$(
        #[allow(non_snake_case, clippy::too_many_arguments)]
        #[inline]
        $visibility unsafe fn $name($($arg: $type),*) -> $crate::Result<()> {
            type Function = unsafe extern "system" fn($($type),*) -> u32;
            static FUNCTION: std::sync::OnceLock<Function> = std::sync::OnceLock::new();
            // SAFETY: the declaration repeats `cuda.h`, and the caller keeps the function's contract.
            match unsafe { $crate::driver::resolve(&FUNCTION, stringify!($name))?($($arg),*) } {
                0 => Ok(()),
                code => Err($crate::Error::driver(stringify!($name), code)),
            }
        }
    )*};
}
pub(crate) use functions;

/// # Safety
/// `F` is the type of the driver's function `name`.
#[inline]
pub(crate) unsafe fn resolve<F: Copy>(cache: &OnceLock<F>, name: &str) -> Result<F> {
    match cache.get() {
        Some(function) => Ok(*function),
        // SAFETY: the caller's promise.
        None => unsafe { symbol(name) }.map(|function| *cache.get_or_init(|| function)),
    }
}

/// # Safety
/// `F` is the type of the driver's function `name`.
#[cold]
unsafe fn symbol<F: Copy>(name: &str) -> Result<F> {
    // SAFETY: the caller's promise, and the library is never unloaded.
    match unsafe { library()?.get::<F>(name) } {
        Ok(function) => Ok(*function),
        Err(_) => bail!(Unsupported, "the driver is too old to have {name}: update it"),
    }
}

fn library() -> Result<&'static Library> {
    const NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
    static LIBRARY: OnceLock<Result<Library, libloading::Error>> = OnceLock::new();
    // SAFETY: the driver's initialisers ask nothing of the program that loads it.
    match LIBRARY.get_or_init(|| unsafe { Library::new(NAME) }) {
        Ok(library) => Ok(library),
        Err(error) => {
            let cause = std::error::Error::source(error).unwrap_or(error);
            bail!(NoDriver, "no CUDA driver is installed: {cause}")
        }
    }
}

/// The driver's name and words for an error code, or the bare number where there is no driver.
pub(crate) fn describe(code: u32) -> String {
    let text = |function| {
        type Lookup = unsafe extern "system" fn(u32, *mut *const std::ffi::c_char) -> u32;
        let mut text = std::ptr::null();
        // SAFETY: both functions have this type, and on success give a static C string.
        unsafe {
            let found = symbol::<Lookup>(function).ok()?(code, &mut text) == 0;
            found.then(|| CStr::from_ptr(text).to_string_lossy())
        }
    };
    match (text("cuGetErrorString"), text("cuGetErrorName")) {
        (Some(words), Some(name)) => format!("{words} ({name})"),
        _ => format!("CUDA error {code}"),
    }
}

/// Runs a call that has one output.
pub(crate) fn output<T: Default>(call: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&mut value)?;
    Ok(value)
}

/// A CUDA release as the driver numbers it: 12040 prints as 12.4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Release(pub u32);

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CUDA {}.{}", self.0 / 1000, self.0 % 1000 / 10)
    }
}

/// The newest CUDA release that the installed driver supports.
pub(crate) fn release() -> Result<Release> {
    // SAFETY: the call writes one integer.
    output(|version| unsafe { cuDriverGetVersion(version) }).map(Release)
}

/// One `CUdevice_attribute`.
pub(crate) fn attribute(device: c_int, attribute: c_uint) -> Result<u32> {
    // SAFETY: the call writes one integer, and checks its other arguments.
    output(|value| unsafe { cuDeviceGetAttribute(value, attribute, device) })
}

/// Whether work on the stream is being captured into a graph rather than run.
pub(crate) fn is_capturing(stream: &CudaStream) -> Result<bool> {
    // The legacy stream cannot be captured, and asking fails while a blocking stream is.
    if stream.cu_stream().is_null() {
        return Ok(false);
    }
    // SAFETY: the stream is alive, and the call writes one integer.
    Ok(output(|status| unsafe { cuStreamIsCapturing(stream.cu_stream(), status) })? != 0)
}
