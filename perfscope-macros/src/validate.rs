//! Refuses what cannot be measured, with one error at the token to change.

use quote::ToTokens;
use syn::{Error, Expr, ExprLit, Lit, Result};

use crate::args::Args;
use crate::parse::{Item, Kind, is_ours, mentions};

pub fn annotation(args: &Args, item: &Item) -> Result<()> {
    if let Some(second) = item.attrs.iter().find(|attr| is_ours(attr.path())) {
        let message = "`#[perfscope]` is given twice: put all the arguments in one";
        return Err(Error::new_spanned(second, message));
    }
    let name = args.name.as_ref().map(|arg| &arg.key);
    let of_call = args
        .expressions()
        .next()
        .map(|arg| &arg.key)
        .or(args.parallel.as_ref().map(|arg| &arg.key));
    let by = args.by.as_ref().map(|arg| &arg.key);
    if args.skip.is_some() {
        return match name.or(of_call).or(by) {
            Some(key) => Err(Error::new(key.span(), format!("`{key}` has no effect with `skip`"))),
            None => Ok(()),
        };
    }
    let misplaced = match item.kind {
        Kind::Function(_) => None,
        Kind::Methods(_) => name.or(of_call),
        Kind::Module(_) => name.or(of_call).or(by),
    };
    if let Some(key) = misplaced {
        let value = if key == "parallel" { "" } else { " = .." };
        let message =
            format!("`{key}` describes one function: put `#[perfscope({key}{value})]` on that");
        return Err(Error::new(key.span(), message));
    }
    if let Some(label) = args.label.as_ref().filter(|_| by.is_some()) {
        let message = "`label` and `by` each split the scope into rows: give only one of them";
        return Err(Error::new(label.key.span(), message));
    }
    if let Some(name) = &args.name {
        scope_name(&name.value)?;
    }
    measurable(item)
}

fn scope_name(name: &Expr) -> Result<()> {
    match name {
        Expr::Group(group) => scope_name(&group.expr),
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) if text.value().trim().is_empty() => {
            Err(Error::new_spanned(name, "the name is empty: leave it out to use the function's"))
        }
        // Such as `concat!` and `stringify!`, which `macro_rules` authors need.
        Expr::Lit(ExprLit { lit: Lit::Str(_), .. }) | Expr::Macro(_) => Ok(()),
        _ => Err(Error::new_spanned(name, "expected a string, as in `name = \"synthesis\"`")),
    }
}

/// What fails here is passed over when it only stands within an annotated item.
pub fn measurable(item: &Item) -> Result<()> {
    let signature = match &item.kind {
        Kind::Function(signature) => signature,
        Kind::Methods(header) | Kind::Module(header) if item.body.is_none() => {
            let message = "`#[perfscope]` cannot see into another file: annotate the items there";
            return Err(Error::new_spanned(header, message));
        }
        Kind::Methods(_) | Kind::Module(_) => return Ok(()),
    };
    if let Some(token) = &signature.constness {
        let message = "a `const fn` cannot be measured: remove `const`, or annotate its caller";
        return Err(Error::new_spanned(token, message));
    }
    let naked = item.attrs.iter().find(|attr| {
        let is_wrapper = attr.path().is_ident("unsafe") || attr.path().is_ident("cfg_attr");
        is_wrapper && mentions(attr.meta.to_token_stream(), "naked")
    });
    if let Some(attr) = naked {
        let message = "a naked function cannot be measured: annotate its caller";
        return Err(Error::new_spanned(attr, message));
    }
    if item.body.is_none() {
        let message = "this function has no body to measure: annotate its implementations";
        return Err(Error::new_spanned(&signature.ident, message));
    }
    Ok(())
}
