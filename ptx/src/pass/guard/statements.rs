//! Writes each statement again, with new names and without promises that a kernel might break.

use std::collections::HashMap;

use super::body::Rewriter;
use super::code::Width::{B32, B64, Predicate};
use super::code::{Code, Comparison, Label, List, Sign, Term, Width};
use super::demands::Demand;
use super::objects::Place;
use super::recovery::{ALL_LANES, Barrier, Barriers};
use super::regions::Miss;
use super::shapes::CACHE_POLICY;
use super::{FaultKind, Mode, names, sequences};
use crate::analysis::pragmas::{NO_UNROLLING, USED_BYTES, forbids_unrolling};
use crate::body::{Address, Body, Instruction, Mnemonic, Name, Operand, StatementKind, Symbol};
use crate::isa::{Effect, Opcode, Wait};
use crate::pass::stale::self_move;
use crate::{Space, Type};

/// How an instruction differs from the one that it is written from.
#[derive(Default)]
pub struct Changes {
    /// The predicate that replaces its guard.
    pub guard: Option<Term>,
    pub mnemonic: Option<String>,
    /// The registers that replace the names in some operands, by position. The last for each counts.
    pub operands: Vec<(usize, Term)>,
}

impl<'r, 'k, 'a> Rewriter<'r, 'k, 'a> {
    /// Writes a statement. If it is a branch and `target` is given, it goes there instead.
    pub fn statement(&mut self, index: usize, target: Option<Label>) {
        let statement = &self.body.statements[index];
        match &statement.kind {
            StatementKind::Instruction(instruction) => self.instruction(index, instruction, target),
            StatementKind::Label(_) if self.plan.layout.is_target(index) => {
                self.code.place(Label::At(index));
            }
            StatementKind::JumpTable(labels) => {
                // A table with a label that does not exist is a blocker if it is used.
                let labels = labels
                    .iter()
                    .map(|name| self.body.branch_target(statement, name).map(Label::At));
                if let Ok(labels) = labels.collect::<Result<Vec<_>, _>>() {
                    self.code.push(format_args!(
                        "{}: .branchtargets {};",
                        Label::At(index),
                        List(&labels)
                    ));
                }
            }
            StatementKind::Pragma if forbids_unrolling(self.text(), statement.range.clone()) => {
                self.code.push(format_args!(".pragma \"{NO_UNROLLING}\";"));
            }
            StatementKind::Unknown(_) => unreachable!("an unknown statement is a blocker"),
            // The prologue has the declarations.
            _ => {}
        }
    }

    pub fn instruction_at(&self, statement: usize) -> &'k Instruction<'a> {
        self.body.statements[statement].instruction().expect("the statement is an instruction")
    }

    fn instruction(
        &mut self,
        index: usize,
        instruction: &'k Instruction<'a>,
        target: Option<Label>,
    ) {
        let statement = &self.body.statements[index];
        let label = instruction.label().unwrap_or_default();
        for register in self.risks.of(instruction) {
            self.code.push(self_move(self.body.registers[register], names::register(register)));
        }
        match instruction.opcode {
            // Without `.uni`, which promises that a warp does not diverge.
            Opcode::Bra => {
                let own =
                    self.body.branch_target(statement, label).expect("any other is a blocker");
                self.guard(instruction).branch(target.unwrap_or(Label::At(own)));
            }
            Opcode::Ret => self.guard(instruction).push("ret;"),
            Opcode::Brx => {
                let (table, labels) = self.body.jump_table(statement, label).expect("no blocker");
                let case = self.copy(B32, &instruction.operands[0]);
                let below = Comparison::Less(Sign::Unsigned);
                let is_listed = self.code.compare(B32, case, below, Term::count(labels.len()));
                let message = "a jump's index is outside its table".into();
                self.stop_unless(is_listed, index, FaultKind::OutOfBounds, message);
                self.guard(instruction).push(format_args!("brx.idx {case}, {};", Label::At(table)));
            }
            Opcode::Trap => self.stop(index, FaultKind::Trap, "`trap` was executed".into()),
            Opcode::Call => self.call(index, instruction),
            // The other hints can fault.
            Opcode::Prefetch if !is_global_prefetch(instruction) => {}
            // These are written with their call.
            _ if sequences::transfer(self.body, index).is_some() => {}
            _ => match Barrier::of(instruction).filter(|_| self.kernel.barriers.has_counts) {
                Some(Barrier { number, count: Some(count), waits }) => {
                    self.counted_barrier(instruction, number, count, waits);
                }
                _ => self.plain(index, instruction),
            },
        }
    }

