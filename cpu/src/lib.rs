//! Runs PTX kernels on the host, checking each memory access and barrier.
//!
//! This is the engine behind `triple_chevron::Cpu`, which is the way to use it. A kernel is decoded
//! once, with the functions that it calls, and interpreted a warp at a time. Its addresses are
//! numbers looked up in tables, so it can reach nothing but its arguments and its module.
//!
//! ```
//! use std::cell::Cell;
//! use triple_chevron_cpu::{Buffer, DEFAULT_BUDGET, Launch, Memory, Module, buffer_address};
//!
//! let mut module = Module::new(&["
//!     .version 7.0 .target sm_75 .address_size 64
//!     .entry count(.param .u64 total) {
//!         .reg .b64 %p;
//!         ld.param.u64 %p, [total];
//!         red.global.add.u32 [%p], 1;
//!     }"])?;
//! let total = [const { Cell::new(0) }; 4];
//! let address = buffer_address(0);
//! module.launch("count", &Launch {
//!     grid: [3, 1, 1],
//!     block: [50, 1, 1],
//!     shared: 0,
//!     params: &[&address.to_le_bytes()],
//!     buffers: &[Buffer { name: "total", address, memory: Memory::Writable(&total) }],
//!     budget: DEFAULT_BUDGET,
//!     check_shared: true,
//! })?;
//! assert_eq!(u32::from_le_bytes(total.map(Cell::into_inner)), 150);
//! # Ok::<(), triple_chevron_cpu::Error>(())
//! ```

#![forbid(unsafe_code)]

mod address;
mod decode;
mod error;
mod lanes;
mod launch;
mod limits;
mod link;
mod module;
mod ops;
mod program;
mod run;

pub use address::buffer_address;
pub use error::{Error, ErrorKind};
pub use launch::{Buffer, DEFAULT_BUDGET, Launch, Memory};
pub use module::Module;
