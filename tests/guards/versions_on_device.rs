//! What the driver's compiler makes of versions, and of their guards.

use std::fmt::Write;
use std::sync::Arc;

use fastrand::Rng;
use triple_chevron::cudarc::driver::CudaStream;
use triple_chevron::{JitOptions, Module, Result, kernel, launch};
use triple_chevron_ptx::Pass;

use crate::integers::Runner;
use crate::interpreted::{Argument, Kernel, known};
use crate::random::{buffer, contents, seeds};
use crate::versions::{BLOCKS, THREADS, arguments, effects, value};
use crate::{integers, stream};

#[kernel(name = "k")]
fn computing(a: i32, b: i64, array: &[i64], x: &[u32], y: &mut [u32]);

/// Whether a kernel and its version, both guarded, give what the interpreter does. It is `None` if
/// the launch fails there.
pub fn agree(
    stream: &Arc<CudaStream>,
    text: &str,
    arguments: &[Argument],
) -> Result<Option<[bool; 2]>> {
    let general = Kernel::new(text, "k").in_blocks(BLOCKS);
    let Ok(expected) = effects(general.run(THREADS, arguments)) else {
        return Ok(None);
    };
    let version = general.version(&known(BLOCKS, THREADS, arguments)).unwrap();
    let a = contents(&arguments[0])[0];
    let b = contents(&arguments[1])[0];
    let array = stream.clone_htod(&contents::<i64>(&arguments[2]))?;
    let x = stream.clone_htod(&contents::<u32>(&arguments[3]))?;
    let agrees = |Kernel { text, .. }| -> Result<bool> {
        let kernel = Module::from_ptx(text, JitOptions::new())?.bind(computing)?;
        let mut y = stream.clone_htod(&contents::<u32>(&arguments[4]))?;
        launch!(kernel<<<BLOCKS, THREADS>>>(a, b, &array, &x, &mut y))?;
        Ok(stream.clone_dtoh(&y)? == contents::<u32>(&expected[4]))
    };
    Ok(Some([agrees(general)?, agrees(version)?]))
}

/// The [`arguments`], with `array` in the device's memory.
pub fn device_arguments(random: &mut Rng) -> Vec<Argument> {
    let mut arguments = arguments(random);
    arguments[2] = buffer(random, 4, false);
    arguments
}

/// The interpreter and the pass might share a wrong reading of the ISA.
///
/// If a seed fails here and passes with the JIT's optimisation off, suspect ptxas. Its known mistakes
/// are with [`Runner::Device`] and in [`crate::ptxas`].
#[test]
#[ignore = "needs a GPU"]
fn versions_compute_on_the_device_what_their_kernels_do_in_the_interpreter() -> Result<()> {
    let stream = stream();
    for seed in seeds(20) {
        let random = &mut Rng::with_seed(seed);
        let text = integers::kernel(random, Runner::Device);
        if let Some(verdicts) = agree(&stream, &text, &device_arguments(random))? {
            assert_eq!(verdicts, [true; 2], "seed {seed}\n{text}");
        }
    }
    Ok(())
}

const EDGES: usize = 7;

#[kernel(name = "k")]
fn on_edges(a: [i64; EDGES], b: [i64; EDGES], y: &mut [u64]);

/// Statements that turn `a` and `b`, or `count` for a shift, into `d`.
fn operations(sign: char, bits: u32) -> Vec<String> {
    let ty = format!("{sign}{bits}");
    let largest = u64::MAX >> (u64::BITS + 1 - bits);
    let arithmetic = ["add", "sub", "min", "max", "mul.lo", "mul.hi", "div", "rem"];
    let mut all = Vec::from(arithmetic.map(|name| format!("{name}.{ty} d, a, b;")));
    all.extend(["and", "or", "xor"].map(|name| format!("{name}.b{bits} d, a, b;")));
    let compare = |test| format!("setp.{test}.{ty} p, a, b; selp.{ty} d, 1, b, p;");
    all.extend(["eq", "lt", "ge"].map(compare));
    all.extend([
        format!("shl.b{bits} d, a, count;"),
        format!("shr.{ty} d, a, count;"),
        format!("and.b{bits} d, a, {largest}; div.{ty} d, d, b;"),
        format!("abs.s{bits} d, a; neg.s{bits} d, d; mad.lo.{ty} d, d, b, a;"),
        format!("cvt.s8.{ty} d, a; cvt.{ty}.u8 e, b; xor.b{bits} d, d, e;"),
    ]);
    if bits < u64::BITS {
        let wide = 2 * bits;
        let (product, down) = (format!("w{wide}"), bits - 1);
        all.push(format!(
            "mul.wide.{ty} {product}, a, b; shr.u{wide} {product}, {product}, {down};
             cvt.u{bits}.u{wide} d, {product};"
        ));
    }
    all
}

