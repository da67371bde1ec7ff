//! An interval of the time series, as the difference between two sets of totals.

use std::collections::BTreeMap;

use super::super::distribution::Distributions;
use super::super::estimate::Estimate;
use super::super::recording::Common;
use super::super::scopes::ScopeId;
use super::super::survey::Calls;
use super::super::totals::OTHER_THREADS;
use super::{Publisher, Sums};
use crate::clock::Clock;
use crate::profile::{Histogram, Interval, ThreadRecord};

/// All that was recorded up to some moment.
#[derive(Default)]
pub struct Watermark {
    pub(super) rows: BTreeMap<ScopeId, Sums>,
    pub(super) distributions: Distributions,
    pub(super) threads: Vec<ThreadRecord>,
}

impl Watermark {
    /// The scopes and threads since `earlier`. A total that has fallen, as an estimate can, is
    /// raised to the earlier one, so that later intervals make up for it.
    pub(in super::super) fn since<C: Clock>(
        &mut self,
        earlier: &Self,
        common: &Common<C>,
    ) -> Interval {
        let (at_start, nothing) =
            (Publisher::new(common, earlier.distributions.clone()), Sums::default());
        let rows = self.rows.iter_mut().map(|(&scope, sums)| {
            let before = earlier.rows.get(&scope).unwrap_or(&nothing);
            (scope, Sums { open_before: at_start.open_calls(scope, before), ..sums.since(before) })
        });
        let rows = rows.collect();
        let distributions = self.distributions.since(&earlier.distributions);
        let mut scopes = Publisher::new(common, distributions).scope_records(&rows);
        for metric in scopes.iter_mut().flat_map(|scope| scope.metrics.values_mut()) {
            metric.histogram = Histogram::default();
        }
        Interval {
            scopes,
            threads: threads_since(&self.threads, &earlier.threads),
            ..Interval::default()
        }
    }
}

impl Sums {
    fn since(&mut self, earlier: &Self) -> Self {
        let total = self.total.iter_mut().enumerate().map(|(column, now)| {
            Some(change(now.as_mut()?, earlier.total.get(column).copied().flatten()))
        });
        let own = self.own.iter_mut().enumerate();
        let own = own.map(|(column, now)| change(now, earlier.own.get(column).copied()));
        let (now, before) = (self.calls, earlier.calls);
        Self {
            calls: Calls {
                calls: now.calls.saturating_sub(before.calls),
                items: now.items.saturating_sub(before.items),
                futures: now.futures.saturating_sub(before.futures),
                cut_short: now.cut_short.saturating_sub(before.cut_short),
                open: now.open,
            },
            first_entries: self.first_entries.saturating_sub(earlier.first_entries),
            total: total.collect(),
            own: own.collect(),
            rows: self.rows.clone(),
            too_deep: self.too_deep.saturating_sub(earlier.too_deep),
            open_before: 0,
        }
    }
}

/// Each call adds to the bounds and to the variance, so these subtract as the value does.
fn change(now: &mut Estimate, earlier: Option<Estimate>) -> Estimate {
    let earlier = earlier.unwrap_or_default();
    *now += Estimate::exact((earlier.value - now.value).max(0.0));
    let value = now.value - earlier.value;
    let (low, high) = ((now.low - earlier.low).min(value), (now.high - earlier.high).max(value));
    let variance = |estimate: &Estimate| estimate.variance + estimate.confined_variance;
    let variance = (variance(now) - variance(&earlier)).max(0.0);
    Estimate { variance, ..Estimate::between(low, value, high) }
}

/// A thread that has ended meanwhile now stands in the record of its name.
fn threads_since(now: &[ThreadRecord], earlier: &[ThreadRecord]) -> Vec<ThreadRecord> {
    let new = now.iter().map(|thread| {
        let totals = ThreadRecord { scopes: BTreeMap::new(), ..thread.clone() };
        ((&*thread.name, thread.tid), totals)
    });
    let mut new: BTreeMap<_, _> = new.collect();
    for before in earlier {
        let places = [(&*before.name, before.tid), (&before.name, None), (OTHER_THREADS, None)];
        let place = places.into_iter().find(|place| new.contains_key(place));
        let Some(thread) = place.and_then(|place| new.get_mut(&place)) else { continue };
        if before.tid.is_none() {
            thread.count = thread.count.saturating_sub(before.count);
        }
        for (name, total) in &mut thread.totals {
            *total = total.saturating_sub(before.totals.get(name).copied().unwrap_or(0));
        }
    }
    new.into_values().filter(|thread| thread.totals.values().any(|&total| total > 0)).collect()
}
