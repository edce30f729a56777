//! Helpers that the macros share.

use std::fmt::Display;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;

/// Collects errors, so that all are reported at once.
#[derive(Default)]
pub struct Errors(TokenStream);

impl Errors {
    pub fn at(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.keep::<()>(Err(syn::Error::new_spanned(tokens, message)));
    }

    pub fn keep<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        result.map_err(|error| self.0.extend(error.into_compile_error())).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl ToTokens for Errors {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}

/// Returns an error at the user's tokens.
macro_rules! refuse {
    ($tokens:expr, $($message:tt)+) => {
        return Err(syn::Error::new_spanned(&$tokens, format!($($message)+)))
    };
}
pub(crate) use refuse;

/// Nests leaves in pairs. The depth is logarithmic, so no parameter list meets rustc's recursion limit.
pub fn tree<T: ToTokens>(leaves: &[T]) -> TokenStream {
    match leaves {
        [] => quote!(()),
        [leaf] => quote!(#leaf),
        _ => {
            let (left, right) = leaves.split_at(leaves.len() / 2);
            let (left, right) = (tree(left), tree(right));
            quote!((#left, #right))
        }
    }
}

/// Stands for a name in a type. It is FNV-1a, so that crates built apart agree on it.
pub fn hash(name: &Ident) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    name.unraw().to_string().bytes().fold(0xcbf2_9ce4_8422_2325, step)
}

/// The spans of the first and the last token. A call that starts and ends with them covers all.
pub fn ends(tokens: impl ToTokens) -> (Span, Span) {
    let mut spans = tokens.into_token_stream().into_iter().map(|token| token.span());
    let first = spans.next().unwrap_or_else(Span::call_site);
    (first, spans.last().unwrap_or(first))
}

/// A check of the runtime's, made at compile time and reported at the user's tokens.
pub fn assertion(at: impl ToTokens, check: TokenStream) -> TokenStream {
    let (first, last) = ends(at);
    let (function, argument) =
        (quote_spanned!(first=> __rt::check::assert), quote_spanned!(last=> (__rt::check::#check)));
    quote!(const _: () = #function #argument;)
}

/// A type as a person would write it.
pub fn spelling(tokens: impl ToTokens) -> String {
    let text = tokens.into_token_stream().to_string().replace('\n', " ");
    [
        ("& ", "&"),
        ("* ", "*"),
        (" <", "<"),
        ("< ", "<"),
        (" >", ">"),
        (" ::", "::"),
        (":: ", "::"),
        ("'static ", ""),
    ]
    .into_iter()
    .fold(text, |text, (loose, tight)| text.replace(loose, tight))
}

/// "unknown `what` `word`", with the nearest of the known words or else all of them.
pub fn unknown(what: &str, word: &Ident, known: &[impl AsRef<str>]) -> syn::Error {
    let (text, known) = (word.to_string(), known.iter().map(AsRef::as_ref));
    let nearest = known
        .clone()
        .map(|name| (strsim::jaro_winkler(&text, name), name))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let hint = match nearest {
        Some((likeness, name)) if likeness > 0.8 => format!("did you mean `{name}`?"),
        _ => format!("expected one of: {}", known.collect::<Vec<_>>().join(", ")),
    };
    syn::Error::new(word.span(), format!("unknown {what} `{text}`; {hint}"))
}
