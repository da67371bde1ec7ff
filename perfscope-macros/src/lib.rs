//! The `#[perfscope]` attribute. Use it through the `perfscope` crate, which it expands to.

mod args;
mod expand;
mod parse;
mod validate;

use proc_macro::TokenStream;

/// Measures each call of a function, or of every function in an `impl`, trait or inline `mod`.
///
/// | Argument | Meaning |
/// |---|---|
/// | `name = "synthesis"` | The row's name. The default is the function's full path, with its type. |
/// | `items = rows.len()` | The work done by this call, as an unsigned integer, for figures per item. It is evaluated once, before timing starts, and only while recording. |
/// | `by = T` | One more row for each type given as this generic parameter. On an `impl` or trait, it applies to every method. |
/// | `crate = my::reexport` | Where `perfscope` is, if you reach it under another path. |
/// | `skip` | Leaves this item out of an annotated `impl`, trait or `mod`. |
///
/// An `async fn` is measured poll by poll. So is a function that ends in `async { .. }` or
/// `Box::pin(async { .. })`, as `async_trait` methods do: its row covers that future, and not the
/// statements before it. A closure that an `async fn` returns as `impl Fn` must state the types of
/// its parameters.
///
/// A `const fn` cannot be measured. Within an `impl`, trait or `mod` it is passed over, as are
/// functions that a macro call there generates. A function's own `#[perfscope(..)]` takes the
/// place of the one around it.
#[proc_macro_attribute]
pub fn perfscope(args: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(args.into(), item.into()).into()
}
