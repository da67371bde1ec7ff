//! Plain functions that return a future: it is measured, or the build warns that it is not.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ReturnType, Signature, Stmt, Type, parse_quote};

use super::future_types::{self, Shape};
use super::{parameters, site};
use crate::args::Args;
use crate::parse::Body;

/// The whole body, if the function's future can be measured.
pub fn measured(
    args: &Args,
    signature: &mut Signature,
    body: &Body,
    content: &TokenStream,
    statements: &mut [Stmt],
) -> Option<TokenStream> {
    let ReturnType::Type(_, output) = signature.output.clone() else { return None };
    let (count, mut tail) = (site::evaluate(args), tail_of(statements).cloned());
    let ends_in_block = tail.as_mut().is_some_and(|tail| async_block(tail).is_some());
    if let Some(tail) = tail.as_mut().filter(|_| statements.len() == 1)
        && let Some(block) = async_block(tail)
    {
        *block = Expr::Verbatim(site::timed(args, "returned", block));
        return Some(quote!(#count return #tail;));
    }
    let shape = future_types::shape(&output, ends_in_block)?;
    // A recursive call would return the opaque type that is already wrapped, so the body cannot be
    // wrapped again.
    if args.tracks_caller || (shape != Shape::Named && calls_itself(&signature.ident, statements)) {
        return None;
    }
    // A closure catches every way to return, also from within a macro.
    let (moves, block) =
        (parameters::move_all_in(args, signature), parameters::block(body, content));
    let (runtime, call) = (site::runtime(args), site::call(args));
    let arguments = quote!(#call, move || { #moves #block });
    let measure = Ident::new("measure", output.span());
    let future = match shape {
        Shape::Opaque => quote!(#runtime::create(#arguments)),
        Shape::PinnedOpaque => quote!(::std::boxed::Box::pin(#runtime::create(#arguments))),
        Shape::Named => quote!(#runtime::Returns::<#output>::TYPE.#measure(#arguments)),
    };
    Some(quote!(#count return #future;))
}

/// A statement that does nothing, and gets a warning if the function returns a future.
pub fn warning_if_future(
    args: &Args,
    output: &ReturnType,
    statements: &[Stmt],
) -> Option<TokenStream> {
    let ReturnType::Type(_, output) = output else { return None };
    let ends_in_block =
        tail_of(statements).cloned().is_some_and(|mut tail| async_block(&mut tail).is_some());
    let probed: Type = match ends_in_block || future_types::spells_a_future(output) {
        true => parse_quote!(::core::future::Pending<()>),
        false => future_types::can_be_probed(output).then(|| Type::clone(output))?,
    };
    // The name gets the user's span, because the compiler suppresses lints in code that has only
    // the macro's.
    let (runtime, check) = (site::runtime(args), Ident::new("unmeasured_future", output.span()));
    Some(quote!(if false { #runtime::Returns::<#probed>::TYPE.#check(); }))
}

/// Outside its `async` blocks.
fn calls_itself(name: &Ident, statements: &mut [Stmt]) -> bool {
    struct Search {
        spellings: [String; 3],
        has_found: bool,
    }
    impl VisitMut for Search {
        fn visit_expr_mut(&mut self, expression: &mut Expr) {
            let callee = match expression {
                Expr::Async(_) => return,
                Expr::Call(call) => call.func.to_token_stream(),
                Expr::MethodCall(syn::ExprMethodCall { receiver, method, .. }) => {
                    quote!(#receiver.#method)
                }
                _ => TokenStream::new(),
            };
            self.has_found |= self.spellings.contains(&unspaced(&callee));
            visit_mut::visit_expr_mut(self, expression);
        }
    }
    let spellings = [quote!(#name), quote!(Self::#name), quote!(self.#name)];
    let mut search = Search { spellings: spellings.each_ref().map(unspaced), has_found: false };
    statements.iter_mut().for_each(|statement| search.visit_stmt_mut(statement));
    search.has_found
}

fn unspaced(tokens: &TokenStream) -> String {
    tokens.to_string().replace(' ', "")
}

fn tail_of(statements: &[Stmt]) -> Option<&Expr> {
    match statements.last()? {
        Stmt::Expr(Expr::Return(explicit), _) => explicit.expr.as_deref(),
        Stmt::Expr(tail, None) => Some(tail),
        _ => None,
    }
}

/// The block of `async {}` or `Box::pin(async {})`.
fn async_block(tail: &mut Expr) -> Option<&mut Expr> {
    match tail {
        Expr::Async(_) => Some(tail),
        Expr::Group(group) => async_block(&mut group.expr),
        Expr::Call(call) if is_box_pin(&call.func) => async_block(call.args.first_mut()?),
        _ => None,
    }
}

fn is_box_pin(function: &Expr) -> bool {
    let Expr::Path(function) = function else { return false };
    let names = function.path.segments.iter().rev().map(|segment| segment.ident.to_string());
    names.take(2).eq(["pin", "Box"])
}
