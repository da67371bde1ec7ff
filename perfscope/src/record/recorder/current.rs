//! The calling thread's recorder, and how the program's calls reach it.

use std::cell::Cell;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use super::hot::{Call, Recorder};
use super::simulated;
use crate::counters::Source;
use crate::record::costs::After;
use crate::record::metric::Allocated;
use crate::record::scope::{ScopeId, Site};
use crate::record::stats::Count;
use crate::record::thread::meter::OwnCost;
use crate::record::thread::node::Node;
use crate::record::thread::stack::Token;
use crate::valgrind;

/// Gives the thread a recorder, if it may have one.
pub type Attach = fn();

struct Local {
    /// Null while the thread runs our own code, so that scopes reached from there are not recorded.
    recorder: Cell<*const Recorder>,
    is_inside: Cell<bool>,
    /// As in [`Allocated`].
    allocated: [Cell<u64>; 3],
}

thread_local! {
    // Constant and without a destructor, so it is usable at any point of a thread's life.
    static LOCAL: Local = const {
        Local { recorder: Cell::new(ptr::null()), is_inside: Cell::new(false), allocated: [const { Cell::new(0) }; 3] }
    };
}

#[inline(always)]
fn with_optional_recorder<T>(work: impl FnOnce(Option<&Recorder>) -> T) -> T {
    let recorder = LOCAL.with(|local| local.recorder.get());
    // SAFETY: whoever installs a recorder keeps it alive until it is removed.
    work(unsafe { recorder.as_ref() })
}

#[inline(always)]
pub(super) fn with_recorder<T>(work: impl FnOnce(&Recorder) -> T) -> Option<T> {
    with_optional_recorder(|recorder| recorder.map(work))
}

/// Runs `calls` on `recorder` as if they were the program's, so that they take the same paths.
#[inline(always)]
pub(in crate::record) fn as_the_program(recorder: &Recorder, calls: impl FnOnce()) {
    // It puts the thread's own recorder back, also if `calls` unwinds.
    let _restore = ReentrancyGuard::enter();
    LOCAL.with(|local| (local.recorder.set(recorder), local.is_inside.set(false)));
    calls();
}

pub fn uninstall() {
    LOCAL.with(|local| local.recorder.set(ptr::null()));
}

/// What the program has allocated on this thread.
#[inline(always)]
pub fn allocated() -> Allocated {
    LOCAL.with(|local| local.allocated.each_ref().map(Cell::get))
}

#[inline(always)]
fn add_to_allocated(which: usize, amount: u64, node: Option<&Node>) {
    LOCAL.with(|local| {
        local.allocated[which].set(local.allocated[which].get().wrapping_add(amount))
    });
    node.iter().for_each(|node| _ = node.count(Count::ALLOCATED[which]).add(amount));
}

#[inline(always)]
pub fn count_allocation(bytes: usize) {
    with_optional_recorder(|recorder| {
        let node = recorder.map(Recorder::current_node);
        add_to_allocated(0, 1, node);
        add_to_allocated(1, bytes as u64, node);
        recorder.iter().for_each(|recorder| recorder.note_work());
    });
}

/// Counts freed bytes. A negative amount cancels in advance the freeing of a block that we
/// allocated and that the program will free.
#[inline(always)]
pub fn count_free(bytes: isize) {
    with_optional_recorder(|recorder| {
        add_to_allocated(2, bytes as u64, recorder.map(Recorder::current_node))
    });
}

/// The recorder's counters, if the thread has one.
pub fn source() -> Option<Arc<dyn Source>> {
    with_recorder(|recorder| recorder.thread.info.source.clone())
}

/// What recording has cost this thread so far.
pub fn own_cost() -> Option<OwnCost> {
    with_recorder(|recorder| {
        let (_guard, thread) = (ReentrancyGuard::enter(), &recorder.thread);
        let records = thread.records.lock();
        records.instruments.meter.own_cost(
            thread.hot_steps(),
            &thread.shared.rules.layout,
            &thread.info.costs,
        )
    })
}

