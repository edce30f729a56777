//! Generic declarations: their instances, and the trait that selects one.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::{
    Attribute, GenericParam, Generics, LitStr, Token, Type, TypeParamBound, parenthesized, token,
};

use crate::tokens::{refuse, spelling};

/// One item of `instances(..)`.
pub struct Instance {
    pub attrs: Vec<Attribute>,
    /// The type, or the tuple of types, as it was written.
    pub ty: Type,
    pub name: Option<LitStr>,
    pub optional: bool,
}

impl Parse for Instance {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let attrs = Attribute::parse_outer(input)?;
        if input.peek2(token::Paren)
            && input.fork().parse::<Ident>().is_ok_and(|word| word == "optional")
        {
            let content;
            input.parse::<Ident>()?;
            parenthesized!(content in input);
            return Ok(Self { attrs, optional: true, ..content.parse()? });
        }
        let ty = input.parse()?;
        let name = input.parse::<Option<Token![=]>>()?.map(|_| input.parse()).transpose()?;
        Ok(Self { attrs, ty, name, optional: false })
    }
}

/// The type parameters of a generic declaration.
pub struct Family {
    /// The trait that the declaration defines. The first parameter is its `Self`.
    pub name: Ident,
    pub params: Vec<Ident>,
    /// Each parameter's bounds, but for that trait.
    bounds: Vec<Vec<TypeParamBound>>,
}

impl Family {
    /// `None` if the declaration has no type parameters.
    pub fn parse(generics: &Generics) -> syn::Result<Option<Self>> {
        if let Some(clause) = &generics.where_clause {
            refuse!(clause, "write a kernel's bounds on its type parameters");
        }
        if let Some(constant) =
            generics.params.iter().find(|param| matches!(param, GenericParam::Const(_)))
        {
            refuse!(
                constant,
                "a kernel's generic parameters are types; declare each constant's entry by its `name`"
            );
        }
        let (params, mut bounds): (Vec<_>, Vec<_>) = generics
            .type_params()
            .map(|param| (param.ident.clone(), Vec::from_iter(param.bounds.clone())))
            .unzip();
        let Some(first) = params.first() else { return Ok(None) };
        let name = match bounds[0].first() {
            Some(TypeParamBound::Trait(bound)) if bound.path.segments.len() == 1 => {
                bound.path.segments[0].ident.clone()
            }
            _ => refuse!(
                first,
                "name the trait that the instances will implement, as in `{first}: Family`"
            ),
        };
        const TAKEN: [&str; 9] =
            ["Clone", "Copy", "Default", "DeviceRepr", "KernelArg", "Pod", "Send", "Sized", "Sync"];
        if TAKEN.iter().any(|taken| name == taken) {
            refuse!(
                name,
                "the first bound names a new trait, so put one before this, as in `{first}: Family + {name}`"
            );
        }
        bounds[0].remove(0);
        Ok(Some(Self { name, params, bounds }))
    }

