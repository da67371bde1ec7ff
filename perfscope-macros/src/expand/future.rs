//! Wraps a function's future, so that each poll is measured.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{
    Attribute, Expr, FnArg, Meta, Pat, PatIdent, PatType, ReturnType, Signature, Stmt, Type,
    parse_quote,
};

use super::site;
use crate::args::Args;
use crate::parse::{Body, mentions};

/// The body of an `async fn`, moved into an inner future together with the parameters.
pub fn async_fn(
    args: &Args,
    signature: &mut Signature,
    body: &Body,
    content: &TokenStream,
) -> TokenStream {
    let hint = output_hint(&signature.output);
    let parameters = signature.inputs.iter_mut().enumerate();
    let moves: TokenStream = parameters.map(|(index, input)| move_in(args, index, input)).collect();
    // The outer block has this crate's edition, so the body's last temporaries drop before the
    // parameters, as they do in an `async fn` of any edition.
    let block = body.braces(quote!(#hint #content));
    let (count, timed) = (count_items(args), timed(args, &quote!(async move { #moves #block })));
    if matches!(&signature.output, ReturnType::Type(_, ty) if is_never(ty)) {
        return quote!(#count #[allow(clippy::implicit_return)] #timed.await);
    }
    // Each `return` here spares users of `clippy::implicit_return` a warning they could not fix.
    quote!(#count #[allow(clippy::async_yields_async)] return #timed.await;)
}

/// The body of a function that ends in `async {}` or `Box::pin(async {})`, if this is one.
pub fn returned(args: &Args, body: &Body, mut statements: Vec<Stmt>) -> Option<TokenStream> {
    let last = statements.last_mut()?;
    let result = match last {
        Stmt::Expr(Expr::Return(explicit), _) => explicit.expr.as_deref_mut()?,
        Stmt::Expr(tail, None) => tail,
        _ => return None,
    };
    let future = async_block(result)?;
    *future = Expr::Verbatim(timed(args, future));
    if let Stmt::Expr(Expr::Verbatim(tail), None) = last {
        *tail = quote!(return #tail;);
    }
    let content = quote!(#(#statements)*);
    if args.items.is_none() {
        return Some(content);
    }
    // First, as the statements may consume what `items` reads.
    let count = count_items(args);
    let content = if statements.len() > 1 { body.braces(content) } else { content };
    Some(quote!(#count #content))
}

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

fn items_variable() -> Ident {
    Ident::new("__perfscope_items", Span::mixed_site())
}

/// A statement of its own, so that no temporary lives across an await and costs the future `Send`.
fn count_items(args: &Args) -> Option<TokenStream> {
    args.items.as_ref()?;
    let (runtime, variable, items) = (site::runtime(args), items_variable(), site::items(args));
    Some(quote!(let #variable = if #runtime::is_recording() { #items } else { 0 };))
}

fn timed(args: &Args, future: &impl ToTokens) -> TokenStream {
    let (runtime, site, by) = (site::runtime(args), site::reference(args), site::by(args));
    let items = if args.items.is_some() { items_variable().into_token_stream() } else { quote!(0) };
    quote!(#runtime::Timed::new(#site, #by, #items, #future))
}

/// An async block cannot declare its output, which `?` and coercions need. A `return` that never
/// runs declares it. There is always a statement, or `unused_braces` would flag short bodies.
fn output_hint(output: &ReturnType) -> TokenStream {
    let mut output = match output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, ty) => Type::clone(ty),
    };
    if is_never(&output) {
        return quote!(let () = (););
    }
    InferOpaque.visit_type_mut(&mut output);
    let value = Ident::new("__perfscope_output", Span::mixed_site());
    quote! {
        if let ::core::option::Option::Some(#value) = ::core::option::Option::None::<#output> {
            return #value;
        };
    }
}

fn is_never(ty: &Type) -> bool {
    matches!(ty, Type::Never(_)) || matches!(ty, Type::Group(group) if is_never(&group.elem))
}

/// Replaces `impl Trait`, which may not be written in a body, with `_`.
struct InferOpaque;

impl VisitMut for InferOpaque {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::Paren(inner) if matches!(*inner.elem, Type::ImplTrait(_)) => {
                *ty = parse_quote!(_)
            }
            Type::ImplTrait(_) => *ty = parse_quote!(_),
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }
}

/// Binds a parameter again inside the future, as the compiler does for an `async fn`. Left to
/// capture, unused parameters would stay outside and the rest would drop in no set order.
fn move_in(args: &Args, index: usize, input: &mut FnArg) -> TokenStream {
    let parameter = match input {
        // `self` cannot be bound again. Captured whole, it drops after all locals: last, as before.
        FnArg::Receiver(receiver) => {
            let (attrs, this) = (carried(&mut receiver.attrs), receiver.self_token);
            return quote!(#(#attrs)* let _ = &#this;);
        }
        FnArg::Typed(parameter) => parameter,
    };
    let attrs = carried(&mut parameter.attrs);
    let bind = |binding: &PatIdent| {
        let (mutability, name) = (binding.mutability, &binding.ident);
        let underscore = name
            .to_string()
            .starts_with('_')
            .then(|| quote!(clippy::used_underscore_binding, clippy::no_effect_underscore_binding));
        quote!(#(#attrs)* #[allow(clippy::shadow_same, #underscore)] let #mutability #name = #name;)
    };
    if keeps_pattern(args, parameter) {
        return Bindings::take(&mut parameter.pat).iter().map(bind).collect();
    }
    // What the pattern leaves behind drops right after its bindings.
    let whole = format_ident!("__arg{index}", span = Span::mixed_site());
    let pattern = std::mem::replace(&mut *parameter.pat, parse_quote!(#whole));
    quote! {
        #(#attrs)* let mut #whole = #whole;
        #(#attrs)* let #pattern = #whole;
    }
}

/// A plain name stays for rustdoc and other attributes. A pattern stays if `items` reads from it.
fn keeps_pattern(args: &Args, parameter: &PatType) -> bool {
    if matches!(*parameter.pat, Pat::Ident(PatIdent { by_ref: None, subpat: None, .. })) {
        return true;
    }
    let Some(items) = &args.items else { return false };
    Bindings::take(&mut parameter.pat.clone())
        .iter()
        .any(|binding| mentions(items.value.to_token_stream(), &binding.ident.to_string()))
}

struct Bindings(Vec<PatIdent>);

impl Bindings {
    /// The pattern's variables. Their `mut` goes with them, as it would be unused in the pattern.
    fn take(pattern: &mut Pat) -> Vec<PatIdent> {
        let mut bindings = Self(Vec::new());
        bindings.visit_pat_mut(pattern);
        bindings.0
    }
}

impl VisitMut for Bindings {
    fn visit_pat_ident_mut(&mut self, binding: &mut PatIdent) {
        let mutability = if binding.by_ref.is_none() { binding.mutability.take() } else { None };
        self.0.push(PatIdent { mutability, ..binding.clone() });
        visit_mut::visit_pat_ident_mut(self, binding);
    }
}

/// The parameter's attributes that must hold for its new binding too.
fn carried(attrs: &mut [Attribute]) -> Vec<Attribute> {
    for attr in attrs.iter_mut() {
        // The lint can fire in only one of the two places, so the other would miss it.
        if let Meta::List(list) = &mut attr.meta
            && list.path.is_ident("expect")
        {
            list.path = parse_quote!(allow);
        }
    }
    let is_carried =
        |attr: &&Attribute| attr.path().is_ident("cfg") || attr.path().is_ident("allow");
    attrs.iter().filter(is_carried).cloned().collect()
}
