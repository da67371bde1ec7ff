//! Rewrites one function's body.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::parse::Parser;
use syn::{Block, Signature, Stmt};

use super::{async_fn, parallel, returned, site};
use crate::args::Args;
use crate::parse::Body;

/// What goes between the function's braces, after its inner attributes.
pub fn body(args: &Args, signature: &mut Signature, body: &Body) -> TokenStream {
    let is_parallel = args.parallel.is_some() && !cfg!(feature = "off");
    let content =
        if is_parallel { parallel::content(args, &body.content) } else { body.content.clone() };
    // A body that does not parse is treated as plain statements, for the compiler to judge.
    let mut statements = Block::parse_within.parse2(content.clone()).unwrap_or_default();
    // Our statement ahead of the body's items would trip `clippy::items_after_statements`.
    let has_items = statements.iter().any(|statement| matches!(statement, Stmt::Item(_)));
    let content = if has_items { body.braces(content) } else { content };
    if cfg!(feature = "off") {
        if args.expressions().next().is_none() {
            return body.content.clone();
        }
        let checks = site::type_checks(args);
        return quote!(if false { #checks } #content);
    }
    if signature.asyncness.is_some() {
        return async_fn::body(args, signature, body, &content);
    }
    returned::measured(args, signature, body, &content, &mut statements).unwrap_or_else(|| {
        // A guard, not a closure: that keeps `#[track_caller]`, borrows and the drop order.
        let guard = Ident::new("__perfscope_guard", Span::mixed_site());
        let (warning, enter) =
            (returned::warning_if_future(args, &signature.output, &statements), enter(args));
        quote!(#warning let #guard = #enter; #content)
    })
}

fn enter(args: &Args) -> TokenStream {
    let (runtime, site) = (site::runtime(args), site::reference(args));
    if args.by.is_none() && args.expressions().next().is_none() {
        return quote!(#runtime::enter(#site));
    }
    let (evaluate, call) = (site::evaluate_now(args), site::call(args));
    quote! {
        if #runtime::is_recording() {
            #evaluate
            #runtime::enter_with(#call)
        } else {
            #runtime::FunctionGuard::idle()
        }
    }
}
