//! What our own threads use. The profile counts it as overhead, and not as the program's.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::MutexGuard;
use thread_local::ThreadLocal;

use crate::clock::thread_cpu_ns;
use crate::sync::{AtomicU64, Lock};

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub cpu_ns: u64,
    /// Each is a voluntary context switch of the process.
    pub waits: u64,
}

#[derive(Default)]
struct Sums {
    cpu_ns: AtomicU64,
    waits: AtomicU64,
}

/// One for each long-lived helper, so that the ticker shares its cache line with no other.
///
/// The program's threads must never ask it for a value: that panics on a thread which has already
/// run the crate's destructor, and we cannot tell whether one has.
static OWN: ThreadLocal<Sums> = ThreadLocal::new();
static SHARED: Sums = Sums { cpu_ns: AtomicU64::new(0), waits: AtomicU64::new(0) };
/// `ThreadLocal` has a global lock, which a thread of the parent may have held.
static IS_FORKED: AtomicBool = AtomicBool::new(false);

/// Of all helpers so far.
pub fn cost() -> Cost {
    OWN.iter().chain([&SHARED]).fold(Cost::default(), |sum, helper| Cost {
        cpu_ns: sum.cpu_ns + helper.cpu_ns.load(Relaxed),
        waits: sum.waits + helper.waits.load(Relaxed),
    })
}

/// At the end of a helper that another thread has waited for.
pub(super) fn charge_short_lived() {
    SHARED.cpu_ns.fetch_add(thread_cpu_ns(), Relaxed);
    SHARED.waits.fetch_add(1, Relaxed);
}

/// The handle through which a helper thread reports its CPU time and waits.
pub struct Account {
    sums: &'static Sums,
    charged_ns: u64,
}

impl Account {
    /// It needs no lock and no allocation.
    pub fn shared() -> Self {
        Self { sums: &SHARED, charged_ns: 0 }
    }

    pub fn own() -> Self {
        let own = (!IS_FORKED.load(Relaxed)).then(own_sums).flatten();
        own.map_or_else(Self::shared, |sums| Self { sums, charged_ns: 0 })
    }

    pub fn count_wait(&self) {
        self.sums.waits.fetch_add(1, Relaxed);
    }

    /// It takes a system call.
    pub fn charge_cpu(&mut self) {
        let now = thread_cpu_ns();
        let before = std::mem::replace(&mut self.charged_ns, now);
        self.sums.cpu_ns.fetch_add(now.saturating_sub(before), Relaxed);
    }
}

/// Held while a helper is in the crate thread_local, so that no child of the program finds that
/// crate's lock held.
static IN_CRATE: Lock<()> = Lock::new(());

/// The crate takes its lock here, and in its destructor.
fn own_sums() -> Option<&'static Sums> {
    struct TakesLock;
    impl Drop for TakesLock {
        fn drop(&mut self) {
            _ = HELD.try_with(|held| held.set(Some(IN_CRATE.lock())));
        }
    }
    thread_local! {
        static HELD: Cell<Option<MutexGuard<'static, ()>>> = const { Cell::new(None) };
        static TAKES_LOCK: TakesLock = const { TakesLock };
    }
    // Destructors run in the reverse order of first use.
    HELD.try_with(|_| ()).ok()?;
    let sums = {
        let _held = IN_CRATE.lock();
        OWN.get_or_default()
    };
    TAKES_LOCK.try_with(|_| sums).ok()
}

/// Before the first helper starts, and not under the fork gate.
///
/// The wait has a limit, unlike that for the fork gate. The crate registers a destructor, which
/// takes the loader's lock, and a library's constructor may fork while it holds that.
#[cfg(posix)]
pub fn prepare_for_forks() {
    use std::mem::ManuallyDrop;
    thread_local! {
        static HELD: Cell<Option<ManuallyDrop<MutexGuard<'static, ()>>>> = const { Cell::new(None) };
    }
    extern "C" fn before() {
        // A child's helpers never take it, and a thread of the parent may have held it.
        if !IS_FORKED.load(Relaxed) {
            HELD.set(
                IN_CRATE.lock_within(std::time::Duration::from_millis(50)).map(ManuallyDrop::new),
            );
        }
    }
    extern "C" fn in_parent() {
        drop(HELD.take().map(ManuallyDrop::into_inner));
    }
    extern "C" fn in_child() {
        IS_FORKED.store(true, Relaxed);
        in_parent();
    }
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    if !INSTALLED.swap(true, Relaxed) {
        // SAFETY: the hooks are plain functions that live as long as the process.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    }
}
