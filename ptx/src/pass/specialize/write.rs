//! Writes the steps of a walk as a body, on one line.
//!
//! The body has one scope, so registers get new names. Each statement is marked with the line that
//! it came from, and faults name that.

use std::collections::{HashMap, HashSet};
use std::fmt::{Display, Write};
use std::ops::Range;

use super::fold::{Division, Folded, Form, Reciprocal};
use crate::analysis::pragmas::{NO_UNROLLING, USED_BYTES, forbids_unrolling};
use crate::analysis::ranges::Step;
use crate::body::{
    Body, Guard, Instruction, LineMark, Location, Name, Operand, StatementKind, Symbol,
};
use crate::pass::Refusal;
use crate::pass::stale::{Arguments, Risks, self_move};
use crate::{Constant, Module};

/// Every name that the pass makes has this in it.
pub const STEM: &str = "$fold";

pub fn body(
    text: &str,
    module: &Module,
    body: &Body<'_>,
    steps: &[Step<Folded>],
) -> Result<String, Refusal> {
    let mut writer = Writer {
        text,
        body,
        risks: risks(body, steps),
        out: String::new(),
        variables: variable_names(module, body),
        is_read: read_registers(body, steps),
        temporaries: 0,
        line: 0,
        source: None,
    };
    writer.declarations()?;
    let places = Places::new(steps);
    let targets: HashSet<_> = (0..steps.len()).filter_map(|at| places.target(at)).collect();
    for (at, step) in steps.iter().enumerate() {
        let target = places.target(at).map(|target| format!("{STEM}_at{target}"));
        match (step, target) {
            (Step::Arrive(_), _) if targets.contains(&at) => {
                writer.push(format_args!("{STEM}_at{at}:"))
            }
            (Step::Loop(header), _) => writer.loop_pragma(header.clone()),
            (Step::Run(statement, folded), _) => writer.statement(*statement, folded)?,
            (&Step::Branch { statement, .. }, Some(target)) => {
                writer.move_to(statement);
                writer.refresh(writer.instruction(statement));
                let guard = writer.guard(writer.instruction(statement).guard);
                writer.push(format_args!("{guard}bra {target};"));
            }
            (Step::Go(_), Some(target)) => writer.push(format_args!("bra {target};")),
            (Step::End, _) => writer.push("ret;"),
            _ => {}
        }
    }
    Ok(writer.out)
}

/// Where the edges lead.
struct Places<'p> {
    steps: &'p [Step<Folded>],
    /// By edge, the index of its [`Step::Arrive`].
    arrivals: HashMap<usize, usize>,
}

impl<'p> Places<'p> {
    fn new(steps: &'p [Step<Folded>]) -> Self {
        let mut arrivals = HashMap::new();
        for (at, step) in steps.iter().enumerate() {
            if let Step::Arrive(edges) = step {
                arrivals.extend(edges.iter().map(|&edge| (edge, at)));
            }
        }
        Self { steps, arrivals }
    }

    /// The step that this one needs a branch to.
    fn target(&self, at: usize) -> Option<usize> {
        match self.steps[at] {
            Step::Branch { edge, .. } => Some(self.arrivals[&edge]),
            Step::Go(edge) => Some(self.arrivals[&edge]).filter(|&target| target != at + 1),
            _ => None,
        }
    }
}

/// The name that a variable of a version has in the general kernel.
pub fn original_name(name: &str) -> &str {
    name.split_once(STEM).map_or(name, |(original, _)| original)
}

/// The name of each variable, which stays unless the one scope would confuse it.
fn variable_names(module: &Module, body: &Body<'_>) -> Vec<String> {
    let mut names = Vec::new();
    for statement in &body.statements {
        let StatementKind::Variables(declared) = &statement.kind else {
            continue;
        };
        for index in declared.clone() {
            let name = &body.variables[index].name;
            let stays = statement.scope == 0 && module.items_named(name).is_empty();
            names.push(if stays { name.clone() } else { format!("{name}{STEM}{index}") });
        }
    }
    names
}

