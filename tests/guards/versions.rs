//! A version of a kernel does what the kernel does, and its guards stop what the kernel's stop.
//!
//! `GUARD_ROUNDS=100` makes the random tests a hundred times as long.

use fastrand::Rng;
use triple_chevron_ptx::Pass;
use triple_chevron_ptx::guard::Mode;
use triple_chevron_ptx::specialize::{Known, Resident};

use crate::generate;
use crate::integers::{self, Runner, WORDS};
use crate::interpreted::{Argument, Kernel, Outcome, known};
use crate::random::{self, buffer, contents, seeds};

pub const BLOCKS: u32 = 2;
pub const THREADS: u32 = 5;
/// Each check of a global address compares with this.
const CHECK: &str = "1073741824";

/// What can be seen of a launch: the buffers, or else where it has failed.
pub fn effects(outcome: Outcome) -> Result<Vec<Argument>, String> {
    match (outcome.fault, outcome.error) {
        (Some(fault), _) => Err(format!("{:?} at line {}", fault.kind(), fault.ptx_line())),
        (_, Some(error)) => Err(format!("{:?} at line {:?}", error.kind(), error.ptx_line())),
        _ => Ok(outcome.arguments),
    }
}

pub fn value(bytes: impl Into<Vec<u8>>) -> Argument {
    Argument::Value(bytes.into())
}

/// The arguments of an [`integers::kernel`].
pub fn arguments(random: &mut Rng) -> Vec<Argument> {
    let [a, b, first, second] = [(); 4].map(|()| integers::number(random));
    vec![
        value((a as i32).to_le_bytes()),
        value(b.to_le_bytes()),
        Argument::Host(Some([first, second].map(i64::to_le_bytes).concat())),
        buffer(random, WORDS, false),
        buffer(random, WORDS * (BLOCKS * THREADS) as usize, true),
    ]
}

/// Leaves some of what is known out.
fn thinned(mut known: Known, random: &mut Rng) -> Known {
    known.arguments.retain(|_| random.u32(..8) > 0);
    known.block = known.block.filter(|_| random.u32(..8) > 0);
    known.grid = known.grid.filter(|_| random.u32(..8) > 0);
    known
}

fn with_array(text: &str) -> Kernel {
    let kernel = Kernel::new(text, "k").in_blocks(BLOCKS);
    kernel.after(Pass::HostArrays { entry: "k", params: &[2], spare: 0 }).unwrap()
}

#[test]
fn versions_of_random_integer_kernels_do_the_same() {
    let mut finished = 0;
    let mut stopped = 0;
    let mut unchecked = 0;
    for seed in seeds(300) {
        let random = &mut Rng::with_seed(seed);
        let general = with_array(&integers::kernel(random, Runner::Interpreter));
        let arguments = &arguments(random);
        let known = &thinned(known(BLOCKS, THREADS, arguments), random);
        let version = general.version(known).unwrap();
        let context = format!("seed {seed}: {known:?}\n{}", general.text);
        let expected = effects(general.run(THREADS, arguments));
        assert_eq!(effects(version.run(THREADS, arguments)), expected, "{context}");

        let guarded = version.guarded(arguments, Mode::Trap).unwrap();
        let before = general.guarded(arguments, Mode::Trap).unwrap().run(THREADS, arguments);
        let after = guarded.run_confined(THREADS, arguments);
        if [&before, &after].iter().any(|outcome| outcome.is_endless()) {
            continue;
        }
        // Of several faults, guards that check ahead may meet another one first.
        assert_eq!(after.fault.is_some(), before.fault.is_some(), "{context}");
        stopped += usize::from(after.fault.is_some());
        if after.fault.is_none() {
            assert_eq!(effects(after), expected, "{context}");
            finished += 1;
            unchecked += usize::from(!guarded.text.contains(CHECK));
        }
    }
    println!(
        "{finished} finished, {unchecked} of those without checks, and {stopped} were stopped"
    );
    assert!(finished > 150 && unchecked > 50 && stopped > 5);
}

