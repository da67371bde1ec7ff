//! What a return type's spelling tells of the future in it. A macro cannot resolve names.

use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{GenericArgument, Path, PathArguments, TraitBound, Type, TypeImplTrait, TypeParamBound};

use crate::parse::mentions;

/// What a measured future has if the future in it does.
const KEPT_BOUNDS: [&str; 7] =
    ["Future", "IntoFuture", "Send", "Sync", "Unpin", "Sized", "UnwindSafe"];

/// A return type whose future can be measured.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// `impl Future`
    Opaque,
    /// `Pin<Box<impl Future>>`
    PinnedOpaque,
    /// It may be a `Pin<Box<dyn Future>>`, which the compiler decides.
    Named,
}

/// `ends_in_block` tells that the body ends in an `async` block, and so surely gives a future.
pub fn shape(ty: &Type, ends_in_block: bool) -> Option<Shape> {
    let is_future = |opaque: &TypeImplTrait| {
        let is_kept = |bound: &TraitBound| {
            // The `Future` of futures 0.1 has `Item` in place of `Output`.
            let is_stds = last_arguments(&bound.path).all(|argument| {
                matches!(argument, GenericArgument::AssocType(binding) if binding.ident == "Output")
            });
            is_stds && KEPT_BOUNDS.contains(&&*last_name(&bound.path))
        };
        traits(opaque).all(is_kept)
            && (ends_in_block || traits(opaque).any(|bound| last_name(&bound.path) == "Future"))
    };
    match ungrouped(ty) {
        Type::ImplTrait(opaque) => is_future(opaque).then_some(Shape::Opaque),
        ty if mentions(ty.to_token_stream(), "impl") => match inside(inside(ty, "Pin")?, "Box")? {
            Type::ImplTrait(opaque) => is_future(opaque).then_some(Shape::PinnedOpaque),
            _ => None,
        },
        ty @ Type::Path(path) => {
            let name = last_name(&path.path);
            let is_boxed = inside(ty, "Pin")
                .and_then(|pinned| inside(pinned, "Box"))
                .is_some_and(spells_a_future);
            (ends_in_block || is_boxed || name.ends_with("Future") || name.ends_with("Fut"))
                .then_some(Shape::Named)
        }
        _ => None,
    }
}

/// Whether it has an `impl Future` or `dyn Future` that is neither borrowed nor a callback's result.
pub fn spells_a_future(ty: &Type) -> bool {
    struct Search(bool);
    impl VisitMut for Search {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            if !matches!(ty, Type::Reference(_) | Type::FnPtr(_) | Type::Ptr(_)) {
                visit_mut::visit_type_mut(self, ty);
            }
        }

        fn visit_trait_bound_mut(&mut self, bound: &mut TraitBound) {
            self.0 |= last_name(&bound.path).ends_with("Future");
        }
    }
    let mut search = Search(false);
    search.visit_type_mut(&mut ty.clone());
    search.0
}

/// Whether the compiler should be asked if it is a future. A macro may stand for `impl Trait`, which
/// cannot be written in a body. A future's own constructor, and a borrowed future, start no work.
pub fn can_be_probed(ty: &Type) -> bool {
    let tokens = ty.to_token_stream();
    matches!(ungrouped(ty), Type::Path(path) if !path.path.is_ident("Self"))
        && !matches!(inside(ty, "Pin"), Some(Type::Reference(_)))
        && !tokens.to_string().contains('!')
        && !mentions(tokens, "impl")
}

fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        Type::Paren(paren) => ungrouped(&paren.elem),
        _ => ty,
    }
}

/// The `T` of `wrapper<T>`.
fn inside<'a>(ty: &'a Type, wrapper: &str) -> Option<&'a Type> {
    let Type::Path(path) = ungrouped(ty) else { return None };
    match last_arguments(&path.path).next()? {
        GenericArgument::Type(inner) if last_name(&path.path) == wrapper => Some(ungrouped(inner)),
        _ => None,
    }
}

fn last_name(path: &Path) -> String {
    path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default()
}

fn last_arguments(path: &Path) -> impl Iterator<Item = &GenericArgument> {
    let list = path.segments.last().and_then(|last| match &last.arguments {
        PathArguments::AngleBracketed(list) => Some(&list.args),
        _ => None,
    });
    list.into_iter().flatten()
}

fn traits(opaque: &TypeImplTrait) -> impl Iterator<Item = &TraitBound> {
    opaque.bounds.iter().filter_map(|bound| match bound {
        TypeParamBound::Trait(bound) => Some(bound),
        _ => None,
    })
}
