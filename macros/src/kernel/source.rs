//! The module that an attribute names: its files for each target, and its JIT options.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::Path;
use triple_chevron_ptx::{Module, NotFound, Target};

use super::file::File;
use super::jit;
use super::options::ModuleOptions;
use crate::tokens::{Errors, ends};

pub struct Source {
    variants: Vec<Variant>,
    jit: TokenStream,
    overlap: bool,
}

struct Variant {
    target: Option<Target>,
    files: Vec<File>,
}

impl Source {
    /// Reads the files. A target whose files cannot all be read is left out, and so is not checked.
    pub fn read(options: &ModuleOptions, broken: bool, errors: &mut Errors) -> Option<Self> {
        if options.key("ptx").is_none() && !broken {
            for key in options.keys.iter().filter(|key| *key != "crate") {
                errors.at(key, format!("`{key}` needs `ptx`"));
            }
            return None;
        }
        let mut variants: Vec<Variant> = Vec::new();
        for (named, paths) in &options.ptx {
            let name = named.as_ref().or(options.target.as_ref());
            let target = name.and_then(|name| errors.keep(jit::target(name)));
            if target.is_some() && variants.iter().any(|variant| variant.target == target) {
                errors.at(name, "this target is listed twice");
            }
            let files: Vec<_> = paths.iter().map(|path| errors.keep(File::read(path))).collect();
            let Some(files) = files.into_iter().collect::<Option<Vec<_>>>() else { continue };
            for file in &files {
                match (&file.module, target) {
                    (Some(module), Some(target)) => {
                        check_target(&file.name, module, target, name, errors)
                    }
                    (None, _) if options.key("allow_empty").is_none() => {
                        let hint = "if a build without nvcc leaves it so, add `allow_empty`";
                        errors.at(&file.expr, format!("{} is empty; {hint}", file.name));
                    }
                    _ => {}
                }
                if let (Some(module), [_]) = (&file.module, &options.ptx[..]) {
                    for (option, forced) in
                        options.jit.iter().filter_map(|option| Some((option, option.target()?)))
                    {
                        check_target(&file.name, module, forced, &option.key, errors);
                    }
                }
            }
            variants.push(Variant { target, files });
        }
        if options.target.is_some() && options.ptx.iter().any(|(named, _)| named.is_some()) {
            errors.at(options.key("target"), "`ptx(..)` names the targets already");
        }
        let links = options.ptx.iter().any(|(_, paths)| paths.len() > 1);
        let jit = jit::expand(&options.jit, links, &options.runtime(), errors);
        let warnings =
            variants.iter().flat_map(|variant| &variant.files).filter(|file| file.module.is_none());
        let warnings = warnings.filter(|_| options.key("allow_empty").is_some()).map(warn_empty);
        let jit = quote!({ #(#warnings)* #jit });
        Some(Self { variants, jit, overlap: options.key("overlap").is_some() })
    }

    /// Looks something up in each target's files, but for those that an empty file leaves unchecked.
    pub fn find<'a, T>(
        &'a self,
        find: impl Fn(&'a Module) -> Result<T, NotFound>,
    ) -> impl Iterator<Item = Result<(&'a Module, T), Miss>> {
        self.variants.iter().filter_map(move |variant| {
            let files: Option<Vec<_>> =
                variant.files.iter().map(|file| Some((file, file.module.as_deref()?))).collect();
            let results = files?.into_iter().map(|(file, module)| match find(module) {
                Ok(found) => Ok((module, found)),
                Err(error) => Err(Miss {
                    ambiguous: error.is_ambiguous(),
                    message: format!("{}: {error}", file.name),
                }),
            });
            results.reduce(|first, next| first.or_else(|miss| next.map_err(|_| miss)))
        })
    }

    /// The `static __PTX`.
    pub fn embed(&self, runtime: &Path) -> TokenStream {
        let Self { variants, jit, overlap } = self;
        quote! {
            static __PTX: #runtime::__private::Embedded = {
                use #runtime::__private as __rt;
                let package = ::core::concat!(::core::env!("CARGO_PKG_NAME"), " ", ::core::env!("CARGO_PKG_VERSION"));
                __rt::Embedded::new(package, &[#(#variants),*], #jit, #overlap)
            };
        }
    }
}

/// A name that a target's files do not settle.
pub struct Miss {
    pub ambiguous: bool,
    pub message: String,
}

impl ToTokens for Variant {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (target, files) =
            (option(self.target.map(Target::jit_number)), self.files.iter().map(File::embed));
        tokens.extend(quote!(__rt::Variant(#target, &[#(#files),*])));
    }
}

/// An `Option` as an expression.
pub fn option(value: Option<impl ToTokens>) -> TokenStream {
    value.map_or(
        quote!(::core::option::Option::None),
        |value| quote!(::core::option::Option::Some(#value)),
    )
}

fn check_target(
    file: &str,
    module: &Module,
    target: Target,
    at: impl ToTokens,
    errors: &mut Errors,
) {
    if !module.target.compiles_for(target) {
        let note = module.target.suffix_note().map(|note| format!(" ({note})")).unwrap_or_default();
        errors.at(
            at,
            format!("{file} is for {}, which cannot be compiled for {target}{note}", module.target),
        );
    }
}

/// A deprecation is the one warning that a macro can raise on stable Rust.
fn warn_empty(file: &File) -> TokenStream {
    let note = format!(
        "{} is empty, so its declarations are not checked and cannot be loaded from it",
        file.name
    );
    let usage = quote_spanned!(ends(&file.expr).0=> EmptyPtx);
    quote!({
        #[deprecated = #note]
        struct EmptyPtx;
        let _ = #usage;
    };)
}
