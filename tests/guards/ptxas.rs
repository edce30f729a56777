//! No pass leads ptxas into a mistake that we know, such as taking one value of a register for another.

use fastrand::Rng;
use triple_chevron::Result;
use triple_chevron_ptx::guard::Mode;

use crate::interpreted::Kernel;
use crate::versions::{small, small_arguments, small_version, value};
use crate::versions_on_device::{agree, device_arguments};
use crate::{integers, stream};

/// The statements that move a register to itself.
fn self_moves(kernel: &Kernel) -> impl Iterator<Item = &str> {
    kernel.text.split(';').filter(|statement| {
        let words = Vec::from_iter(statement.split([' ', ',']).filter(|word| !word.is_empty()));
        matches!(words[..], [.., name, to, from] if name.contains("mov.") && to == from)
    })
}

#[test]
fn a_register_that_ptxas_could_leave_stale_is_moved_to_itself() {
    let arguments = &small_arguments(5, None);
    // The kernel has written and used `w` before, and that use gets a move too.
    for (body, moves) in [
        ("setp.eq.u32 p, i, 1; st.global.u32 [mine], i; @p ret; setp.eq.u32 p, i, 2;", 1),
        ("setp.eq.u32 p, i, 1; st.global.u32 [mine], i; @p ret;", 0),
        ("ld.global.u32 w, [x]; st.global.u32 [mine], i; setp.eq.u32 p, w, 0; @p ret;", 2),
        ("ld.global.u32 w, [x]; st.global.u32 [mine], i; setp.eq.u32 p, w, 1; @p ret;", 0),
        ("ld.global.u32 w, [x]; setp.eq.u32 p, w, n; @p ret;", 0),
        (".reg .b32 z; ld.global.u32 w, [x]; mov.u32 z, 0; setp.eq.u32 p, w, z; @p ret;", 2),
        (".reg .b32 c; ld.global.u32 w, [x]; cvt.s32.u32 c, w; setp.eq.u32 p, c, 0; @p ret;", 2),
        (".reg .v2 .b32 z; ld.global.v2.u32 z, [x]; setp.eq.u32 p, z.x, 0; mov.u32 z.x, 0;", 1),
    ] {
        for kernel in [small(body).guarded(arguments, Mode::Trap), small_version(body, arguments)] {
            let kernel = kernel.unwrap();
            assert_eq!(self_moves(&kernel).count(), moves, "{}", kernel.text);
        }
    }
}

#[test]
fn unrolling_can_put_a_register_at_risk() {
    let body = ".reg .b32 once; again: ld.global.u32 once, [x]; setp.eq.u32 p, once, 0;
        @p st.global.u32 [mine], i; add.u32 v, v, 1; setp.lt.u32 p, v, 2; @p bra again;";
    let version = small_version(body, &small_arguments(5, None)).unwrap();
    let numbers = self_moves(&version).filter(|one| one.contains("mov.b32"));
    assert_eq!(numbers.count(), 2, "{}", version.text);
}

const BRANCH: &str = "@p1 bra done; add.u64 sum, sum, 1; done:";
const LOAD: &str = "ld.global.u32 t32, [x]; cvt.u64.u32 sum, t32;";
/// Its check starts a basic block.
const STORE: &str = "mad.wide.u32 at, u32, 4, y; st.global.u32 [at+8], a;";
const TURN: &str = "mov.u32 turn0, 0; again: .pragma \"nounroll\";";
const AGAIN: &str = "add.u64 sum, sum, t64; add.u32 turn0, turn0, 1;
    setp.lt.u32 goes_on, turn0, a; @goes_on bra again; done:";

/// Sets `p1` with `test`, before a loop and in each turn. The first turn then runs `clear`.
fn tested_twice(test: &str, clear: &str) -> String {
    format!("{STORE} {test} @p1 bra done; {TURN} {test} selp.u64 t64, 2, 4, p1; {clear} {AGAIN}")
}

/// Bodies that ptxas gets right as they stand, and wrong after a change that a pass might make.
fn fragile_bodies() -> Vec<String> {
    let mut bodies = vec![
        // A version knows the count.
        "cvt.u64.u32 t64, thread; mad.lo.u64 t64, t64, 11, 9; shl.b64 sum, t64, a;".into(),
        // A check starts a basic block between the two values of `p0`.
        format!("{LOAD} or.pred p1, p0, p0; mov.pred p0, 0; {BRANCH}"),
        format!("{LOAD} mov.u32 t32, 5; setp.lt.and.u32 p1, t32, 7, p0; mov.pred p0, 0; {BRANCH}"),
        // A version joins the blocks that kept them apart.
        format!(
            "@p2 bra on; {LOAD} on: or.pred p1, p0, p0; setp.eq.u32 p2, a, 0; @p2 ret;
             setp.eq.u32 p0, thread, 7; {BRANCH}"
        ),
        // A check starts one before a branch, and the loop after that changes what it has tested.
        format!("{LOAD} @p0 bra done; {TURN} selp.u64 t64, 2, 4, p0; mov.pred p0, 1; {AGAIN}"),
        "ld.global.u32 u32, [y]; call (sum), f, (u32, y, a);".into(),
    ];
    let clear = "mov.u32 u32, 0;";
    for (start, test, clear) in [
        ("", "setp.eq.u32 p1, u32, 0;", clear),
        ("mov.u32 r32_0, 0;", "setp.eq.u32 p1, u32, r32_0;", clear),
        ("sub.u32 r32_0, a, 64;", "add.u32 t32, u32, r32_0; setp.eq.u32 p1, t32, 0;", clear),
        ("", "mov.u32 t32, u32; setp.eq.u32 p1, t32, 0;", clear),
        ("", "set.eq.u32.u32 t32, u32, 0; setp.ne.u32 p1, t32, 0;", clear),
        ("", "cnot.b32 t32, u32; setp.ne.u32 p1, t32, 0;", clear),
        ("cvt.rn.f32.u32 t32, u32;", "setp.eq.f32 p1, t32, -0.0;", "mov.f32 t32, -0.0;"),
        (".reg .v2 .b32 v; mov.u32 v.x, u32;", "setp.eq.u32 p1, v.x, 0;", "mov.u32 v.x, 0;"),
    ] {
        bodies.push(format!("ld.global.u32 u32, [y]; {start} {}", tested_twice(test, clear)));
    }
    bodies
}

#[test]
#[ignore = "needs a GPU"]
fn no_pass_leads_the_compiler_into_a_known_mistake() -> Result<()> {
    let function = format!(
        ".func (.reg .b64 sum) f(.reg .b32 u32, .reg .b64 y, .reg .b32 a) {{
         .reg .pred p1, goes_on; .reg .b32 turn0; .reg .b64 at, t64;
         mov.u64 sum, 0; {} ret; }}",
        tested_twice("setp.eq.u32 p1, u32, 0;", "mov.u32 u32, 0;")
    );
    let stream = stream();
    let mut arguments = device_arguments(&mut Rng::with_seed(1));
    arguments[0] = value(64_i32.to_le_bytes());
    let mut wrong = Vec::new();
    for body in fragile_bodies() {
        let text = integers::around(&body).replace(".entry", &format!("{function} .entry"));
        let verdicts = agree(&stream, &text, &arguments)?.unwrap();
        if verdicts != [true; 2] {
            wrong.push(format!("{verdicts:?}: {body}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    Ok(())
}

also_emulated! {
    no_pass_leads_the_compiler_into_a_known_mistake,
}
