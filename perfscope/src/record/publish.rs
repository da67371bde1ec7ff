//! Turns totals into the profile's scopes, tree and threads.

mod events;
mod histograms;
mod interval;
mod tree;

use std::collections::BTreeMap;

use super::column::{ALLOCS, BYTES, FIRST_LANE, TIME, WAIT};
use super::costs::Step;
use super::distribution::{Distributions, Series};
use super::estimate::Estimate;
use super::recording::Common;
use super::scopes::{MAX_SCOPES, OTHER_SCOPES, ScopeId, ScopeInfo};
use super::stack::MAX_DEPTH;
use super::survey::Calls;
use super::totals::{EdgeTotals, ThreadTotals, Totals};
use super::tree::{Edge, MAX_NODES};
use crate::clock::Clock;
use crate::profile::{Data, Futures, Metric, ScopeRecord, ThreadRecord, ThreadScope, metric};
pub use interval::Watermark;

/// The figures of a scope or a path, by column.
#[derive(Clone, Default)]
struct Sums {
    calls: Calls,
    first_entries: u64,
    /// `None` where nothing was counted.
    total: Vec<Option<Estimate>>,
    own: Vec<Estimate>,
    /// The scopes whose histograms make up this row's.
    rows: Vec<ScopeId>,
    /// Calls past the greatest depth, which are only counted.
    too_deep: u64,
    /// In an interval, the calls that were open at its start.
    open_before: u64,
}

/// An edge with a figure in every column: for an event that was not counted, only bounds.
struct Flow {
    edge: Edge,
    calls: Calls,
    columns: Vec<(Estimate, bool)>,
}

impl Sums {
    fn fit(&mut self, flow: &Flow) {
        self.total.resize(flow.columns.len(), None);
        self.own.resize(flow.columns.len(), Estimate::default());
    }

    /// A call from the scope to itself goes in and out again, so neither counts.
    fn enter(&mut self, flow: &Flow, is_first: bool, is_from_itself: bool) {
        self.fit(flow);
        self.calls += flow.calls;
        self.first_entries += if is_first { flow.calls.calls } else { 0 };
        for (column, &(estimate, is_counted)) in flow.columns.iter().enumerate() {
            if is_counted {
                *self.total[column].get_or_insert_default() +=
                    if is_first { estimate } else { Estimate::default() };
            }
            if !is_from_itself {
                self.own[column] += estimate;
            }
        }
    }

    fn leave(&mut self, flow: &Flow) {
        self.fit(flow);
        self.own.iter_mut().zip(&flow.columns).for_each(|(own, &(estimate, _))| *own -= estimate);
    }
}

struct Publisher<'a, C> {
    common: &'a Common<C>,
    scopes: Vec<ScopeInfo>,
    distributions: Distributions,
    ns_per_tick: f64,
}

fn whole_number(value: f64) -> u64 {
    value.round() as u64
}

impl Totals {
    pub(super) fn publish<C: Clock>(
        &self,
        distributions: Distributions,
        common: &Common<C>,
        data: &mut Data,
    ) -> Watermark {
        let publisher = Publisher::new(common, distributions);
        let flows = publisher.flows(&self.edges);
        let rows = publisher.rows(&flows, &self.too_deep);
        data.scopes = publisher.scope_records(&rows);
        data.tree = publisher.tree(&flows, self);
        let ended =
            self.ended.iter().map(|(name, thread)| publisher.thread_record(name, None, thread));
        let live =
            self.live.iter().map(|(name, tid, thread)| publisher.thread_record(name, *tid, thread));
        data.threads = live.chain(ended).collect();
        data.threads.sort_by(|a, b| (&a.name, a.tid).cmp(&(&b.name, b.tid)));
        (data.run.threads, data.run.threads_with_counters) =
            (self.threads, self.threads_with_counters);
        publisher.complete_events(self, data);

        if data.scope(OTHER_SCOPES).is_some() {
            data.notes.push(format!(
                "Scopes past the first {MAX_SCOPES} are folded into {OTHER_SCOPES}."
            ));
        }
        if flows.iter().any(|flow| flow.edge.anchor.is_none()) {
            data.notes.push(format!(
                "Call paths past the first {MAX_NODES} are folded into their callers in the tree. The \
                 table of scopes has them all, but their callers' counters hold some of our own cost."
            ));
        }
        if let calls @ 1.. = self.too_deep.values().sum::<u64>() {
            data.notes.push(format!(
                "{calls} calls were more than {MAX_DEPTH} scopes deep. They are counted, and their \
                 cost is folded into the deepest scope."
            ));
        }
        Watermark { rows, distributions: publisher.distributions, threads: data.threads.clone() }
    }
}

