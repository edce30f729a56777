//! Keeps ptxas from taking one value of a register for another.
//!
//! It can do so if an instruction tests a register that an earlier basic block has written, and the
//! register is later written again:
//!
//! - After `or.pred q, p, p` or `and.pred q, p, 1`, a new `p` in the same block changes `q` too.
//! - After a branch on `p`, or on a comparison of `r` with zero, a loop that changes `p` or `r` still
//!   sees that outcome in every turn.
//!
//! Guards split blocks, and versions join them and make constants, so either could bring this about.
//! A `mov` of the register to itself, just before the test, prevents it.

use crate::Type;
use crate::body::{Body, Instruction, Name, Operand, Symbol};

/// What a body does to its registers.
pub struct Writes {
    /// By register, how often it gets a value. Being a parameter counts as once.
    counts: Vec<usize>,
    /// By register, whether one of those values is an argument of the kernel.
    has_argument: Vec<bool>,
}

impl Writes {
    /// `instructions` are those that a pass will write, each as often as unrolling copies it.
    pub fn new<'i>(
        body: &Body<'_>,
        is_kernel: bool,
        instructions: impl Iterator<Item = &'i Instruction<'i>>,
    ) -> Self {
        let mut counts = vec![0; body.registers.len()];
        let mut has_argument = vec![false; body.registers.len()];
        for &param in &body.params {
            if let Symbol::Register(register) = param {
                counts[register] += 1;
            }
        }
        for instruction in instructions {
            let reads_param =
                instruction.uses().any(|name| matches!(name.symbol, Symbol::Param(_)));
            for register in instruction.defines().filter_map(Name::register) {
                counts[register] += 1;
                has_argument[register] |= is_kernel && reads_param;
            }
        }
        Self { counts, has_argument }
    }

    /// The registers that need that `mov` before an instruction.
    pub fn at_risk(&self, body: &Body<'_>, instruction: &Instruction<'_>) -> Vec<usize> {
        let may_compare_with_zero = instruction.mnemonic.name == "setp"
            && instruction.operands.iter().skip(1).take(2).all(|side| self.may_fold_to_zero(side));
        let is_at_risk = |&index: &usize| {
            let register = body.registers[index];
            let is_tested = may_compare_with_zero || register.ty == Type::PREDICATE;
            is_tested && register.lanes == 1 && self.counts[index] > 1
        };
        instruction.uses().filter_map(Name::register).filter(is_at_risk).collect()
    }

    /// Whether ptxas might find that an operand is zero. It also looks into calls.
    fn may_fold_to_zero(&self, operand: &Operand<'_>) -> bool {
        if let Operand::Constant(constant) = operand {
            return constant.bits(Type::U64) == 0;
        }
        let is_argument = |register| self.has_argument[register] && self.counts[register] == 1;
        !operand.name().and_then(Name::register).is_some_and(is_argument)
    }
}
