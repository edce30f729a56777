//! Keeps ptxas from taking one value of a register for another.
//!
//! It can do so if an instruction tests a register that an earlier basic block has written, and the
//! register is later written again:
//!
//! - After `or.pred q, p, p` or `and.pred q, p, 1`, a new `p` in the same block changes `q` too.
//! - After a branch on `p`, or on a comparison of `r` with zero, a loop that changes `p` or `r` still
//!   sees that outcome in every turn. ptxas finds `r` behind copies, and behind all that it folds to one.
//!
//! Guards split blocks, and versions join them and make constants, so either could bring this about.
//! A `mov` of the register to itself, before it is used, prevents it. That can change the machine code,
//! so only the registers at risk get one.

use std::fmt::Display;

use crate::Type;
use crate::body::{Body, Instruction, Name, Operand, Register, Symbol};

/// Whether ptxas can know the values of a body's parameters.
#[derive(Clone, Copy, PartialEq)]
pub enum Arguments {
    /// As for a kernel.
    Unknown,
    /// As for a function, which it may inline.
    MayBeKnown,
}

/// The registers of a body that ptxas could leave stale.
pub struct Risks {
    /// By register.
    risks: Vec<Risk>,
}

#[derive(Clone, Copy, PartialEq)]
enum Risk {
    None,
    /// A number on its way to a test for zero. A `mov` elsewhere could touch the sums of a running `wgmma`.
    InArithmetic,
    /// A predicate.
    Everywhere,
}

impl Risks {
    /// `instructions` are those that a pass will write, each as often as unrolling copies it.
    pub fn new(body: &Body<'_>, arguments: Arguments, instructions: &[&Instruction<'_>]) -> Self {
        let mut writers = vec![Vec::new(); body.registers.len()];
        for &instruction in instructions {
            for register in instruction.defines().filter_map(Name::register) {
                writers[register].push(instruction);
            }
        }
        let mut values = Vec::from_iter(writers.iter().map(Vec::len));
        for &param in &body.params {
            if let Symbol::Register(register) = param {
                values[register] += 1;
            }
        }
        let is_unknown = |register: usize| {
            arguments == Arguments::Unknown
                && matches!(writers[register][..], [only] if reads_a_parameter(only))
        };
        let tests = instructions.iter().copied().filter(|one| may_test_for_zero(one, is_unknown));
        let is_tested = sources_of(tests, body, &writers);
        let risk = |index: usize| match body.registers[index].ty {
            _ if values[index] <= 1 => Risk::None,
            Type::PREDICATE => Risk::Everywhere,
            Type { bits: 16 | 32 | 64, .. } if is_tested[index] => Risk::InArithmetic,
            _ => Risk::None,
        };
        Self { risks: (0..body.registers.len()).map(risk).collect() }
    }

    /// The registers that need a [`self_move`] before an instruction.
    pub fn of(&self, instruction: &Instruction<'_>) -> Vec<usize> {
        let is_at_risk = |&register: &usize| match self.risks[register] {
            Risk::None => false,
            Risk::InArithmetic => instruction.is_arithmetic(),
            Risk::Everywhere => true,
        };
        instruction.uses().filter_map(Name::register).filter(is_at_risk).collect()
    }
}

/// The statement that moves a register, which is now called `name`, to itself.
pub fn self_move(register: Register<'_>, name: impl Display) -> String {
    match (register.ty.bits, register.lanes) {
        (1, _) => format!("mov.pred {name}, {name};"),
        (bits, 1) => format!("mov.b{bits} {name}, {name};"),
        (bits, lanes) => format!("mov.v{lanes}.b{bits} {name}, {name};"),
    }
}

fn reads_a_parameter(instruction: &Instruction<'_>) -> bool {
    instruction.uses().any(|name| matches!(name.symbol, Symbol::Param(_)))
}

/// ptxas folds arithmetic, so only a constant or an unknown argument is sure not to become zero.
fn may_test_for_zero(instruction: &Instruction<'_>, is_unknown: impl Fn(usize) -> bool) -> bool {
    /// The bits that are clear in a 32-bit zero, also in a float's negative one.
    const MAGNITUDE: u64 = 0x7FFF_FFFF;
    let is_never_zero = |side: &Operand<'_>| match side {
        Operand::Constant(constant) => constant.bits(Type::F32) & MAGNITUDE != 0,
        _ => side.name().and_then(Name::register).is_some_and(&is_unknown),
    };
    match (instruction.mnemonic.name, &instruction.operands[..]) {
        ("setp" | "set", [_, a, b, ..]) => !is_never_zero(a) && !is_never_zero(b),
        (name, _) => matches!(name, "cnot" | "slct"),
    }
}

/// By register, whether the `tests` read it, directly or through arithmetic.
fn sources_of<'i>(
    tests: impl Iterator<Item = &'i Instruction<'i>>,
    body: &Body<'_>,
    writers: &[Vec<&'i Instruction<'i>>],
) -> Vec<bool> {
    let mut is_source = vec![false; body.registers.len()];
    let mut pending = Vec::from_iter(tests);
    while let Some(instruction) = pending.pop() {
        for register in instruction.uses().filter_map(Name::register) {
            if !is_source[register] && body.registers[register].ty != Type::PREDICATE {
                is_source[register] = true;
                pending.extend(writers[register].iter().filter(|one| one.is_arithmetic()));
            }
        }
    }
    is_source
}