impl<'a, C: Clock> Publisher<'a, C> {
    fn new(common: &'a Common<C>, distributions: Distributions) -> Self {
        let ns_per_tick = 1.0 / common.rules.clock.ticks_per_ns();
        Self { common, scopes: common.scopes.all(), distributions, ns_per_tick }
    }

    fn info(&self, scope: ScopeId) -> &ScopeInfo {
        &self.scopes[scope.0 as usize]
    }

    /// Calls that were not counted are taken to be like the scope's others, within hard bounds.
    fn flows(&self, edges: &BTreeMap<Edge, EdgeTotals>) -> Vec<Flow> {
        let mut counted: BTreeMap<(ScopeId, usize), (f64, u64)> = BTreeMap::new();
        for (edge, totals) in edges {
            for (index, column) in
                totals.columns.iter().enumerate().filter(|(_, column)| column.counted_calls > 0)
            {
                let sum = counted.entry((edge.scope, index)).or_default();
                *sum = (sum.0 + column.counted.value, sum.1 + column.counted_calls);
            }
        }
        let lanes = &self.common.rules.layout.lanes;
        let flow = |(&edge, totals): (&Edge, &EdgeTotals)| {
            let columns = totals.columns.iter().enumerate().map(|(index, column)| {
                let of_scope = counted.get(&(edge.scope, index)).copied();
                let of_edge =
                    Some((column.counted.value, column.counted_calls)).filter(|sum| sum.1 > 0);
                let mean =
                    of_edge.or(of_scope).map_or(0.0, |(sum, calls)| (sum / calls as f64).max(0.0));
                let per_tick = index
                    .checked_sub(FIRST_LANE)
                    .map_or(1.0, |lane| lanes[lane].ceiling_per_ns * self.ns_per_tick);
                let guess = mean * column.uncounted_calls as f64;
                let mut estimate = column.counted;
                estimate +=
                    Estimate::between(0.0, guess, (column.uncounted_ticks * per_tick).max(guess));
                // Rounded before they are added up, so that self costs sum to totals exactly.
                let unit = if [TIME, WAIT].contains(&index) { self.ns_per_tick } else { 1.0 };
                (estimate.rounded(unit), of_scope.is_some())
            });
            Flow { edge, calls: totals.calls, columns: columns.collect() }
        };
        edges.iter().map(flow).collect()
    }

    /// Each metric's name, column, total and self cost, in the metric's unit.
    fn figures(&self, sums: &Sums) -> Vec<(&str, usize, Estimate, Estimate)> {
        let figure = |column: usize| Some(((*sums.total.get(column)?)?, sums.own[column]));
        let mut figures = Vec::new();
        if let Some((time, own_time)) = figure(TIME) {
            let in_ns = |estimate: Estimate| estimate.scaled(self.ns_per_tick);
            figures.push((metric::TIME, TIME, in_ns(time), in_ns(own_time)));
            if let Some((wait, own_wait)) = figure(WAIT) {
                let [cpu, own_cpu] =
                    [(time, wait), (own_time, own_wait)].map(|(time, mut wait)| {
                        let mut cpu = time;
                        wait.confine(0.0, f64::INFINITY);
                        wait.value = wait.value.max(0.0);
                        cpu -= wait;
                        in_ns(cpu)
                    });
                figures.push((metric::CPU_TIME, WAIT, cpu, own_cpu));
            }
        }
        let rules = &self.common.rules;
        let allocations = [(metric::ALLOCS, ALLOCS), (metric::ALLOC_BYTES, BYTES)];
        let lanes = rules.layout.lanes.iter().map(|lane| &*lane.name).zip(FIRST_LANE..);
        for (name, column) in
            allocations.into_iter().filter(|_| rules.counts_allocations).chain(lanes)
        {
            figures.extend(figure(column).map(|(total, own)| (name, column, total, own)));
        }
        figures
    }

    fn rows(&self, flows: &[Flow], too_deep: &BTreeMap<ScopeId, u64>) -> BTreeMap<ScopeId, Sums> {
        let mut rows: BTreeMap<ScopeId, Sums> = BTreeMap::new();
        for flow in flows {
            let Edge { scope, caller, reenters, reenters_whole, .. } = flow.edge;
            let (whole, whole_caller) = (self.info(scope).whole, self.info(caller).whole);
            for (row, is_first, is_from_itself) in [(whole, !reenters_whole, whole == whole_caller)]
                .into_iter()
                .chain((scope != whole).then_some((scope, !reenters, scope == caller)))
            {
                let sums = rows.entry(row).or_default();
                sums.enter(flow, is_first, is_from_itself);
                if !sums.rows.contains(&scope) {
                    sums.rows.push(scope);
                }
            }
            if whole != whole_caller {
                rows.entry(whole_caller).or_default().leave(flow);
            }
            if caller != whole_caller && caller != scope {
                rows.entry(caller).or_default().leave(flow);
            }
        }
        for (&scope, calls) in too_deep {
            let whole = self.info(scope).whole;
            for row in [whole].into_iter().chain((scope != whole).then_some(scope)) {
                rows.entry(row).or_default().too_deep += calls;
            }
        }
        rows
    }

