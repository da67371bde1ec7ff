//! Reports on SIGINT and SIGTERM, and then dies of them, where they would have killed the program.
//!
//! The handler only wakes two threads: one reports, and one ends the process if that takes too long.

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use super::session::report_once;
use super::system::spawn_quietly;
use crate::record::current::Inside;

pub const DEADLINE: Duration = Duration::from_millis(1_700);
/// The interrupted thread waits this long, so that the program does not run on. It may hold a lock
/// that the report needs, such as the allocator's, so it cannot wait for good.
const HOLD: Duration = Duration::from_millis(600);

/// The process that has the two threads. A forked child has none until it records.
static WATCHED: AtomicU32 = AtomicU32::new(0);
static CAUGHT: AtomicI32 = AtomicI32::new(0);
static WAKE: Semaphore = Semaphore(UnsafeCell::new(MaybeUninit::uninit()));

struct Semaphore(UnsafeCell<MaybeUninit<libc::sem_t>>);

// SAFETY: it is only used through libc's functions, which are made for sharing it.
unsafe impl Sync for Semaphore {}

impl Semaphore {
    fn get(&self) -> *mut libc::sem_t {
        self.0.get().cast()
    }
}

fn disposition(signal: c_int) -> libc::sighandler_t {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only reads.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut current);
        current.sa_sigaction
    }
}

fn set_disposition(signal: c_int, handler: libc::sighandler_t) {
    // SAFETY: all zeros is a valid `sigaction`, and the handler is the default or `on_signal`.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler, libc::SA_RESTART);
        libc::sigaction(signal, &action, ptr::null_mut());
    }
}

fn ours() -> libc::sighandler_t {
    on_signal as extern "C" fn(c_int) as libc::sighandler_t
}

/// Once in each process. A signal that is ignored or handled is not ours to take.
pub fn watch() {
    let is_free = |signal: &c_int| [libc::SIG_DFL, ours()].contains(&disposition(*signal));
    let signals: Vec<c_int> = [libc::SIGINT, libc::SIGTERM].into_iter().filter(is_free).collect();
    if signals.is_empty() {
        return;
    }
    CAUGHT.store(0, SeqCst);
    // SAFETY: no thread of this process uses it yet, and the handler waits for `WATCHED`.
    unsafe { libc::sem_init(WAKE.get(), 0, 0) };
    let watchdog = || {
        let Some(signal) = wait_for_signal() else { return };
        std::thread::sleep(DEADLINE);
        die_of(signal)
    };
    let reporter = || {
        let Some(signal) = wait_for_signal() else { return };
        _ = std::panic::catch_unwind(|| {
            report_once(if signal == libc::SIGINT { "SIGINT" } else { "SIGTERM" })
        });
        die_of(signal)
    };
    if spawn_quietly(watchdog) && spawn_quietly(reporter) {
        WATCHED.store(std::process::id(), SeqCst);
        signals.into_iter().filter(is_free).for_each(|signal| set_disposition(signal, ours()));
    }
}

/// Ends the two threads. A signal then kills at once, as it would without us.
pub fn stop_watching() {
    if CAUGHT.load(SeqCst) == 0 && WATCHED.swap(0, SeqCst) == std::process::id() {
        wake_threads();
    }
}

fn wake_threads() {
    // SAFETY: `watch` has initialised it, and posting is async-signal-safe.
    (0..2).for_each(|_| _ = unsafe { libc::sem_post(WAKE.get()) });
}

/// `None` after [`stop_watching`].
fn wait_for_signal() -> Option<c_int> {
    // SAFETY: `watch` has initialised it.
    while unsafe { libc::sem_wait(WAKE.get()) } != 0 {}
    Some(CAUGHT.load(SeqCst)).filter(|&signal| signal != 0)
}

extern "C" fn on_signal(signal: c_int) {
    let errno = errno::errno();
    // A later handler, such as tokio's, calls the one that it replaced. The signal is then its own.
    if disposition(signal) == ours() {
        if WATCHED.load(SeqCst) != std::process::id() {
            die_of(signal);
        }
        if CAUGHT.compare_exchange(0, signal, SeqCst, SeqCst).is_ok() {
            wake_threads();
            if !Inside::now() {
                std::thread::sleep(HOLD);
            }
        }
    }
    errno::set_errno(errno);
}

fn die_of(signal: c_int) -> ! {
    set_disposition(signal, libc::SIG_DFL);
    // SAFETY: the set is initialised before it is used, and each call is async-signal-safe.
    unsafe {
        let mut set: libc::sigset_t = std::mem::zeroed();
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
        libc::raise(signal);
        // The kernel spares PID 1. This is how a shell would tell of the signal.
        libc::_exit(128 + signal)
    }
}

/// Without us the signal would have come first, so the program may not exit in its own way now.
pub fn wait_if_dying() {
    while CAUGHT.load(SeqCst) != 0 && WATCHED.load(SeqCst) == std::process::id() {
        std::thread::sleep(DEADLINE);
    }
}
