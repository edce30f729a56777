//! Expands a `static` into a `Variable`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{ForeignItemStatic, StaticMutability};

use super::Scope;
use super::options::ItemOptions;
use crate::tokens::{Errors, assertion};

pub fn expand(
    item: &ForeignItemStatic,
    options: &ItemOptions,
    scope: &Scope<'_>,
    errors: &mut Errors,
) -> TokenStream {
    let ForeignItemStatic { attrs, vis, ident, ty, .. } = item;
    for key in options.keys.iter().filter(|key| *key != "name" && *key != "optional") {
        errors.at(key, format!("`{key}` is for kernels, not variables"));
    }
    if let StaticMutability::Mut(token) = item.mutability {
        errors.at(token, "leave `mut` out: a variable is changed by its `write` method");
    }
    let (name, at) = match &options.name {
        Some(name) => (name.value(), name.to_token_stream()),
        None => (ident.unraw().to_string(), ident.to_token_stream()),
    };
    let mut checks = TokenStream::new();
    for found in
        scope.source.iter().flat_map(|source| source.find(|module| module.find_variable(&name)))
    {
        match found.map(|(_, variable)| variable.size) {
            Ok(size) => checks.extend(assertion(
                ty,
                quote!(variable(#name, ::core::mem::size_of::<#ty>(), #size)),
            )),
            Err(miss) if options.key("optional").is_some() && !miss.ambiguous => {}
            Err(miss) => errors.at(&at, miss.message),
        }
    }
    let (runtime, prelude, embedded) = (scope.runtime, scope.prelude(), scope.embedded());
    quote! {
        #(#attrs)*
        #vis static #ident: #runtime::Variable<#ty> = {
            #prelude
            #checks
            unsafe { #runtime::Variable::<#ty>::new(#name, #embedded) }
        };
    }
}
