//! Expands a `fn` into the functions that return its kernels, and the checks of each.

use std::collections::HashSet;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{ForeignItemFn, LitStr, ReturnType, Safety, Type};

use super::family::{Family, Instance, Substitution, label};
use super::options::ItemOptions;
use super::param::{Param, constant, formals};
use super::{Scope, cfgs, requires};
use crate::tokens::{Errors, assertion, hash, spelling, tree};

/// A `fn`, parsed.
struct Declaration<'a> {
    item: &'a ForeignItemFn,
    options: &'a ItemOptions,
    scope: &'a Scope<'a>,
    /// Its own name, then those in `also(..)`.
    names: Vec<&'a Ident>,
    safe: bool,
    params: Vec<Param>,
    requires: TokenStream,
    family: Option<Family>,
}

pub fn expand(
    item: &ForeignItemFn,
    options: &ItemOptions,
    scope: &Scope<'_>,
    errors: &mut Errors,
) -> TokenStream {
    let sig = &item.sig;
    let safe = !matches!(sig.safety, Safety::Unsafe(_));
    if safe && scope.source.is_some() && options.trusted.is_none() && !scope.broken {
        let message = "a signature cannot show that a kernel is safe: declare an `unsafe fn`, or vouch for it with `unsafe(trusted)`";
        errors.at(sig.fn_token, message);
    }
    let (constness, asyncness, abi, variadic) =
        (&sig.constness, &sig.asyncness, &sig.abi, &sig.variadic);
    for qualifier in [quote!(#constness), quote!(#asyncness), quote!(#abi), quote!(#variadic)] {
        if !qualifier.is_empty() {
            errors.at(&qualifier, format!("a kernel cannot have `{qualifier}`"));
        }
    }
    if let ReturnType::Type(_, ty) = &sig.output {
        errors.at(ty, "a kernel returns nothing; it writes its results to a `&mut` buffer");
    }
    let params = Param::parse_all(&sig.inputs, errors);
    let requires = requires::expand(&options.requires, &params, errors);
    let Some(family) = errors.keep(Family::parse(&sig.generics)) else { return TokenStream::new() };
    match (&family, options.key("instances")) {
        (Some(_), None) if !scope.broken => {
            errors.at(&sig.generics, "a generic kernel needs `instances(..)`")
        }
        (None, Some(key)) => errors.at(key, "`instances` needs a generic `fn`"),
        _ => {}
    }
    if let Some(name) = options
        .name
        .as_ref()
        .filter(|name| !options.also.is_empty() && !name.value().contains("{fn}"))
    {
        errors.at(name, "with `also`, the name needs `{fn}`, or all would be one kernel");
    }
    let names = [&sig.ident].into_iter().chain(&options.also).collect();
    let declaration = Declaration { item, options, scope, names, safe, params, requires, family };
    let kernels = match &declaration.family {
        Some(family) => declaration.expand_family(family, errors),
        None => declaration.expand_plain(errors),
    };
    let (runtime, cfgs, alias) = (scope.runtime, cfgs(&item.attrs), declaration.alias());
    quote! {
        #cfgs
        use #runtime::Declared as _;
        #kernels
        #alias
    }
}

impl Declaration<'_> {
    fn expand_plain(&self, errors: &mut Errors) -> TokenStream {
        let (runtime, cfgs, types) =
            (self.scope.runtime, cfgs(&self.item.attrs), Substitution::default());
        let (table, count) = (
            format_ident!("__{}", self.names[0].unraw(), span = Span::call_site()),
            self.names.len(),
        );
        let (prelude, entries) = (self.scope.prelude(), self.entries(None, &[], &types, errors));
        let kernel = self.kernel_type(&types);
        let functions = self.names.iter().enumerate().map(|(index, name)| {
            let (head, body) = (self.head(name), self.construct(&table, index));
            quote!(#head() -> #kernel { #body })
        });
        quote! {
            #cfgs
            #[allow(non_upper_case_globals)]
            static #table: [#runtime::__private::Entry; #count] = { #prelude #entries };
            #(#functions)*
        }
    }

    fn expand_family(&self, family: &Family, errors: &mut Errors) -> TokenStream {
        let (runtime, cfgs, vis) = (self.scope.runtime, cfgs(&self.item.attrs), &self.item.vis);
        let methods = Vec::from_iter(
            self.names
                .iter()
                .map(|name| format_ident!("__{}", name.unraw(), span = Span::call_site())),
        );
        let mut instances = Vec::new();
        for instance in &self.options.instances {
            instances.extend(errors.keep(family.types(instance)).map(|types| (instance, types)));
        }

        let implementations = instances.iter().map(|(instance, types)| {
            let (substitution, mut errors) = (family.substitution(types), Errors::default());
            let (attrs, count, table) =
                (&instance.attrs, methods.len(), format_ident!("__ENTRIES"));
            let entries = self.entries(Some(instance), types, &substitution, &mut errors);
            let (bound, ty, kernel) =
                (family.bound(types), types[0], self.kernel_type(&substitution));
            let bodies = (0..count).map(|index| self.construct(&table, index));
            quote! {
                #(#attrs)*
                const _: () = {
                    #errors
                    static #table: [__rt::Entry; #count] = { #entries };
                    impl #bound for #ty {
                        #(#[inline] fn #methods() -> #kernel { #bodies })*
                    }
                };
            }
        });

        let (params, generics) = (&family.params, family.open_generics());
        let (first, bound, kernel) =
            (&params[0], family.bound(params), self.kernel_type(&Substitution::default()));
        let functions = self.names.iter().zip(&methods).map(|(name, method)| {
            let (head, text) = (self.head(name), name.unraw().to_string());
            let (lookup, doc) = (format_ident!("try_{text}", span = Span::call_site()), format!("`{text}`, for types that may have no instance."));
            let attempts = instances.iter().map(|(Instance { attrs, .. }, types)| {
                quote!(#(#attrs)* let found = found.or_else(|| __rt::instance::<(#(#params),*), (#(#types),*), _>(&#name::<#(#types),*>()));)
            });
            quote! {
                #head<#(#params),*>() -> #kernel where #(#generics,)* #first: #bound {
                    <#first as #bound>::#method()
                }

                #cfgs
                #[doc = #doc]
                #vis fn #lookup<#(#generics),*>() -> #runtime::Result<#kernel> {
                    use #runtime::__private as __rt;
                    let found = ::core::option::Option::None;
                    #(#attempts)*
                    found.ok_or_else(|| __rt::no_instance::<(#(#params),*)>(#text))
                }
            }
        });

        let (header, own_kernel, prelude) =
            (family.trait_header(), self.kernel_type(&family.in_trait()), self.scope.prelude());
        let listed =
            Vec::from_iter(instances.iter().map(|(instance, _)| spelling(&instance.ty))).join(", ");
        let (name, wanted) = (
            self.names[0],
            Vec::from_iter(params.iter().skip(1).map(|param| format!(", {{{param}}}"))).concat(),
        );
        let (doc, message) = (
            format!("The types that `{name}` has instances for."),
            format!("`{name}` has no instance for `{{Self}}{wanted}`"),
        );
        let note = format!("it is declared for {}", listed.replace('{', "{{").replace('}', "}}"));
        quote! {
            #cfgs
            #[doc = #doc]
            #[diagnostic::on_unimplemented(message = #message, note = #note)]
            #vis trait #header {
                #(#[doc(hidden)] fn #methods() -> #own_kernel;)*
            }
            #(#functions)*
            #cfgs
            const _: () = { #prelude #(#implementations)* };
        }
    }

    /// The contents of a block that checks one instance, and has the array of its `Entry`s as its value.
    fn entries(
        &self,
        instance: Option<&Instance>,
        types: &[&Type],
        substitution: &Substitution,
        errors: &mut Errors,
    ) -> TokenStream {
        let described = self
            .params
            .iter()
            .enumerate()
            .map(|(index, param)| param.describe(index, self.safe, substitution));
        let values = self.params.iter().filter(|param| self.is_opaque(param)).map(|param| {
            let ty = substitution.apply_to_type(&param.ty);
            quote!(const _: () = __rt::is_value::<#ty>();)
        });
        let (constants, requires) =
            ((0..self.params.len()).map(constant), substitution.apply(&self.requires));
        let (embedded, pattern) = (
            self.scope.embedded(),
            instance.and_then(|instance| instance.name.as_ref()).or(self.options.name.as_ref()),
        );
        let optional = self.options.key("optional").is_some()
            || instance.is_some_and(|instance| instance.optional);
        let (mut checks, mut entries, mut seen) = (TokenStream::new(), Vec::new(), HashSet::new());
        for name in &self.names {
            let entry = self.entry_name(name, pattern, types);
            for found in self
                .scope
                .source
                .iter()
                .flat_map(|source| source.find(|module| module.find(&entry)))
            {
                match (found, pattern, instance) {
                    (Ok((module, found)), ..) => {
                        // Entries that look alike need one check, and would give the same errors.
                        let shapes = Vec::from_iter(found.params.iter().map(ToString::to_string));
                        if seen.insert(format!("{shapes:?} {:?}", module.cpp_params(found))) {
                            checks.extend(self.check(&entry, &formals(module, found, &entry)));
                        }
                    }
                    (Err(miss), ..) if optional && !miss.ambiguous => {}
                    (Err(miss), _, Some(Instance { ty, name: None, .. })) => {
                        errors.at(ty, miss.message)
                    }
                    (Err(miss), Some(pattern), _) if self.names.len() == 1 => {
                        errors.at(pattern, miss.message)
                    }
                    (Err(miss), ..) => errors.at(name, miss.message),
                }
            }
            let name = match instance {
                Some(_) => format!(
                    "{}<{}>",
                    name.unraw(),
                    Vec::from_iter(types.iter().map(|ty| label(ty))).join(", ")
                ),
                None => name.unraw().to_string(),
            };
            entries.push(quote!(__rt::Entry::new(#name, #entry, __PARAMS, __REQUIRES, #embedded)));
        }
        quote! {
            #(#described)*
            #(#values)*
            const __PARAMS: &[__rt::Parameter] = &[#(#constants),*];
            #requires
            #checks
            [#(#entries),*]
        }
    }

    /// The name that a kernel has in the PTX.
    fn entry_name(&self, name: &Ident, pattern: Option<&LitStr>, types: &[&Type]) -> String {
        let (name, labels) = (name.unraw().to_string(), types.iter().map(|ty| label(ty)));
        let Some(pattern) = pattern else {
            return labels.fold(name, |name, label| format!("{name}_{label}"));
        };
        let params = self.family.iter().flat_map(|family| &family.params);
        let fill = |text: String, (param, label): (&Ident, String)| {
            text.replace(&format!("{{{param}}}"), &label)
        };
        params.zip(labels).fold(pattern.value().replace("{fn}", &name), fill)
    }

    /// Checks the parameters against an entry's. A wrong count would put every later one out of step.
    fn check(&self, entry: &str, formals: &[TokenStream]) -> TokenStream {
        let declared = self.params.len();
        if declared != formals.len() {
            let list = quote_spanned!(self.item.sig.paren_token.span=> ());
            return assertion(list, quote!(count(#entry, #declared, &[#(#formals),*])));
        }
        let check = |(index, (param, formal)): (usize, (&Param, _))| {
            let constant = constant(index);
            assertion(param.tokens(), quote!(agrees(&#constant, &#formal)))
        };
        self.params.iter().zip(formals).enumerate().map(check).collect()
    }

    /// A function's attributes, visibility and name. Its documentation gains the parameters.
    fn head(&self, name: &Ident) -> TokenStream {
        let ForeignItemFn { attrs, vis, .. } = self.item;
        let passed = self.params.iter().filter(|param| param.passed);
        let list =
            Vec::from_iter(passed.map(|param| format!("{}: {}", param.name, spelling(&param.ty))))
                .join(", ");
        let launch = format!("launch!({name}<<<..>>>({list}))");
        let doc = if self.safe {
            format!("```text\n{launch}\n```")
        } else {
            format!("```text\nunsafe {{ {launch} }}\n```")
        };
        // Only documented items get more, so that `missing_docs` still sees the others.
        let doc = attrs
            .iter()
            .any(|attribute| attribute.path().is_ident("doc"))
            .then(|| quote!(#[doc = ""] #[doc = #doc]));
        quote!(#(#attrs)* #doc #[inline] #[must_use] #vis fn #name)
    }

    fn construct(&self, table: &Ident, index: usize) -> TokenStream {
        let runtime = self.scope.runtime;
        // With the span of the user's own `unsafe`, this is what `forbid(unsafe_code)` refuses.
        let span = self.options.trusted.filter(|_| self.safe).unwrap_or_else(Span::call_site);
        let call = quote!(#runtime::Kernel::new(&#table[#index]));
        let vouched = quote_spanned!(span=> unsafe { #call });
        quote! {
            #[allow(clippy::undocumented_unsafe_blocks)]
            #vouched
        }
    }

    fn kernel_type(&self, types: &Substitution) -> TokenStream {
        let (runtime, signature) =
            (self.scope.runtime, self.signature(types, self.scope.source.is_some()));
        quote!(#runtime::Kernel<'static, #signature>)
    }

    fn signature(&self, types: &Substitution, bound: bool) -> TokenStream {
        let runtime = self.scope.runtime;
        let private = quote!(#runtime::__private);
        let safety = if self.safe { quote!(#private::Safe) } else { quote!(#private::Unsafe) };
        let safety = if bound { safety } else { quote!(#private::Unbound<#safety>) };
        let leaves = self.params.iter().filter(|param| param.passed).map(|param| {
            let (ty, hash) = (types.apply_to_type(&param.ty), hash(&param.name));
            let opaque = self.is_opaque(param);
            (if opaque { quote!(#private::Value<#ty>) } else { ty }, quote!(#private::Name<#hash>))
        });
        let (params, names): (Vec<_>, Vec<_>) = leaves.unzip();
        let (passed, total, params, names) =
            (params.len(), self.params.len(), tree(&params), tree(&names));
        quote!(#private::Signature<#safety, #params, #names, #passed, #total>)
    }

    fn is_opaque(&self, param: &Param) -> bool {
        self.family.as_ref().is_some_and(|family| family.is_opaque(&param.ty))
    }

    /// The type alias that `signature = Name` asks for.
    fn alias(&self) -> Option<TokenStream> {
        let (alias, cfgs, vis) =
            (self.options.signature.as_ref()?, cfgs(&self.item.attrs), &self.item.vis);
        let params = self.family.as_ref().map_or(&[][..], |family| &family.params);
        let types =
            self.family.as_ref().map(|family| family.substitution(params)).unwrap_or_default();
        let (signature, doc) =
            (self.signature(&types, true), format!("The signature of `{}`.", self.names[0]));
        Some(quote!(#cfgs #[doc = #doc] #vis type #alias<#(#params),*> = #signature;))
    }
}
