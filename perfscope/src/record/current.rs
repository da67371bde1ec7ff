//! The calling thread's recorder, and the guard that ends a scope.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use super::future::Account;
use super::node::Node;
use super::{Recorder, Site, Token};
use crate::alloc::{Allocated, COUNTS};
use crate::clock::SystemClock;

pub type ThreadRecorder = Recorder<SystemClock>;

/// Gives the thread a recorder, if it may have one.
pub type Attach = fn();

thread_local! {
    // Constant and without destructors, so they are usable at any point of a thread's life.
    static CURRENT: Cell<*const ThreadRecorder> = const { Cell::new(ptr::null()) };
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

#[inline(always)]
pub fn with_recorder<T>(work: impl FnOnce(&ThreadRecorder) -> T) -> Option<T> {
    // SAFETY: whoever installs a recorder keeps it alive until it is removed.
    unsafe { CURRENT.get().as_ref() }.map(work)
}

/// Runs `calls` on `recorder` as if they were the program's, so that they take the same paths.
///
/// # Safety
/// The recorder must have been made on this thread.
#[inline(always)]
pub unsafe fn as_the_program(recorder: &ThreadRecorder, calls: impl FnOnce()) {
    let before = (CURRENT.replace(recorder), INSIDE.replace(false));
    calls();
    CURRENT.set(before.0);
    INSIDE.set(before.1);
}

pub fn uninstall() {
    CURRENT.set(ptr::null());
}

/// Marks our own work. Scopes that it reaches, as in an annotated allocator, are not recorded, its
/// allocations are not counted, and the program's `errno` is kept.
pub struct Inside {
    recorder: *const ThreadRecorder,
    was_inside: bool,
    errno: errno::Errno,
    pub allocated: Allocated,
}

impl Inside {
    #[inline]
    pub fn enter() -> Self {
        let inside = Self {
            was_inside: INSIDE.replace(true),
            recorder: CURRENT.replace(ptr::null()),
            errno: errno::errno(),
            allocated: crate::alloc::allocated(),
        };
        if !inside.was_inside {
            COUNTS.with(|counts| counts.hold(Some(inside.allocated)));
        }
        // The compiler takes an allocator to touch none of our memory, and would drop these stores.
        compiler_fence(SeqCst);
        inside
    }

    /// Whether the thread is in our code, and so may hold one of our locks.
    pub fn now() -> bool {
        INSIDE.get()
    }

    /// Installs `recorder` for when our work ends.
    ///
    /// # Safety
    /// The recorder must have been made on this thread, and live until it is uninstalled.
    pub unsafe fn leave_with(&mut self, recorder: *const ThreadRecorder) {
        self.recorder = recorder;
    }
}

impl Drop for Inside {
    #[inline]
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        COUNTS.with(|counts| counts.set(self.allocated));
        if !self.was_inside {
            COUNTS.with(|counts| counts.hold(None));
        }
        errno::set_errno(self.errno);
        CURRENT.set(self.recorder);
        INSIDE.set(self.was_inside);
    }
}

/// What a call brings to its scope.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub site: &'a Site,
    pub by: Option<&'static str>,
    pub items: u64,
}

/// Never inlined, like the next: calibration must run the very instructions that the program does.
#[inline(never)]
pub fn enter(site: &Site, attach: Attach) -> Token {
    enter_as(Call { site, by: None, items: 0 }, None, attach)
}

#[inline(never)]
pub fn enter_with(site: &Site, by: Option<&'static str>, items: u64, attach: Attach) -> Token {
    enter_as(Call { site, by, items }, None, attach)
}

#[inline(always)]
pub fn enter_as(call: Call<'_>, future: Option<&mut Account>, attach: Attach) -> Token {
    // SAFETY: as in `with_recorder`.
    if let Some(recorder) = unsafe { CURRENT.get().as_ref() }
        && let Some(node) = recorder.child(call.site.id(call.by))
    {
        return recorder.enter(node, call, future);
    }
    enter_first_time(call.site, call.by, call.items, future, attach)
}

#[cold]
#[inline(never)]
fn enter_first_time(
    site: &Site,
    by: Option<&'static str>,
    items: u64,
    future: Option<&mut Account>,
    attach: Attach,
) -> Token {
    if CURRENT.get().is_null() {
        attach();
    }
    let entered = with_recorder(|recorder| {
        let node: &Node = recorder.prepare(site, by, future.is_some())?;
        Some(recorder.enter(node, Call { site, by, items }, future))
    });
    entered.flatten().unwrap_or(Token::NONE)
}

#[inline(never)]
fn exit(token: Token) {
    with_recorder(|recorder| recorder.exit(token, None));
}

/// Ends its scope when it is dropped. It cannot leave its thread.
///
/// If it outlives the scope around it, it ends with that scope, and the report says so.
#[must_use = "the scope ends when this is dropped: write `let _scope = ...`"]
#[derive(Debug)]
pub struct Guard {
    token: Token,
    not_send: PhantomData<*const ()>,
}

impl Guard {
    #[inline(always)]
    pub(crate) const fn new(token: Token) -> Self {
        Self { token, not_send: PhantomData }
    }

    #[doc(hidden)]
    #[inline(always)]
    pub const fn idle() -> Self {
        Self::new(Token::NONE)
    }

    #[inline]
    pub(crate) fn count_items(&self, items: u64) {
        if self.token != Token::NONE {
            with_recorder(|recorder| recorder.add_items(self.token, items));
        }
    }
}

impl Drop for Guard {
    #[inline(always)]
    fn drop(&mut self) {
        if !cfg!(feature = "off") && self.token != Token::NONE {
            exit(self.token);
        }
    }
}
