//! Entering a scope.

use crate::lifecycle::{self, attach};
use crate::record::Site;
use crate::record::current::{self, Guard};

/// Measures from here until the guard that it gives is dropped.
///
/// The name is a constant string. `items` is the work done, for figures per item. It is evaluated
/// before timing starts, and only while recording.
///
/// ```
/// # let rows = [1, 2, 3];
/// let _scope = perfscope::scope!("inner loop");
/// let _scope = perfscope::scope!("sum", items = rows.len());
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
        static __PERFSCOPE_SITE: $crate::__private::Site = $crate::__private::Site::named($name);
        $crate::__private::enter(&__PERFSCOPE_SITE)
    }};
    ($name:expr, items = $items:expr $(,)?) => {{
        static __PERFSCOPE_SITE: $crate::__private::Site = $crate::__private::Site::named($name);
        if $crate::__private::is_recording() {
            $crate::__private::enter_with(
                &__PERFSCOPE_SITE,
                ::core::option::Option::None,
                $crate::__private::Count::count($items),
            )
        } else {
            $crate::Guard::idle()
        }
    }};
}

/// An unsigned integer.
#[diagnostic::on_unimplemented(
    message = "`items` must be an unsigned integer, but this is `{Self}`",
    label = "expected `usize`, `u64` or another unsigned integer"
)]
pub trait Items {
    fn count(self) -> u64;
}

/// An unsigned integer, or `i32`, which is what a literal becomes when nothing says otherwise.
#[diagnostic::on_unimplemented(
    message = "`items` must be an unsigned integer, but this is `{Self}`",
    label = "expected `usize`, `u64` or another unsigned integer"
)]
pub trait Count {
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
pub fn enter(site: &'static Site) -> Guard {
    if lifecycle::is_off() { Guard::idle() } else { Guard::new(current::enter(site, attach)) }
}

/// Only after [`is_recording`](lifecycle::is_recording).
#[inline(always)]
pub fn enter_with(site: &'static Site, by: Option<&'static str>, items: u64) -> Guard {
    Guard::new(current::enter_with(site, by, items, attach))
}
