//! Refuses a scope's name that is known only at run time, in our own words.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, Expr};

const MESSAGE: &str = "a scope's name must be a constant. A value that is known only at run \
    time is a label: write `scope!(\"request\", label = route)`";

pub fn checked(name: TokenStream) -> TokenStream {
    match syn::parse2(name.clone()) {
        Ok(expression) if is_run_time_value(&expression) => {
            let error = Error::new_spanned(name, MESSAGE).to_compile_error();
            quote!({ #error "" })
        }
        _ => name,
    }
}

/// A macro cannot resolve names, so this goes by convention: a single lower-case name is a
/// variable. The compiler rejects any other non-constant.
fn is_run_time_value(expression: &Expr) -> bool {
    match expression {
        Expr::Path(path) => path.path.get_ident().is_some_and(|name| {
            name.to_string().trim_start_matches('_').starts_with(char::is_lowercase)
        }),
        Expr::Macro(call) => {
            call.mac.path.segments.last().is_some_and(|last| last.ident == "format")
        }
        Expr::Group(inner) => is_run_time_value(&inner.expr),
        Expr::Paren(inner) => is_run_time_value(&inner.expr),
        Expr::Reference(inner) => is_run_time_value(&inner.expr),
        Expr::Unary(inner) => is_run_time_value(&inner.expr),
        Expr::Field(field) => is_run_time_value(&field.base),
        Expr::If(choice) => is_run_time_value(&choice.cond),
        Expr::Match(choice) => is_run_time_value(&choice.expr),
        Expr::Binary(pair) => is_run_time_value(&pair.left) || is_run_time_value(&pair.right),
        Expr::Index(pair) => is_run_time_value(&pair.expr) || is_run_time_value(&pair.index),
        Expr::Call(call) => call.args.iter().any(is_run_time_value),
        Expr::MethodCall(call) => {
            is_run_time_value(&call.receiver) || call.args.iter().any(is_run_time_value)
        }
        _ => false,
    }
}