/// Marks our own work. Scopes that it reaches, as in an annotated allocator or a signal handler, are
/// not recorded, its allocations are not counted, and the program's `errno` is kept.
pub struct ReentrancyGuard {
    recorder: *const Recorder,
    was_inside: bool,
    #[cfg(not(inert))]
    errno: errno::Errno,
    pub(super) allocated: Allocated,
}

impl ReentrancyGuard {
    #[inline]
    pub fn enter() -> Self {
        let guard = LOCAL.with(|local| Self {
            was_inside: local.is_inside.replace(true),
            recorder: local.recorder.replace(ptr::null()),
            #[cfg(not(inert))]
            errno: errno::errno(),
            allocated: local.allocated.each_ref().map(Cell::get),
        });
        // The compiler assumes that an allocation cannot read our thread-locals, so without the
        // fence it could drop the stores above.
        compiler_fence(SeqCst);
        guard
    }

    /// Whether the thread is in our code, and so may hold one of our locks.
    pub fn is_held() -> bool {
        LOCAL.with(|local| local.is_inside.get())
    }

    /// Installs `recorder` for when our work ends.
    ///
    /// # Safety
    /// The recorder must stay where it is, on this thread, until [`uninstall`].
    pub unsafe fn leave_with(&mut self, recorder: &Recorder) {
        self.recorder = recorder;
    }
}

impl Drop for ReentrancyGuard {
    #[inline]
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        #[cfg(not(inert))]
        errno::set_errno(self.errno);
        LOCAL.with(|local| {
            local.allocated.iter().zip(self.allocated).for_each(|(cell, count)| cell.set(count));
            local.recorder.set(self.recorder);
            local.is_inside.set(self.was_inside);
        });
    }
}

/// Only the thread-local load is inlined into the program. The rest stays out of line, so that
/// calibration runs the same instructions as the program, however that was compiled. The load stays
/// outside because it can call `__tls_get_addr`, which would force the hot function to save
/// registers.
#[inline(always)]
pub fn enter(site: &Site, attach: Attach) -> Token {
    with_optional_recorder(|recorder| enter_plain(recorder, site, attach))
}

#[inline(always)]
pub fn enter_with(site: &Site, by: Option<&'static str>, items: u64, attach: Attach) -> Token {
    with_optional_recorder(|recorder| match by {
        Some(by) => enter_keyed(recorder, site, by, items, attach),
        None => enter_with_items(recorder, site, items, attach),
    })
}

#[inline(never)]
fn enter_plain(recorder: Option<&Recorder>, site: &Site, attach: Attach) -> Token {
    enter_as(recorder, Call { site, by: None, items: 0 }, attach)
}

#[inline(never)]
fn enter_with_items(recorder: Option<&Recorder>, site: &Site, items: u64, attach: Attach) -> Token {
    enter_as(recorder, Call { site, by: None, items }, attach)
}

#[inline(never)]
fn enter_keyed(
    recorder: Option<&Recorder>,
    site: &Site,
    by: &'static str,
    items: u64,
    attach: Attach,
) -> Token {
    enter_as(recorder, Call { site, by: Some(by), items }, attach)
}

#[inline(always)]
fn enter_as(recorder: Option<&Recorder>, call: Call<'_>, attach: Attach) -> Token {
    if valgrind::may_be_simulated() {
        return enter_simulated(recorder, call.site, call.by, call.items, attach);
    }
    enter_now(recorder, call, attach)
}

#[inline(always)]
fn enter_now(recorder: Option<&Recorder>, call: Call<'_>, attach: Attach) -> Token {
    if let Some(recorder) = recorder
        && let Some(token) = recorder.try_enter(call)
    {
        return token;
    }
    enter_measured(recorder, call.site, call.by, call.items, attach)
}

/// It takes its arguments in registers, so that the hot path needs no stack frame for them.
#[cold]
#[inline(never)]
fn enter_simulated(
    recorder: Option<&Recorder>,
    site: &Site,
    by: Option<&'static str>,
    items: u64,
    attach: Attach,
) -> Token {
    let after = |&token: &Token| if token == Token::NONE { After::Exit } else { After::Entry };
    simulated::in_pause(|| enter_now(recorder, Call { site, by, items }, attach), after)
}

