//! What declarations add to a user's build: `cargo bench --bench compile_time [-- check|first|members|binary|clean]`.
//!
//! It generates crates under the target folder and runs cargo on them. Targets are judged by CPU
//! time, which other work on the machine disturbs least.

mod common;

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use common::median;

const SAXPY: &str = include_str!("../examples/kernels/saxpy.ptx");
const SIGNATURE: &str = "(#[len(x, y)] n: usize, a: f32, x: &[f32], y: &mut [f32]);";
const LIBRARY: &str =
    concat!("triple-chevron = { path = '", env!("CARGO_MANIFEST_DIR"), "/runtime' }");
const CUDARC: &str = "cudarc = { version = '0.19.10', default-features = false, features = ['std', \
    'driver', 'fallback-dynamic-loading', 'cuda-version-from-build-system', 'fallback-latest'] }";
/// What the library needs of others besides cudarc. Cargo gives a macro's crates no debug information.
const OTHERS: &str = "
    bytemuck = '1'
    cpp_demangle = '0.6'
    libc = '0.2'
    quote = '1'
    rangemap = '1'
    rustc-hash = '2'
    siphasher = '1'
    smallvec = '1'
    strsim = '0.11'
    syn = { version = '3', features = ['full'] }
    typeid = '1'
    [profile.dev.package]
    proc-macro2.debug = false
    quote.debug = false
    syn.debug = false";
const MEGABYTE: usize = 1_000_000;
/// The CPU time of a clean build, over that of cudarc alone.
const CLEAN_BUILD_TARGET: f64 = 4.0;

fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let parts: [(&str, fn()); 5] = [
        ("check", check),
        ("first", first),
        ("members", members),
        ("binary", binary),
        ("clean", clean),
    ];
    for (name, part) in parts {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            part();
        }
    }
}

fn check() {
    let user = Crate::new("user", LIBRARY);
    let measure = |name: &str, ptx: &str, declarations: &str| {
        let cost = user.check_after_edit(ptx, declarations);
        println!("{name:<44}{cost}");
        cost
    };
    let none = measure("no declarations", "", "");
    let small = measure("100 declarations, 2.5 MB", &ptx(100, 5 * MEGABYTE / 2), &singles(100));
    let large = measure("100 declarations, 25 MB", &ptx(100, 25 * MEGABYTE), &singles(100));
    let many = ptx(750, 5 * MEGABYTE);
    let families = measure("750 entries in a block of families, 5 MB", &many, &families(750));
    measure("750 declarations, 1 MB", &ptx(750, MEGABYTE), &singles(750));
    let singles = measure("750 declarations, 5 MB", &many, &singles(750));
    measure("750 bare `include_bytes!`, 5 MB", &many, &bare_includes(750));

    verdict("seconds that 100 declarations add", small.cpu - none.cpu, 1.0);
    verdict("time for ten times the file", large.cpu / small.cpu, 10.0);
    verdict("memory for ten times the file", large.megabytes / small.megabytes, 10.0);
    verdict("seconds for 750 entries in families", families.cpu, 5.0);
    verdict("seconds for 750 single declarations", singles.cpu, 5.0);
}

/// The check that reads every body. A table that no kernel uses must not be read for each of them.
fn first() {
    let user = Crate::new("user", LIBRARY);
    user.first_check("", "");
    let measure = |entries: usize| {
        let bytes = 100 * entries;
        let table = format!(".global .b8 table[{bytes}] = {{{}}};", vec!["1"; bytes].join(", "));
        let declarations = lines(entries, |index| format!("pub fn {}{SIGNATURE}", entry(index)));
        let block = format!("#[kernel(ptx = \"k.ptx\")] pub mod kernels {{ {declarations} }}");
        let cost = user.first_check(&(ptx(entries, 7000 * entries) + &table), &block);
        println!("{:<44}{cost}", format!("first check of {entries} guarded kernels"));
        cost
    };
    let small = measure(75);
    let large = measure(750);
    verdict("time for ten times the kernels and table", large.cpu / small.cpu, 10.0);
}

