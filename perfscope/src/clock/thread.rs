//! The CPU time of a thread.

/// It can be read from any thread, while its own lives.
#[cfg(posix)]
#[derive(Clone, Copy)]
pub struct ThreadCpuClock(pub libc::clockid_t);

#[cfg(posix)]
impl ThreadCpuClock {
    #[cfg(target_os = "linux")]
    pub fn current() -> Option<Self> {
        let mut clock = 0;
        // SAFETY: it asks about the calling thread, and `clock` is writable.
        (unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) } == 0)
            .then_some(Self(clock))
    }

    /// 0 if that is unknown.
    pub fn ns(self) -> u64 {
        read_ns(self.0)
    }
}

/// 0 if the clock cannot be read.
#[cfg(posix)]
#[inline]
pub(super) fn read_ns(clock: libc::clockid_t) -> u64 {
    // SAFETY: all zeros is a valid `timespec`, and the call writes nothing else.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(clock, &mut time);
        time
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Of the calling thread, or 0 if that is unknown.
pub fn thread_cpu_ns() -> u64 {
    #[cfg(posix)]
    return ThreadCpuClock(libc::CLOCK_THREAD_CPUTIME_ID).ns();
    #[cfg(not(posix))]
    0
}