/// By register, whether the version reads it.
fn read_registers(body: &Body<'_>, steps: &[Step<Folded>]) -> Vec<bool> {
    let mut is_read = vec![false; body.registers.len()];
    for step in steps {
        let (statement, form) = match step {
            Step::Run(statement, folded) => (*statement, &folded.form),
            Step::Branch { statement, .. } => (*statement, &Form::Same([None; 3])),
            _ => continue,
        };
        let instruction = body.statements[statement].instruction().expect("only those run");
        let guard = instruction.guard.and_then(|guard| guard.predicate.register());
        let read: Vec<_> = match form {
            Form::Same(constants) => {
                with_constants(instruction, constants).uses().filter_map(Name::register).collect()
            }
            Form::Constants(_) | Form::DivisionByZero => Vec::new(),
            Form::Copy { from, .. } => vec![*from],
            Form::Division(division) => vec![division.dividend],
            Form::Remainder { dividend, rounded, .. } => vec![*dividend, *rounded],
        };
        read.into_iter().chain(guard).for_each(|register| is_read[register] = true);
    }
    is_read
}

fn risks(body: &Body<'_>, steps: &[Step<Folded>]) -> Risks {
    let mut instructions = Vec::new();
    for step in steps {
        let Step::Run(statement, folded) = step else { continue };
        let instruction = body.statements[*statement].instruction().expect("only those run");
        instructions.push(match &folded.form {
            Form::Same(constants) => with_constants(instruction, constants),
            // It reads nothing.
            Form::Constants(_) => {
                Instruction { operands: instruction.operands[..1].into(), ..instruction.clone() }
            }
            _ => instruction.clone(),
        });
    }
    Risks::new(body, Arguments::Unknown, &Vec::from_iter(&instructions))
}

/// An instruction without its guard, and with constants for some operands after the first.
fn with_constants<'a>(
    instruction: &Instruction<'a>,
    constants: &[Option<i128>],
) -> Instruction<'a> {
    let mut changed = Instruction { guard: None, ..instruction.clone() };
    for (operand, constant) in changed.operands.iter_mut().skip(1).zip(constants) {
        if let &Some(value) = constant {
            *operand = Operand::Constant(literal(value));
        }
    }
    changed
}

fn literal(value: i128) -> Constant {
    i64::try_from(value).map_or(Constant::Unsigned(value as u64), Constant::Signed)
}

fn register(index: usize) -> String {
    format!("%{STEM}_r{index}")
}

struct Writer<'w, 'a> {
    text: &'a str,
    body: &'w Body<'a>,
    risks: Risks,
    out: String,
    variables: Vec<String>,
    is_read: Vec<bool>,
    temporaries: usize,
    /// The line and the source that the last statement was marked with.
    line: u32,
    source: Option<Location>,
}

impl<'w, 'a> Writer<'w, 'a> {
    fn push(&mut self, text: impl Display) {
        _ = write!(self.out, "{text} ");
    }

    fn instruction(&self, statement: usize) -> &'w Instruction<'a> {
        self.body.statements[statement].instruction().expect("only an instruction runs")
    }

    fn name(&self, name: &Name<'_>) -> String {
        match name.symbol {
            Symbol::Register(index) => register(index),
            Symbol::Variable(index) => self.variables[index].clone(),
            _ => name.text.into(),
        }
    }

    fn guard(&self, guard: Option<Guard<'_>>) -> String {
        guard.map_or(String::new(), |Guard { predicate, negated }| {
            format!("@{}{} ", if negated { "!" } else { "" }, self.name(&predicate))
        })
    }

    fn declarations(&mut self) -> Result<(), Refusal> {
        for (index, one) in self.body.registers.iter().enumerate() {
            self.push(format_args!("{};", one.declaration(&register(index))));
        }
        for (index, variable) in self.body.variables.iter().enumerate() {
            let declaration =
                variable.print(self.text, &|symbol| match symbol == variable.name {
                    true => self.variables[index].clone(),
                    false => symbol.into(),
                })?;
            let linkage = if variable.is_extern { ".extern " } else { "" };
            self.push(format_args!("{linkage}{declaration}"));
        }
        Ok(())
    }

    /// Says where the next statement comes from.
    fn move_to(&mut self, statement: usize) {
        let statement = &self.body.statements[statement];
        if let Some(Location { file, line, column }) =
            statement.source.filter(|_| statement.source != self.source)
        {
            self.push(format_args!(".loc {file} {line} {column}"));
            self.source = statement.source;
        }
        if std::mem::replace(&mut self.line, statement.line) != statement.line {
            _ = write!(self.out, "{}", LineMark(statement.line));
        }
    }

    fn loop_pragma(&mut self, header: Range<usize>) {
        let mut pragmas =
            self.body.statements[header].iter().filter(|one| one.kind == StatementKind::Pragma);
        if pragmas.any(|pragma| forbids_unrolling(self.text, pragma.range.clone())) {
            self.push(format_args!(".pragma \"{NO_UNROLLING}\";"));
        }
    }

