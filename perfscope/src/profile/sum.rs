//! Adds up two records of one scope. The command's merging of whole profiles builds on it.

use std::collections::BTreeMap;

use super::scope::{Metric, ScopeRecord, SlowCall};

pub fn add(sum: &mut u64, value: u64) {
    *sum = sum.saturating_add(value);
}

fn combine(ours: Option<u64>, theirs: Option<u64>, how: fn(u64, u64) -> u64) -> Option<u64> {
    ours.into_iter().chain(theirs).reduce(how)
}

/// Adds up the metrics that both sides have. A metric that one side lacks is dropped, because its
/// sum is unknown.
pub fn absorb_metrics<M>(
    ours: &mut BTreeMap<String, M>,
    mut theirs: BTreeMap<String, M>,
    absorb: fn(&mut M, M),
) {
    ours.retain(|name, metric| theirs.remove(name).map(|other| absorb(metric, other)).is_some());
}

impl ScopeRecord {
    /// Leaves percentiles and `uncertain` to [`Metric::derive`].
    pub fn absorb(&mut self, other: Self) {
        add(&mut self.calls, other.calls);
        add(&mut self.items, other.items);
        add(&mut self.open, other.open);
        add(&mut self.cut_short, other.cut_short);
        self.too_short &= other.too_short;
        self.overlaps |= other.overlaps;
        self.parallel |= other.parallel;
        self.slowest.extend(other.slowest);
        SlowCall::keep_slowest(&mut self.slowest);
        if let Some(theirs) = other.futures {
            let ours = self.futures.get_or_insert_default();
            add(&mut ours.polls, theirs.polls);
            add(&mut ours.cancelled, theirs.cancelled);
        }
        absorb_metrics(&mut self.metrics, other.metrics, Metric::absorb);
    }
}

impl Metric {
    fn absorb(&mut self, other: Self) {
        add(&mut self.total, other.total);
        add(&mut self.own, other.own);
        // The ends add linearly, because an interval includes hard bounds as well as sampling
        // error.
        add(&mut self.low, other.low);
        add(&mut self.high, other.high);
        add(&mut self.self_low, other.self_low);
        add(&mut self.self_high, other.self_high);
        add(&mut self.samples, other.samples);
        self.min = combine(self.min, other.min, u64::min);
        self.max = combine(self.max, other.max, u64::max);
        self.histogram.add(&other.histogram);
    }
}
