//! The conditions of a run: what is needed to repeat it, and to judge it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::scope::is_default;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub id: String,
    pub pids: Vec<u32>,
    /// A random id for each process, new at each `reset`, so that no merge counts one twice.
    pub processes: Vec<String>,
    /// Names the system's process. Profiles that share it, and differ in `copy`, are from two copies
    /// of this library in one process, such as two plugins.
    pub os_process: Option<String>,
    pub copy: Option<String>,
    /// The name of the `.json` path that was given, if another profile of this run has that path.
    pub beside: Option<String>,
    /// The tests that these processes ran, where the runner tells.
    pub tests: Vec<String>,
    pub started_unix_ms: u64,
    /// From the first scope, or the last `reset`. So are the figures below. A simulated run has none
    /// of them, and this one is then 0 in memory and left out of the file.
    #[serde(skip_serializing_if = "is_default")]
    pub elapsed_ns: u64,
    pub user_ns: Option<u64>,
    pub system_ns: Option<u64>,
    pub voluntary_switches: Option<u64>,
    pub involuntary_switches: Option<u64>,
    pub migrations: Option<u64>,
    /// The most that was resident at once since the program began. Of several processes, the largest.
    #[serde(skip_serializing_if = "is_default")]
    pub peak_rss_bytes: Option<u64>,
    /// `exit`, `panic`, `SIGINT`, `SIGTERM`, or while the program runs on, `snapshot` or `interval`.
    pub ended_by: String,
    pub threads: u64,
    pub threads_with_counters: u64,
    pub sampling: String,
    /// `read`, `rdpmc`, `mrs`, `getrusage`, `simulated` or `none`.
    pub read_path: String,
    /// One reading of all counters, for each path that was tried.
    pub read_cost_ns: BTreeMap<String, f64>,
    pub clock: String,
    /// The `PERFSCOPE*` variables that we know. No others are stored.
    pub settings: BTreeMap<String, String>,
}

impl Run {
    pub fn cpu_ns(&self) -> Option<u64> {
        Some(self.user_ns?.saturating_add(self.system_ns?))
    }

    pub fn context_switches(&self) -> Option<u64> {
        Some(self.voluntary_switches?.saturating_add(self.involuntary_switches?))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Program {
    pub name: String,
    /// The shared library that holds the scopes, if any. The rest then describes that.
    pub library: Option<String>,
    pub build_id: Option<String>,
    /// `debug` or `release`.
    pub profile: String,
    pub opt_level: String,
    pub target: String,
    pub perfscope: String,
}

impl Program {
    /// With the library, where there is one.
    pub fn full_name(&self) -> String {
        self.library
            .as_ref()
            .map_or(self.name.clone(), |library| format!("{} with {library}", self.name))
    }

    pub fn is_debug(&self) -> bool {
        self.profile == "debug" || self.opt_level == "0"
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Host {
    pub os: String,
    pub arch: String,
    pub kernel: Option<String>,
    pub cpu_model: Option<String>,
    pub cpuid: Option<String>,
    pub cpus: Option<u64>,
    pub threads_per_core: Option<u64>,
    pub sockets: Option<u64>,
    /// Each core PMU with its CPUs. A hybrid CPU has several.
    pub core_pmus: BTreeMap<String, Option<String>>,
    pub hypervisor: Option<String>,
    pub container: Option<String>,
    pub perf_event_paranoid: Option<i32>,
    pub nmi_watchdog: Option<bool>,
    pub governor: Option<String>,
    pub affinity: Option<String>,
    /// In CPUs. Absent without a quota.
    pub cgroup_cpu_quota: Option<f64>,
    /// Over the minute before the run.
    pub load_average: Option<f64>,
    /// In a simulated run, Valgrind's version and the caches that it simulates.
    #[serde(skip_serializing_if = "is_default")]
    pub simulator: Option<String>,
}

/// What recording cost.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overhead {
    /// CPU time that was measured. The scopes' figures do not hold it.
    #[serde(skip_serializing_if = "is_default")]
    pub total_ns: u64,
    /// What counting calls and allocations takes on top of that, at most. The CPU overlaps it with
    /// the program's own work, so it is not subtracted. Absent where `total_ns` holds all that was
    /// known.
    pub hot_path_ns: Option<u64>,
    pub per_call: BTreeMap<String, CallCost>,
}

impl Overhead {
    /// The least and the most CPU time that recording took. Profiles of some releases have only the least.
    pub fn range_ns(&self) -> Option<(u64, Option<u64>)> {
        let high = self.hot_path_ns.map(|ns| ns.saturating_add(self.total_ns));
        (self.total_ns > 0).then_some((self.total_ns, high))
    }
}

/// What one call costs in one metric.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallCost {
    /// The part that falls within the scope's own measurement.
    pub inside: f64,
    /// All that a call adds to its parent when counters are not read. Reads are measured.
    pub in_parent: f64,
}
