//! Plain functions that return a future.

use std::marker::PhantomData;
use std::ops::Deref;
use std::pin::Pin;

use super::scope::enter_with;
use super::timed::{Timed, Tracker};
use crate::lifecycle::is_recording;
use crate::record::{ReentrancyGuard, Site, Text};

/// Measures `body`, and then each poll of the future that it gives.
#[inline(always)]
pub fn create<F>(
    site: &'static Site,
    by: Option<&'static str>,
    items: u64,
    note: Option<&Text>,
    body: impl FnOnce() -> F,
) -> Timed<F> {
    let mut tracker = Tracker::new(site, by, items, note);
    let creating = tracker.begin_creation();
    // With no variable for the future, which a debug build would copy once more.
    Timed {
        future: body(),
        tracker: {
            drop(creating);
            tracker
        },
    }
}

/// A boxed future that can hold a measured one without a change of type.
pub trait Boxed: Sized {
    fn boxed(timed: Timed<Self>) -> Self;
}

macro_rules! boxed {
    ($(($($marker:ident)*))*) => {$(
        impl<T> Boxed for Pin<Box<dyn Future<Output = T> $(+ $marker)* + '_>> {
            fn boxed(timed: Timed<Self>) -> Self {
                let boxed: Pin<Box<dyn Future<Output = T> $(+ $marker)* + '_>> = Box::pin(timed);
                // SAFETY: it changes only the lifetime, back to that of `Self`. The new box holds a
                // `Self` and static data, and no `T`. Safe code would have to require that `T`
                // outlives it, which the annotated function may not promise.
                unsafe { std::mem::transmute(boxed) }
            }
        }
    )*};
}

boxed!(()(Send)(Sync)(Send Sync));

/// Picks what to do by a function's return type `R`, which the macro cannot resolve. A method call
/// takes the first along the chain of `Deref` that `R` qualifies for.
pub struct Returns<R: ?Sized>(OtherFuture<R>);
pub struct OtherFuture<R: ?Sized>(HeldFuture<R>);
pub struct HeldFuture<R: ?Sized>(NoFuture<R>);
pub struct NoFuture<R: ?Sized>(PhantomData<R>);

macro_rules! derefs {
    ($($from:ident => $to:ident),*) => {$(
        impl<R: ?Sized> Deref for $from<R> {
            type Target = $to<R>;

            #[inline(always)]
            fn deref(&self) -> &$to<R> {
                &self.0
            }
        }
    )*};
}

derefs!(Returns => OtherFuture, OtherFuture => HeldFuture, HeldFuture => NoFuture);

impl<R: ?Sized> Returns<R> {
    /// The value on which the macro calls `measure`.
    pub const TYPE: Self = Self(OtherFuture(HeldFuture(NoFuture(PhantomData))));
}

impl<R: Boxed> Returns<R> {
    /// Measures `body`, and boxes its future again so that each poll is measured too.
    #[inline(always)]
    pub fn measure(
        &self,
        site: &'static Site,
        by: Option<&'static str>,
        items: u64,
        note: Option<&Text>,
        body: impl FnOnce() -> R,
    ) -> R {
        if !is_recording() {
            return body();
        }
        let mut timed = create(site, by, items, note, body);
        timed.tracker.is_boxed_by_us = true;
        // The second box is not among the program's allocations.
        let _guard = ReentrancyGuard::enter();
        R::boxed(timed)
    }
}

impl<R: Future> OtherFuture<R> {
    #[deprecated = "perfscope measures this call, but not the future that it returns. Write the return type out as `impl Future` or `Pin<Box<dyn Future>>`, or put `#[allow(deprecated)]` on the function"]
    #[inline(always)]
    pub fn measure(
        &self,
        site: &'static Site,
        by: Option<&'static str>,
        items: u64,
        note: Option<&Text>,
        body: impl FnOnce() -> R,
    ) -> R {
        self.0.measure(site, by, items, note, body)
    }

    #[deprecated = "perfscope measures this call, but not the future that it returns. Write the return type out as `impl Future` or `Pin<Box<dyn Future>>`, or put `#[allow(deprecated)]` on the function"]
    pub fn unmeasured_future(&self) {}
}

macro_rules! holders {
    ($($holder:ty $(, $other:ident)?;)*) => {$(
        impl<F: Future $(, $other)?> HeldFuture<$holder> {
            #[deprecated = "perfscope measures this call, but not the futures in what it returns. Annotate those, and put `#[allow(deprecated)]` on this function"]
            pub fn unmeasured_future(&self) {}
        }
    )*};
}

holders!(Option<F>; Vec<F>; Result<F, E>, E;);

impl<R> NoFuture<R> {
    #[inline(always)]
    pub fn measure(
        &self,
        site: &'static Site,
        by: Option<&'static str>,
        items: u64,
        note: Option<&Text>,
        body: impl FnOnce() -> R,
    ) -> R {
        let _guard = is_recording().then(|| enter_with(site, by, items, note));
        body()
    }
}

impl<R: ?Sized> NoFuture<R> {
    pub fn unmeasured_future(&self) {}
}