#[inline(always)]
pub(super) fn exit(token: Token, is_phase: bool) {
    if !cfg!(feature = "off") && token != Token::NONE {
        with_optional_recorder(|recorder| match is_phase {
            true => exit_as::<true>(recorder, token),
            false => exit_as::<false>(recorder, token),
        });
    }
}

/// Only one of the two instantiations is calibrated, so both must execute the same instructions
/// when the call is the innermost.
#[inline(never)]
fn exit_as<const IS_PHASE: bool>(recorder: Option<&Recorder>, token: Token) {
    let Some(recorder) = recorder else { return };
    if valgrind::may_be_simulated() {
        exit_simulated(recorder, token, IS_PHASE);
    } else if !recorder.try_exit(token) {
        exit_measured(recorder, token, IS_PHASE);
    }
}

#[cold]
#[inline(never)]
fn exit_simulated(recorder: &Recorder, token: Token, is_phase: bool) {
    let exit = || {
        if !recorder.try_exit(token) {
            exit_measured(recorder, token, is_phase);
        }
    };
    simulated::in_pause(exit, |()| After::Exit);
}

/// Within an entry or exit, gives the thread a recorder if it has none and may have one.
#[inline(always)]
pub(super) fn ensure_recorder(attach: Attach) {
    #[cold]
    #[inline(never)]
    fn attach_within_step(attach: Attach) {
        attach();
        // The recorder did not exist when this step began, so its simulated counts were not paused
        // then.
        simulated::pause();
    }
    if with_recorder(|_| ()).is_none() {
        attach_within_step(attach);
    }
}

/// Runs `work` on the slow path, unless the call is not to be recorded.
#[inline(always)]
pub(super) fn with_slow_entry<T>(
    call: Call<'_>,
    attach: Attach,
    work: impl FnOnce(&Recorder, Allocated) -> T,
) -> Option<T> {
    if call.site.id(call.by) == ScopeId::EXCLUDED {
        return None;
    }
    ensure_recorder(attach);
    with_recorder(|recorder| {
        let guard = ReentrancyGuard::enter();
        work(recorder, guard.allocated)
    })
}

#[cold]
#[inline(never)]
fn enter_measured(
    recorder: Option<&Recorder>,
    site: &Site,
    by: Option<&'static str>,
    items: u64,
    attach: Attach,
) -> Token {
    let entered = recorder
        .and_then(|recorder| recorder.try_enter_timed(Call { site, by, items }, allocated()));
    entered.unwrap_or_else(|| enter_slowly(site, by, items, attach))
}

#[cold]
#[inline(never)]
fn exit_measured(recorder: &Recorder, token: Token, is_phase: bool) {
    if recorder.top().token() != token && change_phase(recorder, token, is_phase) {
        return;
    }
    let at = recorder.now();
    if recorder.try_exit_timed(token, at, allocated()).is_none() {
        exit_slowly(recorder, token, at);
    }
}

/// Handles `guard = scope!(..)`. If the innermost call is the scope that was just assigned, this
/// ends `ending`, enters that scope again as its sibling, and returns true.
#[cold]
#[inline(never)]
fn change_phase(recorder: &Recorder, ending: Token, is_phase: bool) -> bool {
    let take_back = || {
        let _guard = ReentrancyGuard::enter();
        recorder.take_back_top()
    };
    let Some(next) = (is_phase && recorder.is_next_phase_on_top(ending)).then(take_back).flatten()
    else {
        return false;
    };
    exit_as::<false>(Some(recorder), ending);
    enter_with_items(Some(recorder), &Site::numbered(next.scope), next.items, || ());
    true
}

#[cold]
#[inline(never)]
fn enter_slowly(site: &Site, by: Option<&'static str>, items: u64, attach: Attach) -> Token {
    let call = Call { site, by, items };
    with_slow_entry(call, attach, |recorder, allocated| recorder.enter_slowly(call, allocated))
        .unwrap_or(Token::NONE)
}

#[cold]
#[inline(never)]
fn exit_slowly(recorder: &Recorder, token: Token, at: u64) {
    let guard = ReentrancyGuard::enter();
    recorder.exit_slowly(token, at, guard.allocated);
}