/// Compares a version with its kernel, with and without guards. Tells whether what they do is defined.
fn compare(general: &Kernel, threads: u32, arguments: &[Argument], context: &str) -> Option<bool> {
    let version = general.version(&known(1, threads, arguments))?;
    // What is undefined may change: a register that has not been written, or an access that strays
    // inside a frame.
    let checked = general.guarded(arguments, Mode::Full)?.run(threads, arguments);
    let before = general.run(threads, arguments);
    let is_defined = !general.may_read_unwritten()
        && match &before.error {
            None => checked.fault.is_none(),
            Some(error) => error.argument() == Some("argument"),
        };
    if is_defined {
        assert_eq!(effects(version.run(threads, arguments)), effects(before), "{context}");
    }
    let after = version.guarded(arguments, Mode::Trap)?.run_confined(threads, arguments);
    let before = general.guarded(arguments, Mode::Trap)?.run(threads, arguments);
    assert!(before.fault.is_none() || after.fault.is_some() || after.error.is_some(), "{context}");
    Some(is_defined)
}

#[test]
fn versions_of_kernels_that_stray_do_the_same() {
    let mut compared = 0;
    for seed in seeds(100) {
        let random = &mut Rng::with_seed(seed);
        let text = generate::kernel(random);
        if !text.contains(generate::UNDEFINED) {
            let context = format!("seed {seed}\n{text}");
            let outcome =
                compare(&Kernel::new(&text, "k"), 1, &random::arguments(random), &context);
            compared += usize::from(outcome.unwrap());
        }
    }
    assert!(compared > 30, "{compared}");
}

#[test]
fn versions_of_mutants_of_real_kernels_do_the_same() {
    let kernels = random::real_kernels();
    let mut compared = 0;
    for seed in seeds(200) {
        let random = &mut Rng::with_seed(seed);
        let (general, arguments) = random::mutant(&kernels[seed as usize % kernels.len()], random);
        // One thread has no race whose outcome could change with the code.
        let outcome = compare(&general, 1, &arguments, &format!("seed {seed}\n{}", general.text));
        compared += usize::from(outcome == Some(true));
    }
    assert!(compared > 40, "{compared}");
}

/// `k(n: u32, x: &[u32], array: Option<&[u32]>, y: &mut [u32])`, whose `body` starts on line 7. It has
/// its thread in `i`, and the address of that word of `y` in `mine`.
pub fn small(body: &str) -> Kernel {
    with_array(&format!(
        ".version 7.8 .target sm_75 .address_size 64
        .entry k(.param .u32 pn, .param .u64 px, .param .u64 pa, .param .u64 py) {{
        .reg .b32 i, n, v, w; .reg .b64 x, array, y, at, mine; .reg .pred p; .reg .f32 f, g, h;
        ld.param.u32 n, [pn]; ld.param.u64 x, [px]; ld.param.u64 array, [pa]; ld.param.u64 y, [py];
        mov.u32 i, %ctaid.x; mov.u32 v, %ntid.x; mov.u32 w, %tid.x; mad.lo.u32 i, i, v, w;
        mad.wide.u32 mine, i, 4, y; mov.u32 v, 0;
        {body} }}"
    ))
}

/// The arguments of a [`small`] kernel, whose `x` has 16 words and whose `y` has one for each thread.
pub fn small_arguments(n: u32, array: Option<&[u32]>) -> Vec<Argument> {
    let random = &mut Rng::with_seed(1);
    let array = Argument::Host(array.map(|words| bytemuck::cast_slice(words).into()));
    let words = (BLOCKS * THREADS) as usize;
    vec![value(n.to_le_bytes()), buffer(random, 16, false), array, buffer(random, words, true)]
}

pub fn small_version(body: &str, arguments: &[Argument]) -> Option<Kernel> {
    small(body).version(&known(BLOCKS, THREADS, arguments))
}

#[test]
fn a_fault_reads_the_same_in_a_version() {
    let sum = |base: &str| {
        format!(
            "again: mad.wide.u32 at, v, 4, {base};
            ld.global.u32 w, [at]; add.u32 v, v, 1;
            setp.lt.u32 p, v, n; @p bra again; st.global.u32 [mine], w;"
        )
    };
    let shifted = "add.u32 i, i, n; mad.wide.u32 at, i, 4, x;\n ld.global.u32 w, [at];";
    for (body, n, array, words) in [
        (sum("x"), 17, None, "offset 64 of `1` is outside its 64 bytes, in block (0, 0, 0)"),
        (sum("array"), 3, Some(&[1, 2][..]), "offset 8 of `2` is outside its 8 bytes"),
        (sum("array"), 1, Some(&[]), "offset 0 of `2` is outside its 0 bytes"),
        (sum("array"), 1, None, "at 0x0 is through a null pointer"),
        ("\n ld.global.u64 at, [array+-16];".into(), 0, Some(&[1]), "offset -16 of `2` is outside"),
        (shifted.into(), 7, None, "in block (1, 0, 0), thread (4, 0, 0)"),
        ("\n st.global.u32 [array], n;".into(), 0, Some(&[1]), "`2` is to read-only memory"),
    ] {
        let arguments = &small_arguments(n, array);
        for mode in [Mode::Trap, Mode::Recover] {
            let faults = [small(&body), small_version(&body, arguments).unwrap()].map(|kernel| {
                let guarded = kernel.guarded(arguments, mode).unwrap();
                guarded.run_confined(THREADS, arguments).fault.unwrap().to_string()
            });
            assert_eq!(faults[0], faults[1]);
            assert!(faults[0].contains(words) && faults[0].ends_with("line 8"), "{}", faults[0]);
        }
    }
}

