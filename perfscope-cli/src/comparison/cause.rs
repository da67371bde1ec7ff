//! The kinds of reason for a change.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// It blocked for longer, or the profiles do not tell what it waited for.
    Waiting,
    /// It could have run, but other threads had the CPUs.
    CpuContention,
    Instructions,
    Allocations,
    Ipc,
    /// Simulated cache misses moved. With real counters, misses show as `Ipc`.
    CacheMisses,
    /// Simulated branch misses moved.
    BranchMisses,
    /// CPU time moved, and user-space cycles did not.
    KernelOrClock,
    /// CPU time moved, and no counter tells why.
    CpuTime,
}
