//! Walks the annotated item and rewrites each function in it.
//!
//! Generated tokens keep the macro's span, so lints pass over them, and the user's tokens keep
//! theirs, so lints and editions apply to them as before.

mod async_fn;
mod function;
mod future_types;
mod parallel;
mod parameters;
mod returned;
mod site;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Meta, Result, Token, parse_quote};

use crate::args::Args;
use crate::parse::{Item, Kind, Member, is_ours, mentions};
use crate::validate;

pub fn attribute(args: TokenStream, tokens: TokenStream) -> TokenStream {
    match syn::parse2(tokens.clone()) {
        Ok(item) => annotated(syn::parse2(args), item, &Args::default()),
        Err(error) => {
            let error = match syn::parse2::<syn::Item>(tokens.clone()) {
                Ok(_) => Error::new(
                    Span::call_site(),
                    "`#[perfscope]` goes on a function, an `impl`, a trait or an inline `mod`",
                ),
                Err(_) => error,
            };
            with_error(&error, tokens)
        }
    }
}

/// The item stays, so that one mistake gives one error, and not another at each use.
fn with_error(error: &Error, item: impl ToTokens) -> TokenStream {
    let error = error.to_compile_error();
    quote!(#error #item)
}

/// An item that carries the attribute itself.
fn annotated(args: Result<Args>, mut item: Item, outer: &Args) -> TokenStream {
    match args.and_then(|args| validate::annotation(&args, &item).map(|()| args)) {
        Ok(args) if args.skip.is_some() => item.into_token_stream(),
        Ok(args) => measured(&args.within(outer), item),
        Err(error) => {
            item.attrs.retain(|attr| !is_ours(attr.path()));
            with_error(&error, item)
        }
    }
}

fn measured(args: &Args, mut item: Item) -> TokenStream {
    let args = &Args {
        keeps_async: args.keeps_async || async_fn::may_need_async(&item.attrs),
        tracks_caller: item
            .attrs
            .iter()
            .any(|attr| mentions(attr.to_token_stream(), "track_caller")),
        ..args.clone()
    };
    let Some(body) = &mut item.body else { return item.into_token_stream() };
    if let Kind::Function(signature) = &mut item.kind {
        body.content = function::body(args, signature, body);
    } else {
        match body.members() {
            Ok(members) => body.content = members.into_iter().map(|m| member(args, m)).collect(),
            Err(error) => return with_error(&error, item),
        }
    }
    item.into_token_stream()
}

fn member(outer: &Args, member: Member) -> TokenStream {
    let mut item = match member {
        Member::Item(item) => item,
        Member::Other(tokens) => return excuse_import(tokens),
    };
    if let Some(index) = item.attrs.iter().position(|attr| is_ours(attr.path())) {
        let own = item.attrs.remove(index);
        let args = match own.meta {
            Meta::Path(_) => Ok(Args::default()),
            _ => own.parse_args(),
        };
        return annotated(args, item, outer);
    }
    if validate::measurable(&item).is_err() {
        return item.into_token_stream();
    }
    let conditions: Vec<Meta> = item.attrs.iter().filter_map(condition_of_ours).collect();
    if conditions.is_empty() {
        return measured(outer, item);
    }
    // Only the compiler can evaluate the item's `cfg_attr` condition. So the enclosing attribute is
    // applied under the opposite condition.
    let krate = outer.crate_path();
    let by = outer.by.iter().map(|by| &by.value);
    item.attrs.push(parse_quote! {
        #[cfg_attr(not(any(#(#conditions),*)), #krate::perfscope(crate = #krate #(, by = #by)*))]
    });
    item.into_token_stream()
}

/// The condition in `#[cfg_attr(condition, perfscope(..))]`.
fn condition_of_ours(attr: &Attribute) -> Option<Meta> {
    if !attr.path().is_ident("cfg_attr") {
        return None;
    }
    let list = attr.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).ok()?;
    let mut list = list.into_iter();
    let condition = list.next()?;
    list.any(|meta| is_ours(meta.path())).then_some(condition)
}

/// We consume the attributes within a `mod`, which would leave their import unused.
fn excuse_import(tokens: TokenStream) -> TokenStream {
    let is_our_import = mentions(tokens.clone(), "perfscope")
        && syn::parse2::<syn::ItemUse>(tokens.clone()).is_ok();
    if is_our_import { quote!(#[allow(unused_imports)] #tokens) } else { tokens }
}
