//! A number that one thread writes and the reporter reads.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Costs no more than a plain integer, as there is one writer and so no locked instruction.
#[derive(Debug, Default)]
pub struct Word(AtomicU64);

impl Word {
    pub const fn new(value: u64) -> Self {
        Self(AtomicU64::new(value))
    }

    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    /// Gives the sum, which wraps.
    #[inline(always)]
    pub fn add(&self, amount: u64) -> u64 {
        let sum = self.get().wrapping_add(amount);
        self.set(sum);
        sum
    }

    /// For another thread than the writer, whose own write wins.
    pub fn replace(&self, old: u64, new: u64) {
        _ = self.0.compare_exchange(old, new, Relaxed, Relaxed);
    }
}
