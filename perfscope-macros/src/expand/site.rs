//! The expressions that describe a scope to the library: its site, `by`, `items`, `label` and `note`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{BinOp, Block, Expr, ExprLit, Lit, Stmt};

use crate::args::{Arg, Args};

pub fn runtime(args: &Args) -> TokenStream {
    let krate = args.crate_path();
    quote!(#krate::__private)
}

/// A `&'static Site`. All instantiations of a generic function share it.
pub fn reference(args: &Args) -> TokenStream {
    let runtime = runtime(args);
    let site = match args.name.as_ref().map(|name| &name.value) {
        Some(name) => quote!(named_in_function(#name, __perfscope_marker)),
        None => quote!(in_function(__perfscope_marker)),
    };
    // A nested function's type name holds the path, and the type of the `impl` we cannot see.
    quote!({
        fn __perfscope_marker() -> &'static ::core::primitive::str {
            ::core::any::type_name_of_val(&__perfscope_marker)
        }
        static __PERFSCOPE_SITE: #runtime::Site = #runtime::Site::#site;
        &__PERFSCOPE_SITE
    })
}

/// A `u64`.
fn items(args: &Args) -> TokenStream {
    let runtime = runtime(args);
    match args.items.as_ref().map(|items| &items.value) {
        Some(count) if is_untyped(count) => {
            quote!({ let __perfscope_count: ::core::primitive::u64 = #count; __perfscope_count })
        }
        Some(count) => quote!(#runtime::Items::count(#count)),
        None => quote!(0),
    }
}

/// For the site, `items`, `label` and `note`.
fn variables() -> [Ident; 4] {
    ["site", "items", "label", "note"]
        .map(|name| Ident::new(&format!("__perfscope_{name}"), Span::mixed_site()))
}

/// The user's value as a `&dyn Display`. The second `&` is for a value of no fixed size, such as a `str`.
fn displayed(value: &Arg<Expr>) -> TokenStream {
    let value = &value.value;
    quote!(&&(#value))
}

/// Each is a statement of its own, so that no temporary lives across an await and costs the future `Send`.
fn evaluate_with(
    args: &Args,
    guarded: impl Fn(TokenStream, TokenStream) -> TokenStream,
) -> TokenStream {
    let (runtime, [site, count, label, note]) = (runtime(args), variables());
    let none = || quote!(::core::option::Option::None);
    let mut statements = TokenStream::new();
    if args.items.is_some() {
        let value = guarded(items(args), quote!(0));
        statements.extend(quote!(let #count = #value;));
    }
    if let Some(text) = args.label.as_ref().map(displayed) {
        let (reference, value) =
            (reference(args), guarded(quote!(#runtime::label(#site, #text)), none()));
        statements.extend(quote!(let #site = #reference; let #label = #value;));
    }
    if let Some(text) = args.note.as_ref().map(displayed) {
        let value = guarded(quote!(#runtime::note(#text)), none());
        statements.extend(quote!(let #note = #value;));
    }
    statements
}

/// Evaluates `items`, `label` and `note`, if recording is on.
pub fn evaluate(args: &Args) -> TokenStream {
    let runtime = runtime(args);
    evaluate_with(
        args,
        |value, otherwise| quote!(if #runtime::is_recording() { #value } else { #otherwise }),
    )
}

/// The same, where recording is known to be on.
pub fn evaluate_now(args: &Args) -> TokenStream {
    evaluate_with(args, |value, _| value)
}

/// Statements that never run, and check those three with the feature `off`.
pub fn type_checks(args: &Args) -> TokenStream {
    let (items, texts) = (items(args), args.label.iter().chain(&args.note).map(displayed));
    quote!(let _: ::core::primitive::u64 = #items; #(let _: &dyn ::core::fmt::Display = #texts;)*)
}

/// The site, `by` or the label, `items` and the note as arguments, after [`evaluate`].
pub fn call(args: &Args) -> TokenStream {
    let ([site, count, label, note], none) = (variables(), quote!(::core::option::Option::None));
    let (site, by) = match (&args.label, args.by.as_ref().map(|by| &by.value)) {
        (Some(_), _) => (site.into_token_stream(), label.into_token_stream()),
        (None, Some(ty)) => {
            (reference(args), quote!(::core::option::Option::Some(::core::any::type_name::<#ty>())))
        }
        (None, None) => (reference(args), none.clone()),
    };
    let items = if args.items.is_some() { count.into_token_stream() } else { quote!(0) };
    let note = if args.note.is_some() { quote!(#note.as_ref()) } else { none };
    quote!(#site, #by, #items, #note)
}

/// `future`, measured poll by poll by the tracker that `constructor` makes.
pub fn timed(args: &Args, constructor: &str, future: &impl ToTokens) -> TokenStream {
    let (runtime, call, constructor) = (runtime(args), call(args), format_ident!("{constructor}"));
    quote!(#runtime::Timed { tracker: #runtime::Tracker::#constructor(#call), future: #future })
}

/// Whether only bare literals decide the type, which the compiler would then take for `i32`.
fn is_untyped(count: &Expr) -> bool {
    let ends_untyped = |block: &Block| matches!(block.stmts.last(), Some(Stmt::Expr(tail, None)) if is_untyped(tail));
    match count {
        Expr::Lit(ExprLit { lit: Lit::Int(int), .. }) => int.suffix().is_empty(),
        Expr::Paren(inner) => is_untyped(&inner.expr),
        Expr::Group(inner) => is_untyped(&inner.expr),
        Expr::Unary(inner) => is_untyped(&inner.expr),
        Expr::Block(inner) => ends_untyped(&inner.block),
        Expr::Binary(binary) => {
            let is_shift = matches!(binary.op, BinOp::Shl(_) | BinOp::Shr(_));
            is_untyped(&binary.left) && (is_shift || is_untyped(&binary.right))
        }
        Expr::If(choice) => {
            ends_untyped(&choice.then_branch)
                && choice.else_branch.as_ref().is_some_and(|(_, other)| is_untyped(other))
        }
        Expr::Match(choice) => choice.arms.iter().all(|arm| is_untyped(&arm.body)),
        _ => false,
    }
}
