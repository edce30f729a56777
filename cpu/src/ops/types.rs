//! PTX's fundamental types.

use super::Format;

/// How the bits of a value are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Unsigned,
    Signed,
    /// One float, or two if the type is twice as wide as the format.
    Float(Format),
}

/// A type suffix. Untyped bits and predicates count as unsigned.
#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
}

impl Type {
    pub const U32: Self = Self { kind: Kind::Unsigned, bits: 32 };
    pub const U64: Self = Self { kind: Kind::Unsigned, bits: 64 };

    /// Reads a suffix without its dot.
    pub fn parse(name: &str) -> Option<Self> {
        let (kind, bits) = match name {
            "pred" => (Kind::Unsigned, 1),
            "b8" | "u8" => (Kind::Unsigned, 8),
            "b16" | "u16" => (Kind::Unsigned, 16),
            "b32" | "u32" => (Kind::Unsigned, 32),
            "b64" | "u64" => (Kind::Unsigned, 64),
            "s8" => (Kind::Signed, 8),
            "s16" => (Kind::Signed, 16),
            "s32" => (Kind::Signed, 32),
            "s64" => (Kind::Signed, 64),
            "f16" => (Kind::Float(Format::F16), 16),
            "f16x2" => (Kind::Float(Format::F16), 32),
            "bf16" => (Kind::Float(Format::BF16), 16),
            "bf16x2" => (Kind::Float(Format::BF16), 32),
            "f32" => (Kind::Float(Format::F32), 32),
            "f64" => (Kind::Float(Format::F64), 64),
            _ => return None,
        };
        Some(Self { kind, bits })
    }

    pub fn bytes(self) -> usize {
        self.bits.div_ceil(8) as usize
    }

    pub fn signed(self) -> bool {
        self.kind == Kind::Signed
    }

    pub fn format(self) -> Option<Format> {
        match self.kind {
            Kind::Float(format) => Some(format),
            _ => None,
        }
    }

    /// Whether this is `f16x2` or `bf16x2`.
    pub fn is_pair(self) -> bool {
        self.format().is_some_and(|format| format.bits() < self.bits)
    }

    /// The type's bits, all set.
    #[inline]
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    /// The sign bit of a signed integer, else zero.
    #[inline]
    fn sign(self) -> u64 {
        u64::from(self.signed()) << (self.bits - 1)
    }

    /// A key whose unsigned order is the integers' order.
    #[inline]
    pub fn rank(self, a: u64) -> u64 {
        a & self.mask() ^ self.sign()
    }

    /// Widens the low bits of `a` to 64, with the sign if there is one.
    #[inline]
    pub fn extend(self, a: u64) -> u64 {
        self.rank(a).wrapping_sub(self.sign())
    }

    /// The integer that the low bits of `a` stand for.
    #[inline]
    pub fn value(self, a: u64) -> i128 {
        i128::from(self.rank(a)) - i128::from(self.sign())
    }

    /// The integer of this type that is nearest to `value`.
    pub fn saturate(self, value: i128) -> u64 {
        let least = -i128::from(self.sign());
        value.clamp(least, least + i128::from(self.mask())) as u64
    }
}
