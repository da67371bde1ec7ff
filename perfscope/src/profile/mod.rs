//! A profile as plain data. The manual describes each field of the saved form.

mod addresses;
mod event;
mod histogram;
mod interval;
mod json;
mod kept;
mod run;
mod scope;
pub mod sum;

use serde::{Deserialize, Serialize};

pub use addresses::{
    AddressSamples, Interner, Location, Module, ScopePath, SourceFrame, Stack, Symbols,
};
pub use event::{EventRecord, PmuShare, Ratio, RatioUnit, Status, Term};
pub use histogram::Histogram;
pub use interval::{INTERVALS_SUFFIX, Interval, Origin, intervals_beside};
pub use json::{first_json_value, to_json};
pub use run::{CallCost, Host, Overhead, Program, Run};
pub use scope::{
    Futures, Metric, ScopeRecord, Share, SlowCall, ThreadRecord, ThreadScope, TreeNode,
};

/// The version of the saved format that this release writes.
pub const FORMAT: u32 = 1;

/// The source of the events that come from Callgrind.
pub const SIMULATED: &str = "simulated";

/// The names of the metrics that are not events of the user's choice.
pub mod metric {
    pub const TIME: &str = "time";
    pub const CPU_TIME: &str = "task-clock";
    /// The part of the off-CPU time in which the thread had blocked. In the rest it waited for a CPU.
    pub const BLOCKED: &str = "blocked";
    pub const LATENCY: &str = "latency";
    pub const ALLOCS: &str = "allocs";
    pub const ALLOC_BYTES: &str = "alloc-bytes";
    pub const FREED_BYTES: &str = "freed-bytes";
    /// `alloc-bytes` less `freed-bytes`, or 0 where more was freed.
    pub const KEPT_BYTES: &str = "kept-bytes";
    pub const CYCLES: &str = "cycles";
    pub const INSTRUCTIONS: &str = "instructions";
    pub const L1D_MISSES: &str = "l1d-misses";
    pub const CACHE_MISSES: &str = "cache-misses";
    pub const BRANCHES: &str = "branches";
    pub const BRANCH_MISSES: &str = "branch-misses";
    pub const PAGE_FAULTS: &str = "page-faults";

    /// The events that a simulated run can have.
    pub const SIMULABLE: [&str; 5] =
        [INSTRUCTIONS, L1D_MISSES, CACHE_MISSES, BRANCHES, BRANCH_MISSES];

    /// What the allocator counts.
    pub const ALLOCATED: [&str; 3] = [ALLOCS, ALLOC_BYTES, FREED_BYTES];

    pub fn is_from_allocator(name: &str) -> bool {
        ALLOCATED.contains(&name) || name == KEPT_BYTES
    }

    /// Whether the metric's unit is the nanosecond.
    pub fn is_duration(name: &str) -> bool {
        [TIME, CPU_TIME, BLOCKED, LATENCY].contains(&name)
    }
}

/// The ratios of top-down level 1.
pub mod top_down {
    pub const SHARES: [&str; 4] =
        ["retiring", "bad-speculation", "frontend-bound", "backend-bound"];
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Data {
    pub format: u32,
    pub run: Run,
    #[serde(default)]
    pub program: Program,
    #[serde(default)]
    pub machine: Host,
    pub events: Vec<EventRecord>,
    #[serde(default)]
    pub ratios: Vec<Ratio>,
    #[serde(default)]
    pub overhead: Overhead,
    pub scopes: Vec<ScopeRecord>,
    /// Parents stand before their children.
    #[serde(default)]
    pub tree: Vec<TreeNode>,
    #[serde(default)]
    pub threads: Vec<ThreadRecord>,
    /// With `PERFSCOPE_LINES`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address_samples: Option<AddressSamples>,
    /// Limits that were reached, and other facts that qualify the figures.
    #[serde(default)]
    pub notes: Vec<String>,
}

impl Data {
    pub fn scope(&self, name: &str) -> Option<&ScopeRecord> {
        self.scopes.iter().find(|scope| scope.name == name)
    }

    pub fn event(&self, name: &str) -> Option<&EventRecord> {
        self.events.iter().find(|event| event.name == name)
    }

    pub fn is_simulated(&self) -> bool {
        self.machine.simulator.is_some()
    }

    /// Whether the user named the events.
    pub fn has_chosen_events(&self) -> bool {
        let named =
            self.run.settings.get("PERFSCOPE_EVENTS").map(|list| list.trim().to_lowercase());
        named.is_some_and(|list| !["default", "none"].contains(&&*list))
    }

    /// What a call's length is given in. A simulated run has no time.
    pub fn main_metric(&self) -> &'static str {
        if self.is_simulated() { metric::INSTRUCTIONS } else { metric::TIME }
    }

    /// The scopes whose figures add up: `by` rows repeat a part of their summed row.
    pub fn whole_scopes(&self) -> impl Iterator<Item = &ScopeRecord> {
        self.scopes.iter().filter(|scope| scope.part_of.is_none())
    }
}
