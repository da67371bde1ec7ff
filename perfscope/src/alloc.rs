//! The allocator wrapper: it counts, and does nothing else.

use std::alloc::{GlobalAlloc, Layout};
use std::hint::black_box;

use crate::record::{Allocated, ReentrancyGuard, current};

/// Wraps a global allocator, which adds `allocs`, `alloc-bytes`, `freed-bytes` and `kept-bytes` to every scope.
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
/// A reallocation counts as one allocation of the new size, and frees the old size.
#[derive(Clone, Copy, Debug, Default)]
pub struct Alloc<A>(A);

impl<A> Alloc<A> {
    /// Counts what `inner` allocates.
    ///
    /// ```
    /// use std::alloc::System;
    ///
    /// #[global_allocator]
    /// static ALLOC: perfscope::Alloc<System> = perfscope::Alloc::new(System);
    /// # fn main() {}
    /// ```
    pub const fn new(inner: A) -> Self {
        Self(inner)
    }
}

#[inline(always)]
fn count(block: *mut u8, size: usize) -> *mut u8 {
    if !cfg!(feature = "off") && !block.is_null() {
        current::count_allocation(size);
    }
    block
}

#[inline(always)]
fn count_free(layout: Layout) {
    if !cfg!(feature = "off") {
        current::count_free(layout.size() as isize);
    }
}

/// Whether the global allocator is, or goes through, an [`Alloc`].
#[inline(never)]
pub fn is_installed() -> bool {
    let _guard = ReentrancyGuard::enter();
    // The compiler takes allocating for free of side effects, so it must not see which calls these are.
    let counts = black_box(current::allocated as fn() -> Allocated);
    let before = counts();
    drop(black_box(Box::new(0_u8)));
    counts() != before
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
        let moved = unsafe { self.0.realloc(block, layout, new_size) };
        if !moved.is_null() {
            count_free(layout);
        }
        count(moved, new_size)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count_free(layout);
        // SAFETY: as for `realloc`.
        unsafe { self.0.dealloc(block, layout) }
    }
}
