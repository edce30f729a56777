//! What `#[kernel]` declares, and what that becomes in a context.
//!
//! A [`signature`] is a declaration as types and as data. An [`Entry`] joins it to a module, and
//! loads a [`Function`] into each context. [`Kernel`], [`Bound`] and [`Variable`] are the handles.
//! With `specialize`, that function has [`versions`].

pub(crate) mod bind;
mod entry;
pub(crate) mod family;
mod footprint;
mod function;
mod interface;
mod kernel;
mod limits;
mod list;
mod plan;
pub(crate) mod signature;
pub(crate) mod value;
pub(crate) mod variable;
pub(crate) mod versions;

pub use entry::Entry;
pub(crate) use footprint::Footprint;
pub(crate) use function::{Code, Function, Overlap};
#[cfg(feature = "cpu")]
pub(crate) use interface::Interface;
pub use kernel::{Bound, Declared, Kernel};
pub(crate) use limits::{Directives, Limits};
pub use list::Describe;
pub(crate) use list::List;
pub use variable::Variable;
