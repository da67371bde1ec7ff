//! The profile's threads.

use std::collections::BTreeMap;

use crate::profile::{ScopeRecord, ThreadRecord, ThreadScope, metric};
use crate::record::collect::{OTHER_THREADS, ThreadTotals, Totals};
use crate::record::metric::MetricId;
use crate::record::scope::ScopeId;
use crate::record::thread::Rules;

fn threads(totals: &Totals) -> impl Iterator<Item = (&str, Option<u64>, &ThreadTotals)> {
    let live = totals.live.iter().map(|(name, tid, thread)| (&**name, *tid, thread));
    live.chain(totals.ended.iter().map(|(name, thread)| (&**name, None, thread)))
}

fn without_scopes(
    name: &str,
    tid: Option<u64>,
    thread: &ThreadTotals,
    rules: &Rules,
) -> ThreadRecord {
    let counters = rules.layout.counters.iter().map(|counter| &*counter.name).zip(&thread.counters);
    let totals = [(metric::CPU_TIME, &thread.cpu_ns)].into_iter().chain(counters);
    ThreadRecord {
        name: name.to_owned(),
        tid,
        count: thread.count,
        totals: totals.filter_map(|(name, total)| Some((name.to_owned(), (*total)?))).collect(),
        scopes: BTreeMap::new(),
    }
}

/// Each scope's cost is shared among the threads as their measured calls suggest.
pub fn records(totals: &Totals, rules: &Rules, scopes: &[ScopeRecord]) -> Vec<ThreadRecord> {
    let row = |scope: ScopeId| {
        &*totals.scopes[totals.scopes[scope.0 as usize].kind.whole.0 as usize].name
    };
    let mut by_calls: BTreeMap<&str, f64> = BTreeMap::new();
    for (&scope, (_, ns)) in threads(totals).flat_map(|(_, _, thread)| &thread.scopes) {
        *by_calls.entry(row(scope)).or_default() += ns.max(0.0);
    }
    let main = if rules.metrics.has_time { metric::TIME } else { metric::INSTRUCTIONS };
    let costs: BTreeMap<&str, u64> =
        scopes.iter().filter_map(|scope| Some((&*scope.name, scope.total(main)?))).collect();
    let record = |(name, tid, thread): (&str, _, &ThreadTotals)| {
        let mut record = without_scopes(name, tid, thread, rules);
        for (&scope, &(calls, cost)) in &thread.scopes {
            let share = cost.max(0.0) / by_calls[row(scope)].max(f64::MIN_POSITIVE);
            let cost = (share * costs.get(row(scope)).copied().unwrap_or(0) as f64).round() as u64;
            let sum: &mut ThreadScope = record.scopes.entry(row(scope).to_owned()).or_default();
            let cost = sum.total().unwrap_or(0) + cost;
            sum.calls += calls;
            match rules.metrics.has_time {
                true => sum.time = Some(cost.min(thread.elapsed_ns as u64)),
                false => sum.instructions = Some(cost),
            }
        }
        record
    };
    let mut records: Vec<ThreadRecord> = threads(totals).map(record).collect();
    records.sort_by(|a, b| (&a.name, a.tid).cmp(&(&b.name, b.tid)));
    records
}

/// Each thread's totals for the time since `earlier`. Threads are read one after another, so a busy
/// one can show slightly more CPU time than the interval lasted. That excess is removed from it,
/// and from the bound in `change`.
pub fn records_since(
    now: &Totals,
    earlier: &Totals,
    rules: &Rules,
    change: &mut Totals,
) -> Vec<ThreadRecord> {
    let record = |(name, tid, thread)| ((name, tid), without_scopes(name, tid, thread, rules));
    let mut new: BTreeMap<_, _> = threads(now).map(record).collect();
    for ((name, tid), before) in threads(earlier).map(record) {
        // A thread that has ended since `earlier` is now part of the sum for its name.
        let place = [(name, tid), (name, None), (OTHER_THREADS, None)]
            .into_iter()
            .find(|place| new.contains_key(place));
        let Some(thread) = place.and_then(|place| new.get_mut(&place)) else { continue };
        if tid.is_none() {
            thread.count = thread.count.saturating_sub(before.count);
        }
        for (name, total) in &mut thread.totals {
            *total = total.saturating_sub(before.totals.get(name).copied().unwrap_or(0));
        }
    }
    for thread in new.values_mut() {
        if let Some(cpu_ns) = thread.totals.get_mut(metric::CPU_TIME) {
            let excess = cpu_ns.saturating_sub(change.elapsed_ns * thread.count.max(1));
            *cpu_ns -= excess;
            change.bounds.entry(MetricId::CPU_TIME).and_modify(|bound| *bound -= excess as f64);
        }
    }
    new.into_values().filter(|thread| thread.totals.values().any(|&total| total > 0)).collect()
}
