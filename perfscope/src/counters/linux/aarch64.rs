//! Reading a counter with `mrs`.

use std::arch::asm;

pub const USER_READ: &str = "mrs";
/// Asks for a counter that user space may read.
pub const USER_READ_CONFIG1: u64 = 1 << 1;

/// # Safety
/// A mapped page must name `register` and allow user reads, or the instruction is illegal.
#[inline(always)]
pub unsafe fn read_counter(register: u32) -> Option<u64> {
    if register > 31 {
        return None;
    }
    let count: u64;
    // SAFETY: the caller has checked the permission, and the jump lands in the table of 32 entries.
    // A register's number is part of the instruction, and the table makes each cost the same.
    // `hint 36` is a landing pad where branch targets are enforced.
    unsafe {
        asm!(
            "adr {entry}, 2f",
            "add {entry}, {entry}, {register:w}, uxtw #4",
            "br {entry}",
            "2:",
            ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30",
            "hint 36", "isb", r"mrs {count}, pmevcntr\n\()_el0", "b 3f",
            ".endr",
            "hint 36", "isb", "mrs {count}, pmccntr_el0", "nop",
            "3:",
            register = in(reg) register, entry = out(reg) _, count = out(reg) count,
            options(nostack, preserves_flags),
        );
    }
    Some(count)
}
