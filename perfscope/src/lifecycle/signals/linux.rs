//! Reports on SIGINT and SIGTERM, and then dies of them, where they would have killed the program.
//!
//! The handler only wakes two threads: one reports, and the supervisor ends the process if that
//! stalls. Several copies of this library in one process form a chain: each reports, and then
//! passes the signal on to the handler that it replaced.

use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::system;
use crate::clock::ThreadCpuClock;
use crate::helper::{self, change_mask, set_of};
use crate::record::ReentrancyGuard;

const SIGNALS: [c_int; 2] = [libc::SIGINT, libc::SIGTERM];
/// Our handler blocks these while it runs. That is how copies of this library know each other's
/// handlers from the program's, so it must stay the same in every release.
const SIGNATURE: [c_int; 3] = [libc::SIGURG, libc::SIGXCPU, libc::SIGWINCH];

/// A report has stalled if it gets less CPU time than `PROGRESS` within `STALL`.
const STALL: Duration = Duration::from_millis(1_700);
const PROGRESS: Duration = Duration::from_millis(20);
/// The limit for a report that keeps using CPU time. It is as long as Kubernetes waits before
/// SIGKILL.
pub const LONGEST_REPORT: Duration = Duration::from_secs(30);
/// The interrupted thread waits this long, so that the program does not run on. It may hold a lock
/// that the report needs, such as the allocator's, so it cannot wait for good.
const HOLD: Duration = Duration::from_millis(600);

const NOT_INSTALLED: usize = usize::MAX;

/// The process that has the two threads. A forked child has none until it records.
static WATCHED: AtomicU32 = AtomicU32::new(0);
/// The two threads wait on it, as a futex.
static CAUGHT: AtomicI32 = AtomicI32::new(0);
static IS_PASSED_ON: AtomicBool = AtomicBool::new(false);
/// For each of `SIGNALS`, what our handler replaced: the default, or another copy's handler.
static REPLACED: [AtomicUsize; 2] = [const { AtomicUsize::new(NOT_INSTALLED) }; 2];
static WAITERS: AtomicUsize = AtomicUsize::new(0);
static WAITS_BEGUN: AtomicUsize = AtomicUsize::new(0);
static WRITERS_CLOCK: AtomicI32 = AtomicI32::new(0);

