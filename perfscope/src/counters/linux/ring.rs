//! The perf ring buffer into which the kernel writes one thread's address samples.

use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, RawFd};
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use perf_event::SampleFlag;

use super::descriptor::{Descriptor, Fresh};
use super::numbers::Room;
use super::{build_with_or_without_guests, builder_for, failure_to_open};
use crate::counters::{HeadWatch, IN_KERNEL, Phase, RingRecord};
use crate::events::{Encoding, Failure};
use crate::sync::{Lock, fork_gate};

/// Of a call chain, this many frames are kept, from the innermost on.
const MOST_FRAMES: usize = 48;
/// A header, the address, the chain's length, its context marker and its frames.
const LONGEST_RECORD_WORDS: usize = 4 + MOST_FRAMES;

/// The sizes of a ring's data. Its pages are locked memory, of which the kernel by default allows
/// each user 129 pages for each CPU, and then `RLIMIT_MEMLOCK`. So only the first rings are large.
const LARGE_BYTES: usize = 64 << 10;
const SMALL_BYTES: usize = 16 << 10;
const LARGE_RINGS_PER_CPU: usize = 3;
/// Threads past this many at once, and 8 more for each CPU, are not sampled.
const MOST_RINGS: usize = 256;

/// Where `data_head` and `data_tail` stand in `perf_event_mmap_page`, in words.
const HEAD: usize = 128;
const TAIL: usize = 129;

const PERF_EVENT_IOC_SET_OUTPUT: libc::Ioctl = 0x2405;
const PERF_RECORD_MMAP: u32 = 1;
const PERF_RECORD_LOST: u32 = 2;
const PERF_RECORD_THROTTLE: u32 = 5;
const PERF_RECORD_SAMPLE: u32 = 9;
const CPU_MODE_MASK: u16 = 7;
const CPU_MODE_USER: u16 = 2;

static RINGS: AtomicUsize = AtomicUsize::new(0);

struct Mapping {
    start: NonNull<AtomicU64>,
    bytes: usize,
}

impl Mapping {
    fn new(bytes: usize, flags: libc::c_int, fd: RawFd) -> io::Result<Self> {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping, at an address of the kernel's choice, disturbs no other.
        let address = unsafe { libc::mmap(ptr::null_mut(), bytes, protection, flags, fd, 0) };
        let start = NonNull::new(address.cast()).filter(|_| address != libc::MAP_FAILED);
        Ok(Self { start: start.ok_or_else(io::Error::last_os_error)?, bytes })
    }

    fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is ours until `drop`. The kernel writes to it, hence the atomics.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.bytes / 8) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: it is our mapping, and nothing borrows it.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.bytes) };
    }
}

pub struct Ring {
    /// A forked child does not inherit it.
    buffer: ManuallyDrop<Mapping>,
    /// One for each core type. All write to the first one's buffer. The mapping keeps that event
    /// alive, so it goes on even if the program closes our descriptors.
    events: Vec<Descriptor>,
    phase: Lock<Phase>,
    /// The page of [`HeadWatch`], which the kernel zeroes in a forked child.
    link: Mapping,
    data_words: usize,
}

// SAFETY: the mappings belong to the process, and are only used through atomics.
unsafe impl Send for Ring {}
// SAFETY: as above.
unsafe impl Sync for Ring {}

fn open_event(encoding: &Encoding, period: u64) -> Result<Fresh, Failure> {
    let mut builder = builder_for(encoding);
    builder
        .sample_period(period)
        .sample(SampleFlag::IP | SampleFlag::CALLCHAIN)
        .exclude_callchain_kernel(true)
        .sample_max_stack(MOST_FRAMES as u16)
        .mmap(true)
        .enabled(true);
    let event = build_with_or_without_guests(&mut builder, |builder| builder.build());
    event.map(Fresh::new).map_err(failure_to_open)
}

impl Ring {
    /// Samples the calling thread. On a hybrid CPU, `encodings` has one for each core type.
    pub fn open(encodings: &[Encoding], phase: Phase) -> Result<Self, Failure> {
        // A child must not inherit a descriptor that is not yet on the list of those to close.
        let gate = fork_gate();
        let events = encodings.iter().map(|encoding| open_event(encoding, phase.kernel_period));
        let mut events = events.collect::<Result<Vec<Fresh>, _>>()?;
        // SAFETY: they have no preconditions.
        let [page, cpus] = [libc::_SC_PAGESIZE, libc::_SC_NPROCESSORS_ONLN]
            .map(|name| unsafe { libc::sysconf(name) }.max(1) as usize);
        let sizes = match RINGS.load(Relaxed) {
            rings if rings < LARGE_RINGS_PER_CPU * cpus => &[LARGE_BYTES, SMALL_BYTES][..],
            rings if rings < MOST_RINGS + 8 * cpus => &[SMALL_BYTES],
            _ => &[],
        };
        let map = |bytes: &usize| Self::map(&mut events[0], page, page.max(*bytes), phase).ok();
        let mut ring = sizes.iter().find_map(map).ok_or(Failure::NoRing)?;
        let first = events[0].counter().as_raw_fd();
        for other in &mut events[1..] {
            // SAFETY: the request takes a number, and only perf events know it.
            if unsafe { libc::ioctl(other.counter().as_raw_fd(), PERF_EVENT_IOC_SET_OUTPUT, first) }
                != 0
            {
                return Err(failure_to_open(io::Error::last_os_error()));
            }
        }
        let room = Room::make(Descriptor::count(&gate), events.len()).map_err(failure_to_open)?;
        let events = events.into_iter().map(|event| Descriptor::adopt(event, &room, &gate));
        ring.events = events.collect::<Result<_, _>>().map_err(failure_to_open)?;
        Ok(ring)
    }

