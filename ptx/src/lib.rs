//! Reads the kernels, parameters and variables of a PTX module.
//!
//! Bodies are skipped, so an instruction that is newer than this crate does no harm.
//!
//! ```
//! use triple_chevron_ptx::Module;
//!
//! let module = Module::parse(
//!     ".version 7.8 .target sm_75 .address_size 64
//!      .visible .entry _Z5scalePff(.param .u64 x, .param .f32 k) { ret; }",
//! )?;
//! let scale = module.find("scale")?;
//! assert_eq!(scale.params[1].to_string(), ".f32");
//! assert_eq!(module.cpp_params(scale).unwrap()[0].text, "float*");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod cpp;
mod declaration;
mod error;
mod find;
pub mod lex;
mod module;
mod overlap;
mod parse;
mod target;
mod text;
mod version;

pub use cpp::{Constness, CppParam, CppType};
pub use declaration::{Class, Param, Scalar, ScalarKind, Space, Variable};
pub use error::Error;
pub use find::NotFound;
pub use module::{Entry, Function, Module};
pub use overlap::overlap;
pub use target::{ParseTargetError, Target};
pub use text::clean;
pub use version::Version;
