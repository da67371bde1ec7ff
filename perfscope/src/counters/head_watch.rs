//! How the hot path sees that the kernel has written a sample: one load of the ring's head.

use std::sync::atomic::Ordering::Relaxed;

use crate::sync::AtomicU64;

/// Points to a word that holds the offset from itself to the ring's head.
///
/// The indirection is for a child of a `fork` that ran no hooks: it keeps using the hot path, but
/// has no ring mapped. The kernel zeroes the word in the child, so the offset is 0 and the child
/// reads the word itself instead of faulting. A thread with no ring uses a zero word too, so the
/// hot path needs no branch.
#[derive(Clone, Copy)]
pub struct HeadWatch(*const AtomicU64);

impl HeadWatch {
    /// Its head is always 0.
    pub fn none() -> Self {
        static NO_RING: AtomicU64 = AtomicU64::new(0);
        Self(&NO_RING)
    }

    /// Makes `word` lead to `head`.
    #[cfg(perf)]
    pub(super) fn link(word: &AtomicU64, head: &AtomicU64) {
        let [from, to] = [word, head].map(|place| std::ptr::from_ref(place).expose_provenance());
        word.store(to.wrapping_sub(from) as u64, Relaxed);
    }

    /// # Safety
    /// `word` must have been linked, and both it and the head must outlive the watch.
    #[cfg(perf)]
    pub(super) unsafe fn new(word: &AtomicU64) -> Self {
        Self(word)
    }

    /// It only grows.
    #[inline(always)]
    pub fn head(self) -> u64 {
        // SAFETY: by the contract of `new`, the word lives, and leads to a live head or to itself.
        unsafe {
            let head = self.0.expose_provenance().wrapping_add((*self.0).load(Relaxed) as usize);
            (*std::ptr::with_exposed_provenance::<AtomicU64>(head)).load(Relaxed)
        }
    }
}
