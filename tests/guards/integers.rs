//! Random kernels that compute with integers of every type, for versions to get wrong.
//!
//! Most values follow from the thread's index and the arguments, so their ranges are narrow. They lie
//! near the points where types wrap, and decide branches, loops and addresses.

use std::fmt::Write;

use fastrand::Rng;

use crate::generate::wild;

/// The words in `x`, and those that each thread has of `y`.
pub const WORDS: usize = 16;
/// The registers of each width.
const REGISTERS: usize = 4;
const WIDTHS: [u32; 3] = [16, 32, 64];

/// A number that is small, or near one where a type wraps.
pub fn number(random: &mut Rng) -> i64 {
    let near = match random.u32(..8) {
        0 => wild(random),
        1 => [1 << 15, 1 << 16, 1 << 31, 1 << 32][random.usize(..4)],
        _ => 4,
    };
    near.wrapping_add(random.i64(-5..6))
}

/// What is to run a kernel.
#[derive(Clone, Copy, PartialEq)]
pub enum Runner {
    Interpreter,
    /// Its kernels leave out what ptxas gets wrong with or without our passes:
    ///
    /// - a constant shift of 16 bits by 65,536 or more, or of 64 bits by 64 or more;
    /// - `abs.s16` and `neg.s16` of -32,768;
    /// - a loop whose counter starts about 2^31 above its bound, which never ends once it is unrolled.
    Device,
}

/// The text of `k(a: i32, b: i64, array: &[i64], x: &[u32], y: &mut [u32])`.
pub fn kernel(random: &mut Rng, runner: Runner) -> String {
    let mut writer = Writer { random, runner, text: String::new(), labels: 0 };
    for bits in WIDTHS {
        for index in 0..REGISTERS {
            let (from, source) = writer.pick([("u32", "thread"), ("s32", "a"), ("s64", "b")]);
            let offset = writer.constant(bits);
            writer.line(format!("cvt.u{bits}.{from} r{bits}_{index}, {source}"));
            writer.line(format!("add.u{bits} r{bits}_{index}, r{bits}_{index}, {offset}"));
        }
    }
    writer.statements(10, 0);
    for bits in WIDTHS {
        (0..REGISTERS).for_each(|index| writer.keep(bits, &format!("r{bits}_{index}")));
    }
    around(&writer.text)
}

/// Such a kernel, whose `body` leaves each thread's result in `sum`.
pub fn around(body: &str) -> String {
    format!(
        ".version 7.8 .target sm_75 .address_size 64
        .entry k(.param .u32 pa, .param .u64 pb, .param .u64 pc, .param .u64 px, .param .u64 py) {{
        .reg .b16 r16_<{REGISTERS}>, t16, u16; .reg .b32 r32_<{REGISTERS}>, t32, u32, a, thread, turn<3>;
        .reg .b64 r64_<{REGISTERS}>, t64, u64, b, array, x, y, at, sum; .reg .pred p<3>, goes_on;
        ld.param.u32 a, [pa]; ld.param.u64 b, [pb]; ld.param.u64 array, [pc];
        ld.param.u64 x, [px]; ld.param.u64 y, [py];
        mov.u32 thread, %ctaid.x; mov.u32 t32, %ntid.x; mov.u32 u32, %tid.x;
        mad.lo.u32 thread, thread, t32, u32; mad.wide.u32 y, thread, {}, y; mov.u64 sum, 0;
        setp.lt.u32 p0, thread, 3; setp.lt.s32 p1, a, 4; setp.eq.u32 p2, u32, 1;
        {body}
        st.global.u64 [y], sum;
        }}",
        WORDS * size_of::<u32>(),
    )
}

struct Writer<'r> {
    random: &'r mut Rng,
    runner: Runner,
    text: String,
    labels: usize,
}