    fn scope_records(&self, rows: &BTreeMap<ScopeId, Sums>) -> Vec<ScopeRecord> {
        let mut records: BTreeMap<&str, ScopeRecord> = BTreeMap::new();
        for (&scope, sums) in rows {
            let mut record = self.scope_record(scope, sums);
            record.calls += sums.too_deep;
            // An async and a plain scope of one name have two numbers.
            match records.get_mut(&*self.info(scope).name) {
                _ if record.calls + sums.calls.calls + sums.open_before == 0 => {}
                Some(same_name) => same_name.absorb(record),
                None => _ = records.insert(&self.info(scope).name, record),
            }
        }
        let mut records: Vec<ScopeRecord> = records.into_values().collect();
        records.iter_mut().flat_map(|record| record.metrics.values_mut()).for_each(Metric::derive);
        records
    }

    /// A future is open between its polls too.
    fn open_calls(&self, scope: ScopeId, sums: &Sums) -> u64 {
        if !self.info(scope).is_async {
            return sums.calls.open;
        }
        let ended = self.combined(&sums.rows, &[Series::Latency, Series::Cancelled]).samples;
        (sums.calls.futures + sums.open_before).saturating_sub(ended)
    }

    fn scope_record(&self, scope: ScopeId, sums: &Sums) -> ScopeRecord {
        let info = self.info(scope);
        let cost = &self.common.rules.costs.ticks;
        let resolution =
            cost.outer[Step::Call as usize].max(cost.inner_read) * sums.first_entries as f64;
        let mut record = ScopeRecord {
            name: info.name.clone(),
            calls: sums.calls.calls,
            items: sums.calls.items,
            part_of: (info.whole != scope).then(|| self.info(info.whole).name.clone()),
            open: self.open_calls(scope, sums),
            cut_short: sums.calls.cut_short,
            too_short: sums
                .total
                .get(TIME)
                .copied()
                .flatten()
                .is_some_and(|time| time.value < resolution),
            ..ScopeRecord::default()
        };
        if info.is_async {
            let [latency, cancelled] = [Series::Latency, Series::Cancelled]
                .map(|series| self.combined(&sums.rows, &[series]));
            record.calls = sums.calls.futures;
            record.futures =
                Some(Futures { polls: sums.calls.calls, cancelled: cancelled.samples });
            if latency.samples > 0 {
                let total = Estimate::exact(latency.sum * self.ns_per_tick);
                let mut latency_metric = metric_of(total, total);
                self.describe(&mut latency_metric, &latency, self.ns_per_tick);
                record.metrics.insert(metric::LATENCY.to_owned(), latency_metric);
            }
        }
        for (name, column, total, own) in self.figures(sums) {
            let mut metric = metric_of(total, own);
            self.add_histogram(
                &mut metric,
                &sums.rows,
                column,
                (record.calls + sums.open_before).saturating_sub(record.open),
            );
            record.metrics.insert(name.to_owned(), metric);
        }
        record
    }

    fn thread_record(&self, name: &str, tid: Option<u64>, thread: &ThreadTotals) -> ThreadRecord {
        let lanes =
            self.common.rules.layout.lanes.iter().map(|lane| &*lane.name).zip(&thread.lanes);
        let totals = [(metric::CPU_TIME, &thread.cpu_ns)].into_iter().chain(lanes);
        let mut scopes: BTreeMap<String, ThreadScope> = BTreeMap::new();
        for (&scope, &(calls, ticks)) in &thread.scopes {
            let sum = scopes.entry(self.info(self.info(scope).whole).name.clone()).or_default();
            sum.calls += calls;
            sum.time += whole_number(ticks * self.ns_per_tick);
        }
        ThreadRecord {
            name: name.to_owned(),
            tid,
            count: thread.count,
            totals: totals.filter_map(|(name, total)| Some((name.to_owned(), (*total)?))).collect(),
            scopes,
        }
    }
}

fn metric_of(total: Estimate, own: Estimate) -> Metric {
    let ends = |estimate: Estimate, most: u64| {
        let (low, high) = estimate.range();
        [low, estimate.value, high].map(|value| whole_number(value).min(most))
    };
    let [low, total, high] = ends(total, u64::MAX);
    let [self_low, own, self_high] = ends(own, high);
    let own = own.min(total);
    Metric { total, own, low, high, self_low: self_low.min(own), self_high, ..Metric::default() }
}
