//! Runs programs in a child process, and shortens the first that fails.
//!
//! The driver prints to the real standard output, a trap ruins its process's context, and a crash
//! or a hang should still name its program. The child is the calling test, run again.

use std::fmt::Debug;
use std::ops::Range;
use std::process::{self, Command};
use std::str::FromStr;
use std::time::{Duration, Instant};
use std::{env, thread};

use triple_chevron::cudarc::nvrtc::Ptx;
use triple_chevron::queue::Statistics;

use crate::common::context;
use crate::common::timeout::with_timeout;
use crate::model::Model;
use crate::program::Program;
use crate::{check, kernels};

/// The child's first and last seed, then the positions of the steps that it leaves out.
const ORDERS: &str = "PROGRAMS_CHILD";
/// Starts the child's line for each program that has passed. Its [`Counts`] follow.
const PASSED: &str = "passed: ";
/// How the emulator warns of a crash or a hang that it does not imitate.
const HAZARD: &str = "NVIDIA's driver could";
const SHRINKING_TIME: Duration = Duration::from_secs(30);

pub type Generate = fn(u64) -> Program;

/// What queues did with their launches.
#[derive(Debug)]
pub struct Counts {
    pub replayed: u64,
    pub updated: u64,
    pub plain: u64,
    pub calls_captured: u64,
}

struct Failure {
    seed: u64,
    cause: String,
}

/// Checks these programs in one child. A test may call it with one `generate` only.
pub fn check(generate: Generate, seeds: Range<u64>) -> Counts {
    if let Ok(orders) = env::var(ORDERS) {
        serve(generate, &orders);
    }
    attempt(generate, seeds, &[]).unwrap_or_else(|failure| {
        // Shortening a program that hangs takes minutes.
        eprintln!("seed {} fails, and is being shortened:\n{}", failure.seed, failure.cause);
        let (left_out, Failure { seed, cause }) = shrink(generate, failure);
        let program = without(generate(seed), &left_out);
        panic!("seed {seed} fails, with {} steps left out:\n{program}\n{cause}", left_out.len())
    })
}

fn serve(generate: Generate, orders: &str) -> ! {
    let numbers = numbers::<usize>(orders);
    let [first, last, ref left_out @ ..] = numbers[..] else { panic!("no seeds in {orders}") };
    // Each program has a `CudaContext` value of its own. This one keeps the kernels loaded.
    let context = context();
    let module = context.load_module(Ptx::from_src(kernels::PTX)).unwrap();
    let slow_step = module.load_function("slow_step").unwrap();
    let _ballast = kernels::leave_no_room_for_huge(&context).unwrap();
    for seed in first as u64..=last as u64 {
        let program = without(generate(seed), left_out);
        let queues =
            with_timeout(check::Progress(seed), || check::on_streams(&program, &slow_step));
        let sum = |count: fn(&Statistics) -> u64| queues.iter().map(count).sum::<u64>();
        let counts: [fn(&Statistics) -> u64; 4] =
            [|q| q.replayed, |q| q.updated, |q| q.plain(), |q| q.calls_captured];
        eprintln!("{PASSED}{}", counts.map(|count| sum(count).to_string()).join(" "));
    }
    with_timeout("the exit", || process::exit(0))
}

fn attempt(generate: Generate, seeds: Range<u64>, left_out: &[usize]) -> Result<Counts, Failure> {
    let positions = String::from_iter(left_out.iter().map(|position| format!(" {position}")));
    let output = Command::new(env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"])
        .env(ORDERS, format!("{} {}{positions}", seeds.start, seeds.end - 1))
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    let counts = numbers_after(PASSED, log.split(HAZARD).next().unwrap());
    let passed = counts.len() as u64;
    if !output.status.success() || seeds.start + passed < seeds.end {
        let seed = (seeds.start + passed).min(seeds.end - 1);
        let last_words = Vec::from_iter(log.lines().filter(|line| !line.starts_with(PASSED)));
        return Err(Failure {
            seed,
            cause: format!("{}\n{}", last_words.join("\n"), output.status),
        });
    }

    let mut said =
        numbers_after("said ", &String::from_utf8_lossy(&output.stdout)).concat().into_iter();
    for seed in seeds {
        let program = without(generate(seed), left_out);
        let mut model = Model::new(&program);
        program.steps.iter().for_each(|step| _ = model.step(step));
        let expected = model.said;
        let said = Vec::from_iter(said.by_ref().take(expected.len()));
        if said != expected && !program.traps() {
            return Err(Failure { seed, cause: format!("it prints {said:?}, not {expected:?}") });
        }
    }
    let sum = |column: usize| counts.iter().map(|row| row[column]).sum();
    Ok(Counts { replayed: sum(0), updated: sum(1), plain: sum(2), calls_captured: sum(3) })
}

/// Leaves out ever shorter runs of steps, as long as the program still fails.
fn shrink(generate: Generate, mut failure: Failure) -> (Vec<usize>, Failure) {
    let start = Instant::now();
    let seed = failure.seed;
    let mut kept = Vec::from_iter(0..generate(seed).steps.len());
    let mut left_out = Vec::new();
    let mut run_len = kept.len();
    while run_len > 0 {
        let runs = kept.clone();
        for run in runs.chunks(run_len).take_while(|_| start.elapsed() < SHRINKING_TIME) {
            let trial = [&left_out, run].concat();
            if let Err(shorter) = attempt(generate, seed..seed + 1, &trial) {
                kept.retain(|position| !run.contains(position));
                left_out = trial;
                failure = shorter;
            }
        }
        run_len /= 2;
    }
    (left_out, failure)
}

fn without(mut program: Program, left_out: &[usize]) -> Program {
    let mut positions = 0..;
    program.steps.retain(|_| !left_out.contains(&positions.next().unwrap()));
    program
}

/// The numbers of each line that has the marker.
fn numbers_after(marker: &str, text: &str) -> Vec<Vec<u64>> {
    let lines = text.lines().filter_map(|line| line.split_once(marker));
    lines.map(|(_, rest)| numbers(rest)).collect()
}

fn numbers<T: FromStr<Err: Debug>>(text: &str) -> Vec<T> {
    text.split(' ').map(|number| number.parse().unwrap()).collect()
}
