//! What became of each event over the run, and what recording cost.

use crate::profile::{CallCost, Data, EventRecord, PmuShare, Status, metric};
use crate::record::collect::Totals;
use crate::record::costs::{PerStep, Step};
use crate::record::thread::Rules;

const NEVER_RAN: &str = "not counted: its group never got the PMU; another user of the counters held them, \
                         or the run was too short for each group to have its turn";
const NO_COUNTERS: &str = "not counted: no thread kept its counters, as the program closed them, had no \
                           descriptors to spare, or a pinned user of the PMU took them; see `ulimit -n`";
const NEVER_COUNTED: &str = "it read 0 for the whole run, inside scopes and out, as does an event that the \
                             CPU lacks or the hypervisor withholds";

pub fn complete(totals: &Totals, rules: &Rules, data: &mut Data) {
    let per_call = |cost: &PerStep<f64>, inside: f64| {
        let tidy = |value: f64| (value.max(0.0) * 100.0).round() / 100.0;
        CallCost { inside: tidy(inside), in_parent: tidy(cost[Step::Call as usize]) }
    };
    if rules.metrics.has_time {
        let allocations = data.whole_scopes().filter_map(|scope| scope.metrics.get(metric::ALLOCS));
        let allocations: f64 = allocations.map(|allocs| allocs.own as f64).sum();
        let hot_path_ns =
            totals.activity.hot_path_ns + allocations * rules.costs.time_of_allocation;
        let overhead = &mut data.overhead;
        overhead.total_ns = totals.activity.overhead_ns.round() as u64;
        overhead.hot_path_ns = Some(hot_path_ns.round() as u64);
        let time = per_call(&rules.costs.time, rules.costs.time_inside_timed);
        overhead.per_call.insert(metric::TIME.to_owned(), time);
    }

    for (index, counter) in rules.layout.counters.iter().enumerate() {
        let cost = &rules.costs.counters[index];
        let cost = per_call(cost, cost[Step::Call as usize] + cost[Step::InsideRead as usize]);
        data.overhead.per_call.extend(rules.metrics.has_time.then(|| (counter.name.clone(), cost)));
        let Some(event) = data.events.iter_mut().find(|event| event.name == counter.name) else {
            continue;
        };
        let sum = match totals.counters.get(index) {
            Some(Some(sum)) => sum,
            Some(None) => {
                (event.status, event.reason) = (Status::Unavailable, Some(NO_COUNTERS.to_owned()));
                continue;
            }
            None => continue,
        };
        event.raw_count = Some(sum.whole.count);
        if let enabled_ns @ 1.. = sum.whole.running_ns + sum.whole.missed_ns {
            (event.enabled_ns, event.running_ns) = (Some(enabled_ns), Some(sum.whole.running_ns));
        }
        if sum.whole.missed_ns > 0 && sum.whole.running_ns == 0 {
            (event.status, event.reason, event.raw_count) =
                (Status::Unavailable, Some(NEVER_RAN.to_owned()), None);
        } else if sum.whole.missed_ns > 0 {
            event.status = Status::Scaled;
        }
        if counter.parts.len() > 1 {
            let counting =
                counter.parts.iter().zip(&sum.parts).filter(|(part, _)| part.count.is_some());
            event.by_pmu = counting
                .map(|(part, delta)| PmuShare {
                    pmu: part.pmu.clone(),
                    count: delta.count,
                    running_ns: delta.running_ns,
                })
                .collect();
        }
        if counter.group.is_some() && !counter.is_proven && event.raw_count == Some(0) {
            (event.status, event.reason, event.raw_count) =
                (Status::Unavailable, Some(NEVER_COUNTED.to_owned()), None);
        }
    }
    remove_unavailable(data);
    if rules.metrics.counts_allocations() {
        data.events.extend(metric::ALLOCATED.map(|name| EventRecord {
            name: name.to_owned(),
            requested: name.to_owned(),
            status: Status::Counted,
            modifiers: "u".to_owned(),
            source: Some("allocator".to_owned()),
            ..EventRecord::default()
        }));
    }
}

fn remove_unavailable(data: &mut Data) {
    for event in data.events.iter().filter(|event| !event.is_available() && event.source.is_some())
    {
        data.scopes.iter_mut().for_each(|scope| _ = scope.metrics.remove(&event.name));
        data.tree.iter_mut().for_each(|node| _ = node.metrics.remove(&event.name));
        data.threads.iter_mut().for_each(|thread| _ = thread.totals.remove(&event.name));
        data.ratios.retain(|ratio| ratio.operands().all(|name| name != event.name));
    }
}
