//! What scopes are ranked by, and the whole that their self costs are shares of.

use std::cmp::Reverse;

use super::figure::{self, marked};
use super::format::{self, ABSENT};
use crate::profile::{Data, Metric, ScopeRecord, metric};

/// The process's CPU time: that of the scopes, that outside them, and our own. A simulated run has
/// the scopes' instructions instead, and a system with no CPU clock their elapsed time.
pub struct Whole {
    pub metric: &'static str,
    pub outside_ns: Option<f64>,
    /// The part of our cost that was measured, and is in no scope.
    pub overhead_ns: f64,
    /// `overhead_ns` plus the most that counting calls and allocations added to the scopes.
    most_overhead_ns: f64,
    pub total: f64,
}

impl Whole {
    pub fn of(data: &Data) -> Self {
        let own = |scope: &ScopeRecord, name| Some(scope.metrics.get(name)?.own as f64);
        let has_cpu = |scope| own(scope, metric::CPU_TIME).is_some();
        if !data.whole_scopes().any(has_cpu) {
            let metric = data.main_metric();
            let total = data.whole_scopes().filter_map(|scope| own(scope, metric)).sum();
            return Self {
                metric,
                outside_ns: None,
                overhead_ns: 0.0,
                most_overhead_ns: 0.0,
                total,
            };
        }
        // Time stands in for a scope's missing CPU time, unless that shows that it slept.
        let cpu_of = |scope| own(scope, metric::CPU_TIME).or_else(|| own(scope, metric::TIME));
        let inside: f64 = data.whole_scopes().filter_map(cpu_of).sum();
        let rest = data.run.cpu_ns().map(|ns| ns as f64 - inside);
        let rest =
            rest.filter(|&ns| ns >= 0.0 || data.whole_scopes().all(has_cpu)).map(|ns| ns.max(0.0));
        let (least, most) = data.overhead.range_ns().unwrap_or_default();
        let (overhead_ns, most_overhead_ns) = (least as f64, most.unwrap_or(least) as f64);
        let outside_ns = rest.map(|ns| (ns - overhead_ns).max(0.0));
        let measured: f64 =
            data.whole_scopes().filter_map(|scope| own(scope, metric::CPU_TIME)).sum();
        let total = data.run.cpu_ns().map_or(measured + overhead_ns, |ns| measured.max(ns as f64));
        Self { metric: metric::CPU_TIME, outside_ns, overhead_ns, most_overhead_ns, total }
    }

    /// Our share of the CPU time: from what was measured, to that plus the counting.
    pub fn overhead_share(&self) -> Option<String> {
        let [low, high] =
            [self.overhead_ns, self.most_overhead_ns].map(|ns| format::percent(self.share(ns)));
        (self.overhead_ns > 0.0).then(|| match low {
            _ if low == high => marked(true, low),
            _ if low.starts_with('<') => figure::below(high),
            _ => format::range(&low, &high),
        })
    }

    /// `self CPU`.
    pub fn header(&self) -> String {
        format!("self {}", figure::short_name(self.metric))
    }

    pub fn own(&self, scope: &ScopeRecord) -> u64 {
        scope.metrics.get(self.metric).map_or(0, |cost| cost.own)
    }

    pub fn costliest_first<'a>(
        &self,
        scopes: impl Iterator<Item = &'a ScopeRecord>,
    ) -> Vec<&'a ScopeRecord> {
        let mut scopes: Vec<_> = scopes.collect();
        scopes.sort_by_key(|scope| (Reverse(self.own(scope)), Reverse(scope.calls), &scope.name));
        scopes
    }

    pub fn share(&self, cost: f64) -> f64 {
        // The upper end of a confidence interval can pass the estimate of the whole.
        cost.min(self.total) / self.total
    }

    /// A self cost as an amount, and as a share. The share carries the confidence interval.
    pub fn cells(&self, cost: Option<&Metric>) -> [String; 2] {
        let Some(cost) = cost else { return [ABSENT; 2].map(String::from) };
        let (format, own) = (figure::format_of(self.metric), cost.own as f64);
        let (low, high) = (cost.self_low as f64, cost.self_high as f64);
        let percent = |cost| format::percent(self.share(cost));
        if low == high || !(low..=high).contains(&own) {
            return [format(own), percent(own)];
        }
        if cost.is_self_uncertain() && figure::has_only_upper_bound(low, high) {
            let amount = match figure::has_only_upper_bound(own, high) {
                true => figure::below(format(high)),
                false => marked(true, format(own)),
            };
            return [amount, figure::below(percent(high))];
        }
        let is_narrow = self.share(high) - self.share(low) < 0.01;
        let whole_percent =
            |cost, round: fn(f64) -> f64| format!("{:.0}%", round(100.0 * self.share(cost)));
        let share = match is_narrow {
            true => marked(true, percent(own)),
            false => {
                format::range(&whole_percent(low, f64::floor), &whole_percent(high, f64::ceil))
            }
        };
        [marked(true, format(own)), share]
    }
}
