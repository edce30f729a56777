//! Builds the `libcuda.so.1` that forwards to the model.
//!
//! A symbol is missing only if it was never compiled, so each set of symbols is a library of its
//! own. It is a few lines without `std`, which rustc builds in a moment.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs};

use crate::exports::{EXPORTS, Export};

/// The name that triple-chevron looks for, and the one that cudarc tries first.
const NAMES: [&str; 2] = ["libcuda.so.1", "libcuda.so"];

/// Takes the index of an export and its arguments.
pub(crate) type Dispatch = unsafe extern "C" fn(usize, *const u64) -> u32;

const PRELUDE: &str = r#"#![no_std]
#[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
type Dispatch = unsafe extern "C" fn(usize, *const u64) -> u32;
unsafe extern "C" fn not_initialized(_: usize, _: *const u64) -> u32 { 3 }
static mut DISPATCH: Dispatch = not_initialized;
#[no_mangle] unsafe extern "C" fn stand_in_connect(dispatch: Dispatch) { DISPATCH = dispatch }
"#;

fn forwarder(index: usize, export: &Export) -> String {
    let sizes = export.sizes.iter().enumerate();
    let params: String = sizes.clone().map(|(i, size)| format!("a{i}: u{},", size * 8)).collect();
    let words: String = sizes.map(|(i, _)| format!("a{i} as u64,")).collect();
    let name = export.name;
    format!(
        "#[no_mangle] unsafe extern \"C\" fn {name}({params}) -> u32 {{ DISPATCH({index}, [{words}].as_ptr()) }}\n"
    )
}

/// A folder with a library that has the chosen exports.
pub(crate) fn with(has: impl Fn(&Export) -> bool) -> PathBuf {
    let exports = EXPORTS.iter().enumerate().filter(|(_, export)| has(export));
    let source = PRELUDE.to_owned()
        + &exports.map(|(index, export)| forwarder(index, export)).collect::<String>();
    cached(&source, |folder| {
        fs::write(folder.join("cuda.rs"), &source).unwrap();
        let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
        rustc.args([
            "--edition=2021",
            "--crate-type=cdylib",
            "-Cpanic=abort",
            "-Copt-level=1",
            "-o",
        ]);
        let built = rustc.arg(folder.join(NAMES[0])).arg(folder.join("cuda.rs")).status();
        assert!(built.expect("the stand-in needs rustc").success());
    })
}

/// A folder with an empty file for a library. Loading stops there, even if a real driver is installed.
pub(crate) fn unloadable() -> PathBuf {
    cached("", |folder| fs::write(folder.join(NAMES[0]), "").unwrap())
}

/// Builds a folder beside the test's executable, unless an earlier run did.
fn cached(key: &str, build: impl FnOnce(&Path)) -> PathBuf {
    static BUILDING: Mutex<()> = Mutex::new(());
    let _one_thread = BUILDING.lock();
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    let folder =
        env::current_exe().unwrap().with_file_name(format!("stand-in-{:016x}", hasher.finish()));
    if !folder.exists() {
        let draft = folder.with_extension(std::process::id().to_string());
        fs::create_dir_all(&draft).unwrap();
        build(&draft);
        std::os::unix::fs::symlink(NAMES[0], draft.join(NAMES[1])).unwrap();
        if fs::rename(&draft, &folder).is_err() {
            // Another process was quicker.
            fs::remove_dir_all(&draft).unwrap();
        }
    }
    folder
}

/// Makes the library on this process's path forward to `dispatch`.
pub(crate) fn connect(dispatch: Dispatch) {
    // SAFETY: `Machine::run` put our library first on the path, and `PRELUDE` gives the symbol this
    // type. No thread uses the driver yet, and the library is never unloaded.
    unsafe {
        let library = libloading::Library::new(NAMES[0]).unwrap();
        library.get::<unsafe extern "C" fn(Dispatch)>("stand_in_connect").unwrap()(dispatch);
        std::mem::forget(library);
    }
}
