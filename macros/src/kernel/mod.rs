//! `#[kernel]`: parses the options and the item, reads the PTX, and emits the checks.
//!
//! Only what needs the PTX file is judged here. Types are left to the runtime's `const fn`s. An item
//! is emitted beside its errors, so that one mistake gives one message.

mod family;
mod file;
mod function;
mod jit;
mod options;
mod param;
mod requires;
mod source;
mod variable;

use options::{ItemOptions, Options};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use source::Source;
use syn::{Attribute, ForeignItem, Item, ItemMod, Meta, Path};

use crate::tokens::Errors;

/// What an item needs to know of the attribute that covers it.
pub struct Scope<'a> {
    runtime: &'a Path,
    /// `None` for a declaration that is bound at run time.
    source: Option<&'a Source>,
    /// Whether an enclosing `mod` holds the embedded PTX.
    shared: bool,
    /// Whether the options had errors, which may be why one seems to be missing.
    broken: bool,
}

impl Scope<'_> {
    /// Starts a block: imports the runtime as `__rt`, and embeds the PTX unless the `mod` has.
    fn prelude(&self) -> TokenStream {
        let runtime = self.runtime;
        let embedded = self.source.filter(|_| !self.shared).map(|source| source.embed(runtime));
        quote! {
            use #runtime::__private::{self as __rt, Unknown as _};
            #embedded
        }
    }

    /// The `Option<&Embedded>` of an item.
    fn embedded(&self) -> TokenStream {
        match self.source {
            Some(_) => quote!(::core::option::Option::Some(&__PTX)),
            None => quote!(::core::option::Option::None),
        }
    }
}

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let Options { module, item: options } = Options::parse(options, &mut errors);
    let broken = !errors.is_empty();
    let source = Source::read(&module, broken, &mut errors);
    let runtime = &module.runtime();
    let scope = Scope { runtime, source: source.as_ref(), shared: false, broken };
    let expansion = match (syn::parse2(item.clone()), declaration(&item)) {
        (Ok(block), _) => expand_block(block, &options, &scope, &mut errors),
        (_, Some(declaration)) => expand_item(declaration, &options, &scope, &mut errors),
        (_, None) => {
            let end = item.clone().into_iter().last();
            errors.at(
                end,
                "expected a `fn` without a body, a `static` without a value, or a `mod` of them",
            );
            return quote!(#errors #item);
        }
    };
    quote!(#errors #expansion)
}

/// The item, if it is a `fn` or `static` that ends where its body would start.
fn declaration(item: &TokenStream) -> Option<ForeignItem> {
    syn::parse2(item.clone())
        .ok()
        .filter(|item| matches!(item, ForeignItem::Fn(_) | ForeignItem::Static(_)))
}

fn expand_item(
    item: ForeignItem,
    options: &ItemOptions,
    scope: &Scope<'_>,
    errors: &mut Errors,
) -> TokenStream {
    match item {
        ForeignItem::Fn(item) => function::expand(&item, options, scope, errors),
        ForeignItem::Static(item) => variable::expand(&item, options, scope, errors),
        other => other.into_token_stream(),
    }
}

/// Expands each declaration in a `mod`, and leaves its other items as they are.
fn expand_block(
    mut block: ItemMod,
    outer: &ItemOptions,
    scope: &Scope<'_>,
    errors: &mut Errors,
) -> TokenStream {
    for key in outer.keys.iter().filter(|key| *key != "unsafe") {
        errors.at(key, format!("`{key}` goes on an item in the `mod`, as `#[kernel({key} ..)]`"));
    }
    let Some((_, items)) = &mut block.content else {
        errors.at(&block, "the `mod` needs its declarations in braces");
        return TokenStream::new();
    };
    for item in items.iter_mut() {
        let Item::Verbatim(tokens) = item else { continue };
        let Some(mut declaration) = declaration(tokens) else { continue };
        let (ForeignItem::Fn(syn::ForeignItemFn { attrs, .. })
        | ForeignItem::Static(syn::ForeignItemStatic { attrs, .. })) = &mut declaration
        else {
            continue;
        };
        let lists = attrs.extract_if(.., |attribute| attribute.path().is_ident("kernel"));
        let mut errors = Errors::default();
        let lists: Vec<_> = lists
            .filter(|attribute| !matches!(attribute.meta, Meta::Path(_)))
            .filter_map(|attribute| {
                Some(errors.keep(attribute.meta.require_list())?.tokens.clone())
            })
            .collect();
        let cfgs = cfgs(attrs);

        let Options { module, item: mut options } =
            Options::parse(quote!(#(#lists),*), &mut errors);
        for key in &module.keys {
            errors.at(key, format!("`{key}` goes on the `mod`"));
        }
        options.trusted = options.trusted.or(outer.trusted);
        let scope = Scope { shared: true, broken: scope.broken || !errors.is_empty(), ..*scope };
        let expansion = expand_item(declaration, &options, &scope, &mut errors);
        *tokens = quote!(#cfgs const _: () = { #errors }; #expansion);
    }
    items.extend(scope.source.map(|source| Item::Verbatim(source.embed(scope.runtime))));
    block.into_token_stream()
}

/// The `#[cfg]`s among the attributes, which go on everything that an item expands to.
fn cfgs(attributes: &[Attribute]) -> TokenStream {
    let cfgs = attributes.iter().filter(
        |attribute| matches!(&attribute.meta, Meta::List(list) if list.path.is_ident("cfg")),
    );
    quote!(#(#cfgs)*)
}
