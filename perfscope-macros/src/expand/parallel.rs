//! `parallel`: each closure in the body enters, as its parent, the scope in which it was made.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::parse::Parser;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprAsync, Stmt};

use super::site;
use crate::args::Args;

/// A body that does not parse stays as it is, for the compiler to judge.
pub fn content(args: &Args, content: &TokenStream) -> TokenStream {
    let Ok(mut statements) = Block::parse_within.parse2(content.clone()) else {
        return content.clone();
    };
    let mut closures = Closures { runtime: site::runtime(args), parents: Vec::new(), count: 0 };
    let declarations = closures.within_body(|closures| {
        statements.iter_mut().for_each(|each| closures.visit_stmt_mut(each))
    });
    quote!(#declarations #(#statements)*)
}

/// Gives each closure a variable that holds the scope in which the closure was made.
struct Closures {
    runtime: TokenStream,
    /// Those of the closures that stand directly in the body that is being visited.
    parents: Vec<Ident>,
    count: usize,
}

impl Closures {
    /// Gives the declarations of the body's variables. They come first in it, since a closure of edition
    /// 2018 borrows its variable, which must then outlive it.
    fn within_body(&mut self, visit: impl FnOnce(&mut Self)) -> TokenStream {
        let outer = std::mem::take(&mut self.parents);
        visit(self);
        let parents = std::mem::replace(&mut self.parents, outer);
        quote!(#(#[allow(unused_mut, clippy::needless_late_init)] let mut #parents;)*)
    }
}

impl VisitMut for Closures {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        let Expr::Closure(closure) = expression else {
            return visit_mut::visit_expr_mut(self, expression);
        };
        let declarations = self.within_body(|closures| closures.visit_expr_mut(&mut closure.body));
        // The parentheses keep a body such as `unsafe { *p } + 1` from being read as two statements.
        let body = match &*closure.body {
            Expr::Block(body) if body.label.is_none() && body.attrs.is_empty() => {
                body.block.stmts.iter().map(ToTokens::to_token_stream).collect()
            }
            body => quote!((#body)),
        };
        // The guard must not be held across an await.
        if closure.asyncness.is_some() {
            *closure.body = Expr::Verbatim(quote!({ #declarations #body }));
            return;
        }
        self.count += 1;
        let (runtime, span) = (&self.runtime, Span::mixed_site());
        let (parent, guard) = (
            format_ident!("__perfscope_parent{}", self.count, span = span),
            Ident::new("__perfscope_in", span),
        );
        // Through `&*`, a closure borrows the static site and not the variable.
        *closure.body = Expr::Verbatim(
            quote!({ let #guard = #runtime::enter_site(&*#parent); #declarations #body }),
        );
        // A block in parentheses passes on the closure's expected type, and can stand wherever it did.
        *expression = Expr::Verbatim(quote!(({ #parent = #runtime::current_site(); #closure })));
        self.parents.push(parent);
    }

    fn visit_expr_async_mut(&mut self, block: &mut ExprAsync) {
        let declarations = self.within_body(|closures| closures.visit_block_mut(&mut block.block));
        block.block.stmts.insert(0, Stmt::Expr(Expr::Verbatim(declarations), None));
    }

    // These two cannot use the function's variables.
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_expr_const_mut(&mut self, _: &mut syn::ExprConst) {}
}