    fn map(event: &mut Fresh, page: usize, data_bytes: usize, phase: Phase) -> io::Result<Self> {
        let buffer =
            Mapping::new(page + data_bytes, libc::MAP_SHARED, event.counter().as_raw_fd())?;
        // Check that the program has not closed the descriptor and reused its number. We would then
        // have mapped one of its files.
        if !event.is_still_ours() {
            return Err(io::Error::from_raw_os_error(libc::EBADF));
        }
        let link = Mapping::new(page, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1)?;
        // SAFETY: the page is ours.
        if unsafe { libc::madvise(link.start.as_ptr().cast(), page, libc::MADV_WIPEONFORK) } != 0 {
            return Err(io::Error::last_os_error());
        }
        HeadWatch::link(&link.words()[0], &buffer.words()[HEAD]);
        RINGS.fetch_add(1, Relaxed);
        let ring = Self {
            buffer: ManuallyDrop::new(buffer),
            events: Vec::new(),
            phase: Lock::new(phase),
            link,
            data_words: data_bytes / 8,
        };
        // The first touch of a page faults, and no scope should see that.
        std::hint::black_box(ring.filled_share());
        Ok(ring)
    }

    /// `None` in a forked child.
    fn buffer(&self) -> Option<&[AtomicU64]> {
        (self.link.words()[0].load(Relaxed) != 0).then(|| self.buffer.words())
    }

    /// # Safety
    /// The watch must not outlive the ring.
    pub unsafe fn watch(&self) -> HeadWatch {
        // SAFETY: `map` has linked the word, and the caller keeps both mappings.
        unsafe { HeadWatch::new(&self.link.words()[0]) }
    }

    /// How much of it waits to be drained, from 0 to 1.
    pub fn filled_share(&self) -> f64 {
        let waiting = |buffer: &[AtomicU64]| {
            buffer[HEAD].load(Relaxed).saturating_sub(buffer[TAIL].load(Relaxed))
        };
        self.buffer().map_or(0, waiting) as f64 / (8 * self.data_words) as f64
    }

    /// The head up to which it has been drained.
    pub fn drained_head(&self) -> u64 {
        self.buffer().map_or(0, |buffer| buffer[TAIL].load(Relaxed))
    }

    /// Whether there is anything to drain or to settle.
    pub fn needs_a_visit(&self) -> bool {
        let is_young = |phase: &Phase| phase.kernel_period != phase.period;
        self.filled_share() > 0.0 || self.phase.try_lock().is_some_and(|phase| is_young(&phase))
    }

    /// Whether the next sample may find no room.
    pub fn is_full(&self) -> bool {
        (1.0 - self.filled_share()) * (self.data_words as f64) < 2.0 * LONGEST_RECORD_WORDS as f64
    }

    /// Gives the kernel the real period, right after a [`drain`](Self::drain). That starts a new
    /// period, so it must be called at a time that does not depend on what the thread is doing.
    pub fn settle(&self) {
        let mut phase = self.phase.lock();
        let period = phase.period;
        if phase.kernel_period != period && self.events.iter().all(|event| event.set_period(period))
        {
            *phase = Phase::settled(period);
        }
    }

    /// Takes out all records, and gives the head up to which it read. One thread at a time.
    pub fn drain(&self, mut take: impl FnMut(RingRecord<'_>)) -> u64 {
        let Some(buffer) = self.buffer() else { return 0 };
        let data = &buffer[buffer.len() - self.data_words..];
        // ORDERING: the kernel publishes records by a release of the head.
        let (head, mut tail) = (buffer[HEAD].load(Acquire), buffer[TAIL].load(Relaxed));
        let mut phase = self.phase.lock();
        while tail < head {
            let word = |at: usize| data[((tail / 8) as usize + at) % data.len()].load(Relaxed);
            let [t0, t1, t2, t3, m0, m1, s0, s1] = word(0).to_ne_bytes();
            match u32::from_ne_bytes([t0, t1, t2, t3]) {
                PERF_RECORD_SAMPLE if phase.keeps_next() => {
                    let is_user = u16::from_ne_bytes([m0, m1]) & CPU_MODE_MASK == CPU_MODE_USER;
                    // After its context marker, the chain has the sampled user address and then
                    // return addresses. Subtracting 1 from a return address gives an address within
                    // the call instruction.
                    let frames = (word(2) as usize).saturating_sub(1).min(MOST_FRAMES);
                    let chain = (0..frames).map(|at| word(4 + at).wrapping_sub(u64::from(at > 0)));
                    let first = if is_user { word(1) } else { IN_KERNEL };
                    let mut addresses = [first; 1 + MOST_FRAMES];
                    let callers = addresses[1..].iter_mut().zip(chain.skip(usize::from(is_user)));
                    let length = 1 + callers.map(|(slot, address)| *slot = address).count();
                    take(RingRecord::Sample(&addresses[..length]));
                }
                PERF_RECORD_LOST => take(RingRecord::Lost(phase.kept_of(word(2)))),
                PERF_RECORD_MMAP => {
                    take(RingRecord::Mapped(word(2)..word(2).saturating_add(word(3))))
                }
                PERF_RECORD_THROTTLE => take(RingRecord::Throttled),
                _ => {}
            }
            tail += u64::from(u16::from_ne_bytes([s0, s1])).max(8);
        }
        // ORDERING: the kernel may write over the records only after they were read.
        buffer[TAIL].store(head, Release);
        head
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // In a forked child, the program may have mapped something of its own at those addresses.
        if self.buffer().is_some() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.buffer) };
        }
        RINGS.fetch_sub(1, Relaxed);
    }
}
