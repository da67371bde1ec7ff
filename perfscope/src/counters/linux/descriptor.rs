//! Counter descriptors: few, far from the program's own, and closed in a forked child.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::sync::{ChildHook, ForkGate, Lock, fork_gate, push_shared};

const PERF_EVENT_IOC_ENABLE: libc::Ioctl = 0x2400;
const PERF_EVENT_IOC_DISABLE: libc::Ioctl = 0x2401;
const PERF_EVENT_IOC_ID: libc::Ioctl = 0x8008_2407_u32 as libc::Ioctl;
/// We take at most one in this many of the descriptors that the process may have.
const SHARE: usize = 4;
/// Above this we do not follow the limit, as the kernel's table grows with the highest number.
const HIGHEST_START: usize = 3072;

/// Only used under the fork gate.
static OPEN: Lock<Vec<(RawFd, u64)>> = Lock::new(Vec::new());
static FORKS: AtomicU32 = AtomicU32::new(0);

pub fn prepare_for_forks() {
    extern "C" fn close_inherited() {
        FORKS.fetch_add(1, Relaxed);
        for (fd, _) in OPEN.lock().drain(..).filter(|&(fd, id)| id_of(fd) == Some(id)) {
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

/// The kernel's number for the counter at `fd`, if there is one.
#[inline]
fn id_of(fd: RawFd) -> Option<u64> {
    let mut id = 0_u64;
    // SAFETY: the request writes eight bytes, and only counters know it.
    (unsafe { libc::ioctl(fd, PERF_EVENT_IOC_ID, &raw mut id) } == 0).then_some(id)
}

pub struct Descriptor {
    fd: RawFd,
    id: u64,
    forks: u32,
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
        let id = id_of(fd).ok_or_else(io::Error::last_os_error)?;
        let start = (limit() - limit() / SHARE).clamp(3, HIGHEST_START) as libc::c_int;
        // SAFETY: it duplicates a descriptor that we own.
        let fd = unsafe { libc::fcntl(low.as_raw_fd(), libc::F_DUPFD_CLOEXEC, start) };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        push_shared(&mut OPEN.lock(), (fd, id));
        Ok(Self { fd, id, forks: FORKS.load(Relaxed) })
    }

    /// Asks the kernel each time. A program that closes all descriptors may since have put a file
    /// of its own at this number, and a read would take its data.
    #[inline]
    pub fn get(&self) -> Option<RawFd> {
        (self.forks == FORKS.load(Relaxed) && id_of(self.fd) == Some(self.id)).then_some(self.fd)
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
        got as usize == size
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        let _gate = fork_gate();
        if self.forks != FORKS.load(Relaxed) {
            return;
        }
        let mut open = OPEN.lock();
        if let Some(position) = open.iter().rposition(|&(_, id)| id == self.id) {
            open.swap_remove(position);
        }
        if self.get().is_some() {
            // SAFETY: we own it, and nothing uses it after this.
            unsafe { libc::close(self.fd) };
        }
    }
}
