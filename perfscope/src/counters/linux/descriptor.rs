//! Counter descriptors: few, far from the program's own, and closed in a forked child.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use crate::sync::{ChildHook, ForkGate, Lock, fork_gate};

const PERF_EVENT_IOC_ENABLE: libc::Ioctl = 0x2400;
const PERF_EVENT_IOC_DISABLE: libc::Ioctl = 0x2401;
/// We take at most one in this many of the descriptors that the process may have.
const SHARE: usize = 4;
/// Above this we do not follow the limit, as the kernel's table grows with the highest number.
const HIGHEST_START: usize = 3072;

/// Only used under the fork gate.
static OPEN: Lock<Vec<RawFd>> = Lock::new(Vec::new());
static FORKS: AtomicU32 = AtomicU32::new(0);

pub fn prepare_for_forks() {
    extern "C" fn close_inherited() {
        FORKS.fetch_add(1, Relaxed);
        for fd in OPEN.lock().drain(..) {
            // SAFETY: it is ours, and its `Descriptor` has just gone stale. Closing is all that a
            // child may do: an ioctl would act on the parent's counter.
            unsafe { libc::close(fd) };
        }
    }
    static HOOK: ChildHook = ChildHook::new(close_inherited);
    HOOK.install();
}

fn limit() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is writable.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    limit.rlim_cur as usize
}

pub struct Descriptor {
    fd: RawFd,
    forks: u32,
    /// The program closed it, so the number may now be a file of the program's.
    lost: AtomicBool,
}

impl Descriptor {
    pub fn check_budget(more: usize, _: &ForkGate) -> io::Result<()> {
        let within = OPEN.lock().len() + more <= limit() / SHARE;
        if within { Ok(()) } else { Err(io::Error::from_raw_os_error(libc::EMFILE)) }
    }

    /// Moves `fd` to a high number. That leaves 0 to 2 alone, and the low numbers that `select`
    /// needs, and that a program which closes all descriptors would open next.
    pub fn adopt(fd: RawFd, _: &ForkGate) -> io::Result<Self> {
        // SAFETY: the caller has just opened it, and gives it to us.
        let low = unsafe { OwnedFd::from_raw_fd(fd) };
        let start = (limit() - limit() / SHARE).clamp(3, HIGHEST_START) as libc::c_int;
        // SAFETY: it duplicates a descriptor that we own.
        let fd = unsafe { libc::fcntl(low.as_raw_fd(), libc::F_DUPFD_CLOEXEC, start) };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        OPEN.lock().push(fd);
        Ok(Self { fd, forks: FORKS.load(Relaxed), lost: AtomicBool::new(false) })
    }

    #[inline]
    pub fn get(&self) -> Option<RawFd> {
        (self.forks == FORKS.load(Relaxed) && !self.lost.load(Relaxed)).then_some(self.fd)
    }

    pub fn set_enabled(&self, enabled: bool) {
        let request = if enabled { PERF_EVENT_IOC_ENABLE } else { PERF_EVENT_IOC_DISABLE };
        if let Some(fd) = self.get() {
            // SAFETY: it is our counter, and these requests take no pointer.
            unsafe { libc::ioctl(fd, request, 0) };
        }
    }

    /// Whether it filled `words`.
    #[inline]
    pub fn read(&self, words: &mut [u64]) -> bool {
        let Some(fd) = self.get() else { return false };
        let size = size_of_val(words);
        // SAFETY: `words` is writable for `size` bytes. This is not libc's `read`, which is a
        // cancellation point and takes a longer way once the program has threads.
        let got = unsafe { libc::syscall(libc::SYS_read, fd, words.as_mut_ptr(), size) };
        let filled = got as usize == size;
        if !filled {
            self.lost.store(true, Relaxed);
        }
        filled
    }

    fn is_still_a_counter(&self) -> bool {
        const PERF_EVENT_IOC_ID: libc::Ioctl = 0x8008_2407_u32 as libc::Ioctl;
        let mut id = 0_u64;
        // SAFETY: the request writes eight bytes, and only counters know it.
        self.get().is_some_and(|fd| unsafe { libc::ioctl(fd, PERF_EVENT_IOC_ID, &raw mut id) } == 0)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        let _gate = fork_gate();
        if self.forks != FORKS.load(Relaxed) {
            return;
        }
        let mut open = OPEN.lock();
        if let Some(position) = open.iter().rposition(|&fd| fd == self.fd) {
            open.swap_remove(position);
        }
        if self.is_still_a_counter() {
            // SAFETY: we own it, and nothing uses it after this.
            unsafe { libc::close(self.fd) };
        }
    }
}
