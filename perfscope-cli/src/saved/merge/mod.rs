//! Adds profiles up, as for the processes of one run. The order does not matter.

mod copies;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use perfscope::__private::profile::sum::{absorb_metrics, add};
use perfscope::__private::profile::{
    Data, EventRecord, Metric, Run, ScopeRecord, Share, ThreadRecord, TreeNode,
};

fn add_present(sum: &mut Option<u64>, value: Option<u64>) {
    *sum = sum.iter().copied().chain(value).reduce(u64::saturating_add);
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

/// The sum of `parts`, under the conditions of the one that started first.
pub fn merge(parts: impl IntoIterator<Item = Data>) -> Option<Data> {
    let mut parts: Vec<Data> = parts.into_iter().collect();
    parts.sort_by_cached_key(|part| {
        (part.run.started_unix_ms, part.run.pids.clone(), part.run.processes.clone())
    });
    copies::count_each_process_once(&mut parts);
    let mut scopes = BTreeMap::new();
    let mut threads = BTreeMap::new();
    let mut tree = TreeSum::default();
    let mut sum: Option<Data> = None;
    let first_start_ms = parts.first()?.run.started_unix_ms;
    for mut part in parts {
        let delay_ns = (part.run.started_unix_ms - first_start_ms).saturating_mul(1_000_000);
        for mut scope in part.scopes.drain(..) {
            scope.slowest.iter_mut().for_each(|call| add(&mut call.start_ns, delay_ns));
            absorb_by(&mut scopes, scope.name.clone(), scope, ScopeRecord::absorb);
        }
        for thread in part.threads.drain(..) {
            absorb_by(&mut threads, thread.name.clone(), thread, absorb_thread);
        }
        tree.absorb(std::mem::take(&mut part.tree));
        match &mut sum {
            Some(sum) => absorb_conditions(sum, part),
            None => sum = Some(part),
        }
    }
    let mut sum = sum?;
    sum.scopes = scopes.into_values().collect();
    sum.scopes.iter_mut().flat_map(|scope| scope.metrics.values_mut()).for_each(Metric::derive);
    sum.threads = threads.into_values().collect();
    sum.tree = tree.nodes;
    sum.derive_kept_bytes();
    Some(sum)
}

fn absorb_conditions(sum: &mut Data, other: Data) {
    absorb_run(&mut sum.run, other.run);
    add(&mut sum.overhead.total_ns, other.overhead.total_ns);
    add_present(&mut sum.overhead.hot_path_ns, other.overhead.hot_path_ns);
    union(&mut sum.notes, other.notes);
    for event in other.events {
        match sum.events.iter_mut().find(|ours| ours.name == event.name) {
            Some(ours) => absorb_event(ours, event),
            None => sum.events.push(event),
        }
    }
    for ratio in other.ratios {
        if sum.ratios.iter().all(|ours| ours.name != ratio.name) {
            sum.ratios.push(ratio);
        }
    }
}

fn absorb_run(sum: &mut Run, other: Run) {
    // From the first start to the last end, since processes overlap.
    let delay_ms = other.started_unix_ms.saturating_sub(sum.started_unix_ms);
    let other_end = delay_ms.saturating_mul(1_000_000).saturating_add(other.elapsed_ns);
    sum.elapsed_ns =
        if other.elapsed_ns > 0 { sum.elapsed_ns.max(other_end) } else { sum.elapsed_ns };
    sum.pids.extend(other.pids);
    sum.processes.extend(other.processes);
    sum.tests.extend(other.tests);
    (sum.os_process, sum.copy, sum.beside) = (None, None, None);
    add_present(&mut sum.user_ns, other.user_ns);
    add_present(&mut sum.system_ns, other.system_ns);
    add_present(&mut sum.voluntary_switches, other.voluntary_switches);
    add_present(&mut sum.involuntary_switches, other.involuntary_switches);
    add_present(&mut sum.migrations, other.migrations);
    sum.peak_rss_bytes = sum.peak_rss_bytes.max(other.peak_rss_bytes);
    add(&mut sum.threads, other.threads);
    add(&mut sum.threads_with_counters, other.threads_with_counters);
    if sum.ended_by == "exit" {
        sum.ended_by = other.ended_by;
    }
}

fn absorb_event(sum: &mut EventRecord, other: EventRecord) {
    if !sum.is_available() && other.is_available() {
        *sum = other;
        return;
    }
    sum.status = sum.status.max(other.status);
    add_present(&mut sum.raw_count, other.raw_count);
    add_present(&mut sum.enabled_ns, other.enabled_ns);
    add_present(&mut sum.running_ns, other.running_ns);
    for share in other.by_pmu {
        match sum.by_pmu.iter_mut().find(|ours| ours.pmu == share.pmu) {
            Some(ours) => {
                add(&mut ours.count, share.count);
                add(&mut ours.running_ns, share.running_ns);
            }
            None => sum.by_pmu.push(share),
        }
    }
}

fn absorb_share(sum: &mut Share, other: Share) {
    add(&mut sum.total, other.total);
    add(&mut sum.own, other.own);
    add(&mut sum.low, other.low);
    add(&mut sum.high, other.high);
    let ranges = sum.self_range.zip(other.self_range);
    sum.self_range = ranges
        .map(|(ours, theirs)| (ours.0.saturating_add(theirs.0), ours.1.saturating_add(theirs.1)));
}

fn absorb_thread(sum: &mut ThreadRecord, other: ThreadRecord) {
    sum.tid = None;
    add(&mut sum.count, other.count);
    absorb_metrics(&mut sum.totals, other.totals, add);
    for (name, theirs) in other.scopes {
        let ours = sum.scopes.entry(name).or_default();
        add(&mut ours.calls, theirs.calls);
        add_present(&mut ours.time, theirs.time);
        add_present(&mut ours.instructions, theirs.instructions);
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
                    absorb_metrics(&mut ours.metrics, node.metrics, absorb_share);
                }
                None => self.nodes.push(node),
            }
            placed.push(index);
        }
    }
}
