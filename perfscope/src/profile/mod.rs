//! A profile as plain data. `docs/profile-format.md` describes each field.

mod event;
mod histogram;
mod interval;
mod json;
mod merge;
mod run;
mod scope;

use serde::{Deserialize, Serialize};

pub use event::{EventRecord, PmuShare, Ratio, RatioUnit, Status, Term};
pub use histogram::Histogram;
pub use interval::{INTERVALS_SUFFIX, Interval, Origin, intervals_beside};
pub use json::{first_json_value, to_json};
pub use run::{CallCost, Host, Overhead, Program, Run};
pub use scope::{Futures, Metric, ScopeRecord, Share, ThreadRecord, ThreadScope, TreeNode};

/// The version of the saved format that this release writes.
pub const FORMAT: u32 = 1;

/// The names of the metrics that are not events of the user's choice.
pub mod metric {
    pub const TIME: &str = "time";
    pub const CPU_TIME: &str = "task-clock";
    pub const LATENCY: &str = "latency";
    pub const ALLOCS: &str = "allocs";
    pub const ALLOC_BYTES: &str = "alloc-bytes";
    pub const CYCLES: &str = "cycles";
    pub const INSTRUCTIONS: &str = "instructions";
    pub const PAGE_FAULTS: &str = "page-faults";

    /// Whether the metric's unit is the nanosecond.
    pub fn is_duration(name: &str) -> bool {
        [TIME, CPU_TIME, LATENCY].contains(&name)
    }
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

    /// The scopes whose figures add up: `by` rows repeat a part of their summed row.
    pub fn whole_scopes(&self) -> impl Iterator<Item = &ScopeRecord> {
        self.scopes.iter().filter(|scope| scope.part_of.is_none())
    }
}
