//! A declared parameter: its attributes, and the constant that describes it.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Attribute, FnArg, LitInt, Pat, PatIdent, Token, Type};
use triple_chevron_ptx::{CppParam, CppType, Entry, Module};

use super::family::Substitution;
use super::source::option;
use crate::tokens::{Errors, assertion, refuse, spelling, unknown};

pub struct Param {
    pub name: Ident,
    pub ty: Type,
    /// Whether the caller passes it, rather than an attribute filling it in.
    pub passed: bool,
    /// The calls on the runtime's `Parameter` that the attributes stand for.
    calls: TokenStream,
    /// The checks that the attributes fit the types.
    checks: TokenStream,
}

/// The constant that describes the parameter at `index`.
pub fn constant(index: usize) -> Ident {
    format_ident!("__PARAM_{index}")
}

/// Checks at `at` that the parameter at `index` has the role that `user` needs.
pub fn expect_role(at: impl ToTokens, index: usize, role: &str, user: &str) -> TokenStream {
    let (constant, role) = (constant(index), format_ident!("{role}"));
    assertion(at, quote!(plays(&#constant, __rt::check::Role::#role, #user)))
}

impl Param {
    pub fn parse_all(inputs: &Punctuated<FnArg, Token![,]>, errors: &mut Errors) -> Vec<Self> {
        let mut typed = Vec::new();
        let mut names: Vec<Ident> = Vec::new();
        for input in inputs {
            let FnArg::Typed(input) = input else {
                errors.at(input, "a kernel has no `self`");
                continue;
            };
            names.push(match &*input.pat {
                Pat::Ident(PatIdent { ident, by_ref: None, subpat: None, .. }) => {
                    if names.contains(ident) {
                        errors.at(ident, format!("`{ident}` names two parameters"));
                    }
                    ident.clone()
                }
                Pat::Wild(wild) => wild.underscore_token.into(),
                pattern => {
                    errors.at(pattern, "expected a name");
                    Ident::new("_", Span::call_site())
                }
            });
            typed.push(input);
        }
        let parse = |(index, input): (usize, &syn::PatType)| {
            let (name, ty) = (names[index].clone(), (*input.ty).clone());
            let mut param = Self { name, ty, passed: true, calls: quote!(), checks: quote!() };
            for attribute in &input.attrs {
                errors.keep(param.apply(attribute, index, &names));
            }
            param
        };
        typed.into_iter().enumerate().map(parse).collect()
    }

    fn apply(&mut self, attribute: &Attribute, index: usize, names: &[Ident]) -> syn::Result<()> {
        let key = attribute.path().require_ident()?;
        let word = key.to_string();
        if matches!(&*word, "len" | "null") && !std::mem::take(&mut self.passed) {
            refuse!(attribute, "`{}` is filled in already", self.name);
        }
        let (call, role) = match &*word {
            "len" => {
                let buffers = attribute
                    .parse_args_with(Punctuated::<Ident, Token![,]>::parse_separated_nonempty)?;
                let mut positions = Vec::new();
                for buffer in &buffers {
                    let Some(position) = names.iter().position(|name| name == buffer) else {
                        return Err(unknown(
                            "parameter",
                            buffer,
                            &Vec::from_iter(names.iter().map(Ident::to_string)),
                        ));
                    };
                    self.checks.extend(expect_role(buffer, position, "Buffer", "`#[len(..)]`"));
                    positions.push(position);
                }
                (quote!(fill(__rt::Fill::Len(&[#(#positions),*]))), Some("Integer"))
            }
            "align" => {
                let literal: LitInt = attribute.parse_args()?;
                let bytes: usize = literal.base10_parse()?;
                if !bytes.is_power_of_two() {
                    refuse!(literal, "an alignment is a power of two");
                }
                (quote!(align(#bytes)), Some("Address"))
            }
            "null" | "slice" | "cast" | "read_only"
                if attribute.meta.require_path_only().is_err() =>
            {
                refuse!(attribute, "`#[{key}]` takes no value")
            }
            "null" => (quote!(fill(__rt::Fill::Null)), Some("Pointer")),
            "slice" => (quote!(slice()), Some("Buffer")),
            "cast" => (quote!(cast()), None),
            "read_only" => (quote!(read_only()), Some("Shared")),
            _ => {
                return Err(unknown(
                    "attribute",
                    key,
                    &["len", "null", "align", "slice", "cast", "read_only"],
                ));
            }
        };
        self.calls.extend(quote!(.#call));
        self.checks
            .extend(role.map(|role| expect_role(attribute, index, role, &format!("`#[{key}]`"))));
        Ok(())
    }

    /// The parameter as it was written, for errors to point at.
    pub fn tokens(&self) -> TokenStream {
        let Self { name, ty, .. } = self;
        quote!(#name: #ty)
    }

    /// Its constant, and the checks that need no PTX.
    pub fn describe(&self, index: usize, safe: bool, types: &Substitution) -> TokenStream {
        let Self { calls, checks, .. } = self;
        let (constant, name, ty) =
            (constant(index), self.name.unraw().to_string(), types.apply_to_type(&self.ty));
        let spelling = spelling(&ty);
        let safety = safe.then(|| {
            assertion(self.tokens(), quote!(is_safe(&#constant, <__rt::Probe<#ty>>::ANY_BITS)))
        });
        quote! {
            const #constant: __rt::Parameter = __rt::Parameter::new::<#ty>(#name, #spelling, <__rt::Probe<#ty>>::CLASS) #calls;
            #safety
            #checks
        }
    }
}

/// An entry's parameters, as the runtime's `Formal`s.
pub fn formals(module: &Module, entry: &Entry, name: &str) -> Vec<TokenStream> {
    let cpp = module.cpp_params(entry);
    let formal = |(index, param): (usize, &triple_chevron_ptx::Param)| {
        let (position, text, size, pointer) =
            (index + 1, param.to_string(), param.size, param.pointer);
        let (align, class) =
            (option(Some(param.align)), format_ident!("{}", format!("{:?}", param.class)));
        let cpp = option(cpp.as_ref().map(|cpp| cpp_type(&cpp[index])));
        quote!(__rt::Formal {
            entry: #name, position: #position, text: #text, size: #size, align: #align,
            class: __rt::PtxClass::#class, pointer: #pointer, cpp: #cpp,
        })
    };
    entry.params.iter().enumerate().map(formal).collect()
}

fn cpp_type(CppParam { text, pointer, ty, .. }: &CppParam) -> TokenStream {
    let pointer = option(pointer.map(|constness| {
        let constness = format_ident!("{}", format!("{constness:?}"));
        quote!(__rt::Constness::#constness)
    }));
    let ty = match ty {
        CppType::Signed(size) => quote!(Signed(#size)),
        CppType::Unsigned(size) => quote!(Unsigned(#size)),
        CppType::Float(size) => quote!(Float(#size)),
        CppType::Long { signed } => quote!(Long { signed: #signed }),
        plain => format_ident!("{}", format!("{plain:?}")).into_token_stream(),
    };
    quote!(__rt::Cpp { text: #text, pointer: #pointer, ty: __rt::CppType::#ty })
}
