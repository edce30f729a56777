//! What instructions compute, as tables from a mnemonic to a function of bits.
//!
//! A table returns `None` for what it does not know, and the decoder refuses an instruction that
//! has a modifier left over, so nothing is ever run with part of its meaning ignored.

/// A [`Formula`] from a closure over the bits of one lane's operands.
macro_rules! op {
    (|$($operand:ident),+| $body:expr) => {
        $crate::ops::Formula::new(
            move |[$($operand),+]: [u64; [$(stringify!($operand)),+].len()]| $body,
        )
    };
}
pub(crate) use op;

pub mod atomic;
mod bits;
pub mod collective;
mod compare;
mod convert;
mod exact;
mod float;
mod integer;
mod mnemonic;
mod types;

use crate::lanes::{Mask, Reg, Row, lanes};
pub use {compare::setp, exact::Format, integer::with_carry, mnemonic::Mnemonic, types::*};

/// The most operands that a formula takes.
pub const OPERANDS: usize = 4;

type Apply = dyn Fn(&mut [Row], Mask, Reg, &[Reg; OPERANDS]) + Send + Sync;

/// A function of a lane's operands, compiled into a loop over a warp.
pub struct Formula {
    pub operands: usize,
    pub apply: Box<Apply>,
}

impl Formula {
    pub fn new<const N: usize>(f: impl Fn([u64; N]) -> u64 + Send + Sync + 'static) -> Self {
        use std::array::from_fn;
        let apply = move |rows: &mut [Row], mask: Mask, to: Reg, from: &[Reg; OPERANDS]| {
            if mask == Mask::MAX {
                let sources: [&Row; N] = from_fn(|i| &rows[from[i]]);
                let mut result = Row::default();
                for (lane, value) in result.iter_mut().enumerate() {
                    *value = f(from_fn(|i| sources[i][lane]));
                }
                rows[to] = result;
            } else {
                for lane in lanes(mask) {
                    rows[to][lane] = f(from_fn(|i| rows[from[i]][lane]));
                }
            }
        };
        Self {
            operands: N,
            apply: Box::new(apply),
        }
    }
}

/// The formula of an instruction that has one result and touches nothing but registers.
pub fn formula(m: &mut Mnemonic) -> Option<Formula> {
    match (m.name, &*m.types.clone()) {
        ("cvt", &[to, from]) => convert::cvt(m, to, from),
        ("set", &[to, from]) => compare::set(m, to, from),
        ("slct", &[_, by]) => compare::slct(m, by),
        ("selp", [_]) => Some(op!(|a, b, p| if p & 1 == 1 { a } else { b })),
        ("dp2a" | "dp4a", &[a, b]) => integer::dot(m, a, b),
        (_, &[t]) => match t.format() {
            Some(format) => float::arithmetic(m, t, format),
            None => integer::arithmetic(m, t).or_else(|| bits::logic(m, t)),
        },
        _ => None,
    }
}
