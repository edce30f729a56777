//! Work on cudarc's streams and buffers.
//!
//! This folder and [`context`](crate::context) are what ties the crate to one version of cudarc.

pub(crate) mod argument;
mod buffer;
pub(crate) mod composite;
pub(crate) mod events;
mod finished;
mod hold;
mod launch;
pub(crate) mod order;
pub(crate) mod per_thread;
mod thread_exit;

pub use argument::Gpu;
pub use buffer::{Buffer, BufferMut, Cast};
pub use finished::{Finished, finished};
pub use hold::{Held, HeldMut, Holdable, hold};
pub(crate) use launch::{Enqueue, enqueue, shape, submit_around};