    /// Writes an instruction that changes nothing but registers and memory.
    pub fn plain(&mut self, index: usize, instruction: &'k Instruction<'a>) {
        self.follow_tables(index, instruction);
        let demands = self.demands_of(index);
        let mut changes = Changes {
            mnemonic: Some(self.without_promises(index, instruction.mnemonic)),
            operands: self.fresh_products(index),
            guard: None,
        };
        self.remember_product(index, instruction);
        let may_be_inferred = |demand: &&Demand<'_, '_>| {
            let is_global = match &demand.targets.otherwise {
                Miss::Blame(meant) => !meant.iter().any(|region| region.is_generic),
                Miss::Search(_) => false,
            };
            demand.space == Space::Generic && (self.kernel.has_windows || !is_global)
        };
        for demand in Vec::from_iter(demands.iter().filter(may_be_inferred)) {
            let operand = Operand::Address(demand.address);
            let position = instruction.operands.iter().position(|other| *other == operand);
            let register = demand.address.base.filter(|base| base.register().is_some());
            if let Some((position, register)) = position.zip(register) {
                let address = self.copy(B64, &Operand::Name(register));
                changes.operands.push((position, self.scope.context.hide(&mut self.code, address)));
            }
        }
        let permit = self.permit(index, instruction);
        if let Some(permit) = permit {
            let is_skipped = self.is_skipped(index);
            let runs = is_skipped.map(|is_skipped| self.code.not(is_skipped));
            changes.guard = Some(self.code.all([permit].into_iter().chain(runs)));
            self.stubs.splits += 1;
        }

        let used_bytes = self.kernel.used_bytes(self.node, index);
        if let Some(used) = used_bytes {
            self.code.push(format_args!(".pragma \"{USED_BYTES} {used}\";"));
        }
        self.write(instruction, changes);
        if let Some(used) = used_bytes {
            self.clear_unused(instruction, used);
        }
        for (permit, result) in permit
            .into_iter()
            .flat_map(|permit| instruction.defines().map(move |one| (permit, one)))
        {
            let register = result.register().expect("only a register is written");
            clear(&mut self.code, self.body, register, result.component, Some(permit));
        }
    }