/// Only rustc knows a member's offset, and it must not compare each with all that the body shows.
fn members() {
    let user = Crate::new("user", LIBRARY);
    user.first_check("", "");
    let measure = |count: usize| {
        let read = |index| format!("ld.param.u64 a, [s+{}]; ld.global.f32 f, [a];", 8 * index);
        let ptx = format!(
            ".version 8.0 .target sm_75 .address_size 64
            .entry k(.param .align 8 .b8 s[{}]) {{ .reg .b64 a; .reg .f32 f; {} }}",
            8 * count,
            lines(count, read)
        );
        let members = lines(count, |index| format!("m{index}: &[f32],"));
        let options = format!("ptx = \"k.ptx\", aggregate(m0..=m{})", count - 1);
        let cost = user.first_check(&ptx, &format!("#[kernel({options})] fn k({members});"));
        println!("{:<44}{cost}", format!("first check of an aggregate of {count}"));
        cost
    };
    let small = measure(40);
    let large = measure(400);
    verdict("time for ten times the members", large.cpu / small.cpu, 10.0);
}

fn binary() {
    let user = Crate::new("user", LIBRARY);
    user.write("k.ptx", &ptx(100, 5 * MEGABYTE / 2));
    // Modules are compiled apart, so this is the layout most likely to duplicate the file.
    let modules = lines(100, |i| format!("mod m{i} {{ use super::*; {} }}", single(i)));
    let uses = lines(100, |i| format!("m{i}::{}().module().unwrap();", entry(i)));
    user.write(
        "src/main.rs",
        &format!("use triple_chevron::kernel;\n{modules}fn main() {{{uses}}}"),
    );
    for (profile, folder) in [("dev", "debug"), ("release", "release")] {
        user.cargo(&format!("run --profile {profile}"));
        let name = format!("user{}", std::env::consts::EXE_SUFFIX);
        let image = fs::read(user.folder.join("target").join(folder).join(name)).unwrap();
        let copies = String::from_utf8_lossy(&image).matches(".entry k0_f32(").count();
        assert_ne!(copies, 0, "the {folder} binary lacks the PTX");
        verdict(&format!("copies of the PTX in a {folder} binary"), copies as f64, 1.0);
    }
}

fn clean() {
    const ROUNDS: usize = 3;
    let round = |_| {
        let alone = clean_build("cudarc", CUDARC).cpu;
        let floor = clean_build("dependencies", &format!("{CUDARC}{OTHERS}")).cpu;
        (floor / alone, clean_build("triple-chevron", LIBRARY).cpu / alone)
    };
    let rounds = Vec::from_iter((0..ROUNDS).map(round));
    let floor = median(rounds.iter().map(|&(floor, _)| floor));
    let ours = median(rounds.iter().map(|&(_, ours)| ours));
    println!("{:<44}{floor:6.2}", "its dependencies, against cudarc alone");
    verdict("clean build, against cudarc alone", ours, CLEAN_BUILD_TARGET);
}

fn clean_build(name: &str, dependency: &str) -> Cost {
    let user = Crate::new(&format!("clean-{name}"), dependency);
    user.write("src/main.rs", "fn main() {}");
    user.cargo("fetch");
    user.cargo("clean");
    // Cargo builds a dependency from git or a registry like this. One at a path would be incremental.
    let cost = user.cargo("build --config build.incremental=false");
    println!("{:<44}{cost}", format!("clean debug build with {name}"));
    cost
}

fn verdict(what: &str, value: f64, limit: f64) {
    let outcome = if value <= limit { "met" } else { "MISSED" };
    println!("{what:<44}{value:6.2}, target {limit}: {outcome}");
}

/// Entries come in families of five element types, all of 32 bits so that one body serves.
const TYPES: [&str; 5] = ["f32", "A", "B", "C", "D"];

fn entry(index: usize) -> String {
    format!("k{}_{}", index / TYPES.len(), TYPES[index % TYPES.len()].to_lowercase())
}

/// A module of about `bytes`, whose entries are saxpy made longer.
fn ptx(entries: usize, bytes: usize) -> String {
    let (header, saxpy) = SAXPY.split_at(SAXPY.find(".visible .entry").unwrap());
    let line = "fma.rn.f32 \t%f4, %f2, %f1, %f3;\n\t";
    let padding = line.repeat((bytes / entries - saxpy.len()) / line.len());
    let padded = saxpy.replace("st.global", &format!("{padding}st.global"));
    header.to_owned() + &lines(entries, |index| padded.replace("saxpy", &entry(index)))
}

