//! The two ways into the model: calls from the library, and a test's questions.

use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use crate::exports::EXPORTS;
use crate::model::Model;
use crate::{Call, Edge, Launch, Live, Load, Machine, library};

static STATE: OnceLock<Mutex<State>> = OnceLock::new();

thread_local!(static INSIDE: Cell<bool> = const { Cell::new(false) });

struct State {
    model: Model,
    calls: Vec<Call>,
    failure: Option<Failure>,
    load_time: Duration,
}

struct Failure {
    /// The only function that counts, if not all do.
    name: Option<&'static str>,
    /// How many calls still succeed.
    after: usize,
    code: u32,
}

fn state() -> MutexGuard<'static, State> {
    STATE.get().expect("a machine is installed").lock().unwrap()
}

/// Whether this thread is in a driver call, whose allocations a counting allocator must leave out.
pub fn inside_driver() -> bool {
    INSIDE.get()
}

/// # Safety
/// `words` holds the arguments of a call that keeps the contract of the export at `index`.
unsafe extern "C" fn dispatch(index: usize, words: *const u64) -> u32 {
    INSIDE.set(true);
    let export = &EXPORTS[index];
    // SAFETY: the library passes one word for each size.
    let args = unsafe { std::slice::from_raw_parts(words, export.sizes.len()) }.to_vec();
    let mut state = state();
    // Putting an error into words is no event of its own.
    let counts = !export.name.starts_with("cuGetError");
    let injected = counts.then(|| state.injected(export.name)).flatten();
    state.model.calling = export.name;
    // SAFETY: the caller's promise.
    let result =
        injected.or_else(|| unsafe { export.call(&mut state.model, &args) }.err()).unwrap_or(0);
    if counts {
        state.calls.push(Call { name: export.name, args, result });
    }
    let load_time = state.load_time;
    drop(state);
    if export.name == "cuModuleLoadDataEx" {
        std::thread::sleep(load_time);
    }
    INSIDE.set(false);
    result
}

impl State {
    fn injected(&mut self, name: &str) -> Option<u32> {
        let failure =
            self.failure.as_mut().filter(|failure| failure.name.is_none_or(|only| only == name))?;
        match failure.after.checked_sub(1) {
            Some(after) => failure.after = after,
            None => return self.failure.take().map(|failure| failure.code),
        }
        None
    }
}

/// A test's view of the driver.
#[derive(Debug)]
pub struct Driver(());

impl Driver {
    pub(crate) fn install(machine: &Machine) -> Self {
        let model = Model::new(machine);
        STATE.get_or_init(|| {
            Mutex::new(State { model, calls: Vec::new(), failure: None, load_time: Duration::ZERO })
        });
        library::connect(dispatch);
        Self(())
    }

    /// Runs `work`, and returns its result and the calls that were made meanwhile.
    pub fn watch<T>(&self, work: impl FnOnce() -> T) -> (T, Vec<Call>) {
        let start = state().calls.len();
        let result = work();
        (result, state().calls[start..].to_vec())
    }

    /// How often a function has been called.
    pub fn count(&self, name: &str) -> usize {
        state().calls.iter().filter(|call| call.name == name).count()
    }

    /// Every launch so far. The replay of a graph is none.
    pub fn launches(&self) -> Vec<Launch> {
        state().model.launches.clone()
    }

    /// Every edge of every graph so far.
    pub fn edges(&self) -> Vec<Edge> {
        state().model.edges.clone()
    }

    /// Every attempt to load a module or add to a link so far.
    pub fn loads(&self) -> Vec<Load> {
        state().model.loads.clone()
    }

    /// The objects that exist now.
    pub fn live(&self) -> Live {
        state().model.live()
    }

    /// Takes the misuses so far, such as handles that were used after their end.
    pub fn take_misuses(&self) -> Vec<String> {
        std::mem::take(&mut state().model.misuses)
    }

    /// Lets `after` calls pass, and fails the next with `code` and no other effect.
    pub fn fail_after(&self, after: usize, code: u32) {
        state().failure = Some(Failure { name: None, after, code });
    }

    /// Fails the next call of a function with `code` and no other effect.
    pub fn fail_next(&self, name: &'static str, code: u32) {
        state().failure = Some(Failure { name: Some(name), after: 0, code });
    }

    /// Withdraws the failure, and says whether it was still to come.
    pub fn cancel_failure(&self) -> bool {
        state().failure.take().is_some()
    }

    /// Makes a kernel fault. The next wait reports `code`, and so does every call after that.
    pub fn fault_in(&self, kernel: &'static str, code: u32) {
        state().model.faulty = Some((kernel, code));
    }

    /// Sets the registers that kernels loaded from now on want. The default is 32.
    pub fn set_registers(&self, registers: u32) {
        state().model.registers = registers;
    }

    /// Makes each load take this long, while other threads' calls go on.
    pub fn set_load_time(&self, time: Duration) {
        state().load_time = time;
    }
}
