//! Reading a counter with `rdpmc`.

use std::arch::asm;

pub const USER_READ: &str = "rdpmc";
pub const USER_READ_CONFIG1: u64 = 0;

/// # Safety
/// A mapped page must name `register` and allow user reads, or the instruction faults.
#[inline(always)]
pub unsafe fn read_counter(register: u32) -> Option<u64> {
    let (low, high): (u32, u32);
    // SAFETY: the caller has checked the permission. The fence keeps earlier instructions out of
    // the next count; `cpuid` would too, but costs a VM exit.
    unsafe {
        asm!("lfence", "rdpmc", in("ecx") register, out("eax") low, out("edx") high,
            options(nostack, preserves_flags));
    }
    Some(u64::from(high) << 32 | u64::from(low))
}