#[test]
fn a_fault_names_a_variable_of_an_inner_scope() {
    let body = "{ .shared .u32 tile[2]; mov.u32 w, tile; mad.lo.u32 w, i, 4, w;
        ld.shared.u32 v, [w]; } st.global.u32 [mine], v;";
    let arguments = &small_arguments(0, None);
    let guarded = small_version(body, arguments).unwrap().guarded(arguments, Mode::Recover);
    let fault = guarded.unwrap().run_confined(THREADS, arguments).fault.unwrap();
    assert_eq!(fault.argument(), Some("tile"));
}

/// The first word of a host array is all ones, and that of this parameter is an address.
#[test]
fn no_check_goes_for_a_parameter_that_only_looks_like_a_host_array() {
    let text = ".version 7.8 .target sm_75 .address_size 64
        .entry k(.param .align 16 .b8 s$host[272], .param .u64 py) { .reg .b64 x, y;
        ld.param.u64 x, [s$host]; ld.param.u64 y, [py]; add.u64 y, y, x; st.global.u8 [y+1], 0; }";
    let random = &mut Rng::with_seed(1);
    let arguments = &[buffer(random, 1, false), buffer(random, 1, true)];
    let kernel = Kernel::new(text, "k").knowing(&known(1, 1, arguments));
    assert!(kernel.guarded(arguments, Mode::Trap).unwrap().text.contains(CHECK));
}

#[test]
fn values_that_only_look_equal_stay_apart() {
    const NEGATIVE: &str = "ld.global.u32 w, [x]; not.b32 w, w;";
    for body in [
        // They are equal in the first turn.
        "mov.u32 i, 0; mov.u32 v, w; again: cvt.u64.u32 at, i; sub.u32 i, v, w; ld.global.u32 v, [x];
         sub.u32 n, n, 1; setp.ne.u32 p, n, 0; @p bra again; cvt.u32.u64 i, at;",
        // They have the same low bits.
        "cvt.s64.s32 at, w; cvt.u64.u32 y, w; sub.u64 at, at, y; shr.u64 at, at, 32; cvt.u32.u64 i, at;",
        "cvt.u64.u32 at, w; setp.ge.s32 p, w, 0; @p ret; setp.lt.s64 p, at, 0; selp.u32 i, 1, 2, p; bra on;
         on: add.u64 at, at, at;",
    ] {
        let body = format!("{NEGATIVE} {body} st.global.u32 [mine], i;");
        let arguments = &small_arguments(40, None);
        let expected = effects(small(&body).run(THREADS, arguments)).unwrap();
        let version = small_version(&body, arguments).unwrap();
        assert_eq!(effects(version.run(THREADS, arguments)), Ok(expected), "{body}");
    }
}

#[test]
fn nothing_rests_on_what_ptxas_is_known_to_get_wrong() {
    let arguments = &small_arguments(1 << 16, None);
    let version = |narrow: &str| {
        let body = format!(
            ".reg .b16 s; cvt.u16.u32 s, i; {narrow}; mad.wide.u16 v, s, 4, 0;
            cvt.u64.u32 at, v; add.u64 at, at, x; ld.global.u32 v, [at];"
        );
        small_version(&body, arguments).unwrap()
    };
    let is_checked =
        |narrow| version(narrow).guarded(arguments, Mode::Trap).unwrap().text.contains(CHECK);
    assert!(!is_checked("shr.u16 s, s, 16"));
    assert!(is_checked("shr.u16 s, s, 65536") && is_checked("abs.s16 s, s"));
    assert!(!version("shr.s16 s, s, n").text.contains("65536"));
    assert!(!version("shl.b64 x, x, n").text.contains("shl"));
}