/// Gives the action from before.
fn exchange(signal: c_int, new: Option<&libc::sigaction>) -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`. A new one is either ours, or one that was in place.
    unsafe {
        let mut before = std::mem::zeroed();
        libc::sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), &mut before);
        before
    }
}

fn action(handler: libc::sighandler_t) -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    (action.sa_sigaction, action.sa_flags) = (handler, libc::SA_RESTART);
    action.sa_mask = set_of(&SIGNATURE);
    action
}

fn ours() -> libc::sighandler_t {
    on_signal as extern "C" fn(c_int) as libc::sighandler_t
}

/// A signal that the program ignores or handles is not ours to take.
fn is_free(action: &libc::sigaction) -> bool {
    // SAFETY: the set is valid.
    let blocks = |signal| unsafe { libc::sigismember(&action.sa_mask, signal) } == 1;
    let has_signature = (1..32).all(|signal| blocks(signal) == SIGNATURE.contains(&signal));
    action.sa_sigaction == libc::SIG_DFL || (has_signature && action.sa_sigaction != libc::SIG_IGN)
}

/// Once in each process, before its supervisor starts.
pub fn forget_parent() {
    CAUGHT.store(0, SeqCst);
    IS_PASSED_ON.store(false, SeqCst);
    WAITERS.store(0, SeqCst);
    WAITS_BEGUN.store(0, SeqCst);
}

/// Once in each process, after its supervisor has started. `reporter` calls [`report_and_die`].
pub fn watch(reporter: fn()) {
    let is_wanted = |&signal: &c_int| is_free(&exchange(signal, None));
    if !SIGNALS.iter().any(is_wanted) || !spawn_waiter(reporter) {
        return;
    }
    WATCHED.store(std::process::id(), SeqCst);
    for (signal, replaced) in SIGNALS.into_iter().zip(&REPLACED) {
        let current = exchange(signal, None);
        let is_inherited =
            replaced.load(SeqCst) != NOT_INSTALLED && current.sa_sigaction != libc::SIG_DFL;
        if is_free(&current) && !is_inherited {
            // Another thread may have installed a handler since we looked.
            let before = exchange(signal, Some(&action(ours())));
            if is_free(&before) {
                replaced.store(before.sa_sigaction, SeqCst);
            } else {
                exchange(signal, Some(&before));
            }
        }
    }
}

/// Ends the waits in [`wait_for_signal`]. It is async-signal-safe.
pub fn wake() {
    let operation = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the word is a static.
    unsafe { libc::syscall(libc::SYS_futex, CAUGHT.as_ptr(), operation, i32::MAX) };
}

/// `None` after the `limit`, or if [`wake`] was called with no signal.
pub fn wait_for_signal(limit: Option<Duration>) -> Option<c_int> {
    let limit = limit.map(|limit| {
        // SAFETY: all zeros is a valid `timespec`.
        let mut time: libc::timespec = unsafe { std::mem::zeroed() };
        (time.tv_sec, time.tv_nsec) = (limit.as_secs() as _, limit.subsec_nanos() as _);
        time
    });
    let (operation, limit) = (
        libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG,
        limit.as_ref().map_or(ptr::null(), ptr::from_ref),
    );
    WAITS_BEGUN.fetch_add(1, SeqCst);
    // SAFETY: the word is a static, and the limit is null or a live local.
    unsafe { libc::syscall(libc::SYS_futex, CAUGHT.as_ptr(), operation, 0, limit) };
    Some(CAUGHT.load(SeqCst)).filter(|&signal| signal != 0)
}

pub fn next_signal() -> c_int {
    loop {
        if let Some(signal) = wait_for_signal(None) {
            return signal;
        }
    }
}

/// Starts a helper whose first wait is in [`wait_for_signal`], and tells whether it could.
pub fn spawn_waiter(work: fn()) -> bool {
    let has_started = helper::spawn(work);
    WAITERS.fetch_add(has_started.into(), SeqCst);
    has_started
}

pub fn wait_until_helpers_sleep() {
    while WAITS_BEGUN.load(SeqCst) < WAITERS.load(SeqCst) {
        std::thread::yield_now();
    }
}

/// Waits for a signal, and gives `report` its name.
pub fn report_and_die(report: fn(&str)) {
    let signal = next_signal();
    _ = std::panic::catch_unwind(|| {
        report(if signal == libc::SIGINT { "SIGINT" } else { "SIGTERM" })
    });
    if !IS_PASSED_ON.swap(true, SeqCst) {
        pass_on(signal);
    }
}

/// The calling thread is now making the profile. While it gets CPU time, the report has not stalled.
pub fn track_progress() {
    WRITERS_CLOCK.store(ThreadCpuClock::current().map_or(0, |clock| clock.0), SeqCst);
}

/// For the supervisor, after a signal. It allocates nothing, as the allocator may be what is stuck.
pub fn die_if_report_stalls(signal: c_int) {
    let used = || match WRITERS_CLOCK.load(SeqCst) {
        0 => Duration::ZERO,
        clock => Duration::from_nanos(ThreadCpuClock(clock).ns()),
    };
    let start = Instant::now();
    let (mut last_progress, mut used_then) = (start, used());
    while last_progress.elapsed() < STALL && start.elapsed() < LONGEST_REPORT {
        std::thread::sleep(Duration::from_millis(50));
        if used().abs_diff(used_then) >= PROGRESS {
            (last_progress, used_then) = (Instant::now(), used());
        }
    }
    if !IS_PASSED_ON.swap(true, SeqCst) {
        system::write_to_stderr_if_ready(
            b"perfscope: the report stalled after the signal, so the profile may not be saved\n",
        );
        pass_on(signal);
    }
}

extern "C" fn on_signal(signal: c_int) {
    let errno = errno::errno();
    // A handler that was installed after ours, such as tokio's, also calls ours. The program then
    // handles the signal itself, so we act only if ours is still the installed one.
    if exchange(signal, None).sa_sigaction == ours() {
        if WATCHED.load(SeqCst) != std::process::id() {
            pass_on(signal);
        } else if CAUGHT.compare_exchange(0, signal, SeqCst, SeqCst).is_ok() {
            wake();
            if !ReentrancyGuard::is_held() {
                std::thread::sleep(HOLD);
            }
        }
    }
    errno::set_errno(errno);
}

/// It returns only if another copy of this library has taken the signal.
fn pass_on(signal: c_int) {
    let replaced = match REPLACED[usize::from(signal == SIGNALS[1])].load(SeqCst) {
        NOT_INSTALLED => libc::SIG_DFL,
        handler => handler,
    };
    exchange(signal, Some(&action(replaced)));
    let mask = change_mask(libc::SIG_UNBLOCK, &set_of(&[signal]));
    // SAFETY: both calls are async-signal-safe, and touch no memory.
    unsafe {
        libc::raise(signal);
        if replaced == libc::SIG_DFL {
            // PID 1 is not killed by a signal that it has no handler for. Exit with the status that
            // a shell would report for it.
            libc::_exit(128 + signal);
        }
    }
    change_mask(libc::SIG_SETMASK, &mask);
}

/// Blocks if a fatal signal is being handled. Without us the signal would already have killed the
/// process, so the program must not exit with a status of its own.
pub fn wait_if_dying() {
    while CAUGHT.load(SeqCst) != 0 && WATCHED.load(SeqCst) == std::process::id() {
        std::thread::sleep(STALL);
    }
}
