//! Processes, as `/proc` describes them.

use std::fmt;

use super::read;

/// Names one process among all that ever run, on any host. Every copy of this library finds the
/// same value for it, so the hash must stay the same in every release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity(u64);

// The fields of `/proc/PID/stat`, numbered as in `man proc_pid_stat`.
const PARENT: usize = 4;
const FLAGS: usize = 9;
const THREADS: usize = 20;
const STARTED: usize = 22;
const STACK: usize = 28;

fn stat_field(pid: u32, number: usize) -> Option<u64> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The program's name is the second field. It stands in brackets, and may hold anything.
    String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(number - 3)?.parse().ok()
}

impl Identity {
    /// `None` if there is no such process, or no `/proc`.
    pub fn of(pid: u32) -> Option<Self> {
        let (started, boot) = (stat_field(pid, STARTED)?, read("/proc/sys/kernel/random/boot_id")?);
        let namespace = std::fs::read_link("/proc/thread-self/ns/pid").unwrap_or_default();
        let text = format!("{boot} {} {pid} {started}", namespace.display());
        let fnv_1a = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        Some(Self(text.bytes().fold(0xcbf2_9ce4_8422_2325, fnv_1a)))
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

fn parent(pid: u32) -> Option<u32> {
    stat_field(pid, PARENT)?.try_into().ok()
}

/// This process's parent, then that one's, and so on.
pub fn ancestors() -> impl Iterator<Item = u32> {
    std::iter::successors(parent(std::process::id()), |&pid| parent(pid))
}

/// The process that started this program: this one, or one that it comes from by `fork` alone.
pub fn first_of_program() -> u32 {
    const PF_FORKNOEXEC: u64 = 0x40;
    let forked_from = |&pid: &u32| {
        stat_field(pid, FLAGS).filter(|flags| flags & PF_FORKNOEXEC != 0)?;
        // An orphan's parent is some other program, whose stack is elsewhere.
        parent(pid).filter(|&parent| stat_field(parent, STACK) == stat_field(pid, STACK))
    };
    std::iter::successors(Some(std::process::id()), forked_from).last().unwrap_or_default()
}

/// The number of threads in this process. A main thread that has ended still counts.
pub fn thread_count() -> Option<usize> {
    stat_field(std::process::id(), THREADS)?.try_into().ok()
}

/// How often a thread of this process has moved between CPUs, where the kernel tells.
pub fn migrations_of(tid: u64) -> Option<u64> {
    let sched = read(format!("/proc/self/task/{tid}/sched"))?;
    // It starts with the thread's name. Our own threads' moves are not the program's.
    if sched.starts_with("perfscope/") {
        return Some(0);
    }
    super::field(&sched, "se.nr_migrations")?.parse().ok()
}

pub fn migrations_of_live_threads() -> Option<u64> {
    let tids = super::names_in(std::path::Path::new("/proc/self/task"));
    tids.iter().filter_map(|tid| migrations_of(tid.parse().ok()?)).reduce(|sum, count| sum + count)
}

/// In bytes. `getrusage` would give that of the program that started this one, if that was larger.
pub fn peak_resident_memory() -> Option<u64> {
    let status = read("/proc/thread-self/status")?;
    Some(super::field(&status, "VmHWM")?.strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}