impl Writer<'_> {
    fn line(&mut self, statement: String) {
        _ = writeln!(self.text, "{statement};");
    }

    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.random.usize(..N)]
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("L{}", self.labels)
    }

    fn register(&mut self, bits: u32) -> String {
        format!("r{bits}_{}", self.random.usize(..REGISTERS))
    }

    fn constant(&mut self, bits: u32) -> String {
        let spare = i64::BITS - bits;
        (number(self.random) << spare >> spare).to_string()
    }

    fn operand(&mut self, bits: u32) -> String {
        if self.random.bool() { self.register(bits) } else { self.constant(bits) }
    }

    fn predicate(&mut self) -> &'static str {
        self.pick(["p0", "p1", "p2"])
    }

    fn guard(&mut self) -> String {
        format!("@{}{} ", self.pick(["", "!"]), self.predicate())
    }

    /// Makes a value show in the result.
    fn keep(&mut self, bits: u32, register: &str) {
        self.line(format!("cvt.u64.u{bits} t64, {register}; mad.lo.u64 sum, sum, 1000003, t64"));
    }

    fn statements(&mut self, most: usize, depth: usize) {
        for _ in 0..self.random.usize(1..=most) {
            match self.random.u32(..16) {
                0..=2 if depth < 3 => self.branch(depth),
                3 | 4 if depth < 3 => self.counted_loop(depth),
                5 => self.comparison(),
                6 => self.division(),
                7 => self.access(),
                _ => self.arithmetic(),
            }
        }
    }

    fn arithmetic(&mut self) {
        let bits = self.pick(WIDTHS);
        let other = self.pick(WIDTHS);
        let [ty, other_type] = [bits, other].map(|bits| format!("{}{bits}", self.pick(["s", "u"])));
        let [d, a] = [(); 2].map(|()| self.register(bits));
        let [b, c] = [(); 2].map(|()| self.operand(bits));
        let instruction = match self.random.u32(..10) {
            0..=2 => {
                let name = self.pick(["add", "sub", "min", "max", "mul.lo", "mul.hi"]);
                format!("{name}.{ty} {d}, {a}, {b}")
            }
            3 => format!("{}.b{bits} {d}, {a}, {b}", self.pick(["and", "and", "or", "xor"])),
            4 if bits == 16 && self.runner == Runner::Device => format!("not.b16 {d}, {a}"),
            4 => format!("{}{bits} {d}, {a}", self.pick(["neg.s", "abs.s", "not.b", "mov.b"])),
            5 => {
                let name =
                    if self.random.bool() { format!("shl.b{bits}") } else { format!("shr.{ty}") };
                format!("{name} {d}, {a}, {}", self.shift_count())
            }
            6 => format!("selp.{ty} {d}, {a}, {b}, {}", self.predicate()),
            7 if bits < 64 => {
                let [d, c] = [(); 2].map(|()| self.register(2 * bits));
                format!("mad.wide.{ty} {d}, {a}, {b}, {c}")
            }
            7 => format!("mad.lo.{ty} {d}, {a}, {b}, {c}"),
            // Either register may be wider than its type.
            8 => format!(
                "cvt.{}.{other_type} {d}, {}",
                self.pick(["s8", "u8", "s16"]),
                self.register(64)
            ),
            _ => format!("cvt.{ty}.{other_type} {d}, {}", self.register(other)),
        };
        let guard = if self.random.u32(..5) == 0 { self.guard() } else { String::new() };
        self.line(guard + &instruction);
        self.keep(bits, &d);
    }

    fn shift_count(&mut self) -> String {
        let count = self.operand(32);
        if self.runner == Runner::Interpreter {
            return count;
        }
        self.line(format!("min.u32 t32, {count}, 63"));
        "t32".into()
    }

    /// Its divisor is positive, and so is the dividend of a remainder.
    fn division(&mut self) {
        let bits = self.pick(WIDTHS);
        let ty = format!("{}{bits}", self.pick(["s", "u"]));
        let [d, a] = [(); 2].map(|()| self.register(bits));
        let divisor = self.operand(bits);
        self.line(format!("max.{ty} t{bits}, {divisor}, 1"));
        let instructions = match self.random.u32(..3) {
            0 => format!("div.{ty} {d}, {a}, t{bits}"),
            1 => format!("rem.u{bits} {d}, {a}, t{bits}"),
            _ => format!(
                "div.{ty} u{bits}, {a}, t{bits}; mul.lo.{ty} u{bits}, u{bits}, t{bits}; \
                 sub.{ty} {d}, {a}, u{bits}"
            ),
        };
        self.line(instructions);
        self.keep(bits, &d);
    }

    fn comparison(&mut self) {
        let [d, p, q] = [(); 3].map(|()| self.predicate());
        let bits = self.pick(WIDTHS);
        let instruction = match self.random.u32(..6) {
            0 => format!("{}.pred {d}, {p}, {q}", self.pick(["and", "or", "xor"])),
            1 => format!("not.pred {d}, {p}"),
            _ => {
                let test = self.pick(["eq", "ne", "lt", "le", "gt", "ge"]);
                let sign = self.pick(["s", "u"]);
                format!(
                    "setp.{test}.{sign}{bits} {d}, {}, {}",
                    self.register(bits),
                    self.operand(bits)
                )
            }
        };
        self.line(instruction);
    }

    fn branch(&mut self, depth: usize) {
        (0..3).for_each(|_| self.comparison());
        let [other, done] = [(); 2].map(|()| self.label());
        let guard = self.guard();
        self.line(format!("{guard}bra {other}"));
        self.statements(4, depth + 1);
        self.line(format!("bra {done}; {other}: add.u64 sum, sum, 1"));
        self.statements(2, depth + 1);
        self.line(format!("{done}: add.u64 sum, sum, 1"));
    }

    fn counted_loop(&mut self, depth: usize) {
        let [again, done] = [(); 2].map(|()| self.label());
        let first = self.pick(["0", "-3", "thread"]);
        let bound = self.operand(32);
        let most = if depth == 0 { self.pick([3, 40]) } else { 3 };
        self.line(format!("mov.u32 turn{depth}, {first}; {again}: add.u64 sum, sum, 1"));
        let counter = self.register(32);
        self.line(format!("add.u32 {counter}, {counter}, turn{depth}"));
        self.statements(3, depth + 1);
        if self.random.u32(..4) == 0 {
            let guard = self.guard();
            self.line(format!("{guard}bra {done}"));
        }
        let step = self.pick([1, 1, 2, 7]);
        let (floor, goes_on) = match self.runner {
            Runner::Interpreter => ("", "p0"),
            Runner::Device => ("max.s32 t32, t32, -1000;", "goes_on"),
        };
        self.line(format!(
            "add.s32 turn{depth}, turn{depth}, {step}; min.s32 t32, {bound}, {most}; {floor} \
             setp.lt.s32 {goes_on}, turn{depth}, t32; @{goes_on} bra {again}; \
             {done}: add.u64 sum, sum, 1"
        ));
    }

    /// Its index is mostly kept inside, and sometimes just fails to be.
    fn access(&mut self) {
        let [index, value] = [(); 2].map(|()| self.register(32));
        let (base, words, access) = match self.random.u32(..4) {
            0 => ("array", 4, format!("ld.global.s32 {}, [at]", self.register(64))),
            1 => ("y", WORDS, format!("st.global.u32 [at], {value}")),
            _ => ("x", WORDS, format!("ld.global.nc.u32 {value}, [at]")),
        };
        // A store past a thread's own words would race.
        let limit = words + usize::from(base != "y" && self.random.u32(..4) == 0);
        let (bound, guard) = match self.random.u32(..4) {
            0 => (format!("min.u32 t32, {index}, {}", limit - 1), ""),
            1 => (format!("rem.u32 t32, {index}, {limit}"), ""),
            2 if base != "y" => {
                (format!("mov.u32 t32, {index}; setp.ge.s32 p1, t32, {limit}"), "@p1")
            }
            _ => (format!("mov.u32 t32, {index}; setp.ge.u32 p1, t32, {limit}"), "@p1"),
        };
        let done = self.label();
        let skip = if guard.is_empty() { String::new() } else { format!("{guard} bra {done};") };
        self.line(format!("{bound}; {skip} mad.wide.s32 at, t32, 4, {base}"));
        self.line(format!("{access}; {done}: add.u64 sum, sum, 1"));
    }
}
