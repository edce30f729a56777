//! A stand-in for libcuda, which shows a test the exact calls and bytes that reach the driver.
//!
//! ```text
//! #[test]
//! fn launches_on_the_second_device() {
//!     Machine::with(&["sm_80", "sm_90"]).run(|driver| {
//!         // Use cudarc and triple-chevron as usual, then:
//!         assert_eq!(driver.launches()[0].device, 1);
//!     });
//! }
//! ```
//!
//! [`Machine::run`] starts the test again in a child process, with a `libcuda.so.1` on its library
//! path. That library only forwards each call to a model in the test's own process, so the test can
//! question the model through [`Driver`]. The model keeps the books and refuses what the real
//! driver refuses, but runs no kernel.
#![cfg(target_os = "linux")]

mod abi;
mod driver;
mod exports;
mod library;
mod machine;
mod model;
mod record;

pub use driver::{Driver, inside_driver};
pub use machine::Machine;
pub use model::cubin;
pub use record::{Call, Edge, Launch, Live, Load};
