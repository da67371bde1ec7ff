//! Known amounts of work that cause no page fault.

use std::hint::black_box;
use std::time::Duration;

/// About 300 ns of arithmetic.
#[inline(never)]
pub fn compute() {
    let mut x = black_box(1_u64);
    for _ in 0..black_box(200) {
        x ^= x << 13;
        x ^= x >> 7;
        x ^= x << 17;
    }
    black_box(x);
}

/// Goes by the thread's CPU clock, so the amount is the same on a busy machine.
pub fn burn(cpu_time: Duration) {
    let now = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `time` is valid for writing.
        assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) }, 0);
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    };
    let end = now() + cpu_time;
    while now() < end {
        compute();
    }
}
