//! Constant expressions.

use triple_chevron_ptx::Error;
use triple_chevron_ptx::lex::{Lexer, Literal};

use crate::limits;
use crate::ops::{Format, Type};

type Operator = (&'static [&'static str], u8, fn(i64, i64) -> Option<i64>);

/// Each operator's tokens, precedence and meaning.
const OPERATORS: [Operator; 9] = [
    (&["|"], 1, |a, b| Some(a | b)),
    (&["^"], 2, |a, b| Some(a ^ b)),
    (&["&"], 3, |a, b| Some(a & b)),
    (&["<", "<"], 4, |a, b| a.checked_shl(b.try_into().ok()?)),
    (&[">", ">"], 4, |a, b| a.checked_shr(b.try_into().ok()?)),
    (&["+"], 5, |a, b| Some(a.wrapping_add(b))),
    (&["-"], 5, |a, b| Some(a.wrapping_sub(b))),
    (&["*"], 6, |a, b| Some(a.wrapping_mul(b))),
    (&["/"], 6, i64::checked_div),
];

/// The bits of a constant that is used as a `t`.
pub fn read(lexer: &mut Lexer<'_>, t: Type) -> Result<u64, Error> {
    let mut ahead = lexer.clone();
    let sign = u64::from(ahead.eat("-"));
    let bits = match (ahead.next().and_then(|token| token.literal()), t.format()) {
        (Some(Literal::F32(bits)), Some(Format::F64)) => {
            f64::from(f32::from_bits(bits)).to_bits() ^ sign << 63
        }
        (Some(Literal::F32(bits)), _) => u64::from(bits) ^ sign << 31,
        (Some(Literal::F64(bits)), Some(Format::F32)) => {
            u64::from((f64::from_bits(bits) as f32).to_bits()) ^ sign << 31
        }
        (Some(Literal::F64(bits)), _) => bits ^ sign << 63,
        _ => {
            let value = integer(lexer, 0, 0)?;
            return Ok(if t.bits == 1 { (value != 0).into() } else { value as u64 });
        }
    };
    *lexer = ahead;
    Ok(bits)
}

/// The `+ 8` or `- 8` that may follow a name.
pub fn offset(lexer: &mut Lexer<'_>) -> Result<u64, Error> {
    match lexer.peek().map(|token| token.text) {
        Some("+" | "-") => Ok(integer(lexer, 0, 0)? as u64),
        _ => Ok(0),
    }
}

/// An expression whose operators bind more tightly than `precedence`.
fn integer(lexer: &mut Lexer<'_>, precedence: u8, depth: usize) -> Result<i64, Error> {
    if depth > limits::NESTING {
        return Err(
            lexer.error(format!("an expression is nested more than {} deep", limits::NESTING))
        );
    }
    let prefix = lexer.next_if(|token| matches!(token.text, "(" | "+" | "-" | "~" | "WARP_SZ"));
    let mut value = match prefix.map(|token| token.text) {
        None => lexer.integer::<u64>()? as i64,
        Some("WARP_SZ") => 32,
        Some("(") => {
            integer(lexer, 0, depth + 1).and_then(|value| lexer.expect(")").map(|()| value))?
        }
        Some("-") => integer(lexer, u8::MAX, depth + 1)?.wrapping_neg(),
        Some("~") => !integer(lexer, u8::MAX, depth + 1)?,
        Some(_) => integer(lexer, u8::MAX, depth + 1)?,
    };
    while let Some(next) = lexer.peek()
        && let Some((tokens, level, apply)) =
            OPERATORS.iter().find(|op| op.0[0] == next.text && op.1 > precedence)
    {
        tokens.iter().try_for_each(|token| lexer.expect(token))?;
        let result = apply(value, integer(lexer, *level, depth + 1)?);
        value = result.ok_or_else(|| lexer.error("this constant has no value"))?;
    }
    Ok(value)
}
