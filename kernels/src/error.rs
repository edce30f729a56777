//! Why a sort failed.

use std::fmt::{self, Debug, Display};

use triple_chevron::cudarc::driver::DriverError;

use crate::settings::VARIABLE;

/// A `Result` whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a sort failed. `Debug` prints the same text as `Display`.
#[non_exhaustive]
pub enum Error {
    /// A GPU was demanded, and the driver finds none.
    NoGpu,
    /// The driver is missing, or an allocation, a copy or a launch failed.
    Cuda(triple_chevron::Error),
    /// `TRIPLE_CHEVRON_SORT` holds this word, which is no mode.
    UnknownMode(String),
    /// There are more keys than the scratch space was made for.
    #[non_exhaustive]
    ScratchTooSmall {
        /// The number of keys.
        keys: usize,
        /// The most that the scratch space can take.
        capacity: usize,
    },
    /// Keys and values differ in number.
    #[non_exhaustive]
    Unpaired {
        /// The number of keys.
        keys: usize,
        /// The number of values.
        values: usize,
    },
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoGpu => f.write_str("the sort must use a GPU, but the CUDA driver finds none"),
            Self::Cuda(error) => Display::fmt(error, f),
            Self::UnknownMode(word) => {
                write!(f, "{VARIABLE} has `{word}`: expected auto, always, never or verbose")
            }
            Self::ScratchTooSmall { keys, capacity } => {
                write!(f, "cannot sort {keys} keys with scratch space for {capacity}")
            }
            Self::Unpaired { keys, values } => {
                write!(f, "cannot pair {keys} keys with {values} values")
            }
        }
    }
}

impl Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl From<triple_chevron::Error> for Error {
    fn from(error: triple_chevron::Error) -> Self {
        Self::Cuda(error)
    }
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::Cuda(error.into())
    }
}
