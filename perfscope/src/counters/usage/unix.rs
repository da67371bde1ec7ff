//! What the system counts for every thread, with no descriptor and no permission.

use std::ffi::CStr;

use super::{HEADER, Switches};
use crate::clock::{ThreadCpuClock, thread_cpu_ns};
use crate::helper;
use crate::profile::Run;

/// One for each [`Usage`](crate::events::Usage).
pub const COUNTS: usize = 4;
/// Whether faults and switches are known for each thread.
pub const PER_THREAD: bool = cfg!(target_os = "linux");

/// The CPU that the calling thread is on, or any number if that is unknown.
#[inline]
pub fn current_cpu() -> usize {
    #[cfg(target_os = "linux")]
    // SAFETY: it has no preconditions.
    return unsafe { libc::sched_getcpu() } as usize;
    #[cfg(not(target_os = "linux"))]
    0
}

fn rusage(who: libc::c_int) -> Option<libc::rusage> {
    // SAFETY: all zeros is a valid `rusage`, and the call writes nothing else.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::getrusage(who, &mut usage) == 0).then_some(usage)
    }
}

/// Minor faults, major faults, voluntary switches and involuntary switches.
type Counts = [u64; 4];

/// Writes a group whose counts are in the order of [`Usage`](crate::events::Usage).
fn write(words: &mut [u64], usage: Option<Counts>) {
    let [minor, major, voluntary, involuntary] = usage.unwrap_or_default();
    words[0] = usage.is_some().into();
    words[HEADER..].copy_from_slice(&[minor + major, minor, major, voluntary + involuntary]);
}

/// The calling thread's faults and switches.
pub fn read(words: &mut [u64]) {
    write(words, own_counts());
}

fn own_counts() -> Option<Counts> {
    #[cfg(target_os = "linux")]
    let usage = rusage(libc::RUSAGE_THREAD);
    #[cfg(not(target_os = "linux"))]
    let usage: Option<libc::rusage> = None;
    let counts =
        |usage: libc::rusage| [usage.ru_minflt, usage.ru_majflt, usage.ru_nvcsw, usage.ru_nivcsw];
    usage.map(|usage| counts(usage).map(|count| count as u64))
}

/// The CPU time and switches of the whole process so far.
pub fn of_process() -> Run {
    let usage = rusage(libc::RUSAGE_SELF);
    let ns = |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1_000;
    Run {
        user_ns: usage.map(|usage| ns(usage.ru_utime)),
        system_ns: usage.map(|usage| ns(usage.ru_stime)),
        voluntary_switches: usage.map(|usage| usage.ru_nvcsw as u64),
        involuntary_switches: usage.map(|usage| usage.ru_nivcsw as u64),
        ..Run::default()
    }
}

/// A thread, as other threads can ask about it.
pub struct Thread {
    pthread: usize,
    id: Option<u64>,
    clock: Option<ThreadCpuClock>,
}

fn current_pthread() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

impl Thread {
    #[cfg(target_os = "linux")]
    pub fn current() -> Self {
        // SAFETY: it takes no argument, and cannot fail.
        let id = unsafe { libc::syscall(libc::SYS_gettid) };
        Self { pthread: current_pthread(), id: Some(id as u64), clock: ThreadCpuClock::current() }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn current() -> Self {
        Self { pthread: current_pthread(), id: None, clock: None }
    }

    pub fn id(&self) -> Option<u64> {
        self.id
    }

    /// From the system, as `std::thread::current` is not safe to call within an allocator.
    pub fn name_of_current() -> String {
        #[allow(unused_mut, reason = "only some systems write it")]
        let mut name = [0_u8; 64];
        #[cfg(any(target_os = "linux", target_vendor = "apple"))]
        // SAFETY: the buffer is as long as we say.
        unsafe {
            libc::pthread_getname_np(libc::pthread_self(), name.as_mut_ptr().cast(), name.len())
        };
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
        if name.is_empty() { "unnamed".into() } else { name.to_string_lossy().into_owned() }
    }

    pub fn cpu_ns(&self) -> u64 {
        if self.pthread == current_pthread() {
            thread_cpu_ns()
        } else {
            self.clock.map_or(0, ThreadCpuClock::ns)
        }
    }

    fn counts(&self) -> Option<Counts> {
        if self.pthread == current_pthread() {
            return own_counts();
        }
        self.id.and_then(|tid| helper::isolated(|| counts_from_proc(tid)))
    }

    pub fn read(&self, words: &mut [u64]) {
        write(words, self.counts());
    }

    pub fn switches(&self) -> Option<Switches> {
        self.counts().map(|[_, _, voluntary, involuntary]| Switches { voluntary, involuntary })
    }
}

fn counts_from_proc(tid: u64) -> Option<Counts> {
    let file = |name| std::fs::read(format!("/proc/self/task/{tid}/{name}")).ok();
    let (stat, status) = (file("stat")?, file("status")?);
    let (stat, status) = (String::from_utf8_lossy(&stat), String::from_utf8_lossy(&status));
    // The thread's name stands in brackets, and may hold anything.
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let field = |at: usize| fields.get(at)?.parse().ok();
    let line = |name| status.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
    Some([
        field(7)?,
        field(9)?,
        line("voluntary_ctxt_switches:")?,
        line("nonvoluntary_ctxt_switches:")?,
    ])
}
