//! The expressions that describe a scope to the library: its site, `by` and `items`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{BinOp, Block, Expr, ExprLit, Lit, Stmt};

use crate::args::Args;

pub fn runtime(args: &Args) -> TokenStream {
    let krate = args.crate_path();
    quote!(#krate::__private)
}

/// A `&'static Site`. All instantiations of a generic function share it.
pub fn reference(args: &Args) -> TokenStream {
    let runtime = runtime(args);
    let (marker, site) = match args.name.as_ref().map(|name| &name.value) {
        Some(name) => (None, quote!(named(#name))),
        // A nested function's type name holds the path, and the type of the `impl` we cannot see.
        None => (
            Some(quote! {
                fn __perfscope_marker() -> &'static ::core::primitive::str {
                    ::core::any::type_name_of_val(&__perfscope_marker)
                }
            }),
            quote!(in_function(__perfscope_marker)),
        ),
    };
    quote!({
        #marker
        static __PERFSCOPE_SITE: #runtime::Site = #runtime::Site::#site;
        &__PERFSCOPE_SITE
    })
}

/// An `Option<&'static str>`.
pub fn by(args: &Args) -> TokenStream {
    match args.by.as_ref().map(|by| &by.value) {
        Some(ty) => quote!(::core::option::Option::Some(::core::any::type_name::<#ty>())),
        None => quote!(::core::option::Option::None),
    }
}

/// A `u64`.
pub fn items(args: &Args) -> TokenStream {
    let runtime = runtime(args);
    match args.items.as_ref().map(|items| &items.value) {
        Some(count) if is_untyped(count) => {
            quote!({ let __perfscope_count: ::core::primitive::u64 = #count; __perfscope_count })
        }
        Some(count) => quote!(#runtime::Items::count(#count)),
        None => quote!(0),
    }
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
