//! The table of scopes: each row is the sum of a scope's paths.

use std::collections::{BTreeMap, BTreeSet};

use super::figures::{Column, Figures};
use super::histograms::Distributions;
use super::work::Transfers;
use crate::profile::{Futures, Metric, ScopeRecord, metric as name};
use crate::record::collect::Totals;
use crate::record::costs::Step;
use crate::record::histogram::Class;
use crate::record::metric::MetricId;
use crate::record::path::{Path, Place, ROOT};
use crate::record::sampling::Estimate;
use crate::record::sampling::estimator::{NOTABLE_OVERLAP, Ticks};
use crate::record::scope::{ScopeId, ScopeKind};
use crate::record::stats::{Count, Counts};

#[derive(Default)]
struct Row {
    counts: Counts,
    open: u64,
    first_entries: u64,
    too_deep: u64,
    /// `is_parallel`: one of its paths gained work from another thread. `has_moved_work`: one
    /// gained or lost any.
    is_parallel: bool,
    has_moved_work: bool,
    self_ticks: Ticks,
    /// In an interval, the calls that were open at its start.
    open_before: u64,
    /// The scopes whose histograms make up this row's.
    parts: BTreeSet<ScopeId>,
    /// Each metric's name, total and self cost.
    metrics: BTreeMap<MetricId, (String, Estimate, Estimate)>,
}

pub struct Rows<'a> {
    totals: &'a Totals,
    rows: BTreeMap<ScopeId, Row>,
    distributions: Distributions,
}

/// The rows that a scope counts toward: its function's row, and its own if it is a `by` or label
/// row.
fn rows_of(totals: &Totals, scope: ScopeId) -> impl Iterator<Item = ScopeId> + use<> {
    let ScopeKind { whole, is_work, .. } = totals.scopes[scope.0 as usize].kind;
    let rows = [whole].into_iter().chain((scope != whole).then_some(scope));
    rows.filter(move |&row| row != ScopeId::NONE && !is_work)
}

/// Whether the path's calls count toward the row's total. They do not if they are nested in another
/// call of the same row.
fn is_first_entry(path: &Path, row: ScopeId, totals: &Totals) -> bool {
    !if totals.scopes[row.0 as usize].kind.whole == row {
        path.reenters_whole
    } else {
        path.reenters
    }
}

impl<'a> Rows<'a> {
    /// For an interval, `earlier` is all that came before it.
    pub fn new(totals: &'a Totals, earlier: Option<&Totals>) -> Self {
        let mut rows: BTreeMap<ScopeId, Row> = BTreeMap::new();
        for (path, node) in totals.paths.iter().zip(&totals.nodes) {
            for id in rows_of(totals, path.scope) {
                let row = rows.entry(id).or_default();
                row.counts.add(&node.counts);
                row.open += node.open;
                row.self_ticks.merge(node.measured.self_ticks, 1.0);
                row.first_entries +=
                    u64::from(is_first_entry(path, id, totals)) * node.counts[Count::Calls];
                row.parts.insert(path.scope);
            }
            if let Some(parent) = path.parent().filter(|_| path.is_work()) {
                for id in rows_of(totals, totals.paths[parent].scope) {
                    rows.entry(id).or_default().self_ticks.merge(node.measured.self_ticks, 1.0);
                }
            }
        }
        for (&scope, calls) in &totals.too_deep {
            rows_of(totals, scope).for_each(|id| rows.entry(id).or_default().too_deep += calls);
        }
        if let Some(earlier) = earlier.map(|earlier| Rows::new(earlier, None)) {
            for (id, row) in &mut rows {
                row.open_before =
                    earlier.rows.get(id).map_or(0, |row| earlier.open_calls(*id, row));
            }
        }
        Self { totals, rows, distributions: Distributions::new(&totals.histograms) }
    }

