//! The `#[perfscope]` attribute. Use it through the `perfscope` crate, which it expands to.

#![deny(missing_docs)]

mod args;
mod constant_name;
mod expand;
mod parse;
mod validate;

use proc_macro::TokenStream;

/// Measures each call of a function, or of every function in an `impl`, trait or inline `mod`.
///
/// ```
/// use perfscope::perfscope;
///
/// #[perfscope(items = rows.len())]
/// fn sum(rows: &[u64]) -> u64 {
///     rows.iter().sum()
/// }
///
/// #[perfscope(name = "request", label = route, note = id)]
/// async fn handle(route: &str, id: u64) {}
///
/// struct Parser;
///
/// #[perfscope]
/// impl Parser {
///     fn parse(&self) {}
///
///     #[perfscope(skip)]
///     fn peek(&self) {}
/// }
/// # assert_eq!(sum(&[1, 2]), 3);
/// ```
///
/// | Argument | Meaning |
/// |---|---|
/// | `name = "synthesis"` | The row's name. The default is the function's full path, with its type. |
/// | `items = rows.len()` | The work done by this call, as an unsigned integer, for figures per item. It is evaluated once, before timing starts, and only while recording. |
/// | `by = T` | One more row for each type given as this generic parameter. On an `impl` or trait, it applies to every method. |
/// | `label = route` | One more row for each value, up to 100. It is any `Display`, is only borrowed, and is cut at 120 bytes. It takes the place of `by`. |
/// | `note = id` | Kept if this is one of the function's slowest calls. It is taken as `label` is. |
/// | `parallel` | Each closure in the body counts toward this function, on whichever thread it runs. |
/// | `crate = my::reexport` | Where `perfscope` is, if you reach it under another path. |
/// | `skip` | Leaves this item out of an annotated `impl`, trait or `mod`. |
///
/// An `async fn` is measured poll by poll. So is the future that a plain function returns as
/// `impl Future` or `Pin<Box<dyn Future>>`, as `async_trait` methods do. For any other future the
/// build warns that only the call is measured. A closure that such a function returns as `impl Fn`
/// must state the types of its parameters.
///
/// A `const fn` cannot be measured. Within an `impl`, trait or `mod` it is passed over, as are
/// functions that a macro call there generates. A function's own `#[perfscope(..)]` takes the
/// place of the one around it.
#[proc_macro_attribute]
pub fn perfscope(args: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(args.into(), item.into()).into()
}

/// For `scope!`: its argument, or an error if that is plainly no constant.
#[doc(hidden)]
#[proc_macro]
pub fn constant_name(name: TokenStream) -> TokenStream {
    constant_name::checked(name.into()).into()
}
