//! Rewrites one body: its runs of statements, and its loops.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use super::bounds::Scope;
use super::checks::Check;
use super::code::{Code, Label, Term};
use super::demands::Demand;
use super::explain::Sites;
use super::failures::Stubs;
use super::loops::{self, Condition};
use super::plan::Plan;
use super::products::Products;
use super::prologue::{self, Prologue};
use super::record::Draft;
use super::recovery::{Aftermath, Watch};
use super::regions::{Region, Rights};
use super::values::{Addresses, Values};
use super::{FaultKind, Kernel, Mode, Refusal};
use crate::Target;
use crate::analysis::pragmas::NO_UNROLLING;
use crate::body::Body;
use crate::pass::stale::{Arguments, Risks};

/// The most checks that share a branch. Their addresses are all in registers at once.
const BATCH: usize = 8;
/// The same with [`Aftermath::Skip`], where each also keeps a predicate until its access.
const SKIPPING_BATCH: usize = 4;
/// How many accesses that must wait for a later batch are passed over in search of more.
const LOOKAHEAD: usize = 16;
/// The most checks that are moved out of one loop.
const HOISTED: usize = 64;

/// What the rewriting of all bodies shares.
pub struct Shared {
    pub sites: Sites,
    /// By node, the regions whose bounds it is passed. A callee's are known before its callers'.
    pub imports: Vec<Vec<Region>>,
    /// The declarations of the pass's own copies of formats.
    pub formats: Vec<String>,
    /// Whether any body writes a [`Draft`].
    pub has_drafts: bool,
    /// All that any search needs.
    pub searched: Rights,
    /// That of the guarded file.
    pub target: Target,
    /// How many more bytes of text may be written.
    pub budget: usize,
}

/// The new text of a body.
pub struct Rewritten {
    /// The declarations of the parameters that have been added to a function.
    pub inputs: Vec<String>,
    pub prologue: String,
    /// By statement.
    pub lines: Vec<String>,
    pub epilogue: String,
}

/// The state of one body's rewriting.
pub struct Rewriter<'r, 'k, 'a> {
    pub kernel: &'k Kernel<'k, 'a>,
    pub node: usize,
    pub body: &'k Body<'a>,
    pub plan: &'r Plan<'k, 'a>,
    pub scope: &'r Scope<'k, 'a>,
    pub addresses: &'r Addresses,
    pub shared: &'r mut Shared,
    pub code: Code,
    /// It is there with [`Mode::Recover`].
    pub watch: Option<Watch>,
    pub stubs: Stubs,
    pub products: Products,
    /// By statement, the predicates without which its access must be skipped.
    pub permits: HashMap<usize, Vec<Term>>,
    pub risks: Risks,
}

pub fn rewrite<'k, 'a>(
    kernel: &'k Kernel<'k, 'a>,
    node: usize,
    plan: &Plan<'k, 'a>,
    shared: &mut Shared,
) -> Result<Rewritten, Refusal> {
    let body = &kernel.graph.nodes[node].body;
    let mut code = Code::default();
    let Prologue { scope, addresses } = prologue::write(&mut code, kernel, node, plan, shared);
    let watch = (kernel.mode == Mode::Recover).then(|| Watch::new(&mut code));
    let prologue = code.take();
    let arguments = if node == 0 { Arguments::Unknown } else { Arguments::MayBeKnown };
    let instructions = Vec::from_iter(body.instructions().map(|(_, instruction)| instruction));
    let mut rewriter = Rewriter {
        kernel,
        node,
        body,
        plan,
        scope: &scope,
        addresses: &addresses,
        shared,
        code,
        watch,
        stubs: Stubs::default(),
        products: Products::default(),
        permits: HashMap::new(),
        risks: Risks::new(body, arguments, &instructions),
    };

    let mut lines = Vec::with_capacity(body.statements.len());
    let mut demands = &plan.demands[..];
    for run in plan.layout.runs(body) {
        let own;
        (own, demands) = demands.split_at(demands.partition_point(|one| one.statement < run.end));
        lines.extend(rewriter.run(run, own));
        if rewriter.code.written() > rewriter.shared.budget {
            return Err(Refusal("its checks would be out of all proportion to its code".into()));
        }
    }
    let epilogue = rewriter.epilogue();
    let Rewriter { code, shared, stubs, .. } = rewriter;
    shared.budget = shared.budget.saturating_sub(code.written());
    let draft = if stubs.has_draft { Draft::declaration() } else { String::new() };
    shared.has_drafts |= stubs.has_draft;
    let prologue = code.declarations() + &draft + &prologue;
    Ok(Rewritten { inputs: code.inputs().collect(), prologue, lines, epilogue })
}