    pub fn mark_moved_work(&mut self, transfers: &Transfers) {
        for (at, path) in
            self.totals.paths.iter().enumerate().filter(|&(at, _)| transfers.is_changed[at])
        {
            for id in rows_of(self.totals, path.scope) {
                let row = self.rows.entry(id).or_default();
                (row.is_parallel, row.has_moved_work) =
                    (row.is_parallel || transfers.gains[at], true);
            }
        }
    }

    pub fn add(&mut self, figures: &Figures<'_>, column: &Column<'_>) {
        let totals = self.totals;
        let own = column.self_costs(&figures.populations.parents);
        let mut sums: BTreeMap<ScopeId, (Estimate, Estimate)> = BTreeMap::new();
        for (at, (path, &own)) in totals.paths.iter().zip(&own).enumerate() {
            let total = column.saved_total(at);
            let caller =
                if let Place::Folded(caller) = path.place { caller } else { ScopeId::NONE };
            // A folded path has no parent in the tree, so its total is subtracted from its caller's
            // self cost here. If both belong to one row, the two changes cancel.
            for id in rows_of(totals, path.scope) {
                let sum = sums.entry(id).or_default();
                sum.0 += if is_first_entry(path, id, totals) { total } else { Estimate::default() };
                sum.1 += if rows_of(totals, caller).any(|row| row == id) {
                    Estimate::default()
                } else {
                    own
                };
            }
            for id in rows_of(totals, caller)
                .filter(|&id| rows_of(totals, path.scope).all(|row| row != id))
            {
                sums.entry(id).or_default().1 -= total;
            }
        }
        for (id, row) in &mut self.rows {
            if let Some(&(mut total, mut own)) =
                sums.get(id).filter(|_| !row.parts.is_disjoint(&column.counted))
            {
                total.limit(0.0, column.totals[ROOT].value);
                if let Some((floor, ceiling)) =
                    figures.self_time_limits(column.id, row.self_ticks, row.counts[Count::Calls])
                {
                    own.limit(floor, ceiling);
                }
                row.metrics.insert(column.id, (column.name.to_owned(), total, own));
            }
        }
    }

    /// The calls that have not ended. A future also counts as open between its polls.
    fn open_calls(&self, id: ScopeId, row: &Row) -> u64 {
        if !self.totals.scopes[id.0 as usize].kind.is_async {
            return row.open;
        }
        let classes = [Class::Ordinary, Class::Cancelled];
        let ended = self.distributions.of(&row.parts, MetricId::LATENCY, &classes).samples();
        (row.counts[Count::Futures] + row.open_before)
            .saturating_sub(ended + row.counts[Count::ReadyFutures])
    }

    pub fn records(&self, figures: &Figures<'_>) -> Vec<ScopeRecord> {
        let mut records: BTreeMap<&str, ScopeRecord> = BTreeMap::new();
        for (&id, row) in &self.rows {
            if row.counts[Count::Calls] + row.too_deep + row.open_before == 0 && !row.is_parallel {
                continue;
            }
            let (record, name) =
                (self.record(id, row, figures), &self.totals.scopes[id.0 as usize].name);
            // An async and a plain scope with the same name have different ids, but share one row.
            match records.get_mut(&**name) {
                Some(same_name) => same_name.absorb(record),
                None => _ = records.insert(name, record),
            }
        }
        let mut records: Vec<ScopeRecord> = records.into_values().collect();
        records.iter_mut().flat_map(|record| record.metrics.values_mut()).for_each(Metric::derive);
        records
    }

