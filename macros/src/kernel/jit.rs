//! Turns `jit(..)` into calls of `JitOptions`, which judges the values at compile time.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::{Expr, LitStr, Path, Token};
use triple_chevron_ptx::Target;

use crate::tokens::{Errors, ends, refuse, unknown};

const SWITCHES: [&str; 5] =
    ["target_from_context", "debug_info", "line_info", "verbose", "override_directives"];
const VALUES: [&str; 10] = [
    "max_registers",
    "threads_per_block",
    "optimization_level",
    "target",
    "fallback",
    "cache_mode",
    "info_log_size",
    "error_log_size",
    "min_blocks_per_sm",
    "max_threads_per_block",
];

pub struct JitOption {
    pub key: Ident,
    value: Option<Expr>,
}

impl Parse for JitOption {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let key = input.parse()?;
        let value = input.parse::<Option<Token![=]>>()?.map(|_| input.parse()).transpose()?;
        Ok(Self { key, value })
    }
}

impl JitOption {
    /// The value, if this is a valid `target = ".."`.
    pub fn target(&self) -> Option<Target> {
        target(&syn::parse2(self.value.to_token_stream()).ok().filter(|_| self.key == "target")?)
            .ok()
    }

    fn call(&self, runtime: &Path) -> syn::Result<TokenStream> {
        let (key, word) = (&self.key, &*self.key.to_string());
        let variant = |value: &Expr, ty: TokenStream, known: [&str; 2]| match syn::parse2(
            value.to_token_stream(),
        )? {
            variant if known.iter().any(|known| Ident::eq(&variant, known)) => {
                Ok(quote!(#runtime::#ty::#variant))
            }
            other => Err(unknown(word, &other, &known)),
        };
        let value = match (word, &self.value) {
            _ if !SWITCHES.contains(&word) && !VALUES.contains(&word) => {
                return Err(unknown("JIT option", key, &[&SWITCHES[..], &VALUES].concat()));
            }
            (_, None) if SWITCHES.contains(&word) => quote!(true),
            (_, None) => refuse!(key, "expected `{key} = ..`"),
            ("target", Some(value)) => {
                let number = target(&syn::parse2(value.to_token_stream())?)?.jit_number();
                quote!(#runtime::Target::from_jit_number(#number).unwrap())
            }
            ("fallback", Some(value)) => {
                variant(value, quote!(Fallback), ["PreferPtx", "PreferBinary"])?
            }
            ("cache_mode", Some(value)) => variant(value, quote!(CacheMode), ["L1", "L2"])?,
            (_, Some(value)) => value.to_token_stream(),
        };
        Ok(quote!(.#key(#value)))
    }
}

/// A target that a declaration may name.
pub fn target(name: &LitStr) -> syn::Result<Target> {
    match name.value().parse::<Target>().map(|target| (target, target.removed())) {
        Ok((target, None)) => Ok(target),
        Ok((target, Some(reason))) => refuse!(name, "{target} cannot be used: {reason}"),
        Err(error) => refuse!(name, "{error}"),
    }
}

/// A constant `JitOptions`.
pub fn expand(
    options: &[JitOption],
    links: bool,
    runtime: &Path,
    errors: &mut Errors,
) -> TokenStream {
    let mut chain = quote!(#runtime::JitOptions::new());
    for (index, option) in options.iter().enumerate() {
        if options[..index].iter().any(|earlier| earlier.key == option.key) {
            errors.at(&option.key, format!("`{}` is given twice", option.key));
        }
        chain.extend(errors.keep(option.call(runtime)));
    }
    let (Some(first), Some(last)) = (options.first(), options.last()) else { return chain };
    let JitOption { key, value } = last;
    let function = quote_spanned!(first.key.span()=> __rt::validated);
    quote_spanned!(ends(quote!(#key #value)).1=> #function(#chain, #links))
}
