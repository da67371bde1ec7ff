//! Wraps the future of an `async fn`, so that each poll is measured.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, ReturnType, Signature, Type, parse_quote, parse_quote_spanned};

use super::{parameters, site};
use crate::args::Args;
use crate::parse::{Body, mentions};

/// Attributes that mean the same on a `fn` that returns a future as on an `async fn`.
const NEUTRAL_ATTRIBUTES: [&str; 12] = [
    "allow",
    "automatically_derived",
    "cfg",
    "clippy",
    "cold",
    "deny",
    "deprecated",
    "doc",
    "forbid",
    "inline",
    "rustfmt",
    "warn",
];

/// Whether one of them may be a macro that has yet to run, and looks for `async fn`.
pub fn may_need_async(attrs: &[Attribute]) -> bool {
    let is_neutral = |attr: &Attribute| {
        let first = attr.path().segments.first();
        first.is_some_and(|first| NEUTRAL_ATTRIBUTES.iter().any(|name| first.ident == name))
    };
    !attrs.iter().all(is_neutral)
}

/// The body, moved into an inner future together with the parameters.
///
/// Where it can, the function becomes a `fn` that returns that future. As an `async fn` it would
/// hold each parameter once more, which makes a wrapper of a large future half as large again.
pub fn body(
    args: &Args,
    signature: &mut Signature,
    body: &Body,
    content: &TokenStream,
) -> TokenStream {
    let is_diverging = matches!(&signature.output, ReturnType::Type(_, ty) if is_never(ty));
    let stays_async = args.keeps_async
        || is_diverging
        || signature.abi.is_some()
        || signature.inputs.iter().any(|input| parameters::leaves_a_part_behind(args, input))
        || args.expressions().any(|given| needs_async_context(given.value.to_token_stream()));

    let hint = output_hint(&signature.output);
    let (moves, block) =
        (parameters::move_all_in(args, signature), parameters::block(body, content));
    let (count, timed) = (
        site::evaluate(args),
        site::timed(args, "new", &quote!(async move { #hint #moves #block })),
    );
    if is_diverging {
        return quote!(#count #[allow(clippy::implicit_return)] #timed.await);
    }
    // Each `return` here spares users of `clippy::implicit_return` a warning they could not fix.
    if stays_async {
        return quote!(#count #[allow(clippy::async_yields_async)] return #timed.await;);
    }
    let output = match &signature.output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, ty) => ty.to_token_stream(),
    };
    // With this crate's edition, `impl` captures every lifetime in scope, as `async fn` does.
    // Errors and lints still point at the user's own signature.
    let span = Span::call_site().located_at(signature.ident.span());
    signature.output =
        parse_quote_spanned!(span=> -> impl ::core::future::Future<Output = #output>);
    signature.asyncness = None;
    quote!(#count #[allow(clippy::async_yields_async)] return #timed;)
}

fn needs_async_context(items: TokenStream) -> bool {
    items.to_string().contains('?')
        || ["await", "return"].iter().any(|word| mentions(items.clone(), word))
}

/// An async block cannot declare its output, which `?` and coercions need. A `return` that never
/// runs declares it. It must come before the parameters are bound, or the optimiser keeps a copy of
/// each on the stack.
fn output_hint(output: &ReturnType) -> TokenStream {
    let mut output = match output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, ty) => Type::clone(ty),
    };
    if is_never(&output) {
        return TokenStream::new();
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
