//! The generic timer's virtual count.

use std::arch::asm;

pub const NAME: &str = "cntvct";

/// The timer can run as slowly as 24 MHz. Ticks are scaled to about this rate, so that our own
/// cost per call, a fraction of a real tick, can be subtracted in whole ones.
const SCALED_HZ: u64 = 3_000_000_000;

#[derive(Clone, Copy)]
pub struct Counter {
    scale: u64,
}

impl Counter {
    pub fn detect() -> Option<Self> {
        let hz: u64;
        // SAFETY: Linux lets user space read this register, and reading has no effect.
        unsafe { asm!("mrs {}, cntfrq_el0", out(reg) hz, options(nomem, nostack)) };
        Some(Self { scale: SCALED_HZ.checked_div(hz)?.max(1) })
    }

    #[inline(always)]
    pub fn read(self) -> u64 {
        let count: u64;
        // SAFETY: as in `detect`.
        unsafe { asm!("mrs {}, cntvct_el0", out(reg) count, options(nostack, preserves_flags)) };
        count.wrapping_mul(self.scale)
    }
}
