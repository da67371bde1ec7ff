//! The kernel's side: which events count here, and reading them for one thread.

mod groups;
mod head_watch;
#[cfg_attr(perf, path = "linux/mod.rs")]
#[cfg_attr(not(perf), path = "unsupported.rs")]
mod kernel;
mod layout;
mod lines;
mod order;
mod packing;
mod phase;
mod plan;
mod probe;
mod simulated;
mod thread;
mod trials;
#[cfg_attr(posix, path = "usage/unix.rs")]
#[cfg_attr(not(posix), path = "usage/other.rs")]
pub mod usage;

use std::sync::Arc;

pub use head_watch::HeadWatch;
#[cfg(perf)]
pub use kernel::build_with_or_without_guests;
pub use kernel::{Group, Ring, descriptor_range};
pub use layout::{CPU_NS, Counter, Delta, HEADER, Layout, Part};
pub use lines::{IN_KERNEL, LinesPlan, RingRecord};
pub use phase::Phase;
pub use plan::Plan;
pub use probe::probe;
pub use simulated::{EventCounts, SimulatedCounts};
pub use thread::{Access, Counters};

/// How a [`Group`] is opened.
#[derive(Clone, Copy, Debug, Default)]
pub struct Opening {
    /// Map its pages, if that can be done.
    pub user_reads: bool,
    /// Pin the group. The kernel schedules CPU-wide events first, and they could otherwise keep it
    /// off the PMU for good.
    pub is_pinned: bool,
}

/// One thread's counters. A reading is `Layout::words` words.
pub trait Source: Send + Sync {
    /// On the counted thread, before the measured code. Hardware is read last.
    fn read_before(&self, reading: &mut [u64]);

    /// On the counted thread, after the measured code. Hardware is read first.
    fn read_after(&self, reading: &mut [u64]);

    /// From any thread, while the counted one lives.
    fn read_from_afar(&self, reading: &mut [u64]);

    /// The counted thread's CPU time, from any thread. It is 0 if that is unknown.
    fn cpu_ns(&self) -> u64;

    /// The counted thread's context switches, from any thread.
    fn switches(&self) -> Option<Switches>;

    /// Runs `work` once for each hardware group, with the PMU left to that group.
    fn with_each_group_alone(&self, work: &mut dyn FnMut(usize)) {
        work(0);
    }

    fn simulated(self: Arc<Self>) -> Option<Arc<SimulatedCounts>> {
        None
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Switches {
    /// The thread blocked, as on a lock, in a sleep or for input.
    pub voluntary: u64,
    /// The kernel gave the CPU to another thread.
    pub involuntary: u64,
}

/// Must come before the first counter is opened, and not under the fork gate.
pub fn prepare_for_forks() {
    kernel::prepare_for_forks();
}
