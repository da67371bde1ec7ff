//! Locking that is safe inside an allocator and across `fork`.
//!
//! We never park on a lock. Parking allocates, and goes through a global table that `fork` can
//! leave locked. Our locks are rarely contended, so waiting by retrying costs nothing.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard, ReentrantMutex, ReentrantMutexGuard};

#[derive(Default)]
pub struct Lock<T> {
    mutex: Mutex<T>,
    /// Reporters that wait. Others hold back for them, as a busy thread could starve them.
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
        let start = Instant::now();
        self.waiting.fetch_add(1, Relaxed);
        let guard = retry(|| match self.mutex.try_lock() {
            Some(guard) => Some(Some(guard)),
            None => (start.elapsed() > limit).then_some(None),
        });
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

static FORK_GATE: ReentrantMutex<()> = ReentrantMutex::new(());

pub type ForkGate = ReentrantMutexGuard<'static, ()>;

/// Keeps `fork` waiting. Held around each change to state that a child goes on using.
pub fn fork_gate() -> ForkGate {
    #[cfg(unix)]
    fork::hold_gate_across_forks();
    retry(|| FORK_GATE.try_lock())
}

#[cfg(unix)]
pub use fork::ChildHook;

#[cfg(unix)]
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