    fn demands_of(&self, statement: usize) -> &'r [Demand<'k, 'a>] {
        let demands = &self.plan.demands;
        let later = &demands[demands.partition_point(|demand| demand.statement < statement)..];
        &later[..later.partition_point(|demand| demand.statement == statement)]
    }

    /// Loads the bounds of the buffers whose addresses a statement is about to take from a table.
    fn follow_tables(&mut self, index: usize, instruction: &Instruction<'a>) {
        for (group, load) in self.plan.groups.loaded_by(index) {
            if let Operand::Address(Address { base: Some(base), offset }) = instruction.operands[1]
                && self.width(&Operand::Name(base)) == Some(B64)
            {
                let base = self.copy(B64, &Operand::Name(base));
                let offset = offset.wrapping_add((load.lane * size_of::<u64>()) as i64);
                let entry = self.code.add(B64, base, Term::Constant(offset));
                self.scope.follow(&mut self.code, self.node, group, load.table, entry);
            }
        }
    }

    /// The predicate without which the accesses of a statement must be skipped, if it has one.
    fn permit(&mut self, index: usize, instruction: &Instruction<'a>) -> Option<Term> {
        let permits = self.permits.remove(&index)?;
        let permit = self.code.all(permits);
        if instruction.opcode.effect() != Effect::Waits(Wait::Warp) {
            return Some(permit);
        }
        // A warp moves a matrix together or not at all.
        let agreed = self.code.copy(Predicate, permit);
        self.guard(instruction)
            .push(format_args!("vote.sync.all.pred {agreed}, {permit}, {ALL_LANES};"));
        Some(agreed)
    }

    /// The compiler may repeat a load that promises unchanging memory, after its value's check.
    fn without_promises(&self, statement: usize, mnemonic: Mnemonic<'a>) -> String {
        let is_writable = |object: usize| self.kernel.regions.objects.list[object].is_writable;
        let is_constant = |demand: &Demand<'_, '_>| match &demand.targets.otherwise {
            Miss::Blame(meant) => !meant.iter().any(|region| is_writable(region.object)),
            Miss::Search(_) => false,
        };
        let keeps_promise = match self.demands_of(statement) {
            [] => self
                .kernel
                .decided_object(self.node, statement)
                .is_some_and(|one| !is_writable(one)),
            demands => demands.iter().all(is_constant),
        };
        let modifiers = mnemonic.modifiers().map(|modifier| modifier.text);
        let modifiers = modifiers.filter(|&modifier| keeps_promise || modifier != ".nc");
        let name = if mnemonic.name == "ldu" { "ld" } else { mnemonic.name };
        std::iter::once(name).chain(modifiers).collect()
    }

    /// Makes zeros of the bytes that a widened load has taken and does not need.
    fn clear_unused(&mut self, load: &Instruction<'a>, used: u32) {
        let bytes = load.mnemonic.types().last().map_or(1, Type::bytes);
        for (lane, result) in load.operands[0].parts().iter().enumerate() {
            let is_unused = |byte: &usize| used >> (lane * bytes + byte) & 1 == 0;
            // The sign of the last byte may have been extended.
            let bits_of = |byte: usize| if byte + 1 == bytes { -1 } else { 0xFF } << (8 * byte);
            let unused =
                (0..bytes).filter(is_unused).fold(0_i64, |bits, byte| bits | bits_of(byte));
            if let Some(width) = self.width(result).filter(|_| unused != 0) {
                let result = self.spell(result);
                self.guard(load).push(format_args!("and{width} {result}, {result}, {};", !unused));
            }
        }
    }

    fn counted_barrier(
        &mut self,
        instruction: &Instruction<'a>,
        number: &Operand<'a>,
        count: &Operand<'a>,
        waits: bool,
    ) {
        let [number, count] = [number, count].map(|operand| self.copy(B32, operand));
        let threads = Barriers::threads_in_block(&mut self.code);
        let means_all = self.code.compare(B32, count, Comparison::Equal, Term::ZERO);
        let count = self.code.select(B32, means_all, threads, count);
        let [in_hardware, done] = [self.code.label(), self.code.label()];
        let bit = self.code.compute(B32, "shl.b32", &[Term::Constant(1), number]);
        let of_all_threads = Term::Constant(self.kernel.barriers.of_all_threads.into());
        let is_always_counted = self.code.has_bits(bit, of_all_threads, Term::ZERO);
        // Only a count of the whole block can meet threads that give none.
        let is_partial = self.code.compare(B32, count, Comparison::Less(Sign::Unsigned), threads);
        let is_ours = self.code.any([is_always_counted, is_partial]);
        self.code.unless(is_ours).branch(in_hardware);
        let record = self.scope.context.record;
        Barriers::arrive(self.guard(instruction), record, number, count, waits);
        self.code.branch(done);
        self.code.place(in_hardware);
        // Without its count, it goes on when threads have exited. An arrival never comes here.
        if waits {
            let mnemonic = names::mnemonic(instruction.mnemonic);
            self.guard(instruction).push(format_args!("{mnemonic} {number};"));
        }
        self.code.place(done);
        self.stubs.splits += 1;
    }

    /// Writes the guard of an instruction, for the one that is written next.
    pub fn guard(&mut self, instruction: &Instruction<'a>) -> &mut Code {
        match instruction.guard.map(|guard| (guard.negated, predicate(&guard.predicate))) {
            Some((false, predicate)) => self.code.when(predicate),
            Some((true, predicate)) => self.code.unless(predicate),
            None => &mut self.code,
        }
    }

    /// A predicate that holds if a statement's guard keeps it from running.
    pub fn is_skipped(&mut self, statement: usize) -> Option<Term> {
        let guard = self.instruction_at(statement).guard?;
        let predicate = predicate(&guard.predicate);
        Some(if guard.negated { predicate } else { self.code.not(predicate) })
    }

    /// A new register with the value of an operand.
    pub fn copy(&mut self, width: Width, operand: &Operand<'a>) -> Term {
        let source = self.spell(operand);
        self.code.copy(width, source)
    }

    /// The new spelling of an operand that has no parts.
    pub fn spell(&self, operand: &Operand<'a>) -> String {
        match operand {
            Operand::Name(name) => self.new_name(name) + name.component,
            Operand::Constant(constant) => constant.to_string(),
            // ptxas refuses this wherever it is no result.
            _ => "_".into(),
        }
    }

    /// What stands for a name. For a variable in the home, that is a register with its address.
    fn new_name(&self, name: &Name<'_>) -> String {
        match self.place_of(name) {
            Some(Place::Module { symbol, .. }) => symbol.clone(),
            Some(Place::Loan(_)) => self.addresses.of(name).expect("it has a place").to_string(),
            _ if matches!(name.symbol, Symbol::Special(_)) => name.text.into(),
            _ => names::of(name.symbol),
        }
    }

    fn place_of(&self, name: &Name<'_>) -> Option<&'k Place<'a>> {
        let objects = &self.kernel.regions.objects;
        Some(&objects.list[self.addresses.object(name)?].place)
    }

    /// Writes an instruction that is no branch or call.
    pub fn write(&mut self, instruction: &Instruction<'a>, changes: Changes) {
        let mut operands = instruction.operands.clone();
        let mut text = changes.mnemonic.unwrap_or_else(|| names::mnemonic(instruction.mnemonic));
        // The hardware faults on a policy that is not valid.
        if self.kernel.mode == Mode::Recover && instruction.mnemonic.has(CACHE_POLICY) {
            text = text.replace(CACHE_POLICY, "");
            operands.pop();
        }
        // The new spelling of some names, by their offsets in the text.
        let mut replaced = HashMap::new();
        for &(position, register) in &changes.operands {
            if let Some(Operand::Name(name) | Operand::Address(Address { base: Some(name), .. })) =
                operands.get_mut(position)
            {
                name.component = "";
                replaced.insert(name.start, register);
            }
        }
        for operand in &mut operands {
            self.fold_offset(operand, &mut replaced);
        }
        let name = text.split('.').next().unwrap_or_default();
        let mnemonic = Mnemonic { text: &text, name, start: 0 };
        let changed = Instruction { guard: None, opcode: instruction.opcode, mnemonic, operands };
        let printed = changed.print(&|name| match replaced.get(&name.start) {
            Some(register) => register.to_string(),
            None => self.new_name(name),
        });
        match changes.guard {
            Some(predicate) => self.code.when(predicate).push(printed),
            None => self.guard(instruction).push(printed),
        }
    }

    /// Adds an operand's offset to its name beforehand, if the instruction could not do so.
    fn fold_offset(&mut self, operand: &mut Operand<'a>, replaced: &mut HashMap<usize, Term>) {
        let (name, offset) = match *operand {
            // Outside brackets, only a variable can have an offset.
            Operand::Sum { base, offset, .. }
                if matches!(self.place_of(&base), Some(Place::Loan(_))) =>
            {
                *operand = Operand::Name(base);
                (base, offset)
            }
            Operand::Address(Address { base: Some(base), offset })
                if i32::try_from(offset).is_err() =>
            {
                *operand = Operand::Address(Address {
                    base: Some(Name { component: "", ..base }),
                    offset: 0,
                });
                (base, offset)
            }
            _ => return,
        };
        let base = replaced
            .get(&name.start)
            .copied()
            .unwrap_or_else(|| self.copy(B64, &Operand::Name(name)));
        replaced.insert(name.start, self.code.add(B64, base, Term::Constant(offset)));
    }
}