impl<'r, 'k, 'a> Rewriter<'r, 'k, 'a> {
    pub fn text(&self) -> &'a str {
        self.kernel.file(self.node).text
    }

    /// Whether a thread goes on after a check has failed.
    pub fn skips(&self) -> bool {
        self.kernel.aftermath == Aftermath::Skip
    }

    fn values(&self, statements: Range<usize>) -> Values<'r, 'a> {
        Values::new(self.body, &self.plan.def_use, self.addresses, statements)
    }

    /// The new text of each statement of a run.
    fn run(&mut self, run: Range<usize>, demands: &[Demand<'k, 'a>]) -> Vec<String> {
        if let Some(lines) = self.counted_loop(run.clone(), demands) {
            return lines;
        }
        let mut lines = self.checked(run.clone(), demands.to_vec(), None);
        if self.plan.layout.closes_cycle(run.start) {
            lines[0] += &self.poll();
        }
        lines
    }

    fn poll(&mut self) -> String {
        if let Some(watch) = self.watch {
            watch.poll(&mut self.code, self.scope.context.record);
        }
        self.code.take()
    }

    /// The same, with a check ahead of each of `demands`. A branch goes to `target`, if one is given.
    fn checked(
        &mut self,
        run: Range<usize>,
        demands: Vec<Demand<'k, 'a>>,
        target: Option<Label>,
    ) -> Vec<String> {
        let mut pending = VecDeque::from(demands);
        let mut lines = Vec::with_capacity(run.len());
        for statement in run.clone() {
            while pending.front().is_some_and(|demand| demand.statement == statement) {
                let checks = self.batch(statement..run.end, &mut pending);
                self.require(checks);
            }
            self.statement(statement, target);
            lines.push(self.code.take());
        }
        lines
    }

    /// Takes the first demand, and those after it that can be checked at the same point.
    fn batch(&mut self, rest: Range<usize>, pending: &mut VecDeque<Demand<'k, 'a>>) -> Vec<Check> {
        let start = rest.start;
        let most = if self.skips() { SKIPPING_BATCH } else { BATCH };
        let mut values = self.values(rest);
        let mut checks = Vec::new();
        let mut postponed = Vec::new();
        while checks.len() < most
            && postponed.len() < LOOKAHEAD
            && let Some(demand) = pending.pop_front()
        {
            match Check::new(&mut self.code, &mut values, &demand) {
                Some(check) if follows_store(&checks, &check, &demand) => {
                    postponed.push(demand);
                    break;
                }
                Some(check) => check.merge_into(&mut checks),
                None if demand.statement == start => {
                    let message = "an access has an operand that is not understood";
                    self.stop(start, FaultKind::OutOfBounds, message.into());
                }
                None => postponed.push(demand),
            }
        }
        postponed.into_iter().rev().for_each(|demand| pending.push_front(demand));
        checks
    }

    /// Two copies of a run that is a loop: one whose checks come before it, and one to fall back on.
    fn counted_loop(
        &mut self,
        run: Range<usize>,
        demands: &[Demand<'k, 'a>],
    ) -> Option<Vec<String>> {
        let branch = self.plan.layout.loop_branch(self.text(), self.body, run.clone())?;
        let mut values = self.values(run.clone()).in_loop();
        let code = &mut self.code;
        let condition = Condition::new(code, &mut values, run.end - 1, branch);
        let [slow, fast, done] = [(); 3].map(|()| code.label());
        let mut hoisted = Vec::new();
        let mut remaining = Vec::new();
        if let Some(condition) = &condition {
            // Most loops over a grid's stride end at once, and are not worth a division.
            let ends = condition.ends_at_once(code);
            code.when(ends).branch(slow);
            for demand in demands {
                let check = (demand.is_plain() && hoisted.len() < HOISTED)
                    .then(|| Check::new(code, &mut values, demand));
                match check.flatten() {
                    Some(check) => check.merge_into(&mut hoisted),
                    None => remaining.push(demand.clone()),
                }
            }
        }
        let Some(condition) = condition.filter(|_| !hoisted.is_empty()) else {
            code.take();
            return None;
        };
        let passes =
            loops::all_turns_pass(code, self.scope, &condition, &hoisted, &values.extensions);
        code.unless(passes).branch(slow);
        code.place(fast);
        let entry = code.take();
        // The label may also head a loop around this one.
        let outer_poll =
            if self.plan.layout.is_shared_head(run.start) { self.poll() } else { "".into() };
        let mut lines = vec![format!("{}: {outer_poll}{entry}", Label::At(run.start))];

        let turn = run.start + 1..run.end;
        lines.extend(self.checked(turn.clone(), remaining, Some(fast)));
        let poll = self.poll();
        let copy = self.checked(turn, demands.to_vec(), Some(slow)).concat();
        *lines.last_mut()? +=
            &format!("bra {done}; {slow}: .pragma \"{NO_UNROLLING}\"; {poll}{copy}{done}:");
        Some(lines)
    }
}

/// Whether an access is a load that must wait for a store of a batch. Checking it with that batch
/// would only take registers.
fn follows_store(batch: &[Check], check: &Check, demand: &Demand<'_, '_>) -> bool {
    let stores = |one: &Check| one.width == check.width && one.writes;
    !demand.writes
        && !demand.instruction.mnemonic.has(".nc")
        && batch.iter().any(stores)
        && !batch.iter().any(|other| other.can_take(check))
}
