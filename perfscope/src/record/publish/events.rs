//! What became of each event over the run, and what recording cost.

use super::super::costs::{Cost, Step};
use super::super::totals::Totals;
use super::{Publisher, whole_number};
use crate::clock::Clock;
use crate::profile::{CallCost, Data, EventRecord, PmuShare, Status, metric};

const NEVER_RAN: &str = "not counted: its group never got the PMU; another user of the counters held them, \
                         or the run was too short for each group to have its turn";
const NO_DESCRIPTORS: &str = "not counted: no thread had its counters, as the program closed them or had no \
                              descriptors to spare; see `ulimit -n`";

impl<C: Clock> Publisher<'_, C> {
    pub(super) fn complete_events(&self, totals: &Totals, data: &mut Data) {
        let rules = &self.common.rules;
        let per_call = |cost: &Cost, scale: f64| {
            let tidy = |value: f64| (value * scale * 100.0).round() / 100.0;
            CallCost {
                inside: tidy(cost.inner.max(cost.inner_read)),
                in_parent: tidy(cost.outer[Step::Call as usize]),
            }
        };
        data.overhead.total_ns = whole_number(totals.overhead_ticks as f64 * self.ns_per_tick);
        data.overhead
            .per_call
            .insert(metric::TIME.to_owned(), per_call(&rules.costs.ticks, self.ns_per_tick));

        for (index, lane) in rules.layout.lanes.iter().enumerate() {
            data.overhead
                .per_call
                .insert(lane.name.clone(), per_call(&rules.costs.lanes[index], 1.0));
            let Some(event) = data.events.iter_mut().find(|event| event.name == lane.name) else {
                continue;
            };
            let sum = match totals.lanes.get(index) {
                Some(Some(sum)) => sum,
                Some(None) => {
                    (event.status, event.reason) =
                        (Status::Unavailable, Some(NO_DESCRIPTORS.to_owned()));
                    continue;
                }
                None => continue,
            };
            event.raw_count = Some(sum.whole.count);
            if let enabled_ns @ 1.. = sum.whole.running_ns + sum.whole.missed_ns {
                (event.enabled_ns, event.running_ns) =
                    (Some(enabled_ns), Some(sum.whole.running_ns));
            }
            if sum.whole.missed_ns > 0 && sum.whole.running_ns == 0 {
                (event.status, event.reason, event.raw_count) =
                    (Status::Unavailable, Some(NEVER_RAN.to_owned()), None);
            } else if sum.whole.missed_ns > 0 {
                event.status = Status::Scaled;
            }
            if lane.parts.len() > 1 {
                let counting =
                    lane.parts.iter().zip(&sum.parts).filter(|(part, _)| part.count.is_some());
                event.by_pmu = counting
                    .map(|(part, delta)| PmuShare {
                        pmu: part.pmu.clone(),
                        count: delta.count,
                        running_ns: delta.running_ns,
                    })
                    .collect();
            }
            if lane.group.is_some() && event.raw_count == Some(0) {
                data.notes.push(format!(
                    "{} never counted, inside scopes or out. A CPU that lacks an event can accept it and read 0.",
                    lane.name
                ));
            }
        }
        if rules.counts_allocations {
            data.events.extend([metric::ALLOCS, metric::ALLOC_BYTES].map(|name| EventRecord {
                name: name.to_owned(),
                requested: name.to_owned(),
                status: Status::Counted,
                modifiers: "u".to_owned(),
                source: Some("allocator".to_owned()),
                ..EventRecord::default()
            }));
        }
    }
}
