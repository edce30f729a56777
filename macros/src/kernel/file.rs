//! Finds and reads a PTX file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{env, fs};

use proc_macro2::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Expr, ExprLit, Lit, Token};
use triple_chevron_ptx::Module;

use crate::tokens::refuse;

pub struct File {
    /// The path as it was written.
    pub expr: Expr,
    /// The path for messages, which gives away no folder of the build machine.
    pub name: String,
    relative: bool,
    /// `None` if the file is empty.
    pub module: Option<Arc<Module>>,
}

impl File {
    pub fn read(expr: &Expr) -> syn::Result<Self> {
        let written = PathBuf::from(evaluate(expr)?);
        let root = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
        let path = root.join(&written);
        let found = path.canonicalize().and_then(|path| Ok((path.metadata()?.len(), path)));
        let (bytes, path) = match found {
            Ok((size, _)) if size > Module::MAX_BYTES as u64 => {
                refuse!(
                    expr,
                    "{} has {size} bytes, but the limit is {}",
                    written.display(),
                    Module::MAX_BYTES
                )
            }
            Ok((_, path)) => (fs::read(&path), path),
            Err(error) if written.is_relative() => {
                refuse!(
                    expr,
                    "cannot read {}, from the crate's manifest folder: {error}",
                    written.display()
                )
            }
            Err(error) => (Err(error), path),
        };
        let bytes =
            bytes.or_else(|error| refuse!(expr, "cannot read {}: {error}", written.display()))?;
        let name = short_name(&path);
        let module = match bytes.iter().all(|byte| *byte == 0 || byte.is_ascii_whitespace()) {
            true => None,
            false => Some(parse(path, bytes).or_else(|error| refuse!(expr, "{name}: {error}"))?),
        };
        Ok(Self { expr: expr.clone(), name, relative: written.is_relative(), module })
    }

    /// The runtime's `File`. Including the bytes makes an edit of the file rebuild the crate.
    ///
    /// `include_str!` would cost ten times as much for each declaration.
    pub fn embed(&self) -> TokenStream {
        let Self { expr, name, relative, .. } = self;
        let root = relative.then(|| quote!(::core::env!("CARGO_MANIFEST_DIR"), "/",));
        quote!({
            enum __File {}
            impl __rt::Text<__File> for __rt::File {
                #[inline(never)]
                fn bytes() -> &'static [::core::primitive::u8] {
                    ::core::include_bytes!(::core::concat!(#root #expr))
                }
            }
            __rt::File(#name, <__rt::File as __rt::Text<__File>>::bytes)
        })
    }
}

/// The value of a string literal, `env!` or `concat!`.
fn evaluate(expr: &Expr) -> syn::Result<String> {
    let call = match expr {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => return Ok(text.value()),
        Expr::Group(group) => return evaluate(&group.expr),
        Expr::Macro(call) => {
            call.mac.path.segments.last().map(|name| (name.ident.to_string(), &call.mac))
        }
        _ => None,
    };
    let parts =
        |call: &syn::Macro| call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated);
    match call {
        Some((name, call)) if name == "concat" => parts(call)?.iter().map(evaluate).collect(),
        Some((name, call)) if name == "env" => {
            let variable = parts(call)?.first().map(evaluate).transpose()?.unwrap_or_default();
            let hint = if variable == "OUT_DIR" {
                "; only a crate with a build script has it"
            } else {
                ""
            };
            env::var(&variable).or_else(|_| {
                refuse!(expr, "the environment variable `{variable}` is not set{hint}")
            })
        }
        _ => refuse!(expr, "expected a path: a string literal, `concat!(..)` or `env!(..)`"),
    }
}

fn short_name(path: &Path) -> String {
    let below = |variable| path.strip_prefix(fs::canonicalize(env::var_os(variable)?).ok()?).ok();
    let short = below("OUT_DIR")
        .or_else(|| below("CARGO_MANIFEST_DIR"))
        .or_else(|| path.file_name().map(Path::new));
    short.unwrap_or(path).to_string_lossy().replace('\\', "/")
}

/// Parses a file once for all of its declarations.
///
/// An editor keeps this process alive across edits, so it is the text that is compared, not a date.
fn parse(path: PathBuf, bytes: Vec<u8>) -> Result<Arc<Module>, triple_chevron_ptx::Error> {
    type Parsed = (Vec<u8>, Arc<Module>);
    static CACHE: Mutex<BTreeMap<PathBuf, Parsed>> = Mutex::new(BTreeMap::new());
    let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, module)) = cache.get(&path).filter(|(known, _)| *known == bytes) {
        return Ok(module.clone());
    }
    let module = Arc::new(Module::parse(&String::from_utf8_lossy(&bytes))?);
    cache.insert(path, (bytes, module.clone()));
    Ok(module)
}
