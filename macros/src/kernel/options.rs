//! Parses what stands in `#[kernel(..)]`.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Expr, LitStr, Path, Token, parenthesized, parse_quote, token};

use super::family::Instance;
use super::jit::JitOption;
use crate::tokens::{Errors, refuse, unknown};

const MODULE_KEYS: [&str; 6] = ["ptx", "target", "jit", "overlap", "allow_empty", "crate"];
const ITEM_KEYS: [&str; 7] =
    ["unsafe", "name", "requires", "instances", "also", "optional", "signature"];

#[derive(Default)]
pub struct Options {
    pub module: ModuleOptions,
    pub item: ItemOptions,
}

/// The options that say which module is meant.
#[derive(Default)]
pub struct ModuleOptions {
    pub keys: Vec<Ident>,
    /// The paths for each target that is named, or for none.
    pub ptx: Vec<(Option<LitStr>, Vec<Expr>)>,
    pub target: Option<LitStr>,
    pub jit: Vec<JitOption>,
    runtime: Option<Path>,
}

/// The options of one kernel or variable.
#[derive(Default)]
pub struct ItemOptions {
    pub keys: Vec<Ident>,
    /// The span of `unsafe` in `unsafe(trusted)`.
    pub trusted: Option<Span>,
    pub name: Option<LitStr>,
    pub requires: Vec<Expr>,
    pub instances: Vec<Instance>,
    pub also: Vec<Ident>,
    pub signature: Option<Ident>,
}

impl ModuleOptions {
    pub fn key(&self, wanted: &str) -> Option<&Ident> {
        self.keys.iter().find(|key| *key == wanted)
    }

    pub fn runtime(&self) -> Path {
        self.runtime.clone().unwrap_or_else(|| parse_quote!(::triple_chevron))
    }
}

impl ItemOptions {
    pub fn key(&self, wanted: &str) -> Option<&Ident> {
        self.keys.iter().find(|key| *key == wanted)
    }
}

impl Options {
    /// Parses each option on its own, so that a bad one does not hide the next.
    pub fn parse(tokens: TokenStream, errors: &mut Errors) -> Self {
        let (mut options, tokens) = (Self::default(), Vec::from_iter(tokens));
        let is_comma =
            |token: &TokenTree| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ',');
        for option in tokens.split(is_comma).filter(|option| !option.is_empty()) {
            errors.keep(
                (|input: ParseStream<'_>| options.parse_one(input))
                    .parse2(option.iter().cloned().collect()),
            );
        }
        options
    }

    fn parse_one(&mut self, input: ParseStream<'_>) -> syn::Result<()> {
        if input.peek(LitStr) {
            return Err(input.error("write `ptx = ` before the path"));
        }
        let (Self { module, item }, key) = (self, Ident::parse_any(input)?);
        let word = key.to_string();
        let keys = match &*word {
            word if MODULE_KEYS.contains(&word) => &mut module.keys,
            word if ITEM_KEYS.contains(&word) => &mut item.keys,
            "trusted" => refuse!(key, "write `unsafe(trusted)`"),
            _ => return Err(unknown("option", &key, &[&MODULE_KEYS[..], &ITEM_KEYS].concat())),
        };
        if keys.contains(&key) {
            refuse!(key, "`{key}` is given twice");
        }
        keys.push(key.clone());
        match &*word {
            "ptx" if input.peek(token::Paren) => {
                module.ptx = list(&key, input, |input| {
                    let target: Ident = input.parse()?;
                    Ok((
                        Some(LitStr::new(&target.to_string(), target.span())),
                        paths(value(&target, input)?),
                    ))
                })?;
            }
            "ptx" => module.ptx = vec![(None, paths(value(&key, input)?))],
            "target" => module.target = Some(value(&key, input)?),
            "jit" => module.jit = list(&key, input, JitOption::parse)?,
            "crate" => module.runtime = Some(value(&key, input)?),
            "unsafe" if matches!(&list(&key, input, Ident::parse).unwrap_or_default()[..], [word] if word == "trusted") =>
            {
                item.trusted = Some(key.span());
            }
            "unsafe" => refuse!(key, "write `unsafe(trusted)`"),
            "name" => item.name = Some(value(&key, input)?),
            "requires" => item.requires = list(&key, input, Expr::parse)?,
            "instances" => item.instances = list(&key, input, Instance::parse)?,
            "also" => item.also = list(&key, input, Ident::parse)?,
            "signature" => item.signature = Some(value(&key, input)?),
            _ if !input.is_empty() => refuse!(key, "`{key}` takes no value"),
            _ => {}
        }
        Ok(())
    }
}

/// Parses `= value`.
fn value<T: Parse>(key: &Ident, input: ParseStream<'_>) -> syn::Result<T> {
    if input.parse::<Token![=]>().is_err() || input.is_empty() {
        refuse!(key, "expected `{key} = ..`");
    }
    input.parse()
}

/// Parses `(a, b, ..)`, which is not empty.
fn list<T>(
    key: &Ident,
    input: ParseStream<'_>,
    parse: fn(ParseStream<'_>) -> syn::Result<T>,
) -> syn::Result<Vec<T>> {
    if input.peek(token::Paren) {
        let content;
        parenthesized!(content in input);
        if !content.is_empty() {
            return Punctuated::<T, Token![,]>::parse_terminated_with(&content, parse)
                .map(Vec::from_iter);
        }
    }
    refuse!(key, "expected `{key}(..)` with at least one item")
}

fn paths(value: Expr) -> Vec<Expr> {
    match value {
        Expr::Array(array) if !array.elems.is_empty() => Vec::from_iter(array.elems),
        path => vec![path],
    }
}
