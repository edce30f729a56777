//! IEEE 754 arithmetic in every format and rounding direction, which Rust's own floats lack.
//!
//! Every format widens to `f64` without loss, so operands arrive as `f64`. An operation gives a
//! [`Real`] that is precise enough to be rounded once, correctly, to any format.

/// A binary floating-point format.
#[derive(Clone, Copy, PartialEq)]
pub struct Format {
    exponent: u32,
    fraction: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

/// A result before rounding.
#[derive(Clone, Copy)]
pub enum Real {
    /// ±`digits` × 2^`scale`. The lowest digit is set if anything below it was lost.
    Finite {
        negative: bool,
        digits: u128,
        scale: i32,
    },
    Infinite {
        negative: bool,
    },
    Nan,
}

impl Format {
    pub const F16: Self = Self { exponent: 5, fraction: 10 };
    pub const BF16: Self = Self { exponent: 8, fraction: 7 };
    pub const F32: Self = Self { exponent: 8, fraction: 23 };
    pub const F64: Self = Self { exponent: 11, fraction: 52 };

    pub fn bits(self) -> u32 {
        1 + self.exponent + self.fraction
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn infinity(self) -> u64 {
        self.sign() - self.least_normal()
    }

    pub fn least_normal(self) -> u64 {
        1 << self.fraction
    }

    pub fn one(self) -> u64 {
        self.sign() / 2 - self.least_normal()
    }

    /// The NaN that the hardware makes.
    pub fn nan(self) -> u64 {
        if self == Self::F64 { 0xfff8 << 48 } else { self.sign() - 1 }
    }

    pub fn magnitude(self, bits: u64) -> u64 {
        bits & (self.sign() - 1)
    }

    /// The power of two that the least subnormal number is.
    fn least_scale(self) -> i32 {
        2 - (1 << (self.exponent - 1)) - self.fraction as i32
    }

    /// Whether `real` is below the normal range even when it is rounded to full precision.
    pub fn is_tiny(self, mut real: Real, rounding: Rounding) -> bool {
        if let Real::Finite { scale, .. } = &mut real {
            *scale += 1;
        }
        self.magnitude(self.round(real, rounding)) < 2 * self.least_normal()
    }

    #[inline]
    pub fn widen(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::BF16 => f32::from_bits((bits as u32) << 16).into(),
            _ => {
                let wide = Self::F64.round(self.unpack(bits), Rounding::Nearest);
                f64::from_bits(Self::F64.magnitude(wide) | bits >> (self.bits() - 1) << 63)
            }
        }
    }

    fn unpack(self, bits: u64) -> Real {
        let (negative, magnitude) = (bits & self.sign() != 0, self.magnitude(bits));
        if magnitude >= self.infinity() {
            return if magnitude > self.infinity() {
                Real::Nan
            } else {
                Real::Infinite { negative }
            };
        }
        let binade = (magnitude >> self.fraction).saturating_sub(1);
        let digits = (magnitude - (binade << self.fraction)).into();
        Real::Finite { negative, digits, scale: self.least_scale() + binade as i32 }
    }

