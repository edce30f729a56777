//! Moves work that is the same in every block out of a kernel's body.
//!
//! Reading parameters and working out indices is half of a small kernel. A block reuses the rows of
//! a finished one, so such results need computing only once.

use crate::lanes::Reg;
use crate::program::{Input, Instruction, Op, Program};

/// Call this while the entry is all the code that there is.
pub fn hoist(program: &mut Program, written_once: impl Fn(Reg) -> bool) {
    let mut fixed = vec![false; program.entry.rows];
    for (row, input) in &program.entry.inputs {
        fixed[*row] = !matches!(input, Input::Block(_));
    }
    for Instruction { guard, op, .. } in &mut program.code {
        *op = match std::mem::replace(op, Op::Nothing) {
            Op::Compute(step)
                if guard.is_none()
                    && written_once(step.to)
                    && step.operands().iter().all(|&row| fixed[row]) =>
            {
                fixed[step.to] = true;
                program.prologue.push(step);
                Op::Nothing
            }
            op => op,
        };
    }
}
