//! The thread that ends the process when our own threads would otherwise keep it alive: after a
//! signal whose report stalls, and after the program's last thread. Linux only.
//!
//! If `main` ends by `pthread_exit`, libc calls `exit(0)` when the last thread ends. Ours count
//! too, so the supervisor makes that call in its place.

use std::ffi::CStr;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use super::signals;
use crate::counters::usage;
use crate::helper::{self, Account};
use crate::machine::{names_in, process};

/// Each copy of this library has a supervisor, and they find each other by this name.
const NAME: &CStr = c"perfscope/exit";
const FIRST_WAIT: Duration = Duration::from_millis(16);
const LONGEST_WAIT: Duration = Duration::from_millis(250);

/// Once in each process, before any other helper that runs on.
pub fn start(is_simulated: bool) -> bool {
    signals::forget_parent();
    signals::spawn_waiter(if is_simulated { supervise_signals_only } else { supervise })
}

/// Waking by the clock would disturb the simulated caches at a different point in each run.
fn supervise_signals_only() {
    signals::die_if_report_stalls(signals::next_signal());
}

/// The process's first thread is ending, so the last may be too.
pub fn look_soon() {
    signals::wake();
}

fn supervise() {
    // SAFETY: the name ends in a zero, and fits in 16 bytes.
    unsafe { libc::prctl(libc::PR_SET_NAME, NAME.as_ptr()) };
    let (mut account, mut wait) = (Account::shared(), FIRST_WAIT);
    loop {
        let start = Instant::now();
        if let Some(signal) = signals::wait_for_signal(Some(wait)) {
            return signals::die_if_report_stalls(signal);
        }
        let was_woken = start.elapsed() < wait;
        wait = if was_woken { Duration::from_millis(1) } else { LONGEST_WAIT.min(2 * wait) };
        if first_thread_has_ended() && must_exit() {
            helper::join_the_program();
            // SAFETY: the program has no thread left that could be in `exit` too.
            unsafe { libc::exit(0) };
        }
        account.count_wait();
        account.charge_cpu();
    }
}

/// `/proc/self` is the first thread's folder, and loses its links when that ends.
fn first_thread_has_ended() -> bool {
    let has_link = |path: &CStr| {
        // SAFETY: the path ends in a zero, and the buffer is as long as we say.
        unsafe { libc::readlink(path.as_ptr(), [0].as_mut_ptr(), 1) >= 0 }
    };
    !has_link(c"/proc/self/exe") && has_link(c"/proc/thread-self/exe")
}

/// Whether only helpers are left, and this is the first supervisor among them.
fn must_exit() -> bool {
    let this = usage::Thread::current().id();
    helper::isolated(|| {
        let tasks = Path::new("/proc/self/task");
        let (tids, first_thread) = (names_in(tasks), std::process::id().to_string());
        let mut supervisors = Vec::new();
        for tid in tids.iter().filter(|tid| **tid != first_thread) {
            match fs::read(tasks.join(tid).join("comm")).unwrap_or_default().trim_ascii_end() {
                name if name == NAME.to_bytes() => supervisors.extend(tid.parse::<u64>()),
                name if name == helper::NAME.to_bytes() => {}
                _ => return false,
            }
        }
        // A listing can miss a thread while others end.
        let is_whole = process::thread_count() == Some(tids.len()) && names_in(tasks) == tids;
        is_whole && supervisors.into_iter().min() == this
    })
}
