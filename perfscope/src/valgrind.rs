//! Valgrind's client requests: sequences of instructions that do nothing on a real CPU, and that
//! Valgrind takes as calls to itself. The numbers are those of `valgrind.h` and `callgrind.h`.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const RUNNING_ON_VALGRIND: usize = 0x1001;
const MONITOR_COMMAND: usize = 0x1202;
const CALLGRIND: usize = (b'C' as usize) << 24 | (b'T' as usize) << 16;
const TOGGLE_COLLECT: usize = CALLGRIND + 2;
const START_INSTRUMENTATION: usize = CALLGRIND + 4;
const STOP_INSTRUMENTATION: usize = CALLGRIND + 5;

/// Whether we know how to make a request on this target.
pub const IS_SUPPORTED: bool = cfg!(valgrind);

/// The settings are read within the first scope's entry, which must already take the simulated path.
static MAY_BE_SIMULATED: AtomicBool = AtomicBool::new(true);

/// Gives Valgrind's answer, or 0 without Valgrind.
fn request(number: usize, argument: usize) -> usize {
    #[cfg_attr(not(valgrind), expect(unused))]
    let (arguments, mut answer) = ([number, argument, 0, 0, 0, 0], 0_usize);
    #[cfg(all(valgrind, target_arch = "x86_64"))]
    // SAFETY: the rotations add up to two whole turns, and the exchange changes nothing. Valgrind
    // reads the six arguments, and writes only the answer.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") arguments.as_ptr(), inout("rdx") answer, options(nostack),
        );
    }
    #[cfg(all(valgrind, target_arch = "aarch64"))]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!(
            "ror x12, x12, #3", "ror x12, x12, #13", "ror x12, x12, #51", "ror x12, x12, #61",
            "orr x10, x10, x10",
            in("x4") arguments.as_ptr(), inout("x3") answer, options(nostack),
        );
    }
    answer
}

pub fn is_running() -> bool {
    request(RUNNING_ON_VALGRIND, 0) != 0
}

/// The answer goes to Valgrind's log.
pub fn monitor_command(command: &CStr) {
    request(MONITOR_COMMAND, command.as_ptr() as usize);
}

/// Callgrind begins to simulate all threads, with empty caches and counts of 0. It does nothing if
/// that has begun already.
pub fn start_simulating() {
    request(START_INSTRUMENTATION, 0);
}

pub fn stop_simulating() {
    request(STOP_INSTRUMENTATION, 0);
}

/// Once the settings tell whether the command has put this process under Callgrind.
pub fn set_simulated(is_simulated: bool) {
    MAY_BE_SIMULATED.store(is_simulated, Relaxed);
}

#[inline(always)]
pub fn may_be_simulated() -> bool {
    IS_SUPPORTED && MAY_BE_SIMULATED.load(Relaxed)
}

/// Stops the calling thread's counts, or lets them run again.
pub fn toggle_counting() {
    request(TOGGLE_COLLECT, 0);
}
