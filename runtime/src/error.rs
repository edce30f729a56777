//! The one error type.

use std::fmt::{self, Debug, Display};

use cudarc::driver::DriverError;

use crate::driver;

/// A `Result` whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a load, a launch or a query failed.
///
/// It names the kernel, the value, the limit and the remedy, and prints without a driver. `Debug`
/// prints the same text as `Display`, so `unwrap` and `fn main() -> Result<()>` stay readable.
pub struct Error(Box<Details>);

struct Details {
    kind: ErrorKind,
    message: String,
    kernel: Option<String>,
    code: Option<u32>,
    log: Option<String>,
    #[cfg(feature = "cpu")]
    fault: Option<crate::CpuFault>,
}

/// The kinds of [`Error`] that a program may want to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The CUDA driver is not installed.
    NoDriver,
    /// The device, the driver or the CPU target cannot do what was asked.
    Unsupported,
    /// The module could not be read, compiled or linked, or its JIT options are invalid.
    Load,
    /// The module has no such kernel or variable.
    NotFound,
    /// The declaration does not match the module.
    Signature,
    /// The grid, block, cluster or shared memory is outside a limit.
    Config,
    /// An argument fails a declared check, or belongs to another device or graph.
    Argument,
    /// The device or the host has no memory left.
    OutOfMemory,
    /// A kernel failed while it ran. On a GPU this ruins the context.
    Fault,
    /// Any other failure of a driver call.
    Driver,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            kernel: None,
            code: None,
            log: None,
            #[cfg(feature = "cpu")]
            fault: None,
        }))
    }

    /// The failure of the driver's function `call`.
    #[cold]
    pub(crate) fn driver(call: &str, code: u32) -> Self {
        let mut message = format!("{call} failed: {}", driver::describe(code));
        let kind = match code {
            driver::OUT_OF_MEMORY => ErrorKind::OutOfMemory,
            driver::STUB_LIBRARY => ErrorKind::NoDriver,
            driver::NOT_SUPPORTED => ErrorKind::Unsupported,
            _ if driver::ruins_context(code) => {
                message += ". The context is ruined: restart the process. ";
                message += if driver::is_synchronous() {
                    "The cause is the first kernel to report this, or work from outside `launch!`"
                } else {
                    "An earlier kernel may be the cause; set TRIPLE_CHEVRON_SYNC=1 to find which"
                };
                ErrorKind::Fault
            }
            _ => ErrorKind::Driver,
        };
        Self::new(kind, message).with_code(Some(code))
    }

    pub(crate) fn with_code(mut self, code: Option<u32>) -> Self {
        self.0.code = code;
        self
    }

    pub(crate) fn with_log(mut self, log: String) -> Self {
        self.0.log = Some(log).filter(|log| !log.is_empty());
        self
    }

    #[cold]
    pub(crate) fn in_kernel(mut self, name: &str) -> Self {
        self.0.kernel = Some(name.to_owned());
        self
    }

    #[cfg(feature = "cpu")]
    pub(crate) fn in_node(mut self, index: usize) -> Self {
        self.0.message += &format!(", in node {index} of the graph");
        self
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The name of the kernel concerned.
    pub fn kernel(&self) -> Option<&str> {
        self.0.kernel.as_deref()
    }

    /// The driver's `CUresult`, if a driver call failed.
    pub fn driver_code(&self) -> Option<u32> {
        self.0.code
    }

    /// The JIT's error log, if compiling or linking failed.
    pub fn log(&self) -> Option<&str> {
        self.0.log.as_deref()
    }

    /// Where and how a kernel failed on the [`Cpu`](crate::Cpu) target.
    #[cfg(feature = "cpu")]
    pub fn cpu_fault(&self) -> Option<&crate::CpuFault> {
        self.0.fault.as_ref()
    }

    #[cfg(feature = "cpu")]
    pub(crate) fn with_fault(mut self, fault: crate::CpuFault) -> Self {
        self.0.fault = Some(fault);
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(kernel) = self.kernel() {
            write!(f, "kernel `{kernel}`: ")?;
        }
        f.write_str(&self.0.message)?;
        self.log().map_or(Ok(()), |log| write!(f, "\n{log}"))
    }
}

impl Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::driver("a cudarc call", error.0 as u32)
    }
}

/// Returns an error of the given kind, with a formatted message.
macro_rules! bail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::error::out_of_line($crate::ErrorKind::$kind, move || format!($($message)+)))
    };
}
pub(crate) use bail;

/// Keeps formatting out of a launch's path, where it would force each value onto the stack.
#[cold]
#[inline(never)]
pub(crate) fn out_of_line(kind: ErrorKind, message: impl FnOnce() -> String) -> Error {
    Error::new(kind, message())
}
