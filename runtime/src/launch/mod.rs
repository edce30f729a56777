//! From a `launch!` to a checked launch, for any target.
//!
//! The macro's expansion gets a [`permit`] for the kernel, a [`config`] from the chevrons, and a
//! [`pass`] for each argument. Those make a [`Call`], which its target hands to [`prepare`].

pub(crate) mod args;
mod bounds;
mod call;
pub(crate) mod config;
mod host;
mod limits;
pub(crate) mod none;
mod occupancy;
pub(crate) mod pass;
pub(crate) mod permit;
mod prepare;
pub(crate) mod slot;
pub mod tensor_map;
mod version;

pub(crate) use bounds::Hidden;
pub use call::{Call, LaunchTarget};
pub(crate) use call::{arguments, byte_ranges};
pub use occupancy::Occupancy;
pub(crate) use prepare::{Accesses, Bytes, Location};
