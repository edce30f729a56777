//! Makes a thread wait for its per-thread streams before it ends.
//!
//! Driver 580 can deadlock when a thread ends with work left on such a stream. The driver's
//! destructor for the thread holds a lock and waits for a helper thread, which needs that lock to
//! start. With glibc, Rust's thread-local values are dropped before that destructor runs.

use std::cell::RefCell;
use std::thread;

use crate::context::{Context, WeakContexts};
use crate::driver::{Stream, relax_capture};
use crate::error::Result;

/// The contexts in which this thread has used its stream.
struct Used(WeakContexts);

thread_local! {
    static USED: RefCell<Used> = const { RefCell::new(Used(WeakContexts::new())) };
}

/// Has this thread wait for its stream in `context` when it ends.
pub(super) fn wait_at_exit(context: &Context) {
    // The deadlock is known only on Linux, and Windows drops these values under its loader lock.
    if !cfg!(target_os = "linux") {
        return;
    }
    // The list is gone if the caller is the destructor of an older thread-local value.
    _ = USED.try_with(|used| used.borrow_mut().0.insert(context));
}

impl Drop for Used {
    fn drop(&mut self) {
        // The process is exiting, which skips the driver's destructor. A stuck kernel must not stop it.
        if thread::current().name() == Some("main") {
            return;
        }
        for context in self.0.living() {
            // A fault stays in the context, so the next call on any thread reports it.
            _ = wait_for_stream(&context);
        }
    }
}

fn wait_for_stream(context: &Context) -> Result<()> {
    context.bind_for_cleanup()?;
    relax_capture(|| Stream::PER_THREAD.synchronize())
}
