//! Compares a running program with the model.

use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use triple_chevron::cudarc::driver::CudaFunction;
use triple_chevron::queue::{Reason, Statistics};
use triple_chevron::{Cpu, ErrorKind};

use crate::graph::GraphRunner;
use crate::model::Model;
use crate::program::*;
use crate::run::Runner;

/// How many steps of the running program have returned.
static STEPS_DONE: AtomicUsize = AtomicUsize::new(0);

/// Prints as the seed of the running program, and how far that has come.
pub struct Progress(pub u64);

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "seed {}, after {} steps,", self.0, STEPS_DONE.load(Relaxed))
    }
}

/// Panics unless all that the program reads is as in the model. What it prints is left to the caller.
pub fn on_streams(program: &Program, slow_step: &CudaFunction) -> Vec<Statistics> {
    STEPS_DONE.store(0, Relaxed);
    let mut model = Model::new(program);
    let mut runner = Runner::new(program, slow_step).unwrap();
    let mut has_trapped = false;
    let mut has_failed = false;
    for (index, step) in program.steps.iter().chain(&last_reads(program)).enumerate() {
        has_trapped |= step.traps();
        match runner.step(step) {
            // It goes on after a fault, to show that nothing crashes or hangs.
            _ if has_failed => {}
            Ok(seen) => compare(&mut model, index, step, seen),
            Err(error) => {
                let is_the_trap = has_trapped && error.kind() == ErrorKind::Fault;
                assert!(is_the_trap, "step {index}, {step:?}, fails: {error}");
                has_failed = true;
            }
        }
        STEPS_DONE.store(index + 1, Relaxed);
        if runner.has_lost_a_buffer() {
            break;
        }
    }
    let finished = runner.finish();
    if has_trapped {
        assert_eq!(finished.expect_err("the trap is not reported").kind(), ErrorKind::Fault);
        return Vec::new();
    }
    let statistics = finished.unwrap();
    assert!(statistics.iter().all(|queue| queue.plain_because(Reason::Refused) == 0));
    statistics
}

/// Runs a program of graph calls alone.
pub fn on_cpu(program: &Program) {
    let cpu = Cpu::new();
    let mut model = Model::new(program);
    let mut runner = GraphRunner::new(program);
    for (index, step) in program.steps.iter().chain(&last_reads(program)).enumerate() {
        if let Step::Graph(call) = step {
            compare(&mut model, index, step, runner.call(&cpu, *call).unwrap());
        }
    }
}

fn compare(model: &mut Model<'_>, index: usize, step: &Step, seen: Seen) {
    if seen != Seen::Declined {
        assert_eq!(seen, model.step(step), "step {index}, {step:?}, differs from the model");
    }
}

fn last_reads(program: &Program) -> Vec<Step> {
    let buffers = BUFFERS.map(|buffer| Step::Read(program.whole(buffer), Stream::Default));
    let graph = program.uses_graph().then_some(Step::Graph(GraphCall::Read));
    buffers.chain(graph).chain([Step::ReadTotal(Stream::Default)]).collect()
}
