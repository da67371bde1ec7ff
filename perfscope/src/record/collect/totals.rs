//! The snapshots of many threads, added up in memory that does not grow with their number.

use std::collections::BTreeMap;

use crate::counters::Delta;
use crate::record::addresses::{AddressTable, Remapped};
use crate::record::histogram::Histograms;
use crate::record::metric::{MetricId, Metrics};
use crate::record::path::Path;
use crate::record::scope::{ScopeId, ScopeInfo};
use crate::record::slowest::Slowest;
use crate::record::stats::{Activity, Count, NodeStats};
use crate::record::thread::{CounterTotal, ThreadInfo, ThreadSnapshot};

const MAX_ENDED_NAMES: usize = 256;
pub const OTHER_THREADS: &str = "(other threads)";

#[derive(Clone, Debug, Default)]
pub struct ThreadTotals {
    pub count: u64,
    pub elapsed_ns: f64,
    /// Absent if any of the threads lacks it.
    pub cpu_ns: Option<u64>,
    pub counters: Vec<Option<u64>>,
    /// Each scope's calls, and its time as estimated without ticks. In a simulation the second
    /// figure is instructions.
    pub scopes: BTreeMap<ScopeId, (u64, f64)>,
}

/// All that was recorded up to some moment.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// From the start, or the last `reset`.
    pub elapsed_ns: u64,
    pub(in crate::record) scopes: Vec<ScopeInfo>,
    pub(in crate::record) paths: Vec<Path>,
    /// Indexed by path.
    pub(in crate::record) nodes: Vec<NodeStats>,
    pub(in crate::record) histograms: Histograms,
    pub(in crate::record) slowest: Slowest,
    pub(in crate::record) too_deep: BTreeMap<ScopeId, u64>,
    pub(in crate::record) addresses: AddressTable,
    pub(in crate::record) remapped: Remapped,
    pub(in crate::record) activity: Activity,
    /// An upper bound on each metric, summed over the threads. No estimate may exceed it.
    pub(in crate::record) bounds: BTreeMap<MetricId, f64>,
    /// The part of each bound that stands for live threads on which the metric could not be read.
    /// Their true counts can replace it later, so an interval must not subtract it.
    unread: BTreeMap<MetricId, f64>,
    pub(in crate::record) counters: Vec<Option<CounterTotal>>,
    pub(in crate::record) live: Vec<(String, Option<u64>, ThreadTotals)>,
    pub(in crate::record) ended: BTreeMap<String, ThreadTotals>,
    pub(in crate::record) threads: u64,
    pub(in crate::record) threads_with_counters: u64,
    pub(in crate::record) was_refused_ticks: bool,
    pub(in crate::record) missed_threads: usize,
}

fn add_delta(sum: &mut Delta, delta: Delta) {
    sum.count += delta.count;
    sum.running_ns += delta.running_ns;
    sum.missed_ns += delta.missed_ns;
}

/// The count, as if the event had been on the PMU throughout.
fn scaled(delta: Delta) -> Option<u64> {
    if delta.missed_ns == 0 {
        return Some(delta.count);
    }
    let enabled = u128::from(delta.running_ns + delta.missed_ns);
    Some((u128::from(delta.count) * enabled).checked_div(delta.running_ns.into())? as u64)
}

impl Totals {
    /// The context switches that the ticker caused by taking a thread's CPU.
    pub fn displaced(&self) -> u64 {
        self.activity.displaced as u64
    }

    pub(super) fn add(
        &mut self,
        info: &ThreadInfo,
        snapshot: ThreadSnapshot<'_>,
        has_ended: bool,
        metrics: &Metrics,
    ) {
        let mut thread = ThreadTotals {
            count: u64::from(!info.is_late),
            elapsed_ns: snapshot.activity.elapsed_ns,
            cpu_ns: snapshot.cpu_ns,
            counters: snapshot.counters.iter().map(|total| scaled(total.as_ref()?.whole)).collect(),
            scopes: BTreeMap::new(),
        };
        self.add_bounds(&snapshot, has_ended, metrics);
        let instructions = (!metrics.has_time).then(|| snapshot.simulated_instructions());
        for (index, (id, path, mut stats)) in snapshot.nodes().enumerate() {
            let (calls, time) = (stats.counts[Count::Calls], &stats.measured.time);
            if calls > 0 && !path.is_work() {
                let untimed_ns = (calls as f64 - time.calls).max(0.0) * time.mean().unwrap_or(0.0);
                let on_thread = thread.scopes.entry(path.scope).or_default();
                on_thread.0 += calls;
                on_thread.1 += match &instructions {
                    _ if path.reenters_whole => 0.0,
                    Some(instructions) => instructions[index] as f64,
                    None => time.measured().value + untimed_ns,
                };
            }
            if has_ended {
                stats.counts[Count::CutShort] += std::mem::take(&mut stats.open);
            }
            if self.nodes.len() <= id {
                self.nodes.resize(id + 1, NodeStats::default());
            }
            self.nodes[id].add(stats);
        }
        for (scope, calls) in snapshot.too_deep {
            *self.too_deep.entry(scope).or_default() += calls;
        }
        self.counters.resize(snapshot.counters.len(), None);
        for (sum, total) in self.counters.iter_mut().zip(&snapshot.counters) {
            let Some(total) = total else { continue };
            let sum = sum.get_or_insert_default();
            sum.parts.resize(total.parts.len(), Delta::default());
            add_delta(&mut sum.whole, total.whole);
            sum.parts.iter_mut().zip(&total.parts).for_each(|(sum, &part)| add_delta(sum, part));
        }
        self.addresses.absorb(snapshot.addresses);
        self.activity.merge(&snapshot.activity, 1.0);
        self.threads += thread.count;
        self.threads_with_counters +=
            thread.count * u64::from(info.has_counters && !snapshot.has_lost_counters);
        self.was_refused_ticks |= snapshot.was_refused_ticks && !info.is_late;
        match has_ended || info.is_late {
            true => self.add_ended(&info.name, thread),
            false => self.live.push((info.name.clone(), info.tid, thread)),
        }
    }

