//! Architectures on which counters are always read by system call.

pub const USER_READ: &str = "none";
pub const USER_READ_CONFIG1: u64 = 0;

/// # Safety
/// It has no conditions here.
pub unsafe fn read_counter(_: u32) -> Option<u64> {
    None
}
