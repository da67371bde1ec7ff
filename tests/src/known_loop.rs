//! Code whose instruction count no compiler can change.

use std::arch::asm;

/// Runs exactly twice `turns` instructions. `turns` must not be 0.
#[inline(always)]
pub fn spin(turns: u64) {
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the loop changes only its own register and the flags.
    unsafe {
        asm!("2: subs {0}, {0}, #1", "b.ne 2b", inout(reg) turns => _, options(nostack));
    }
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the loop changes only its own register and the flags.
    unsafe {
        asm!("2: dec {0}", "jnz 2b", inout(reg) turns => _, options(nostack));
    }
}
