//! Modules: code and options that are loaded into each context on first use.
//!
//! `code` is what the user gave, and `loaded` is that code in one context. Between the two, `choice`
//! picks a build, `source` rewrites the part that is needed, and `image` has the driver `compile` that.

mod choice;
mod code;
mod compile;
mod embedded;
pub(crate) mod guarded;
mod handle;
mod image;
mod jit;
mod loaded;
mod report;
mod source;

pub(crate) use code::Build;
pub(crate) use compile::Compiled;
pub use embedded::{Embedded, File, Text, Variant};
pub(crate) use embedded::{Origin, no_instance};
pub use handle::Module;
pub(crate) use handle::WeakModule;
pub(crate) use image::Image;
pub use jit::{CacheMode, Fallback, JitOptions, validated};
pub use report::{KernelVersion, Report, Spills};
pub(crate) use source::{Rewrites, Source};
