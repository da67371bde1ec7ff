//! Locking that is safe inside an allocator and across `fork`.
//!
//! We never park on a lock. Parking allocates, and goes through a global table that `fork` can
//! leave locked. Our locks are rarely contended, so waiting by retrying costs nothing.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard, ReentrantMutex, ReentrantMutexGuard};
#[cfg(not(target_has_atomic = "64"))]
pub use portable_atomic::AtomicU64;
#[cfg(target_has_atomic = "64")]
pub use std::sync::atomic::AtomicU64;

/// What a recording thread shares with others. The model checker puts its own in their place.
#[cfg(not(all(test, loom)))]
pub mod shared {
    pub use std::sync::atomic::AtomicPtr;

    pub use parking_lot::MutexGuard as LockGuard;

    pub use super::{AtomicU64, Lock};
}

#[cfg(all(test, loom))]
pub mod shared {
    pub use loom::sync::MutexGuard as LockGuard;
    pub use loom::sync::atomic::{AtomicPtr, AtomicU64};

    pub struct Lock<T>(loom::sync::Mutex<T>);

    impl<T> Lock<T> {
        pub fn new(value: T) -> Self {
            Self(loom::sync::Mutex::new(value))
        }

        pub fn try_lock(&self) -> Option<LockGuard<'_, T>> {
            self.0.try_lock().ok()
        }

        pub fn lock(&self) -> LockGuard<'_, T> {
            self.0.lock().unwrap()
        }

        pub fn lock_within(&self, _: std::time::Duration) -> Option<LockGuard<'_, T>> {
            Some(self.lock())
        }
    }
}

/// How long a reporter waits for a thread that may be stopped while it holds a lock.
pub const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Lock<T> {
    mutex: Mutex<T>,
    /// The number of reporters that are waiting. Other threads yield to them, as a busy thread
    /// could otherwise starve them.
    waiting: AtomicU32,
}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self { mutex: Mutex::new(value), waiting: AtomicU32::new(0) }
    }

    #[inline]
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        if self.waiting.load(Relaxed) == 0 { self.mutex.try_lock() } else { None }
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.try_lock().unwrap_or_else(|| retry(|| self.try_lock()))
    }

    /// For the reporter, which must finish even if a thread is stuck while holding the lock.
    pub fn lock_within(&self, limit: Duration) -> Option<MutexGuard<'_, T>> {
        self.waiting.fetch_add(1, Relaxed);
        let guard = retry_within(limit, || self.mutex.try_lock());
        self.waiting.fetch_sub(1, Relaxed);
        guard
    }
}

/// How many `T` make a buffer too large for the per-thread caches of glibc. A smaller one that one
/// thread allocates and another frees is handed on to the program, and its threads then contend for
/// one arena from there on.
pub const fn uncached_length<T>() -> usize {
    1280_usize.div_ceil(size_of::<T>())
}

/// For a list that any thread may grow: see [`uncached_length`].
pub fn push_shared<T>(list: &mut Vec<T>, item: T) {
    if list.capacity() == 0 {
        list.reserve(uncached_length::<T>());
    }
    list.push(item);
}

#[cold]
fn retry<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let mut failures = 0_u32;
    loop {
        if let Some(success) = attempt() {
            return success;
        }
        failures = failures.saturating_add(1);
        match failures {
            0..200 => std::hint::spin_loop(),
            200..220 => std::thread::yield_now(),
            // Longer with each failure, so that thousands of waiters leave the CPU to the holder.
            _ => std::thread::sleep(Duration::from_micros(u64::from(failures - 219).min(100) * 20)),
        }
    }
}

fn retry_within<T>(limit: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    retry(|| attempt().map(Some).or_else(|| (start.elapsed() > limit).then_some(None)))
}

static FORK_GATE: ReentrantMutex<()> = ReentrantMutex::new(());

pub type ForkGate = ReentrantMutexGuard<'static, ()>;

/// Takes the *fork gate*, a lock that `fork` also takes. Hold it while changing state that a forked
/// child keeps using, so that no child sees a half-made change.
pub fn fork_gate() -> ForkGate {
    #[cfg(posix)]
    fork::hold_gate_across_forks();
    retry(|| FORK_GATE.try_lock())
}

pub fn holds_fork_gate() -> bool {
    FORK_GATE.is_owned_by_current_thread()
}

pub fn fork_gate_within(limit: Duration) -> Option<ForkGate> {
    retry_within(limit, || FORK_GATE.try_lock())
}

#[cfg(posix)]
pub use fork::ChildHook;

#[cfg(posix)]
mod fork {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::{FORK_GATE, fork_gate};

    /// A function for the child of each `fork` to run. It must be async-signal-safe.
    pub struct ChildHook {
        hook: unsafe extern "C" fn(),
        installed: AtomicBool,
    }

    impl ChildHook {
        pub const fn new(hook: extern "C" fn()) -> Self {
            Self { hook, installed: AtomicBool::new(false) }
        }

        /// Not while holding the gate: a `fork` that waits for it may hold libc's list of hooks.
        pub fn install(&self) {
            if !self.installed.swap(true, Relaxed) {
                // SAFETY: the hook is a plain function that lives as long as the process.
                unsafe { libc::pthread_atfork(None, None, Some(self.hook)) };
            }
        }
    }

    pub fn hold_gate_across_forks() {
        static INSTALLED: AtomicBool = AtomicBool::new(false);
        extern "C" fn close() {
            std::mem::forget(fork_gate());
        }
        extern "C" fn open() {
            // SAFETY: `close` ran on this thread just before the fork, and forgot its guard.
            unsafe { FORK_GATE.force_unlock() };
        }
        if !INSTALLED.load(Relaxed) && !INSTALLED.swap(true, Relaxed) {
            // SAFETY: the hooks are plain functions that live as long as the process.
            unsafe { libc::pthread_atfork(Some(close), Some(open), Some(open)) };
        }
    }
}
