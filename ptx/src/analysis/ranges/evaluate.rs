//! The result of each operation, from what is known of its operands.

use super::facts::{Base, Fact, Facts, Relation};
use super::operation::{Half, Kind, Operation, Test};
use super::range::Range;
use crate::{Type, TypeKind};

const ZERO: Range = Range::exactly(0);
const ONE: Range = Range::exactly(1);

impl Facts {
    /// The result of any operation but a load. Its range may still have to be cut to its type.
    pub fn evaluate(&mut self, operation: &Operation, sources: &[Fact]) -> Fact {
        let &Operation { kind, ty, result_type, .. } = operation;
        let read = |index: usize| sources[index].read(operation.sources[index].1);
        let first = sources[0];
        let range = match kind {
            Kind::Copy => return first,
            Kind::Convert
                if first.base.is_none()
                    && read(0).low >= 0
                    && Range::of(result_type).contains(read(0)) =>
            {
                return Fact { range: read(0), ..first };
            }
            Kind::Convert => Some(read(0).read(result_type)),
            Kind::Add => return self.add(first, sources[1]),
            Kind::Subtract => return self.subtract(first, sources[1]),
            Kind::Negate => Some(number(first).negate()),
            Kind::Absolute => Some(read(0).max(read(0).negate()).max(ZERO)),
            Kind::Multiply(half) => {
                let product = self.multiply(half, first, sources[1], ty);
                return sources.get(2).map_or(product, |&addend| self.add(product, addend));
            }
            Kind::Divide => return self.divide(first, read(1), ty),
            Kind::Remainder if read(0).low >= 0 && read(0).high < read(1).low => return first,
            Kind::Remainder => read(0).remainder(read(1)),
            Kind::Min if read(0).high <= read(1).low => return first,
            Kind::Min if read(1).high <= read(0).low => return sources[1],
            Kind::Min => Some(read(0).min(read(1))),
            Kind::Max if read(0).low >= read(1).high => return first,
            Kind::Max if read(1).low >= read(0).high => return sources[1],
            Kind::Max => Some(read(0).max(read(1))),
            Kind::And | Kind::Or | Kind::Xor => return self.logic(kind, first, sources[1], ty),
            Kind::Not if ty == Type::PREDICATE => {
                return self.related(read(0).negate().add(ONE), Relation::Not(first.id));
            }
            Kind::Not => Some(number(first).add(ONE).negate()),
            // Here ptxas keeps only 16 bits of a count that it can see, against the ISA.
            Kind::ShiftLeft | Kind::ShiftRight
                if ty.bits == 16 && read(1).high > u16::MAX.into() =>
            {
                None
            }
            // A version must not leave this to ptxas, which may drop a `shl.b64` by 64 or more.
            Kind::ShiftLeft if read(1).low >= ty.bits.into() => Some(ZERO),
            Kind::ShiftLeft => {
                let count = read(1).min(Range::exactly(ty.bits.into()));
                number(first).multiply(Range::new(1 << count.low, 1 << count.high))
            }
            Kind::ShiftRight => {
                Some(read(0).shift_right(read(1).min(Range::exactly(ty.bits.into()))))
            }
            Kind::Compare(test) => return self.compare(test, first, sources[1], ty),
            Kind::Select => {
                return match read(2).constant() {
                    Some(0) => sources[1],
                    Some(_) => first,
                    None => self.either(first, sources[1], ty.bits),
                };
            }
            Kind::GenericToGlobal | Kind::ParamToGeneric => return self.convert(kind, first),
            Kind::Load { .. } => unreachable!("a load has a result for each lane"),
        };
        self.number(range.unwrap_or(Range::ANY))
    }

    /// The divisor, if `a - b` is how a compiler has written a remainder.
    pub fn remainder_of(&self, a: Fact, b: Fact) -> Option<i128> {
        match *self.relations.get(&b.id)? {
            Relation::RoundedDown { dividend, divisor } if dividend == a.id => Some(divisor),
            _ => None,
        }
    }

    fn add(&mut self, a: Fact, b: Fact) -> Fact {
        match (a.base, b.base) {
            (_, None) if b.range == ZERO => a,
            (None, _) if a.range == ZERO => b,
            (base, None) | (None, base) => self.address(base, a.range.add(b.range)),
            _ => self.number(Range::ANY),
        }
    }

