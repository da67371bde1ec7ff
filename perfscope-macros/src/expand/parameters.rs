//! Moves a function's parameters into the future or closure that is measured.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, FnArg, Meta, Pat, PatIdent, PatType, Signature, parse_quote};

use crate::args::Args;
use crate::parse::{Body, mentions};

/// The statements that come before the [`block`].
pub fn move_all_in(args: &Args, signature: &mut Signature) -> TokenStream {
    signature
        .inputs
        .iter_mut()
        .enumerate()
        .map(|(index, input)| move_in(args, index, input))
        .collect()
}

/// The body. The block around it has this crate's edition, so the body's last temporaries drop
/// before the parameters, as they do in a function of any edition.
pub fn block(body: &Body, content: &TokenStream) -> TokenStream {
    // The statement keeps `unused_braces` from flagging short bodies.
    body.braces(quote!(let () = (); #content))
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
        // Our `items`, `label` or `note` uses the parameter, so it must not be reported as unused.
        let is_used = is_mentioned(args, binding).then(|| quote!(unused_variables,));
        quote!(#(#attrs)* #[allow(clippy::shadow_same, #is_used #underscore)] let #mutability #name = #name;)
    };
    if keeps_pattern(args, parameter) {
        return Bindings::take(&mut parameter.pat).iter().map(bind).collect();
    }
    // The parts that the pattern does not bind must drop right after its bindings, as in an `async
    // fn`.
    let whole = format_ident!("__arg{index}", span = Span::mixed_site());
    let pattern = std::mem::replace(&mut *parameter.pat, parse_quote!(#whole));
    quote! {
        #(#attrs)* let mut #whole = #whole;
        #(#attrs)* let #pattern = #whole;
    }
}

/// A plain name stays for rustdoc and other attributes. A pattern stays if `items`, `label` or `note`
/// reads from it.
fn keeps_pattern(args: &Args, parameter: &PatType) -> bool {
    is_plain_name(parameter) || is_read_by_arguments(args, parameter)
}

fn is_plain_name(parameter: &PatType) -> bool {
    matches!(*parameter.pat, Pat::Ident(PatIdent { by_ref: None, subpat: None, .. }))
}

/// Whether a part of the argument stays outside the future.
pub fn leaves_a_part_behind(args: &Args, input: &FnArg) -> bool {
    matches!(input, FnArg::Typed(parameter) if !is_plain_name(parameter) && is_read_by_arguments(args, parameter))
}

fn is_read_by_arguments(args: &Args, parameter: &PatType) -> bool {
    Bindings::take(&mut parameter.pat.clone()).iter().any(|binding| is_mentioned(args, binding))
}

fn is_mentioned(args: &Args, binding: &PatIdent) -> bool {
    args.expressions()
        .any(|given| mentions(given.value.to_token_stream(), &binding.ident.to_string()))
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
        // `expect` becomes `allow`. The attribute is now in two places, and the lint fires in only
        // one of them.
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
