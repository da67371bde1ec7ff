//! What was measured: by scope, by call path and by thread.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Histogram, metric};

/// An estimate is uncertain when an end of its range is further from it than this.
const QUOTABLE_ERROR: f64 = 0.25;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ScopeRecord {
    pub name: String,
    pub calls: u64,
    #[serde(default)]
    pub items: u64,
    pub metrics: BTreeMap<String, Metric>,
    /// For a `by` row, the name of the summed row.
    #[serde(default, skip_serializing_if = "is_default")]
    pub part_of: Option<String>,
    /// Calls that had not ended. Totals hold what they had used so far.
    #[serde(default, skip_serializing_if = "is_default")]
    pub open: u64,
    /// Calls that were ended with the scope around them, as their guard outlived it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cut_short: u64,
    /// The mean call is shorter than the cost of recording one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub too_short: bool,
    #[serde(flatten)]
    pub futures: Option<Futures>,
}

impl ScopeRecord {
    pub fn total(&self, metric: &str) -> Option<u64> {
        Some(self.metrics.get(metric)?.total)
    }

    pub fn per_call(&self, metric: &str) -> Option<f64> {
        let total = self.total(metric)?;
        (self.calls > 0).then(|| total as f64 / self.calls as f64)
    }

    /// The share of the scope's time in which its thread slept or was descheduled.
    pub fn off_cpu_share(&self) -> Option<f64> {
        let time = self.total(metric::TIME).filter(|&ns| ns > 0)?;
        Some(time.saturating_sub(self.total(metric::CPU_TIME)?) as f64 / time as f64)
    }
}

/// What only an async scope has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Futures {
    pub polls: u64,
    /// Dropped after the first poll and before the last.
    pub cancelled: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    pub total: u64,
    #[serde(rename = "self")]
    pub own: u64,
    pub low: u64,
    pub high: u64,
    #[serde(default)]
    pub self_low: u64,
    #[serde(default)]
    pub self_high: u64,
    #[serde(default)]
    pub uncertain: bool,
    pub samples: u64,
    /// These four are absent when no call was seen whole.
    #[serde(default, skip_serializing_if = "is_default")]
    pub min: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub p50: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub p99: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub max: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub histogram: Histogram,
}

impl Metric {
    /// Sets the fields that follow from the others.
    pub fn derive(&mut self) {
        self.uncertain = self.relative_error() > QUOTABLE_ERROR;
        [self.p50, self.p99] = self.quantiles([0.5, 0.99]);
    }

    /// Bucket values can lie past the exact extremes, so they are held to them.
    pub fn quantiles<const N: usize>(&self, quantiles: [f64; N]) -> [Option<u64>; N] {
        self.histogram.quantiles(quantiles).map(|value| Some(value?.max(self.min?).min(self.max?)))
    }

    /// How far the further end of the range is from `total`, as a share of it.
    pub fn relative_error(&self) -> f64 {
        let error = self.total.saturating_sub(self.low).max(self.high.saturating_sub(self.total));
        if error == 0 { 0.0 } else { error as f64 / self.total as f64 }
    }
}

/// One call path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TreeNode {
    pub name: String,
    /// An index into the tree. Absent at the top.
    pub parent: Option<usize>,
    /// The scope is already open further up, so this node holds only its self cost.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recursive: bool,
    pub calls: u64,
    pub metrics: BTreeMap<String, Share>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    pub total: u64,
    #[serde(rename = "self")]
    pub own: u64,
    pub low: u64,
    pub high: u64,
}

/// One live thread, or all ended threads of one name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadRecord {
    pub name: String,
    /// The kernel's id, for a thread that was still alive.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tid: Option<u64>,
    pub count: u64,
    /// From the thread's first scope on, inside scopes or not, with our own cost.
    pub totals: BTreeMap<String, u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub scopes: BTreeMap<String, ThreadScope>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadScope {
    pub calls: u64,
    pub time: u64,
}