fn single(index: usize) -> String {
    format!("#[kernel(ptx = \"k.ptx\", unsafe(trusted))] pub fn {}{SIGNATURE}", entry(index))
}

fn singles(entries: usize) -> String {
    lines(entries, single)
}

/// What rustc must do for declarations that know nothing of each other: each embeds the file.
fn bare_includes(count: usize) -> String {
    lines(count, |index| {
        format!("pub fn k{index}() -> &'static [u8] {{ include_bytes!(\"../k.ptx\") }}")
    })
}

/// One generic declaration for each five entries, so that every entry has checks of its own.
fn families(entries: usize) -> String {
    let types = lines(TYPES.len() - 1, |i| {
        let name = TYPES[i + 1];
        format!("#[derive(triple_chevron::KernelArg)] #[repr(C)] pub struct {name}(f32);")
    });
    let family = |i| {
        let instances =
            lines(TYPES.len(), |t| format!("{} = \"{}\",", TYPES[t], entry(TYPES.len() * i + t)));
        format!(
            "#[kernel(instances({instances}))]
            pub unsafe fn k{i}<T: K{i}>(#[len(x, y)] n: usize, a: f32, x: &[T], y: &mut [T]);"
        )
    };
    let families = lines(entries / TYPES.len(), family);
    format!("#[kernel(ptx = \"k.ptx\")] pub mod kernels {{ {types} {families} }}")
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

/// A generated crate, with a target folder of its own.
struct Crate {
    folder: PathBuf,
}

impl Crate {
    fn new(name: &str, dependency: &str) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compile_time").join(name);
        fs::create_dir_all(folder.join("src")).unwrap();
        let this = Self { folder };
        let package = format!("[package]\nname = '{name}'\nedition = '2024'");
        this.write(
            "Cargo.toml",
            &format!("[workspace]\n{package}\n[dependencies]\n{dependency}\n"),
        );
        this
    }

    fn write(&self, path: &str, text: &str) {
        fs::write(self.folder.join(path), text).unwrap();
    }

    /// A check with nothing cached but the dependencies.
    fn first_check(&self, ptx: &str, declarations: &str) -> Cost {
        self.write("k.ptx", ptx);
        _ = fs::remove_dir_all(self.folder.join("target/debug/incremental"));
        self.edit_and_check(declarations, 0)
    }

    /// The best of three later checks, each after an edit of `main`.
    fn check_after_edit(&self, ptx: &str, declarations: &str) -> Cost {
        self.first_check(ptx, declarations);
        let costs = (1..=3).map(|edit| self.edit_and_check(declarations, edit));
        costs.min_by(|a, b| a.cpu.total_cmp(&b.cpu)).unwrap()
    }

    fn edit_and_check(&self, declarations: &str, edit: u32) -> Cost {
        let head = "#![allow(unused)]\nuse triple_chevron::kernel;";
        let main = format!("fn main() {{ println!(\"{edit}\"); }}");
        self.write("src/main.rs", &format!("{head}\n{declarations}\n{main}"));
        self.cargo("check")
    }

    fn cargo(&self, arguments: &str) -> Cost {
        let output = Command::new("time")
            .args(["--format", "%e %U %S %M", env!("CARGO"), "--quiet"])
            .args(arguments.split(' '))
            .env("CARGO_TARGET_DIR", self.folder.join("target"))
            .current_dir(&self.folder)
            .output()
            .expect("this benchmark needs GNU time");
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "cargo {arguments} failed:\n{log}");
        let figures = log.lines().last().unwrap().split(' ').map(|figure| figure.parse().unwrap());
        let [wall, user, system, kilobytes] = Vec::<f64>::from_iter(figures)[..] else {
            panic!("time printed {log}")
        };
        Cost { wall, cpu: user + system, megabytes: kilobytes / 1024.0 }
    }
}

struct Cost {
    wall: f64,
    cpu: f64,
    /// The peak of the largest process.
    megabytes: f64,
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { wall, cpu, megabytes } = self;
        write!(f, "{cpu:6.2} s CPU {wall:6.2} s wall {megabytes:5.0} MiB")
    }
}
