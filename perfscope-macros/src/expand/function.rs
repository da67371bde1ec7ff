//! Rewrites one function's body.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::parse::Parser;
use syn::{Block, Signature, Stmt};

use super::{future, site};
use crate::args::Args;
use crate::parse::Body;

/// What goes between the function's braces, after its inner attributes.
pub fn body(args: &Args, signature: &mut Signature, body: &Body) -> TokenStream {
    // A body that does not parse is treated as plain statements, for the compiler to judge.
    let statements = Block::parse_within.parse2(body.content.clone()).unwrap_or_default();
    // Our statement ahead of the body's items would trip `clippy::items_after_statements`.
    let content = if statements.iter().any(|statement| matches!(statement, Stmt::Item(_))) {
        body.braces(body.content.clone())
    } else {
        body.content.clone()
    };
    if cfg!(feature = "off") {
        if args.items.is_none() {
            return body.content.clone();
        }
        let items = site::items(args);
        return quote!(if false { let _: ::core::primitive::u64 = #items; } #content);
    }
    if signature.asyncness.is_some() {
        return future::async_fn(args, signature, body, &content);
    }
    future::returned(args, body, statements).unwrap_or_else(|| {
        // A guard, not a closure: that keeps `#[track_caller]`, borrows and the drop order.
        let guard = Ident::new("__perfscope_guard", Span::mixed_site());
        let enter = enter(args);
        quote!(let #guard = #enter; #content)
    })
}

fn enter(args: &Args) -> TokenStream {
    let (runtime, site) = (site::runtime(args), site::reference(args));
    if args.by.is_none() && args.items.is_none() {
        return quote!(#runtime::enter(#site));
    }
    let (by, items) = (site::by(args), site::items(args));
    quote! {
        if #runtime::is_recording() {
            #runtime::enter_with(#site, #by, #items)
        } else {
            #runtime::Guard::idle()
        }
    }
}