    /// An instance's type for each parameter.
    pub fn types<'a>(&self, instance: &'a Instance) -> syn::Result<Vec<&'a Type>> {
        match (&instance.ty, self.params.len()) {
            (ty, 1) => Ok(vec![ty]),
            (Type::Tuple(tuple), count) if tuple.elems.len() == count => {
                Ok(Vec::from_iter(&tuple.elems))
            }
            (ty, count) => refuse!(ty, "expected a tuple of {count} types"),
        }
    }

    /// The trait as a bound, given the types for all the parameters.
    pub fn bound(&self, types: &[impl ToTokens]) -> TokenStream {
        let (name, rest) = (&self.name, &types[1..]);
        quote!(#name<#(#rest),*>)
    }

    /// Each parameter with the bounds that do not need an instance.
    pub fn open_generics(&self) -> Vec<TokenStream> {
        self.params
            .iter()
            .zip(&self.bounds)
            .map(|(param, bounds)| quote!(#param: 'static #(+ #bounds)*))
            .collect()
    }

    /// The trait's name, parameters and supertraits.
    pub fn trait_header(&self) -> TokenStream {
        let (name, generics, supertraits) =
            (&self.name, &self.open_generics()[1..], &self.bounds[0]);
        self.in_trait().apply(
            quote!(#name<#(#generics),*>: 'static + ::core::marker::Sized #(+ #supertraits)*),
        )
    }

    /// What types need to be written inside the trait.
    pub fn in_trait(&self) -> Substitution {
        self.substitution(&[quote!(Self)])
    }

    pub fn substitution(&self, types: &[impl ToTokens]) -> Substitution {
        let replacement = |((param, ty), bounds): ((&Ident, _), &Vec<_>)| {
            let bound = bounds.first().map(|bound: &TypeParamBound| quote!(as #bound));
            Replacement { param: param.clone(), ty: quote!(#ty), qualified: quote!(<#ty #bound>) }
        };
        Substitution(self.params.iter().zip(types).zip(&self.bounds).map(replacement).collect())
    }

    /// Whether the type can only be a value, but generic code cannot know that it is a `KernelArg`.
    pub fn is_opaque(&self, ty: &Type) -> bool {
        match ty {
            Type::Path(path) => match &path.qself {
                Some(qself) => self.is_opaque(&qself.ty),
                None => self.params.contains(&path.path.segments[0].ident),
            },
            Type::Array(syn::TypeArray { elem, .. }) | Type::Group(syn::TypeGroup { elem, .. }) => {
                self.is_opaque(elem)
            }
            _ => false,
        }
    }
}

/// What `{T}` stands for in a name: the type without its path.
pub fn label(ty: &Type) -> String {
    spelling(ty).rsplit("::").next().unwrap_or_default().to_owned()
}

struct Replacement {
    param: Ident,
    ty: TokenStream,
    /// What stands before the `::` of an associated item.
    qualified: TokenStream,
}

/// Replaces type parameters by types, and every lifetime by `'static`.
#[derive(Default)]
pub struct Substitution(Vec<Replacement>);

impl Substitution {
    pub fn apply(&self, tokens: impl ToTokens) -> TokenStream {
        let tokens = Vec::from_iter(tokens.into_token_stream());
        let punct = |index: Option<usize>| match index.and_then(|index| tokens.get(index)) {
            Some(TokenTree::Punct(punct)) => punct.as_char(),
            _ => ' ',
        };
        let replace = |(index, token): (usize, &TokenTree)| {
            let (before, after) = (
                [1, 2].map(|back| punct(index.checked_sub(back))),
                [1, 2].map(|on| punct(Some(index + on))),
            );
            match token {
                TokenTree::Group(group) => {
                    let mut replaced = Group::new(group.delimiter(), self.apply(group.stream()));
                    replaced.set_span(group.span());
                    replaced.into_token_stream()
                }
                TokenTree::Ident(word) if before[0] == '\'' => {
                    Ident::new("static", word.span()).into_token_stream()
                }
                TokenTree::Ident(word) if before != [':', ':'] && before[0] != '.' => {
                    match self.0.iter().find(|replacement| replacement.param == *word) {
                        Some(replacement) if after == [':', ':'] => replacement.qualified.clone(),
                        Some(replacement) => replacement.ty.clone(),
                        None => word.to_token_stream(),
                    }
                }
                _ => token.to_token_stream(),
            }
        };
        tokens.iter().enumerate().map(replace).collect()
    }

    /// Like `apply`, for a type, in which each `&` gets a lifetime too.
    pub fn apply_to_type(&self, ty: &Type) -> TokenStream {
        self.apply(with_lifetimes(ty.to_token_stream()))
    }
}

fn with_lifetimes(tokens: TokenStream) -> TokenStream {
    let is = |token: &TokenTree, wanted| matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted);
    let (mut tokens, mut out) = (tokens.into_iter().peekable(), TokenStream::new());
    while let Some(token) = tokens.next() {
        out.extend(match &token {
            TokenTree::Group(group) if group.delimiter() == proc_macro2::Delimiter::None => {
                with_lifetimes(group.stream())
            }
            _ if is(&token, '&') && !tokens.peek().is_some_and(|next| is(next, '\'')) => {
                quote_spanned!(token.span()=> &'static)
            }
            _ => token.into_token_stream(),
        });
    }
    out
}
