//! Our own threads. They block all signals, record nothing, and open every file that we need.

mod cost;
#[cfg_attr(posix, path = "unix.rs")]
#[cfg_attr(not(posix), path = "other.rs")]
mod system;

use std::cell::Cell;
use std::ffi::CStr;
use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[cfg(posix)]
pub use cost::prepare_for_forks;
pub use cost::{Account, Cost, cost};
#[cfg(posix)]
pub use system::{change_mask, set_of};

use crate::sync::holds_fork_gate;

/// No program's file can have this name, so no thread of the program inherits it.
#[cfg_attr(
    all(posix, not(target_os = "linux")),
    expect(dead_code, reason = "threads stay unnamed there")
)]
pub const NAME: &CStr = c"perfscope/work";

static MAY_ISOLATE: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Program,
    Helper,
    /// A helper with a descriptor table of its own.
    Isolated,
}

thread_local! {
    static ROLE: Cell<Role> = const { Cell::new(Role::Program) };
}

pub fn is_current() -> bool {
    ROLE.get() != Role::Program
}

/// From here on the calling helper runs the program's code.
#[cfg(target_os = "linux")]
pub fn join_the_program() {
    ROLE.set(Role::Program);
    change_mask(libc::SIG_SETMASK, &set_of(&[]));
}

/// Starts a helper that nobody waits for, and tells whether it could.
pub fn spawn(work: fn()) -> bool {
    system::spawn(work)
}

fn run_as_helper(work: impl FnOnce()) {
    ROLE.set(Role::Helper);
    _ = catch_unwind(AssertUnwindSafe(work));
}

/// Lets [`isolated`] start threads. Before this it starts none, since some settings promise the
/// program no threads of ours.
pub fn allow_isolation() {
    MAY_ISOLATE.store(true, Relaxed);
}

/// Runs `work`, which opens files, on a thread whose descriptor table is its own and empty.
///
/// In the program's table, another thread could close one of our files and get its number, and we
/// would then write to or close the program's file. `work` runs on the calling thread only where
/// there can be no such table.
///
/// The result should hold no small buffer that the program's threads will free: see
/// [`uncached_length`](crate::sync::uncached_length).
pub fn isolated<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    isolated_with(None, work)
}

/// As [`isolated`], with copies of the descriptors that are `kept`.
pub fn isolated_with<T: Send>(
    kept: Option<RangeInclusive<i32>>,
    work: impl FnOnce() -> T + Send,
) -> T {
    if ROLE.get() == Role::Isolated {
        return work();
    }
    let (mut work, mut outcome) = (Some(work), None);
    // The caller must not hold the fork gate while it waits, as `work` may need the gate too.
    if (MAY_ISOLATE.load(Relaxed) || is_current()) && !holds_fork_gate() {
        system::run_and_wait(&mut || {
            if system::leave_shared_descriptors(kept.clone()) {
                ROLE.set(Role::Isolated);
                outcome = work.take().map(|work| catch_unwind(AssertUnwindSafe(work)));
            }
            cost::charge_short_lived();
        });
    }
    match (outcome, work) {
        (Some(outcome), _) => outcome.unwrap_or_else(|panic| resume_unwind(panic)),
        (None, work) => {
            let _reserved = system::StandardDescriptors::reserve();
            work.expect("work that has no outcome has not been taken")()
        }
    }
}