fn is_global_prefetch(Instruction { mnemonic, .. }: &Instruction<'_>) -> bool {
    mnemonic.name == "prefetch" && mnemonic.spaces().eq([Space::Global])
}

fn predicate(name: &Name<'_>) -> Term {
    Term::Register(Predicate, name.register().expect("any other guard is a blocker"))
}

/// Makes a zero of a register or of one of its components, unless a predicate holds.
pub fn clear(
    code: &mut Code,
    body: &Body<'_>,
    index: usize,
    component: &str,
    unless: Option<Term>,
) {
    let register = body.registers[index];
    let name = names::register(index);
    let is_whole_vector = register.lanes > 1 && component.is_empty();
    let components = if is_whole_vector { &[".x", ".y", ".z", ".w"][..] } else { &[component] };
    for component in components.iter().take(register.lanes) {
        let instruction = match register.ty.bits {
            1 => format!("setp.ne.u32 {name}{component}, 0, 0;"),
            8 => format!("cvt.u8.u32 {name}{component}, 0;"),
            128 => format!("mov.b128 {name}, {{{0}, {0}}};", code.copy(B64, 0)),
            bits => format!("mov.b{bits} {name}{component}, 0;"),
        };
        match unless {
            Some(predicate) => code.unless(predicate).push(instruction),
            None => code.push(instruction),
        }
    }
}