#[test]
#[ignore = "needs a GPU"]
fn integers_at_the_edges_of_each_type() -> Result<()> {
    let stream = stream();
    let mut wrong = Vec::new();
    for (sign, bits) in
        ['s', 'u'].into_iter().flat_map(|sign| [16, 32, 64].map(|bits| (sign, bits)))
    {
        let least = -1_i64 << (bits - 1);
        let edges: [i64; EDGES] = [0, -1, -7, 10, bits.into(), least, !least];
        let operations = operations(sign, bits);
        let mut cases = Vec::new();
        let mut body = String::new();
        for (a, b) in (0..EDGES).flat_map(|a| (0..EDGES).map(move |b| (a, b))) {
            let [at_a, at_b] = [a, b].map(|index| index * size_of::<i64>());
            _ = writeln!(
                body,
                "ld.param.b{bits} a, [pa+{at_a}]; ld.param.b{bits} b, [pb+{at_b}]; cvt.u32.u{bits} count, b;"
            );
            let divides = |one: &str| one.contains("div") || one.contains("rem");
            for operation in operations.iter().filter(|one| edges[b] != 0 || !divides(one)) {
                let at = cases.len() * size_of::<u64>();
                _ = writeln!(
                    body,
                    "{operation} cvt.u64.u{bits} w64, d; st.global.u64 [y+{at}], w64;"
                );
                cases.push((operation, edges[a], edges[b]));
            }
        }
        let size = size_of_val(&edges);
        let text = format!(
            ".version 7.8 .target sm_75 .address_size 64
            .entry k(.param .align 8 .b8 pa[{size}], .param .align 8 .b8 pb[{size}], .param .u64 py) {{
            .reg .b{bits} a, b, d, e; .reg .b32 count, w32; .reg .b64 y, w64; .reg .pred p;
            ld.param.u64 y, [py]; {body} }}"
        );

        let mut y = stream.alloc_zeros(cases.len())?;
        let mut run = |text: &str| -> Result<_> {
            // SAFETY: it writes a word for each case.
            let kernel = unsafe {
                Module::from_ptx(text.to_owned(), JitOptions::new())?.bind_trusted(on_edges)
            }?;
            launch!(kernel<<<1, 1>>>(edges, edges, &mut y))?;
            Ok(stream.clone_dtoh(&y)?)
        };
        let expected = run(&text)?;
        let argument = value(bytemuck::cast_slice(&edges));
        for params in [&[0][..], &[1], &[0, 1]] {
            let mut known = known(1, 1, &[argument.clone(), argument.clone()]);
            known.arguments.retain(|one| params.contains(&one.param));
            let results = run(&Kernel::new(&text, "k").version(&known).unwrap().text)?;
            let differing = (0..cases.len()).filter(|&at| results[at] != expected[at]);
            let describe =
                |at: usize| format!("{:x?}", (params, cases[at], results[at], expected[at]));
            wrong.extend(differing.map(describe));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    Ok(())
}

#[kernel(name = "k")]
fn on_floats(n: u32, x: &[f32], y: &mut [f32]);

/// A kernel whose `body` turns `f`, which is loaded, and `g`, which is `n`, into `h`.
fn floats(body: &str) -> Kernel {
    let text = format!(
        ".version 7.8 .target sm_75 .address_size 64
        .entry k(.param .u32 pn, .param .u64 px, .param .u64 py) {{
        .reg .b32 i, n; .reg .b64 x, y; .reg .pred p; .reg .f32 e, f, g, h; .reg .b16 a, b, c;
        ld.param.u32 n, [pn]; ld.param.u64 x, [px]; ld.param.u64 y, [py]; mov.u32 i, %tid.x;
        mad.wide.u32 x, i, 4, x; mad.wide.u32 y, i, 4, y; ld.global.f32 f, [x]; cvt.rn.f32.u32 g, n;
        {body} st.global.f32 [y], h; }}"
    );
    Kernel::new(&text, "k")
}

/// The bits that such a kernel gives for each of `x`, and those that its version for `n` gives.
fn results(stream: &Arc<CudaStream>, kernel: &Kernel, n: u32, x: &[f32]) -> Result<[Vec<u32>; 2]> {
    let threads = x.len() as u32;
    let version = kernel.version(&known(1, threads, &[value(n.to_le_bytes())]));
    let x = stream.clone_htod(x)?;
    let mut y = stream.alloc_zeros::<f32>(x.len())?;
    let mut run = |kernel: &Kernel| -> Result<_> {
        let kernel = Module::from_ptx(kernel.text.clone(), JitOptions::new())?.bind(on_floats)?;
        launch!(kernel<<<1, threads>>>(n, &x, &mut y))?;
        Ok(bytemuck::cast_slice(&stream.clone_dtoh(&y)?).to_vec())
    };
    Ok([run(kernel)?, run(&version.unwrap())?])
}

#[test]
#[ignore = "needs a GPU and its compiler"]
fn a_version_rounds_as_its_kernel_does_once_that_is_settled() -> Result<()> {
    const BRANCH: &str = "setp.eq.u32 p, n, 7; @p bra on; st.global.f32 [y], f; bar.sync 0; on:";
    let stream = stream();
    let random = &mut Rng::with_seed(1);
    let x = Vec::from_iter((0..256).map(|_| random.f32()));
    let mut needs_settling = false;
    for body in [
        "mul.f32 e, f, f; add.f32 h, e, g;",
        "mul.f32 e, f, g; mul.f32 h, f, f; sub.f32 h, e, h;",
        "mul.f32 e, f, g; neg.f32 h, e; mov.f32 f, 0f40400000; sub.f32 h, f, h;",
        "cvt.rn.f16.f32 a, f; cvt.rn.f16.f32 b, g; { mul.f16 c, a, b; } { sub.f16 c, c, a; }
         cvt.f32.f16 h, c;",
        &format!("mul.f32 e, f, g; {BRANCH} sub.f32 h, e, f;"),
        "div.approx.f32 h, f, g;",
        "lg2.approx.f32 h, g;",
        "sin.approx.f32 h, g;",
        "rsqrt.approx.f32 h, g;",
    ] {
        let kernel = floats(body);
        let [plain, unsettled_version] = results(&stream, &kernel, 7, &x)?;
        let [settled, version] =
            results(&stream, &kernel.after(Pass::SettleRounding).unwrap(), 7, &x)?;
        assert!(settled == plain && version == plain, "{body}");
        needs_settling |= unsettled_version != plain;
    }
    assert!(needs_settling, "no case shows what the pass is for");
    Ok(())
}

#[test]
#[ignore = "needs a GPU and its compiler"]
fn a_constant_operand_changes_no_special_float() -> Result<()> {
    let stream = stream();
    let nan = f32::from_bits(0xFFC0_1234);
    let x = [0.0, -0.0, 0.3, 1e-42, -1e-42, f32::MAX, f32::INFINITY, nan];
    let mut wrong = Vec::new();
    for body in [
        "mul.f32 h, f, g;",
        "mul.ftz.f32 h, f, g;",
        "add.f32 h, f, g;",
        "sub.ftz.f32 h, f, g;",
        "fma.rn.f32 h, f, f, g;",
        "div.rn.f32 h, f, g;",
        "div.full.f32 h, g, f;",
        "max.f32 h, f, g;",
        "cvt.rn.f16.f32 a, f; cvt.rn.f16.f32 b, g; mul.f16 c, a, b; cvt.f32.f16 h, c;",
        "st.global.f32 [y], g; ld.global.f32 e, [y]; div.approx.f32 h, f, e;",
        "st.global.f32 [y], g; ld.global.f32 e, [y]; rcp.approx.ftz.f32 h, e;",
    ] {
        let kernel = floats(body).after(Pass::SettleRounding).unwrap();
        for n in [0, 1, 7] {
            let [general, version] = results(&stream, &kernel, n, &x)?;
            if general != version {
                wrong.push(format!("{body} with {n}: {general:x?} {version:x?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    Ok(())
}

also_emulated! {
    versions_compute_on_the_device_what_their_kernels_do_in_the_interpreter,
    integers_at_the_edges_of_each_type,
    a_constant_operand_changes_no_special_float,
}
