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
use crate::body::{Body, Instruction, Name, Operand};

/// The registers that need that `mov` before an instruction. `writes` counts the statements that write one.
pub fn registers(
    body: &Body<'_>,
    writes: impl Fn(usize) -> usize,
    instruction: &Instruction<'_>,
) -> Vec<usize> {
    let is_zero = |operand: &Operand<'_>| match operand {
        Operand::Constant(constant) => constant.bits(Type::U64) == 0,
        _ => false,
    };
    let compares_with_zero =
        instruction.mnemonic.name == "setp" && instruction.operands.iter().any(is_zero);
    let is_at_risk = |&index: &usize| {
        let register = body.registers[index];
        let is_tested = compares_with_zero || register.ty == Type::PREDICATE;
        is_tested && register.lanes == 1 && writes(index) > 1
    };
    instruction.uses().filter_map(Name::register).filter(is_at_risk).collect()
}
