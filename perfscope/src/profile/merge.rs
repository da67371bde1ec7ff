//! Adds profiles up, as for the processes of one run. The order does not matter.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::{Data, EventRecord, Metric, Run, ScopeRecord, Share, ThreadRecord, TreeNode};

fn add(sum: &mut u64, value: u64) {
    *sum = sum.saturating_add(value);
}

fn combine(ours: Option<u64>, theirs: Option<u64>, how: fn(u64, u64) -> u64) -> Option<u64> {
    ours.into_iter().chain(theirs).reduce(how)
}

fn add_present(sum: &mut Option<u64>, value: Option<u64>) {
    *sum = combine(*sum, value, u64::saturating_add);
}

fn union<T: Ord>(ours: &mut Vec<T>, theirs: Vec<T>) {
    ours.extend(theirs);
    ours.sort();
    ours.dedup();
}

fn absorb_by<K: Ord, V>(map: &mut BTreeMap<K, V>, key: K, value: V, absorb: fn(&mut V, V)) {
    match map.entry(key) {
        Entry::Vacant(entry) => drop(entry.insert(value)),
        Entry::Occupied(mut entry) => absorb(entry.get_mut(), value),
    }
}

impl Data {
    /// The sum of `parts`, under the conditions of the one that started first.
    pub fn merge(parts: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut parts: Vec<Self> = parts.into_iter().collect();
        parts.sort_by_cached_key(|part| {
            (part.run.started_unix_ms, part.run.pids.clone(), part.run.processes.clone())
        });
        let mut scopes = BTreeMap::new();
        let mut threads = BTreeMap::new();
        let mut tree = TreeSum::default();
        let mut sum: Option<Self> = None;
        for mut part in parts {
            for scope in part.scopes.drain(..) {
                absorb_by(&mut scopes, scope.name.clone(), scope, ScopeRecord::absorb);
            }
            for thread in part.threads.drain(..) {
                absorb_by(&mut threads, thread.name.clone(), thread, ThreadRecord::absorb);
            }
            tree.absorb(std::mem::take(&mut part.tree));
            match &mut sum {
                Some(sum) => sum.absorb_conditions(part),
                None => sum = Some(part),
            }
        }
        let mut sum = sum?;
        sum.scopes = scopes.into_values().collect();
        sum.scopes.iter_mut().flat_map(|scope| scope.metrics.values_mut()).for_each(Metric::derive);
        sum.threads = threads.into_values().collect();
        sum.tree = tree.nodes;
        Some(sum)
    }

    fn absorb_conditions(&mut self, other: Self) {
        self.run.absorb(other.run);
        add(&mut self.overhead.total_ns, other.overhead.total_ns);
        union(&mut self.notes, other.notes);
        for event in other.events {
            match self.events.iter_mut().find(|ours| ours.name == event.name) {
                Some(ours) => ours.absorb(event),
                None => self.events.push(event),
            }
        }
        for ratio in other.ratios {
            if self.ratios.iter().all(|ours| ours.name != ratio.name) {
                self.ratios.push(ratio);
            }
        }
    }
}

impl Run {
    fn absorb(&mut self, other: Self) {
        // From the first start to the last end, since processes overlap.
        let delay_ms = other.started_unix_ms.saturating_sub(self.started_unix_ms);
        let other_end = delay_ms.saturating_mul(1_000_000).saturating_add(other.elapsed_ns);
        self.elapsed_ns = self.elapsed_ns.max(other_end);
        self.pids.extend(other.pids);
        self.processes.extend(other.processes);
        self.tests.extend(other.tests);
        add_present(&mut self.user_ns, other.user_ns);
        add_present(&mut self.system_ns, other.system_ns);
        add_present(&mut self.voluntary_switches, other.voluntary_switches);
        add_present(&mut self.involuntary_switches, other.involuntary_switches);
        add_present(&mut self.migrations, other.migrations);
        add(&mut self.threads, other.threads);
        add(&mut self.threads_with_counters, other.threads_with_counters);
        if self.ended_by == "exit" {
            self.ended_by = other.ended_by;
        }
    }
}

impl EventRecord {
    fn absorb(&mut self, other: Self) {
        if !self.is_available() && other.is_available() {
            *self = other;
            return;
        }
        self.status = self.status.max(other.status);
        add_present(&mut self.raw_count, other.raw_count);
        add_present(&mut self.enabled_ns, other.enabled_ns);
        add_present(&mut self.running_ns, other.running_ns);
        for share in other.by_pmu {
            match self.by_pmu.iter_mut().find(|ours| ours.pmu == share.pmu) {
                Some(ours) => {
                    add(&mut ours.count, share.count);
                    add(&mut ours.running_ns, share.running_ns);
                }
                None => self.by_pmu.push(share),
            }
        }
    }
}

/// A metric that one side lacks has no known sum: it goes, rather than count that side as zero.
fn absorb_metrics<M>(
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
        // The ends add, as ranges hold hard bounds as well as sampling error.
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

impl Share {
    fn absorb(&mut self, other: Self) {
        add(&mut self.total, other.total);
        add(&mut self.own, other.own);
        add(&mut self.low, other.low);
        add(&mut self.high, other.high);
    }
}

impl ThreadRecord {
    fn absorb(&mut self, other: Self) {
        self.tid = None;
        add(&mut self.count, other.count);
        absorb_metrics(&mut self.totals, other.totals, add);
        for (name, theirs) in other.scopes {
            let ours = self.scopes.entry(name).or_default();
            add(&mut ours.calls, theirs.calls);
            add(&mut ours.time, theirs.time);
        }
    }
}

#[derive(Default)]
struct TreeSum {
    nodes: Vec<TreeNode>,
    index: BTreeMap<(Option<usize>, String, bool), usize>,
}

impl TreeSum {
    fn absorb(&mut self, tree: Vec<TreeNode>) {
        let mut placed: Vec<usize> = Vec::with_capacity(tree.len());
        for mut node in tree {
            node.parent = node.parent.and_then(|parent| placed.get(parent).copied());
            let key = (node.parent, node.name.clone(), node.recursive);
            let index = *self.index.entry(key).or_insert(self.nodes.len());
            match self.nodes.get_mut(index) {
                Some(ours) => {
                    add(&mut ours.calls, node.calls);
                    absorb_metrics(&mut ours.metrics, node.metrics, Share::absorb);
                }
                None => self.nodes.push(node),
            }
            placed.push(index);
        }
    }
}