    fn subtract(&mut self, a: Fact, b: Fact) -> Fact {
        if let Some(divisor) = self.remainder_of(a, b) {
            return self.number(Range::new(0, divisor - 1));
        }
        let difference = a.range.add(b.range.negate());
        match b.base {
            _ if a.id == b.id => self.number(ZERO),
            None if b.range == ZERO => a,
            None => self.address(a.base, difference),
            base if base == a.base => self.number(difference),
            _ => self.number(Range::ANY),
        }
    }

    fn multiply(&mut self, half: Half, a: Fact, b: Fact, ty: Type) -> Fact {
        let whole = a.read(ty).multiply(b.read(ty));
        let range = match half {
            Half::Low => number(a).multiply(number(b)),
            Half::High => whole.map(|whole| whole.shift_right(Range::exactly(ty.bits.into()))),
            Half::Both => whole,
        };
        for (value, factor) in [(a, b), (b, a)].into_iter().filter(|_| half == Half::Low) {
            match (factor.constant(ty), self.relations.get(&value.id), whole) {
                (Some(1), ..) => return value,
                (Some(factor), Some(&Relation::Quotient { dividend, divisor }), Some(whole))
                    if factor == divisor && whole.low >= 0 && Range::of(ty).contains(whole) =>
                {
                    return self.related(whole, Relation::RoundedDown { dividend, divisor });
                }
                _ => {}
            }
        }
        self.number(range.unwrap_or(Range::ANY))
    }

    fn divide(&mut self, dividend: Fact, divisor: Range, ty: Type) -> Fact {
        // The one quotient that overflows is left to the machine.
        let quotient = dividend.read(ty).divide(divisor).filter(|&one| Range::of(ty).contains(one));
        match (quotient, divisor.constant()) {
            (_, Some(1)) => dividend,
            (Some(quotient), Some(divisor @ 2..))
                if dividend.read(ty).low >= 0 && quotient.constant().is_none() =>
            {
                self.related(quotient, Relation::Quotient { dividend: dividend.id, divisor })
            }
            _ => self.number(quotient.unwrap_or(Range::ANY)),
        }
    }

    fn logic(&mut self, kind: Kind, a: Fact, b: Fact, ty: Type) -> Fact {
        let ty = if ty.signed() { Type { kind: TypeKind::Bits, ..ty } } else { ty };
        let neutral = if kind == Kind::And { Range::of(ty).high } else { 0 };
        if b.constant(ty) == Some(neutral) {
            return a;
        } else if a.constant(ty) == Some(neutral) {
            return b;
        }
        let range = match kind {
            Kind::And => a.read(ty).and(b.read(ty)),
            Kind::Or => a.read(ty).or(b.read(ty)),
            _ => a.read(ty).xor(b.read(ty)),
        };
        if ty != Type::PREDICATE || kind == Kind::Xor {
            return self.number(range);
        }
        self.related(range, Relation::Both { operands: [a.id, b.id], only_if: kind == Kind::And })
    }

    fn compare(&mut self, test: Test, a: Fact, b: Fact, ty: Type) -> Fact {
        // A host array starts a little way into its parameter.
        let is_valid = |address: Fact| match address.base {
            Some(Base::Buffer(_)) => address.range == ZERO,
            Some(Base::GenericParam(_)) => Range::new(0, u16::MAX.into()).contains(address.range),
            _ => false,
        };
        let is_null = |address: Fact| address.constant(ty) == Some(0);
        let is_equality = matches!(test, Test::Equal | Test::NotEqual);
        if is_equality && (is_valid(a) && is_null(b) || is_null(a) && is_valid(b)) {
            return self.number(Range::exactly((test == Test::NotEqual).into()));
        }
        let [can_hold, can_fail] =
            [test, test.opposite()].map(|test| test.narrow(a.read(ty), b.read(ty)).is_some());
        if can_hold != can_fail {
            return self.number(Range::exactly(can_hold.into()));
        }
        let operands = [a, b].map(|operand| (operand.id, operand.read(ty)));
        self.related(ZERO.hull(ONE), Relation::Comparison { test, operands, bits: ty.bits })
    }

    fn convert(&mut self, kind: Kind, Fact { base, range, .. }: Fact) -> Fact {
        match (kind, base) {
            (Kind::GenericToGlobal, Some(Base::Buffer(_) | Base::GenericParam(_))) => {
                self.address(base, range)
            }
            (Kind::ParamToGeneric, Some(Base::Param(index))) => {
                self.address(Some(Base::GenericParam(index)), range)
            }
            _ => self.number(Range::ANY),
        }
    }
}

/// The range of a value that is used as an integer.
fn number(fact: Fact) -> Range {
    if fact.base.is_some() { Range::ANY } else { fact.range }
}