    pub fn round(self, real: Real, rounding: Rounding) -> u64 {
        let sign = |negative| u64::from(negative) * self.sign();
        let (negative, digits, scale) = match real {
            Real::Nan => return self.nan(),
            Real::Infinite { negative } => return sign(negative) | self.infinity(),
            Real::Finite { negative, digits: 0, .. } => return sign(negative),
            Real::Finite { negative, digits, scale } => (negative, digits, scale),
        };
        let (digits, scale) = normalize(digits, scale, 127);
        let unit = (scale + 127 - self.fraction as i32).max(self.least_scale());
        // Two bits are kept below the unit: the half, and whether there is more.
        let kept = shift_out(digits, (unit - scale - 2) as u32) as u64;
        let away = rounding == if negative { Rounding::Down } else { Rounding::Up };
        let (bias, most) = match rounding {
            Rounding::Nearest => (1 + (kept >> 2 & 1), self.infinity()),
            _ if away => (3, self.infinity()),
            _ => (0, self.infinity() - 1),
        };
        // The leading digit, and any carry out of the fraction, add themselves to the exponent.
        let binade = ((unit - self.least_scale()) as u64).min(1 << self.exponent);
        sign(negative) | ((binade << self.fraction) + ((kept + bias) >> 2)).min(most)
    }
}

impl From<f64> for Real {
    fn from(x: f64) -> Self {
        Format::F64.unpack(x.to_bits())
    }
}

impl From<i128> for Real {
    fn from(n: i128) -> Self {
        Real::Finite { negative: n < 0, digits: n.unsigned_abs(), scale: 0 }
    }
}

/// The digits and scale of a finite number that is not zero.
fn parts(x: f64) -> Option<(u128, i32)> {
    match x.into() {
        Real::Finite { digits: digits @ 1.., scale, .. } => Some((digits, scale)),
        _ => None,
    }
}

/// Moves the leading digit up to bit `top`.
fn normalize(digits: u128, scale: i32, top: u32) -> (u128, i32) {
    let shift = top - digits.ilog2();
    (digits << shift, scale - shift as i32)
}

/// Shifts right, and sets the lowest bit if any was lost.
fn shift_out(digits: u128, shift: u32) -> u128 {
    let kept = digits.unbounded_shr(shift);
    kept | u128::from(kept.unbounded_shl(shift) != digits)
}

// With a zero, an infinity or a NaN among its operands an operation rounds nothing, so each of the
// following leaves those to the host.

pub fn mul(a: f64, b: f64) -> Real {
    let (Some((x, p)), Some((y, q))) = (parts(a), parts(b)) else {
        return (a * b).into();
    };
    Real::Finite { negative: (a < 0.0) != (b < 0.0), digits: x * y, scale: p + q }
}

pub fn div(a: f64, b: f64) -> Real {
    let (Some((x, p)), Some((y, q))) = (parts(a), parts(b)) else {
        return (a / b).into();
    };
    let (x, p) = normalize(x, p, 127);
    let digits = (x / y) | u128::from(x % y != 0);
    Real::Finite { negative: (a < 0.0) != (b < 0.0), digits, scale: p - q }
}

pub fn sqrt(a: f64) -> Real {
    let Some((x, p)) = parts(a).filter(|_| a > 0.0) else {
        return a.sqrt().into();
    };
    let (x, p) = normalize(x, p, 126);
    let (x, p) = (x << (p & 1), p - (p & 1));
    let root = x.isqrt();
    Real::Finite { negative: false, digits: root | u128::from(root * root != x), scale: p / 2 }
}

/// `a` × `b` + `c`. The rounding decides only the sign of a sum that cancels.
pub fn fma(a: f64, b: f64, c: f64, rounding: Rounding) -> Real {
    let cancelled = Real::from(if rounding == Rounding::Down { -0.0 } else { 0.0 });
    let product = mul(a, b);
    let Real::Finite { negative, digits, scale } = product else {
        return (a * b + c).into();
    };
    let opposed = negative != c.is_sign_negative();
    let (y, q) = match parts(c) {
        Some((y, q)) if digits != 0 => normalize(y, q, 126),
        None if c == 0.0 => {
            return if digits == 0 && opposed { cancelled } else { product };
        }
        _ => return c.into(),
    };
    let (x, p) = normalize(digits, scale, 126);
    let scale = p.max(q);
    let (x, y) = (shift_out(x, (scale - p) as u32), shift_out(y, (scale - q) as u32));
    match opposed {
        false => Real::Finite { negative, digits: x + y, scale },
        true if x == y => cancelled,
        true => Real::Finite { negative: negative == (x > y), digits: x.abs_diff(y), scale },
    }
}
