//! The page through which a thread reads one of its counters with no system call.

use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, AtomicUsize, compiler_fence};

use super::cpu;
use super::descriptor::Descriptor;

const CAP_USER_RDPMC: u64 = 1 << 2;
/// A quarter of the kernel's default allowance, which all of a user's processes share.
const PAGES_PER_CPU: usize = 32;

static MAPPED: AtomicUsize = AtomicUsize::new(0);

/// The start of `perf_event_mmap_page`, as atomics because the kernel rewrites it under us.
#[repr(C)]
struct Control {
    _versions: [u32; 2],
    lock: AtomicU32,
    index: AtomicU32,
    offset: AtomicU64,
    time_enabled: AtomicU64,
    time_running: AtomicU64,
    capabilities: AtomicU64,
    pmc_width: AtomicU16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub count: u64,
    pub time_enabled: u64,
    pub time_running: u64,
}

impl Control {
    /// `None` while the counter is off the PMU, or the kernel forbids reading it.
    #[inline]
    fn read(&self) -> Option<Value> {
        loop {
            // ORDERING: the kernel writes the page on this CPU only, so only the compiler can reorder.
            let sequence = self.lock.load(Relaxed);
            compiler_fence(SeqCst);
            let register = self.index.load(Relaxed).checked_sub(1)?;
            if self.capabilities.load(Relaxed) & CAP_USER_RDPMC == 0 {
                return None;
            }
            // SAFETY: the page is mapped and names this register, so the kernel lets us read it.
            let raw = unsafe { cpu::read_counter(register) }?;
            let unused_bits = 64_u32.wrapping_sub(self.pmc_width.load(Relaxed).into());
            let signed = (raw as i64).wrapping_shl(unused_bits).wrapping_shr(unused_bits);
            let value = Value {
                count: self.offset.load(Relaxed).wrapping_add_signed(signed),
                time_enabled: self.time_enabled.load(Relaxed),
                time_running: self.time_running.load(Relaxed),
            };
            compiler_fence(SeqCst);
            if self.lock.load(Relaxed) == sequence {
                return Some(value);
            }
        }
    }
}

pub struct Page {
    control: NonNull<Control>,
    /// A forked child does not inherit the mapping. The kernel zeroes this word there, so it no
    /// longer equals `process`.
    witness: &'static AtomicU32,
    process: u32,
}

// SAFETY: the mapping belongs to the process, and is only read, through atomics.
unsafe impl Send for Page {}
// SAFETY: as above. Another thread's read would be wrong but harmless, and `Group` makes none.
unsafe impl Sync for Page {}

/// The kernel rounds lengths up to its page size.
fn map(
    protection: libc::c_int,
    flags: libc::c_int,
    fd: libc::c_int,
) -> Option<NonNull<libc::c_void>> {
    // SAFETY: a new mapping, at an address of the kernel's choice, disturbs no other.
    let address = unsafe { libc::mmap(ptr::null_mut(), 1, protection, flags, fd, 0) };
    NonNull::new(address).filter(|_| address != libc::MAP_FAILED)
}

/// A word that the kernel zeroes in every child, even of a fork that runs no hooks.
fn witness() -> Option<&'static AtomicU32> {
    static WITNESS: OnceLock<Option<&'static AtomicU32>> = OnceLock::new();
    *WITNESS.get_or_init(|| {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let page = map(libc::PROT_READ | libc::PROT_WRITE, flags, -1)?;
        // SAFETY: the page is ours, zeroed and aligned, and is never unmapped.
        unsafe {
            (libc::madvise(page.as_ptr(), 1, libc::MADV_WIPEONFORK) == 0)
                .then(|| page.cast().as_ref())
        }
    })
}

impl Page {
    /// Under the fork gate.
    pub fn map(counter: &Descriptor) -> Option<Self> {
        let (witness, process) = (witness()?, std::process::id());
        if witness.swap(process, Relaxed) != process {
            MAPPED.store(0, Relaxed);
        }
        // SAFETY: it has no preconditions.
        let cpus = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize;
        if MAPPED.load(Relaxed) >= PAGES_PER_CPU * cpus {
            return None;
        }
        let control = map(libc::PROT_READ, libc::MAP_SHARED, counter.get()?)?.cast();
        MAPPED.fetch_add(1, Relaxed);
        Some(Self { control, witness, process })
    }

    #[inline]
    fn control(&self) -> Option<&Control> {
        if self.witness.load(Relaxed) != self.process {
            return None;
        }
        // SAFETY: this is the process that mapped it, and only `drop` unmaps it.
        Some(unsafe { self.control.as_ref() })
    }

    #[inline]
    pub fn read(&self) -> Option<Value> {
        self.control()?.read()
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        if self.control().is_some() {
            // SAFETY: it is our mapping, and nothing borrows it.
            unsafe { libc::munmap(self.control.as_ptr().cast(), 1) };
            MAPPED.fetch_sub(1, Relaxed);
        }
    }
}