#[test]
fn a_loop_is_unrolled_only_if_it_is_short_and_no_threads_meet_in_it() {
    for (instruction, turns, copies) in [
        ("popc.b32 w, w", 3, 3),
        ("popc.b32 w, w", 1000, 1),
        ("bar.sync 0", 3, 1),
        ("bar.warp.sync -1", 3, 1),
        ("shfl.sync.down.b32 w, w, 1, 31, -1", 3, 1),
        ("activemask.b32 w", 3, 1),
    ] {
        let body =
            format!("again: {instruction}; add.u32 v, v, 1; setp.lt.u32 p, v, n; @p bra again;");
        let version = small_version(&body, &small_arguments(turns, None)).unwrap();
        let mnemonic = instruction.split(' ').next().unwrap();
        assert_eq!(version.text.matches(mnemonic).count(), copies, "{instruction}");
    }
}

#[test]
fn what_cannot_be_followed_has_no_version() {
    let nested = |depth| {
        let around = |inner, at| {
            format!(
                "mov.u32 v, 0; L{at}: add.u32 v, v, 1; {inner} ld.global.u32 w, [x]; setp.lt.u32 p, v, w; @p bra L{at};"
            )
        };
        (0..depth).fold(String::new(), around)
    };
    for body in [
        "div.u32 v, i, n;",
        "novel.b32 v, i;",
        "table: .branchtargets a; brx.idx i, table; a: ret;",
        "setp.eq.u32 p, i, 0; @p bra b; a: add.u32 i, i, 1; b: setp.lt.u32 p, i, 9; @p bra a;",
        &nested(14),
        &nested(1000),
    ] {
        assert!(small_version(body, &small_arguments(0, None)).is_none(), "{body}");
    }
}

#[test]
fn a_few_blocks_do_the_work_of_a_grid_if_nothing_could_tell() {
    let arguments = &small_arguments(9, None);
    let known = &known(BLOCKS, THREADS, arguments);
    let resident = |body: &str| {
        let text = small(body).version(known).unwrap().text;
        Resident::new(&text, &triple_chevron_ptx::Module::parse(&text).unwrap(), "k", known)
    };
    let body = "setp.ge.u32 p, i, n; @p ret; st.global.u32 [mine], i;";
    let Resident { text, known } = resident(body).unwrap();
    for blocks in 1..=BLOCKS + 1 {
        let kernel = Kernel::new(&text, "k").in_blocks(blocks).knowing(&known);
        let guarded = kernel.guarded(arguments, Mode::Trap).unwrap();
        assert!(!guarded.text.contains(CHECK));
        let expected = effects(small(body).run(THREADS, arguments));
        assert_eq!(effects(guarded.run(THREADS, arguments)), expected);
    }
    for body in [
        "st.global.u32 [mine+4], i;",
        "bar.sync 0;",
        "mov.u32 v, %smid;",
        "setp.eq.u32 p, i, 3; @p trap;",
        "again: ld.volatile.global.u32 v, [y]; setp.eq.u32 p, v, 0; @p bra again;",
    ] {
        assert!(resident(body).is_none(), "{body}");
    }
}

#[test]
fn settling_fuses_what_the_compiler_would_and_rounds_the_rest() {
    const THIRD: f32 = 1.0 / 3.0;
    let fused = THIRD.mul_add(3.0, -1.0);
    for (sum, expected) in [
        ("sub.f32 h, h, 1.0;", fused),
        ("sub.f32 h, 1.0, h;", -fused),
        ("neg.f32 g, h; mov.f32 f, 0.0; add.f32 h, g, 1.0;", -fused),
        ("sub.rn.f32 h, h, 1.0;", 0.0),
        ("st.global.f32 [mine], h; sub.f32 h, h, 1.0;", 0.0),
        ("setp.eq.u32 p, n, 0; @p bra on; ret; on: sub.f32 h, h, 1.0;", 0.0),
    ] {
        let third = THIRD.to_bits();
        let body =
            format!("mov.b32 f, {third}; {{ mul.f32 h, f, 3.0; }} {sum} st.global.f32 [mine], h;");
        let settled = small(&body).after(Pass::SettleRounding).unwrap();
        assert!(["add.f32", "sub.f32", "mul.f32"].iter().all(|open| !settled.text.contains(open)));
        let outcome = settled.run(THREADS, &small_arguments(0, None));
        assert_eq!(contents::<f32>(&outcome.arguments[3])[0], expected, "{sum}");
    }
}