    fn statement(&mut self, statement: usize, folded: &Folded) -> Result<(), Refusal> {
        let instruction = self.instruction(statement);
        let refuse =
            |problem: &str| Err(self.body.statements[statement].error(problem.into()).into());
        let guard = self.guard(instruction.guard.filter(|_| !folded.is_certain));
        if !matches!(folded.form, Form::Constants(_)) {
            self.move_to(statement);
        }
        let last = match folded.form {
            Form::Constants(ref constants) => {
                let read = constants.iter().filter(|&&(index, _)| self.is_read[index]);
                let copy =
                    |&(index, value)| format!("{guard}{} ", self.copy(index, literal(value)));
                let copies: String = read.map(copy).collect();
                self.out += &copies;
                return Ok(());
            }
            Form::DivisionByZero => return refuse("these values make it divide by zero"),
            _ if instruction.label().is_some() => return refuse("it calls through a pointer"),
            Form::Same(ref constants) => {
                let folded = with_constants(instruction, constants);
                self.refresh(&Instruction { guard: instruction.guard, ..folded.clone() });
                if let Some(used) = self.body.used_bytes(self.text, statement) {
                    self.push(format_args!(".pragma \"{USED_BYTES} {used}\";"));
                }
                folded.print(&|name| self.name(name))
            }
            Form::Copy { to, from } => {
                self.refresh(instruction);
                self.copy(to, register(from))
            }
            Form::Division(ref division) => self.division(division),
            Form::Remainder { result, dividend, rounded, divisor } => {
                self.remainder(result, dividend, &register(rounded), divisor)
            }
        };
        self.push(format_args!("{guard}{last}"));
        Ok(())
    }

    /// Writes the moves that keep the registers of an instruction from going [stale](crate::pass::stale).
    fn refresh(&mut self, instruction: &Instruction<'_>) {
        for index in self.risks.of(instruction) {
            if self.is_read[index] {
                self.push(self_move(self.body.registers[index], register(index)));
            }
        }
    }

    fn bits(&self, register: usize) -> u32 {
        self.body.registers[register].ty.bits
    }

    fn copy(&self, to: usize, from: impl Display) -> String {
        match self.bits(to) {
            1 => format!("mov.pred {}, {from};", register(to)),
            bits => format!("mov.b{bits} {}, {from};", register(to)),
        }
    }

    fn temporary(&mut self, bits: u32) -> String {
        self.temporaries += 1;
        let name = format!("%{STEM}_t{}", self.temporaries);
        self.push(format_args!(".reg .b{bits} {name};"));
        name
    }

    /// Writes an instruction on unsigned integers whose result is a new register, and gives that.
    fn compute(&mut self, name: &str, bits: u32, a: &str, b: impl Display) -> String {
        let result = self.temporary(bits);
        self.push(format_args!("{name}.u{bits} {result}, {a}, {b};"));
        result
    }

    fn convert(&mut self, value: String, from: u32, to: u32) -> String {
        if from == to {
            return value;
        }
        let result = self.temporary(to);
        self.push(format_args!("cvt.u{to}.u{from} {result}, {value};"));
        result
    }

    /// Writes all but the last instruction of a division, and gives that.
    fn division(&mut self, division: &Division) -> String {
        let &Division { result, dividend, divisor, gives_remainder, .. } = division;
        let own = self.bits(result);
        let quotient = match division.reciprocal {
            None => self.compute("shr", own, &register(dividend), divisor.ilog2()),
            Some(Reciprocal { bits, factor, shift }) => {
                let value = self.convert(register(dividend), own, bits);
                let high = self.compute("mul.hi", bits, &value, Constant::Unsigned(factor));
                let quotient = self.compute("shr", bits, &high, shift);
                self.convert(quotient, bits, own)
            }
        };
        if !gives_remainder {
            return self.copy(result, quotient);
        }
        let rounded = self.compute("mul.lo", own, &quotient, Constant::Unsigned(divisor));
        self.remainder(result, dividend, &rounded, divisor)
    }

    /// The same for `dividend - rounded`, which is below `divisor`.
    fn remainder(&mut self, result: usize, dividend: usize, rounded: &str, divisor: u64) -> String {
        let bits = self.bits(result);
        let [result, dividend] = [result, dividend].map(register);
        let largest = divisor - 1;
        if divisor.is_power_of_two() {
            return format!("and.b{bits} {result}, {dividend}, {largest}U;");
        }
        let rest = self.compute("sub", bits, &dividend, rounded);
        // This changes nothing, and shows the range to guards, which trust no earlier pass.
        format!("min.u{bits} {result}, {rest}, {largest}U;")
    }
}
