//! Work that follows its caller to another thread or task.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::lifecycle::{self, attach};
use crate::record::recorder::parent::{self, NO_PARENT};
use crate::record::{FunctionGuard, Site};

/// The innermost scope of this thread, as a parent for work that runs elsewhere.
///
/// ```
/// #[perfscope::perfscope]
/// fn prove() {
///     let parent = perfscope::current();
///     let worker = std::thread::spawn(move || {
///         let _in = parent.enter();
///         // What runs here counts toward `prove`.
///     });
///     worker.join().unwrap();
/// }
/// # prove();
/// ```
///
/// Outside all scopes it gives the top of the call tree, so that work entered under it belongs to no
/// scope. While recording is off it gives a parent that does nothing.
#[inline]
#[must_use]
pub fn current() -> Parent {
    Parent(current_site())
}

/// A place in the call tree, from [`current`]. It stays valid after that scope has ended.
///
/// Work that is entered under it stands under it in the tree, and adds to its CPU time, counters and
/// allocations. It is not charged to the scopes that the working thread was in. The parent's `time`
/// stays its elapsed time.
///
/// ```
/// let _scope = perfscope::scope!("search");
/// let parent: perfscope::Parent = perfscope::current();
/// std::thread::scope(|threads| {
///     for _ in 0..2 {
///         // It is `Copy`, so each worker gets its own.
///         threads.spawn(move || {
///             let _in = parent.enter();
///         });
///     }
/// });
/// ```
#[derive(Clone, Copy)]
pub struct Parent(&'static Site);

impl Parent {
    /// Counts what this thread does toward the parent, until the guard is dropped.
    ///
    /// ```
    /// let parent = perfscope::current();
    /// std::thread::scope(|threads| {
    ///     threads.spawn(|| {
    ///         let _in = parent.enter();
    ///     });
    /// });
    /// ```
    #[inline]
    pub fn enter(self) -> Entered {
        enter_site(self.0)
    }

    /// Enters the parent around each poll of `future`.
    ///
    /// ```
    /// # fn spawn(_: impl Future + Send + 'static) {}
    /// spawn(perfscope::current().wrap(async { /* counts toward the scope that spawned it */ }));
    /// ```
    #[inline]
    pub fn wrap<F: IntoFuture>(self, future: F) -> Wrapped<F::IntoFuture> {
        Wrapped { future: future.into_future(), parent: self }
    }
}

impl fmt::Debug for Parent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Parent").finish_non_exhaustive()
    }
}

/// From [`Parent::enter`]. The work ends when this is dropped. It cannot leave its thread.
///
/// ```
/// # let parent = perfscope::current();
/// let entered: perfscope::Entered = parent.enter();
/// // This counts toward the parent.
/// drop(entered);
/// // This no longer does.
/// ```
#[must_use = "the work ends when this is dropped: write `let _in = ...`"]
#[derive(Debug)]
pub struct Entered {
    _guard: FunctionGuard,
}

/// A future whose polls count toward a [`Parent`], from [`Parent::wrap`].
///
/// ```
/// fn for_caller<F: Future>(future: F) -> perfscope::Wrapped<F> {
///     perfscope::current().wrap(future)
/// }
/// # let _ = for_caller(async {});
/// ```
#[must_use = "futures do nothing unless they are polled"]
#[derive(Debug)]
pub struct Wrapped<F> {
    future: F,
    parent: Parent,
}

impl<F: Future> Future for Wrapped<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let _in = self.parent.enter();
        // SAFETY: `future` stays pinned. Nothing moves it out, `Wrapped` has no `Drop`, and it is
        // `Unpin` only if `F` is.
        unsafe { self.map_unchecked_mut(|this| &mut this.future) }.poll(context)
    }
}

/// For `#[perfscope(parallel)]`. A closure that is not `move` can borrow through a static reference,
/// and still outlive the function.
#[inline]
pub fn current_site() -> &'static Site {
    if lifecycle::is_recording() { parent::current(attach) } else { &NO_PARENT }
}

/// [`Parent::enter`], for a site from [`current_site`].
#[inline]
pub fn enter_site(site: &'static Site) -> Entered {
    let is_off = lifecycle::is_off();
    Entered {
        _guard: if is_off {
            FunctionGuard::idle()
        } else {
            FunctionGuard::new(parent::enter(site, attach))
        },
    }
}
