//! Turns the conditions of `requires(..)` into the runtime's `Requirement`s.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{BinOp, Expr, ExprField, ExprLit, ExprMethodCall, Lit, Member, UnOp};

use super::param::{Param, expect_role};
use crate::tokens::{Errors, ends, refuse};

/// The `const __REQUIRES`, and checks that each parameter is used as its type allows.
pub fn expand(conditions: &[Expr], params: &[Param], errors: &mut Errors) -> TokenStream {
    let mut translator = Translator { params, checks: TokenStream::new() };
    let mut requirement = |condition| {
        let (text, expr) = (text(condition), errors.keep(translator.condition(condition))?);
        Some(quote!(__rt::requires::Requirement(#text, #expr)))
    };
    let requirements: Vec<_> = conditions.iter().filter_map(&mut requirement).collect();
    let checks = translator.checks;
    quote! {
        const __REQUIRES: &[__rt::requires::Requirement] = &[#(#requirements),*];
        #checks
    }
}

struct Translator<'a> {
    params: &'a [Param],
    checks: TokenStream,
}

impl Translator<'_> {
    fn condition(&mut self, expr: &Expr) -> syn::Result<TokenStream> {
        Ok(match bare(expr) {
            Expr::Unary(unary) if matches!(unary.op, UnOp::Not(_)) => {
                apply("eq", self.condition(&unary.expr)?, zero())
            }
            Expr::Binary(binary) if matches!(binary.op, BinOp::And(_) | BinOp::Or(_)) => {
                let (left, right) = (self.condition(&binary.left)?, self.condition(&binary.right)?);
                let operation =
                    if matches!(binary.op, BinOp::And(_)) { quote!(And) } else { quote!(Or) };
                quote!(__rt::requires::Expr::#operation(&[#left, #right]))
            }
            Expr::Binary(binary) if is_comparison(binary.op) => self.binary(binary)?,
            Expr::MethodCall(call) if call.method == "is_some" => {
                self.fact(call, &call.receiver, "Optional", "IsSome")?
            }
            Expr::MethodCall(call) if call.method == "is_none" => {
                self.fact(call, &call.receiver, "Optional", "IsNone")?
            }
            Expr::MethodCall(call) if call.method == "is_empty" => {
                let receiver = &call.receiver;
                apply("eq", self.fact(quote!(#receiver.len()), receiver, "Buffer", "Len")?, zero())
            }
            flag if self.position(flag).is_some() => self.fact(flag, flag, "Bool", "Value")?,
            _ => refuse!(expr, "expected a condition, such as `x.len() >= n` or `n % 4 == 0`"),
        })
    }

    fn number(&mut self, expr: &Expr) -> syn::Result<TokenStream> {
        Ok(match bare(expr) {
            Expr::Lit(ExprLit { lit: Lit::Int(literal), .. }) => {
                constant(literal.base10_parse::<i128>()?)
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
                apply("sub", zero(), self.number(&unary.expr)?)
            }
            Expr::Binary(binary) if !is_comparison(binary.op) => self.binary(binary)?,
            Expr::MethodCall(call) => self.method(call)?,
            Expr::Field(field) => self.axis(field)?,
            value if self.position(value).is_some() => {
                self.fact(value, value, "Integer", "Value")?
            }
            value if word(value).is_some_and(|word| word == "shared") => {
                fact(value, quote!(Shared))
            }
            value @ (Expr::Path(_) | Expr::Call(_) | Expr::Macro(_)) => constant(value),
            Expr::Cast(cast) => refuse!(cast, "leave the cast out: `requires` computes in `i128`"),
            _ => refuse!(
                expr,
                "expected an integer: a parameter, `x.len()`, `grid.x`, `block.x`, `shared` or a constant"
            ),
        })
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> syn::Result<TokenStream> {
        let operation = match binary.op {
            BinOp::Add(_) => "add",
            BinOp::Sub(_) => "sub",
            BinOp::Mul(_) => "mul",
            BinOp::Div(_) => "div",
            BinOp::Rem(_) => "rem",
            BinOp::Shl(_) => "shl",
            BinOp::Shr(_) => "shr",
            BinOp::BitAnd(_) => "bitand",
            BinOp::BitOr(_) => "bitor",
            BinOp::Eq(_) => "eq",
            BinOp::Ne(_) => "ne",
            BinOp::Lt(_) => "lt",
            BinOp::Le(_) => "le",
            BinOp::Gt(_) => "gt",
            BinOp::Ge(_) => "ge",
            other => refuse!(other, "`requires` has no such operation on integers"),
        };
        Ok(apply(operation, self.number(&binary.left)?, self.number(&binary.right)?))
    }

    fn method(&mut self, call: &ExprMethodCall) -> syn::Result<TokenStream> {
        match (&*call.method.to_string(), &Vec::from_iter(&call.args)[..]) {
            ("len", []) => self.fact(call, &call.receiver, "Buffer", "Len"),
            (name @ ("min" | "max" | "div_ceil"), [other]) => {
                Ok(apply(name, self.number(&call.receiver)?, self.number(other)?))
            }
            _ => refuse!(call.method, "expected `len()`, `min(..)`, `max(..)` or `div_ceil(..)`"),
        }
    }

    fn axis(&self, field: &ExprField) -> syn::Result<TokenStream> {
        let axis = ["x", "y", "z"]
            .iter()
            .position(|axis| matches!(&field.member, Member::Named(name) if name == axis));
        match (word(&field.base), axis) {
            (Some(base), Some(axis)) if base == "grid" => Ok(fact(field, quote!(Grid(#axis)))),
            (Some(base), Some(axis)) if base == "block" => Ok(fact(field, quote!(Block(#axis)))),
            _ => refuse!(
                field,
                "the only fields that `requires` knows are `x`, `y` and `z` of `grid` and `block`"
            ),
        }
    }

    /// A fact about the parameter `subject`, which must have the `role`.
    fn fact(
        &mut self,
        whole: impl ToTokens,
        subject: &Expr,
        role: &str,
        variant: &str,
    ) -> syn::Result<TokenStream> {
        let Some(index) = self.position(subject) else {
            refuse!(subject, "expected the name of a parameter")
        };
        self.checks.extend(expect_role(&whole, index, role, "`requires`"));
        let variant = format_ident!("{variant}");
        Ok(fact(whole, quote!(#variant(#index))))
    }

    fn position(&self, expr: &Expr) -> Option<usize> {
        self.params.iter().position(|param| Some(&param.name) == word(expr))
    }
}

fn is_comparison(op: BinOp) -> bool {
    matches!(
        op,
        BinOp::Eq(_) | BinOp::Ne(_) | BinOp::Lt(_) | BinOp::Le(_) | BinOp::Gt(_) | BinOp::Ge(_)
    )
}

fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
            bare(expr)
        }
        _ => expr,
    }
}

fn word(expr: &Expr) -> Option<&Ident> {
    match bare(expr) {
        Expr::Path(path) => path.path.get_ident(),
        _ => None,
    }
}

fn text(expr: impl ToTokens) -> String {
    expr.into_token_stream().to_string().replace('\n', " ").replace(" :: ", "::").replace("! ", "!")
}

fn fact(expr: impl ToTokens, fact: TokenStream) -> TokenStream {
    let text = text(expr);
    quote!(__rt::requires::Expr::Fact(#text, __rt::requires::Fact::#fact))
}

fn constant(value: impl ToTokens) -> TokenStream {
    let widened = quote_spanned!(ends(&value).0=> __rt::Integer::widen(#value));
    quote!(__rt::requires::Expr::Constant(|| #widened))
}

fn zero() -> TokenStream {
    constant(0)
}

fn apply(operation: &str, left: TokenStream, right: TokenStream) -> TokenStream {
    let operation = format_ident!("{operation}");
    quote!(__rt::requires::Expr::Apply(__rt::requires::#operation, &[#left, #right]))
}
