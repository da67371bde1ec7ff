//! Entering a scope.

use std::fmt::Display;

use crate::lifecycle::{self, attach};
use crate::record::recorder::guard::with_note;
use crate::record::{FunctionGuard, Guard, ReentrancyGuard, Site, Text, Token, current};

/// Measures from here until the guard that it gives is dropped.
///
/// The name is a constant string. These may follow it, in any order. They are evaluated before timing
/// starts, and only while recording.
///
/// | Argument | Meaning |
/// |---|---|
/// | `items = rows.len()` | The work done, for figures per item |
/// | `label = route` | One more row for each value, up to 100. It is any `Display`, and is only borrowed |
/// | `note = id` | Kept if this is one of the scope's slowest calls. It is borrowed in the same way |
///
/// Labels and notes are cut at 120 bytes.
///
/// ```
/// # let rows = [1, 2, 3];
/// let _scope = perfscope::scope!("inner loop");
/// let _scope = perfscope::scope!("sum", items = rows.len());
/// let _scope = perfscope::scope!("request", label = "/search", note = 17);
/// ```
///
/// The guard belongs to its thread, so a future that holds it across `.await` is not `Send`. Put
/// `#[perfscope]` on the `async fn` instead.
///
/// ```compile_fail
/// fn needs_send(_: impl Send) {}
/// needs_send(perfscope::scope!("name"));
/// ```
#[macro_export]
macro_rules! scope {
    ($name:expr $(,)?) => {{
        $crate::__site!(__PERFSCOPE_SITE, $name);
        $crate::__private::enter_block(&__PERFSCOPE_SITE)
    }};
    ($name:expr, $($key:ident = $value:expr),+ $(,)?) => {{
        $crate::__site!(__PERFSCOPE_SITE, $name);
        if $crate::__private::is_recording() {
            let mut arguments = $crate::__private::Arguments::of(&__PERFSCOPE_SITE);
            $($crate::__scope_argument!(arguments, $key = $value);)+
            arguments.enter()
        } else {
            $crate::__private::idle_block()
        }
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __site {
    ($site:ident, $name:expr) => {
        // A nested function's type name holds the path of the function around it.
        fn __perfscope_marker() -> &'static ::core::primitive::str {
            ::core::any::type_name_of_val(&__perfscope_marker)
        }
        static $site: $crate::__private::Site = $crate::__private::Site::named_in_function(
            $crate::__private::constant_name!($name),
            __perfscope_marker,
        );
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __scope_argument {
    ($arguments:ident, items = $value:expr) => {
        $arguments.items = $crate::__private::Count::count($value)
    };
    ($arguments:ident, label = $value:expr) => {
        $arguments.label = $crate::__private::label($arguments.site, &&$value)
    };
    ($arguments:ident, note = $value:expr) => {
        $arguments.note = $crate::__private::note(&&$value)
    };
    ($arguments:ident, $key:ident = $value:expr) => {
        ::core::compile_error!(::core::concat!(
            "unknown argument `",
            ::core::stringify!($key),
            "`: expected `items`, `label` or `note`"
        ))
    };
}

/// What `scope!` was given.
pub struct Arguments {
    /// The `scope!` call that they were given to.
    pub site: &'static Site,
    /// 0 if it was not given.
    pub items: u64,
    /// From [`label`].
    pub label: Option<&'static str>,
    /// From [`note`].
    pub note: Option<Text>,
}

impl Arguments {
    /// With no argument set yet.
    #[inline(always)]
    pub fn of(site: &'static Site) -> Self {
        Self { site, items: 0, label: None, note: None }
    }

    /// Only after [`is_recording`](lifecycle::is_recording).
    #[inline(always)]
    pub fn enter(&self) -> Guard {
        let token = current::enter_with(self.site, self.label, self.items, attach);
        Guard::new(with_note(token, self.note.as_ref()))
    }
}

/// The site's own copy of a label. What the value's formatting allocates is not the program's.
#[inline(never)]
pub fn label(site: &Site, value: &dyn Display) -> Option<&'static str> {
    // Within our own code, as in an annotated allocator, the call will not be recorded.
    let _guard = (!ReentrancyGuard::is_held()).then(ReentrancyGuard::enter)?;
    Some(site.label(Text::of(value).as_str()))
}

/// Formats a note. What the value's formatting allocates is not counted as the program's.
#[inline(never)]
pub fn note(value: &dyn Display) -> Option<Text> {
    let _guard = ReentrancyGuard::enter();
    Some(Text::of(value))
}

/// An unsigned integer.
#[diagnostic::on_unimplemented(
    message = "`items` must be an unsigned integer, but this is `{Self}`",
    label = "expected `usize`, `u64` or another unsigned integer"
)]
pub trait Items {
    /// Saturates at 0 and at `u64::MAX`.
    fn count(self) -> u64;
}

/// An unsigned integer, or `i32`, which is what a literal becomes when nothing says otherwise.
#[diagnostic::on_unimplemented(
    message = "`items` must be an unsigned integer, but this is `{Self}`",
    label = "expected `usize`, `u64` or another unsigned integer"
)]
pub trait Count {
    /// Saturates at 0 and at `u64::MAX`.
    fn count(self) -> u64;
}

macro_rules! unsigned {
    ($($name:ident for $($integer:ty),*;)*) => {$($(
        #[diagnostic::do_not_recommend]
        impl $name for $integer {
            #[inline(always)]
            fn count(self) -> u64 {
                self.max(0).try_into().unwrap_or(u64::MAX)
            }
        }
    )*)*};
}

unsigned! {
    Items for u8, u16, u32, u64, u128, usize;
    Count for u8, u16, u32, u64, u128, usize, i32;
}

impl Guard {
    /// Adds work that is known only after the scope began. It takes any unsigned integer.
    ///
    /// ```
    /// let scope = perfscope::scope!("parse");
    /// let words = "one two three".split(' ').count();
    /// scope.add_items(words);
    /// ```
    #[inline]
    pub fn add_items(&self, items: impl Count) {
        self.count_items(items.count());
    }
}

#[inline(always)]
fn token(site: &'static Site) -> Token {
    if lifecycle::is_off() { Token::NONE } else { current::enter(site, attach) }
}

/// Begins a call of an annotated function that has no arguments to record.
#[inline(always)]
pub fn enter(site: &'static Site) -> FunctionGuard {
    FunctionGuard::new(token(site))
}

/// Only after [`is_recording`](lifecycle::is_recording).
#[inline(always)]
pub fn enter_with(
    site: &'static Site,
    by: Option<&'static str>,
    items: u64,
    note: Option<&Text>,
) -> FunctionGuard {
    FunctionGuard::new(with_note(current::enter_with(site, by, items, attach), note))
}

/// Begins a `scope!` that has only a name.
#[inline(always)]
pub fn enter_block(site: &'static Site) -> Guard {
    Guard::new(token(site))
}

/// A guard that does nothing, for when recording is off.
#[inline(always)]
pub const fn idle_block() -> Guard {
    Guard::new(Token::NONE)
}
