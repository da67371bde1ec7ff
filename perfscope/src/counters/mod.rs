//! The kernel's side: which events count here, and reading them for one thread.

#[cfg_attr(perf, path = "linux/mod.rs")]
#[cfg_attr(not(perf), path = "unsupported.rs")]
mod kernel;
mod layout;
mod packing;
mod plan;
mod probe;
mod thread;
mod trials;
#[cfg_attr(unix, path = "usage/unix.rs")]
#[cfg_attr(not(unix), path = "usage/other.rs")]
pub mod usage;

pub use kernel::Group;
pub use layout::{CPU_NS, Delta, HEADER, Lane, Layout, Part};
pub use plan::Plan;
pub use probe::probe;
pub use thread::{Access, Counters};

/// One thread's counters. A reading is [`Layout::words`] words.
pub trait Source: Send + Sync {
    /// On the counted thread, before the measured code. Hardware is read last.
    fn read_before(&self, reading: &mut [u64]);

    /// On the counted thread, after the measured code. Hardware is read first.
    fn read_after(&self, reading: &mut [u64]);

    /// From any thread, while the counted one lives.
    fn read_from_afar(&self, reading: &mut [u64]);
}

/// Must come before the first counter is opened, and not under the fork gate.
pub fn prepare_for_forks() {
    kernel::prepare_for_forks();
}
