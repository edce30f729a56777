//! Finds and reads a PTX file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{env, fs};

use syn::punctuated::Punctuated;
use syn::{Expr, ExprLit, Lit, Macro, Token};
use triple_chevron_nvcc::{Origin, Types, is_source};
use triple_chevron_ptx::Module;

use crate::errors::refuse;

/// By path, so that a file is parsed once for all of its declarations.
static PARSED: Mutex<BTreeMap<PathBuf, Arc<Ptx>>> = Mutex::new(BTreeMap::new());

pub struct File {
    /// The path as it was written.
    pub written: Expr,
    /// Whether that starts at the crate's manifest folder.
    pub is_relative: bool,
    /// The path for messages, which gives away no folder of the build machine.
    pub name: String,
    /// `None` if the file is empty.
    pub ptx: Option<Arc<Ptx>>,
}

pub struct Ptx {
    pub text: String,
    pub module: Module,
    /// `None` unless it was compiled from a `.cu` file.
    pub origin: Option<Origin>,
}

impl Ptx {
    /// The C++ types, if it was compiled from a `.cu` file.
    pub fn types(&self) -> Option<&Types> {
        Some(&self.origin.as_ref()?.record.types)
    }
}

/// Files that are linked together, with their names.
pub type Linked = [(String, Arc<Ptx>)];

impl File {
    pub fn read(written: &Expr) -> syn::Result<Self> {
        let given = PathBuf::from(evaluate(written)?);
        let is_relative = given.is_relative();
        let shown = given.display();
        if is_source(&given) {
            refuse!(written, "{shown} is a source and not PTX; write `cuda` in place of `ptx`");
        }
        let path = manifest_folder().join(&given).canonicalize().or_else(|error| {
            let start = if is_relative { ", from the crate's manifest folder" } else { "" };
            refuse!(written, "cannot read {shown}{start}: {error}")
        })?;
        let name = short_name(&path);
        let mut parsed = PARSED.lock().unwrap_or_else(PoisonError::into_inner);
        let mut ptx = parsed.get(&path).cloned();
        // An editor's server outlives edits, so it compares the text each time. A date could miss one.
        if ptx.is_none() || !is_in_compiler() {
            let text =
                read(&path).or_else(|error| refuse!(written, "cannot read {shown}: {error}"))?;
            if ptx.as_ref().is_none_or(|known| known.text != text) {
                ptx = parse(text).or_else(|error| refuse!(written, "{name}: {error}"))?;
                parsed.extend(ptx.clone().map(|ptx| (path, ptx)));
            }
        }
        Ok(Self { written: written.clone(), is_relative, name, ptx })
    }

    /// `None` unless it was compiled from a `.cu` file.
    pub fn origin(&self) -> Option<&Origin> {
        self.ptx.as_ref()?.origin.as_ref()
    }

    /// The file that nvcc has made this PTX of.
    pub fn compiled(written: &Expr, ptx: Arc<Ptx>) -> Option<Self> {
        let source = Path::new(&ptx.origin.as_ref()?.record.source);
        let name =
            short_name(&manifest_folder().join(source).canonicalize().unwrap_or(source.into()));
        Some(Self {
            written: written.clone(),
            is_relative: source.is_relative(),
            name,
            ptx: Some(ptx),
        })
    }
}

/// Whether this process ends with one compilation, unlike an editor's server.
pub fn is_in_compiler() -> bool {
    env::args_os().any(|argument| argument == "--crate-name")
}

pub fn manifest_folder() -> PathBuf {
    let folder = env::var_os("CARGO_MANIFEST_DIR");
    folder.map_or_else(|| env::current_dir().unwrap_or_default(), PathBuf::from)
}

fn read(path: &Path) -> Result<String, Box<dyn std::error::Error>> {
    let metadata = path.metadata()?;
    // A device or a pipe has no size to check, and may never end.
    if !metadata.is_file() {
        return Err("it is not a regular file".into());
    }
    let size = metadata.len();
    if size > Module::MAX_BYTES as u64 {
        return Err(format!("it has {size} bytes, but the limit is {}", Module::MAX_BYTES).into());
    }
    let text = String::from_utf8(fs::read(path)?);
    Ok(text.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

/// The value of a string literal, `env!` or `concat!`.
pub fn evaluate(expr: &Expr) -> syn::Result<String> {
    match expr {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Ok(text.value()),
        Expr::Group(group) => evaluate(&group.expr),
        Expr::Macro(call) if is_named(&call.mac, "concat") => {
            arguments(&call.mac)?.iter().map(evaluate).collect()
        }
        Expr::Macro(call) if is_named(&call.mac, "env") => {
            let name = arguments(&call.mac)?.first().map(evaluate).transpose()?.unwrap_or_default();
            let hint = match &*name {
                "OUT_DIR" => "; only a crate with a build script has it",
                _ => "",
            };
            env::var(&name)
                .or_else(|_| refuse!(expr, "the environment variable `{name}` is not set{hint}"))
        }
        _ => refuse!(expr, "expected a string literal, `concat!(..)` or `env!(..)`"),
    }
}

fn is_named(call: &Macro, name: &str) -> bool {
    call.path.segments.last().is_some_and(|segment| segment.ident == name)
}

fn arguments(call: &Macro) -> syn::Result<Punctuated<Expr, Token![,]>> {
    call.parse_body_with(Punctuated::parse_terminated)
}

fn short_name(path: &Path) -> String {
    let below = |variable| path.strip_prefix(fs::canonicalize(env::var_os(variable)?).ok()?).ok();
    let short = below("OUT_DIR")
        .or_else(|| below("CARGO_MANIFEST_DIR"))
        .or_else(|| path.file_name().map(Path::new));
    short.unwrap_or(path).to_string_lossy().replace('\\', "/")
}

/// `None` if the text is empty.
fn parse(text: String) -> Result<Option<Arc<Ptx>>, triple_chevron_ptx::Error> {
    if text.bytes().all(|byte| byte == 0 || byte.is_ascii_whitespace()) {
        return Ok(None);
    }
    let module = Module::parse(&text)?;
    Ok(Some(Arc::new(Ptx { text, module, origin: None })))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_the_compiler_each_edit_is_seen() {
        let path = env::temp_dir().join(format!("triple-chevron-{}.ptx", std::process::id()));
        let shown = path.to_str().unwrap();
        let read_after = |text: &str| {
            fs::write(&path, text).unwrap();
            File::read(&syn::parse_quote!(#shown)).unwrap().ptx
        };
        let text = ".version 8.0 .target sm_80 .address_size 64";
        let first = read_after(text).unwrap();
        assert!(Arc::ptr_eq(&read_after(text).unwrap(), &first));
        let edited = text.replace("sm_80", "sm_90");
        assert_eq!(read_after(&edited).unwrap().text, edited);
        assert!(read_after("").is_none());
        fs::remove_file(path).unwrap();
    }
}
