//! Counter descriptors: few, far from the program's own, and closed in a forked child.

use std::io;
use std::ops::RangeInclusive;
use std::os::fd::{AsRawFd, IntoRawFd, RawFd};
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering::Relaxed};

use perf_event::Counter;

use super::numbers::Room;
use crate::helper;
use crate::sync::{ChildHook, ForkGate, Lock, fork_gate, push_shared};

const PERF_EVENT_IOC_ENABLE: libc::Ioctl = 0x2400;
const PERF_EVENT_IOC_DISABLE: libc::Ioctl = 0x2401;
const PERF_EVENT_IOC_PERIOD: libc::Ioctl = 0x4008_2404;
const PERF_EVENT_IOC_ID: libc::Ioctl = 0x8008_2407_u32 as libc::Ioctl;

/// Only used under the fork gate.
static OPEN: Lock<Vec<(RawFd, u64)>> = Lock::new(Vec::new());
static FORKS: AtomicU32 = AtomicU32::new(0);
static LOWEST: AtomicI32 = AtomicI32::new(i32::MAX);
static HIGHEST: AtomicI32 = AtomicI32::new(0);

/// The numbers that our counters have had in the program's table, if there were any.
pub fn descriptor_range() -> Option<RangeInclusive<RawFd>> {
    Some(LOWEST.load(Relaxed)..=HIGHEST.load(Relaxed)).filter(|range| !range.is_empty())
}

pub fn prepare_for_forks() {
    extern "C" fn close_inherited() {
        FORKS.fetch_add(1, Relaxed);
        // A child may only close these descriptors. Any other request would act on the parent's
        // counter.
        OPEN.lock().drain(..).for_each(|(fd, id)| close_if_ours(fd, id));
    }
    static HOOK: ChildHook = ChildHook::new(close_inherited);
    HOOK.install();
}

/// The kernel's number for the counter at `fd`, if there is one.
#[inline]
fn id_of(fd: RawFd) -> Option<u64> {
    let mut id = 0_u64;
    // SAFETY: the request writes eight bytes, and only counters know it.
    (unsafe { libc::ioctl(fd, PERF_EVENT_IOC_ID, &raw mut id) } == 0).then_some(id)
}

fn close_if_ours(fd: RawFd, id: u64) {
    if id_of(fd) == Some(id) {
        // SAFETY: it is our counter, and the caller has given up the number.
        unsafe { libc::close(fd) };
    }
}

/// A counter that still has the number which the kernel gave it: the lowest that was free.
pub struct Fresh(Option<Counter>);

impl Fresh {
    pub fn new(counter: Counter) -> Self {
        Self(Some(counter))
    }

    pub fn counter(&mut self) -> &mut Counter {
        self.0.as_mut().expect("only `drop` takes it")
    }

    /// False if the program has closed its number.
    pub fn is_still_ours(&mut self) -> bool {
        id_of(self.counter().as_raw_fd()) == Some(self.counter().id())
    }
}

impl Drop for Fresh {
    fn drop(&mut self) {
        if let Some(counter) = self.0.take() {
            let id = counter.id();
            close_if_ours(counter.into_raw_fd(), id);
        }
    }
}

pub struct Descriptor {
    fd: RawFd,
    id: u64,
    forks: u32,
}

impl Descriptor {
    /// How many are open.
    pub fn count(_: &ForkGate) -> usize {
        OPEN.lock().len()
    }

    /// Moves the counter to a number in `room`.
    pub fn adopt(mut low: Fresh, room: &Room, _: &ForkGate) -> io::Result<Self> {
        let (low_fd, id) = (low.counter().as_raw_fd(), low.counter().id());
        // SAFETY: it touches no memory, and changes nothing at the old number.
        let fd = unsafe { libc::fcntl(low_fd, libc::F_DUPFD_CLOEXEC, room.lowest) };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        if id_of(fd) != Some(id) {
            // SAFETY: the program had reused the low number, and this is our copy of its file.
            unsafe { libc::close(fd) };
            return Err(io::Error::from_raw_os_error(libc::EBADF));
        }
        if !helper::is_current() {
            LOWEST.fetch_min(fd, Relaxed);
            HIGHEST.fetch_max(fd, Relaxed);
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

    /// Whether it could.
    pub fn set_period(&self, period: u64) -> bool {
        // SAFETY: it is our event, and the request reads eight bytes.
        self.get().is_some_and(
            |fd| unsafe { libc::ioctl(fd, PERF_EVENT_IOC_PERIOD, &raw const period) } == 0,
        )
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
        close_if_ours(self.fd, self.id);
    }
}
