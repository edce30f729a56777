//! Runs compilations beside the program, one at a time.
//!
//! Each has a thread of its own, which starts from the launching thread and ends with its work. So
//! nothing stays behind, and on the emulator it belongs to the same machine as that launch.

use std::sync::{Condvar, Mutex, OnceLock, PoisonError};
use std::time::Duration;
use std::{io, process, thread};

use crate::driver;
use crate::sync::lock;

/// As much as a main thread has, on which the driver's compiler usually runs.
const STACK_BYTES: usize = 8 << 20;

/// For how long a process that is ending waits. A load can be held up by a kernel that never ends.
const EXIT_PATIENCE: Duration = Duration::from_secs(10);

static STATE: Mutex<State> = Mutex::new(State { jobs: 0, is_busy: false, is_exiting: false });
static CHANGED: Condvar = Condvar::new();

/// The process that has the threads. A child of `fork` has none of them.
static PROCESS: OnceLock<u32> = OnceLock::new();

struct State {
    /// Those that are running or waiting for their turn.
    jobs: usize,
    is_busy: bool,
    is_exiting: bool,
}

/// Blocks until every version of a kernel that launches have asked for is ready, or has failed.
///
/// Launches never wait for the compiler. This is for a program that wants its full speed from a
/// certain point on, such as a benchmark. See [`KernelVersion`](crate::KernelVersion).
pub fn wait_for_versions() {
    drop(CHANGED.wait_while(lock(&STATE), |state| state.jobs > 0));
}

/// Makes the end of the process wait for a compilation. It comes before the first [`spawn`].
pub(super) fn prepare() {
    PROCESS.get_or_init(|| {
        // Handlers run in reverse order, and ours has to come before the compiler's.
        driver::load_compiler();
        driver::at_exit(finish_current);
        process::id()
    });
}

/// Has `work` run when no other does, unless the process is ending by then.
pub(super) fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let mut job = Job::new();
    let builder = thread::Builder::new().name("specialize".into()).stack_size(STACK_BYTES);
    let run = move || {
        if job.wait_for_turn() {
            work();
        }
    };
    builder.spawn(run).map(drop)
}

/// It counts for as long as it lives, however its thread ends.
struct Job {
    has_turn: bool,
}

impl Job {
    fn new() -> Self {
        lock(&STATE).jobs += 1;
        Self { has_turn: false }
    }

    fn wait_for_turn(&mut self) -> bool {
        let state = CHANGED.wait_while(lock(&STATE), |state| state.is_busy);
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        self.has_turn = !state.is_exiting;
        state.is_busy = self.has_turn;
        self.has_turn
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let mut state = lock(&STATE);
        state.jobs -= 1;
        if self.has_turn {
            state.is_busy = false;
        }
        CHANGED.notify_all();
    }
}

/// Keeps the driver from shutting down under its compiler.
extern "C" fn finish_current() {
    if PROCESS.get() == Some(&process::id()) {
        let mut state = lock(&STATE);
        state.is_exiting = true;
        drop(CHANGED.wait_timeout_while(state, EXIT_PATIENCE, |state| state.is_busy));
    }
}
