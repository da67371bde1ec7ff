//! What was measured: by scope, by call path and by thread.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Histogram, metric};

/// An estimate is uncertain when an end of its range is further from it than this.
const QUOTABLE_ERROR: f64 = 0.25;

/// A self figure is not called uncertain if its error is below this share of the total.
const NEGLIGIBLE_SHARE: f64 = 0.01;

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ScopeRecord {
    pub name: String,
    pub calls: u64,
    #[serde(default)]
    pub items: u64,
    pub metrics: BTreeMap<String, Metric>,
    /// For a `by` row or a label's, the name of the summed row.
    #[serde(default, skip_serializing_if = "is_default")]
    pub part_of: Option<String>,
    /// The row is a label's, so its text is shown whole, and not shortened as a type's name is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_label: bool,
    /// Calls that had not ended. Totals hold what they had used so far.
    #[serde(default, skip_serializing_if = "is_default")]
    pub open: u64,
    /// Calls that were ended with the scope around them, as their guard outlived it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cut_short: u64,
    /// The mean call is shorter than the cost of recording one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub too_short: bool,
    /// The CPU overlaps its calls, so each adds less to the total than it takes from start to end.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overlaps: bool,
    /// Work from other threads or tasks was entered under it or its callees. That is in every metric
    /// but the totals of `time` and `blocked`, so its CPU time can exceed its time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parallel: bool,
    /// Up to `SlowCall::KEPT`, slowest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub slowest: Vec<SlowCall>,
    #[serde(flatten)]
    pub futures: Option<Futures>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SlowCall {
    /// For an async scope, its latency.
    pub time_ns: u64,
    /// From the start of the run.
    pub start_ns: u64,
    /// The name of the thread on which it ended.
    pub thread: String,
    pub note: Option<String>,
}

impl SlowCall {
    pub const KEPT: usize = 5;

    pub fn keep_slowest(calls: &mut Vec<Self>) {
        calls.sort_by_key(|call| (std::cmp::Reverse(call.time_ns), call.start_ns));
        calls.truncate(Self::KEPT);
    }
}

impl ScopeRecord {
    pub fn total(&self, metric: &str) -> Option<u64> {
        Some(self.metrics.get(metric)?.total)
    }

    /// The futures that have a latency: those that are neither pending nor cancelled.
    pub fn completed(&self) -> u64 {
        self.calls
            .saturating_sub(self.open)
            .saturating_sub(self.futures.map_or(0, |futures| futures.cancelled))
    }

    pub fn per_call(&self, metric: &str) -> Option<f64> {
        let total = self.total(metric)?;
        (self.calls > 0).then(|| total as f64 / self.calls as f64)
    }

    /// What its slowest calls are ranked by.
    pub fn length(&self) -> Option<&Metric> {
        self.metrics.get(metric::LATENCY).or(self.metrics.get(metric::TIME))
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
    #[serde(default)]
    pub self_uncertain: bool,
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
        self.self_uncertain = self.is_self_uncertain();
        [self.p50, self.p99] = self.quantiles([0.5, 0.99]);
    }

    /// Computes `self_uncertain`. Use this and not the field, which profiles from older releases
    /// lack.
    pub fn is_self_uncertain(&self) -> bool {
        let error =
            self.own.saturating_sub(self.self_low).max(self.self_high.saturating_sub(self.own))
                as f64;
        let has_range = (self.self_low..=self.self_high).contains(&self.own);
        has_range
            && error > QUOTABLE_ERROR * self.own as f64
            && error > NEGLIGIBLE_SHARE * self.total as f64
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
    /// The confidence interval of `own`. Profiles of some releases lack it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub self_range: Option<(u64, u64)>,
}

impl Share {
    pub fn of(metric: &Metric) -> Self {
        let &Metric { total, own, low, high, self_low, self_high, .. } = metric;
        Self { total, own, low, high, self_range: Some((self_low, self_high)) }
    }

    /// With no confidence interval of its own, the self figure is as far off as the total may be.
    pub fn as_metric(&self) -> Metric {
        let &Self { total, own, low, high, self_range } = self;
        let like_total = (
            own.saturating_sub(total.saturating_sub(low)),
            own.saturating_add(high.saturating_sub(total)),
        );
        let (self_low, self_high) = self_range.unwrap_or(like_total);
        let mut metric = Metric { total, own, low, high, self_low, self_high, ..Metric::default() };
        metric.derive();
        metric
    }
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
    #[serde(default, skip_serializing_if = "is_default")]
    pub time: Option<u64>,
    /// In place of `time`, in a simulated run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub instructions: Option<u64>,
}

impl ThreadScope {
    /// In the profile's [main metric](super::Data::main_metric).
    pub fn total(&self) -> Option<u64> {
        self.time.or(self.instructions)
    }
}
