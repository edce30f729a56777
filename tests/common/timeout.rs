//! Ends a test that hangs.

use std::fmt::Display;
use std::io::{Write, stderr};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// Runs `work`, and ends the process if that takes too long: a wait for the GPU cannot be cancelled.
pub fn with_timeout<T>(name: impl Display + Send + 'static, work: impl FnOnce() -> T) -> T {
    const LIMIT: Duration = Duration::from_secs(60);
    let (_running, ended) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        if ended.recv_timeout(LIMIT) == Err(RecvTimeoutError::Timeout) {
            // The harness would keep what `eprintln!` prints.
            _ = writeln!(stderr(), "{name} hangs");
            std::process::abort();
        }
    });
    work()
}
