//! The conditions of a run: what is needed to repeat it, and to judge it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub id: String,
    pub pids: Vec<u32>,
    /// A random id for each process, new at each `reset`, so that no merge counts one twice.
    pub processes: Vec<String>,
    /// The tests that these processes ran, where the runner tells.
    pub tests: Vec<String>,
    pub started_unix_ms: u64,
    /// From the first scope, or the last `reset`. So are the figures below.
    pub elapsed_ns: u64,
    pub user_ns: Option<u64>,
    pub system_ns: Option<u64>,
    pub voluntary_switches: Option<u64>,
    pub involuntary_switches: Option<u64>,
    pub migrations: Option<u64>,
    /// `exit`, `panic`, `SIGINT`, `SIGTERM`, or while the program runs on, `snapshot` or `interval`.
    pub ended_by: String,
    pub threads: u64,
    pub threads_with_counters: u64,
    pub sampling: String,
    /// `read`, `rdpmc`, `mrs`, `getrusage` or `none`.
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
    pub build_id: Option<String>,
    /// `debug` or `release`.
    pub profile: String,
    pub opt_level: String,
    pub target: String,
    pub perfscope: String,
}

impl Program {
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
}

/// What recording cost. It is already subtracted from every scope.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overhead {
    /// A lower bound: it leaves out how timing disturbs the code around it.
    pub total_ns: u64,
    pub per_call: BTreeMap<String, CallCost>,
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
