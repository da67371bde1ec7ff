//! A number that one thread writes and others read.

use std::sync::atomic::Ordering::Relaxed;

use crate::sync::shared::AtomicU64;

/// Costs no more than a plain integer, as there is one writer and so no locked instruction.
#[derive(Debug, Default)]
pub struct Word(AtomicU64);

impl Word {
    pub fn new(value: u64) -> Self {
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
}