    fn add_bounds(&mut self, snapshot: &ThreadSnapshot<'_>, has_ended: bool, metrics: &Metrics) {
        let Activity { elapsed_ns, off_cpu_ns, blocked_ns, .. } = snapshot.activity;
        // If the metric could not be read, `most` is all that the thread could have had of it.
        let mut add = |metric, measured: Option<f64>, most: f64| {
            *self.bounds.entry(metric).or_default() += measured.unwrap_or(most);
            if measured.is_none() && !has_ended {
                *self.unread.entry(metric).or_default() += most;
            }
        };
        let cpu_ns = snapshot.cpu_ns;
        add(MetricId::TIME, Some(elapsed_ns), elapsed_ns);
        add(MetricId::OFF_CPU, cpu_ns.and(Some(off_cpu_ns.ceil())), elapsed_ns);
        add(MetricId::BLOCKED, cpu_ns.and(Some(blocked_ns.ceil())), elapsed_ns);
        add(MetricId::CPU_TIME, cpu_ns.map(|ns| ns as f64), elapsed_ns);
        for (index, total) in snapshot.counters.iter().enumerate() {
            let metric = MetricId::counter(index);
            let per_ns = metrics[metric].ceiling_per_ns;
            let whole = total.as_ref().map(|total| total.whole);
            let measured = whole.map(|whole| whole.count as f64 + whole.missed_ns as f64 * per_ns);
            add(metric, measured, elapsed_ns * per_ns);
        }
    }

    fn add_ended(&mut self, name: &str, thread: ThreadTotals) {
        let has_room = self.ended.len() < MAX_ENDED_NAMES || self.ended.contains_key(name);
        let name = if has_room { name } else { OTHER_THREADS };
        let Some(sum) = self.ended.get_mut(name) else {
            self.ended.insert(name.to_owned(), thread);
            return;
        };
        sum.elapsed_ns += thread.elapsed_ns;
        // `count` is 0 for a thread that ran a scope again after it had retired. Its CPU time and
        // counters were added when it retired.
        if thread.count > 0 {
            let add = |sum: &mut Option<u64>, value: Option<u64>| {
                *sum = sum.zip(value).map(|(sum, value)| sum + value)
            };
            sum.count += thread.count;
            add(&mut sum.cpu_ns, thread.cpu_ns);
            sum.counters.iter_mut().zip(thread.counters).for_each(|(sum, value)| add(sum, value));
        }
        for (scope, (calls, ns)) in thread.scopes {
            let sum = sum.scopes.entry(scope).or_default();
            *sum = (sum.0 + calls, sum.1 + ns);
        }
    }

    /// The nodes' sums for the time after `earlier`. Threads are left out.
    pub(in crate::record) fn since(&self, earlier: &Self) -> Self {
        let mut change = Self {
            elapsed_ns: self.elapsed_ns.saturating_sub(earlier.elapsed_ns),
            scopes: self.scopes.clone(),
            paths: self.paths.clone(),
            nodes: self.nodes.clone(),
            histograms: self.histograms.since(&earlier.histograms),
            too_deep: self.too_deep.clone(),
            activity: self.activity,
            bounds: self.bounds.clone(),
            ..Self::default()
        };
        for (now, before) in change.nodes.iter_mut().zip(&earlier.nodes) {
            now.counts.subtract(&before.counts);
            now.measured.merge(&before.measured, -1.0);
        }
        for (scope, calls) in &mut change.too_deep {
            *calls = calls.saturating_sub(earlier.too_deep.get(scope).copied().unwrap_or(0));
        }
        for (metric, bound) in &mut change.bounds {
            let before = |sums: &BTreeMap<MetricId, f64>| sums.get(metric).copied().unwrap_or(0.0);
            *bound = (*bound - before(&earlier.bounds) + before(&earlier.unread)).max(0.0);
        }
        change.activity.merge(&earlier.activity, -1.0);
        change
    }
}