    fn record(&self, id: ScopeId, row: &Row, figures: &Figures<'_>) -> ScopeRecord {
        let (info, counts) = (&self.totals.scopes[id.0 as usize], &row.counts);
        let time = row.metrics.get(&MetricId::TIME).map(|&(_, total, _)| total);
        let timed_share = counts[Count::TimedCalls] as f64 / counts[Count::Calls].max(1) as f64;
        let resolution_ns =
            2.0 * figures.step_ns(Step::Call) + timed_share * figures.rules.costs.time_inside_timed;
        let overlap_ns: f64 =
            row.parts.iter().filter_map(|part| figures.overlap_ns.get(part)).sum();
        let mut record = ScopeRecord {
            name: info.name.clone(),
            calls: counts[if info.kind.is_async { Count::Futures } else { Count::Calls }],
            items: counts[Count::Items],
            part_of: (info.kind.whole != id)
                .then(|| self.totals.scopes[info.kind.whole.0 as usize].name.clone()),
            open: self.open_calls(id, row),
            cut_short: counts[Count::CutShort],
            too_short: time
                .is_some_and(|time| time.value < resolution_ns * row.first_entries as f64),
            overlaps: time.is_some_and(|time| overlap_ns > NOTABLE_OVERLAP * time.value),
            is_label: info.kind.is_label,
            parallel: row.is_parallel,
            slowest: self.totals.slowest.of(row.parts.iter().copied().filter(|_| time.is_some())),
            ..ScopeRecord::default()
        };
        let ended_calls = (record.calls + row.open_before).saturating_sub(record.open);
        for (&metric, (name, total, own)) in &row.metrics {
            let own_time =
                row.metrics.get(&MetricId::TIME).filter(|_| metric == MetricId::CPU_TIME);
            let own = own_time.map_or(*own, |&(_, _, time)| own.at_most(time));
            let is_elapsed = [MetricId::TIME, MetricId::BLOCKED].contains(&metric);
            let mut saved = metric_of(*total, own, is_elapsed && row.is_parallel);
            // Work is attributed to a call path and not to one call, so a row with moved work has
            // no per-call distribution.
            if is_elapsed || !row.has_moved_work {
                self.distributions.of_calls(&row.parts, metric, ended_calls).describe(&mut saved);
            }
            // Threads keep running while their records are copied, so a histogram can have a few
            // more samples than there are ended calls.
            saved.samples = saved.samples.min(ended_calls);
            record.metrics.insert(name.clone(), saved);
        }
        // A span that is entered only once is reported as a plain scope, without polls or latency.
        let is_plain_span = info.kind.is_span && counts[Count::Calls] == counts[Count::Futures];
        if info.kind.is_async && !is_plain_span {
            self.add_futures(&mut record, row, time);
        }
        record.calls += row.too_deep;
        record
    }

    fn add_futures(&self, record: &mut ScopeRecord, row: &Row, time: Option<Estimate>) {
        let of = |class| self.distributions.of(&row.parts, MetricId::LATENCY, &[class]);
        let (calls, ended) = (row.counts[Count::Calls], of(Class::Ordinary));
        let polls = calls.saturating_sub(row.counts[Count::Creations]);
        record.futures = Some(Futures { polls, cancelled: of(Class::Cancelled).samples() });
        let Some(time) = time.filter(|_| ended.samples() + row.counts[Count::ReadyFutures] > 0)
        else {
            return;
        };
        // The latency of a future lacks its first poll if that was not timed. Add an estimate for
        // those polls. If there were later polls too, the first ones' share of the time is unknown,
        // so the interval runs from none to all.
        let mut latency = Estimate::exact(ended.sum());
        if let untimed @ 1.. = row.counts[Count::UntimedFutures] {
            let share = time.share(untimed as f64 / polls.max(untimed) as f64);
            let has_only_first_polls = polls == row.counts[Count::Futures];
            latency += if has_only_first_polls {
                share
            } else {
                Estimate::sampled(0.0, share.value, time.range().1)
            };
        }
        let mut metric = metric_of(latency, latency, false);
        ended.describe(&mut metric);
        record.metrics.insert(name::LATENCY.to_owned(), metric);
    }
}

/// The saved form of a total and a self cost. `may_exceed` lets the self cost be above the total,
/// as the self time of a parallel scope is summed over threads.
pub fn metric_of(total: Estimate, own: Estimate, may_exceed: bool) -> Metric {
    let own = if may_exceed { own } else { own.at_most(total) };
    let [low, total, high] = total.whole_numbers(u64::MAX);
    let [self_low, own, self_high] = own.whole_numbers(if may_exceed { u64::MAX } else { high });
    Metric { total, own, low, high, self_low, self_high, ..Metric::default() }
}
