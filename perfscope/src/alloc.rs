//! The allocator wrapper: thread-local counts and nothing else.

use std::alloc::{GlobalAlloc, Layout};
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Wraps a global allocator, which adds `allocs` and `alloc-bytes` to every scope.
///
/// ```
/// #[global_allocator]
/// static ALLOC: perfscope::Alloc<std::alloc::System> = perfscope::Alloc::new(std::alloc::System);
///
/// let (_, cost) = perfscope::measure(|| std::hint::black_box(vec![0_u8; 100]));
/// # #[cfg(not(feature = "off"))]
/// assert_eq!(cost.get("alloc-bytes"), Some(100));
/// ```
///
/// A reallocation counts as one allocation of the new size. Frees are not counted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Alloc<A>(A);

impl<A> Alloc<A> {
    /// Counts what `inner` allocates.
    pub const fn new(inner: A) -> Self {
        Self(inner)
    }
}

/// Allocations, then bytes.
pub type Allocated = [u64; 2];

/// Only its thread writes it. It is atomic so that the reporter can read it for open scopes.
pub struct Counts {
    now: [AtomicU64; 2],
    /// While the thread does our work, the counts from before it. Otherwise `UNBOUNDED`.
    held: [AtomicU64; 2],
}

const UNBOUNDED: u64 = u64::MAX;

impl Counts {
    #[inline(always)]
    pub fn get(&self) -> Allocated {
        [self.now[0].load(Relaxed), self.now[1].load(Relaxed)]
    }

    #[inline(always)]
    pub fn set(&self, [allocs, bytes]: Allocated) {
        self.now[0].store(allocs, Relaxed);
        self.now[1].store(bytes, Relaxed);
    }

    /// Keeps what is allocated from now on out of [`of_program`](Self::of_program), or lets it in.
    #[inline(always)]
    pub fn hold(&self, at: Option<Allocated>) {
        let [allocs, bytes] = at.unwrap_or([UNBOUNDED; 2]);
        self.held[0].store(allocs, Relaxed);
        self.held[1].store(bytes, Relaxed);
    }

    /// For the reporter, which may find the thread in the middle of our own work.
    pub fn of_program(&self) -> Allocated {
        [0, 1].map(|which| self.now[which].load(Relaxed).min(self.held[which].load(Relaxed)))
    }
}

thread_local! {
    // Constant and without a destructor, so it is usable at any point of a thread's life.
    pub static COUNTS: Counts = const {
        Counts {
            now: [const { AtomicU64::new(0) }; 2],
            held: [const { AtomicU64::new(UNBOUNDED) }; 2],
        }
    };
}

#[inline(always)]
pub fn allocated() -> Allocated {
    COUNTS.with(Counts::get)
}

#[inline(always)]
fn count(block: *mut u8, size: usize) -> *mut u8 {
    if !cfg!(feature = "off") && !block.is_null() {
        COUNTS.with(|counts| {
            let [allocs, bytes] = counts.get();
            counts.set([allocs.wrapping_add(1), bytes.wrapping_add(size as u64)]);
        });
    }
    block
}

/// Whether the global allocator is, or goes through, an [`Alloc`].
#[inline(never)]
pub fn is_installed() -> bool {
    // The compiler takes allocating for free of side effects, so it must not see which calls these are.
    let counts = black_box(allocated as fn() -> Allocated);
    let before = counts();
    drop(black_box(Box::new(0_u8)));
    let after = counts();
    COUNTS.with(|counts| counts.set(before));
    after != before
}

// SAFETY: every call goes to the inner allocator unchanged, and counting cannot unwind or allocate.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Alloc<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the inner allocator's.
        count(unsafe { self.0.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for `alloc`.
        count(unsafe { self.0.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: as for `alloc`; the block came from the inner allocator.
        count(unsafe { self.0.realloc(block, layout, new_size) }, new_size)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as for `realloc`.
        unsafe { self.0.dealloc(block, layout) }
    }
}
