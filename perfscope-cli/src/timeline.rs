//! A run's series on one time axis, in a bounded number of steps.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use perfscope::__private::profile::{Interval, Ratio, ScopeRecord, ThreadRecord, metric};
use serde::{Deserialize, Serialize};

use crate::exit::Error;
use crate::per_cpu::CpuInterval;
use crate::saved::{Run, costliest, series};

const MOST_THREADS: usize = 32;
const CALLS_FOR_EACH_OPEN: f64 = 5.0;
/// All CPUs together.
pub const MACHINE: &str = "all CPUs";
pub const CALLS: &str = "calls";

/// What one thing did in one step. A figure that was not counted is not here.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Cell {
    pub sums: BTreeMap<String, f64>,
    /// A scope's time, without its callees.
    pub self_ns: f64,
    /// Few of the scope's calls reach into other steps, so its sums can be divided by its calls.
    pub has_mean: bool,
    #[serde(skip)]
    open: u64,
    /// Of the sums that are estimates.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub ranges: BTreeMap<String, [f64; 2]>,
    /// The p50 of the step's busiest interval, and its highest p99.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub percentiles: BTreeMap<String, [u64; 2]>,
    #[serde(skip)]
    most_calls: u64,
    #[serde(skip)]
    lacking: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Timeline {
    /// One more than there are steps, in nanoseconds from the first scope.
    pub edges: Vec<f64>,
    /// How many intervals a step holds.
    pub intervals_in_step: usize,
    pub scopes: Vec<(String, Vec<Cell>)>,
    pub threads: Vec<(String, Vec<Cell>)>,
    /// [`MACHINE`] first, then each CPU, then the shared PMUs.
    pub cpus: Vec<(String, Vec<Cell>)>,
    pub cpu_ratios: Vec<Ratio>,
    pub cpu_units: BTreeMap<String, String>,
    /// The events that count for many cores at once.
    pub cpu_shared: BTreeSet<String>,
    /// The per-CPU events that shared their counters, with their least coverage.
    pub cpu_coverage: BTreeMap<String, f64>,
}

fn thread_label(thread: &ThreadRecord) -> String {
    thread.tid.map_or(format!("{} (ended)", thread.name), |tid| format!("{} ({tid})", thread.name))
}

impl Timeline {
    /// Of the costliest scopes. `None` for a run without a series.
    pub fn of(run: &Run, most_steps: usize, most_scopes: usize) -> Result<Option<Self>, Error> {
        let mut timeline = Self::with_edges(run, most_steps)?;
        if timeline.edges.len() < 2 {
            return Ok(None);
        }
        let empty = vec![Cell::default(); timeline.edges.len() - 1];
        let scopes = costliest(&run.profile, most_scopes);
        timeline.scopes = scopes.iter().map(|scope| (scope.name.clone(), empty.clone())).collect();
        let mut threads: BTreeMap<String, Vec<Cell>> = BTreeMap::new();
        // Two copies of the library in one process both have its threads.
        let mut first_series: BTreeMap<u64, &Path> = BTreeMap::new();
        for path in &run.series {
            series::intervals(path, &run.profile.run, |span, mut interval| {
                interval.threads.retain(|thread| {
                    thread.tid.is_none_or(|tid| *first_series.entry(tid).or_insert(path) == path)
                });
                timeline.add_interval(span, &interval, &mut threads);
                Ok(())
            })?;
        }
        timeline.threads = threads.into_iter().collect();

        let mut cpus: BTreeMap<(u8, u32, String), Vec<Cell>> = BTreeMap::new();
        for path in &run.cpus {
            series::for_each(path, |interval: CpuInterval| {
                timeline.add_cpus(interval.span(&run.profile.run), interval, &mut cpus);
                Ok(())
            })?;
        }
        timeline.cpus = cpus.into_iter().map(|((_, _, place), cells)| (place, cells)).collect();
        let cells =
            timeline.scopes.iter_mut().chain(&mut timeline.cpus).flat_map(|(_, cells)| cells);
        cells.for_each(Cell::drop_partial_sums);
        for (_, cells) in &mut timeline.scopes {
            let mut open_before = 0;
            for cell in cells {
                let (calls, crossing) =
                    (cell.sums.get(CALLS).copied().unwrap_or(0.0), open_before.max(cell.open));
                (cell.has_mean, open_before) =
                    (calls >= (CALLS_FOR_EACH_OPEN * crossing as f64).max(1.0), cell.open);
            }
        }
        Ok(Some(timeline))
    }

    /// Steps end where intervals do, so that one process's counts are never split.
    fn with_edges(run: &Run, most_steps: usize) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct End {
            end_ns: u64,
            #[serde(default)]
            started_unix_ms: u64,
        }
        let mut each = Vec::new();
        for path in &run.series {
            let mut ends = Vec::new();
            series::for_each(path, |End { end_ns, started_unix_ms }| {
                ends.push(end_ns as f64 + series::offset_ns(started_unix_ms, &run.profile.run));
                Ok(())
            })?;
            each.push(ends);
        }
        // The longest series leads. The others fill in the time before and after it.
        each.sort_by_key(|ends| std::cmp::Reverse(ends.len()));
        let mut edges = vec![0.0];
        let (mut first, mut last) = (f64::INFINITY, 0.0_f64);
        for ends in each {
            edges.extend(ends.iter().filter(|&&end| end > 0.0 && (end < first || end > last)));
            (first, last) =
                ends.iter().fold((first, last), |(low, high), &end| (low.min(end), high.max(end)));
        }
        edges.sort_by(f64::total_cmp);
        edges.dedup();
        // A last interval that is only a moment long would show a wild rate.
        if let [.., before, previous, end] = edges[..]
            && end - previous < (previous - before) / 4.0
        {
            edges.remove(edges.len() - 2);
        }
        let intervals_in_step = (edges.len() - 1).div_ceil(most_steps).max(1);
        let count = edges.len();
        let kept = edges
            .into_iter()
            .enumerate()
            .filter(|(at, _)| at % intervals_in_step == 0 || at + 1 == count);
        Ok(Self {
            edges: kept.map(|(_, edge)| edge).collect(),
            intervals_in_step,
            ..Self::default()
        })
    }

    /// Each step that the span reaches, with its share of the span.
    fn shares(&self, [start, end]: [f64; 2]) -> Vec<(usize, f64)> {
        let first = self.edges.partition_point(|&edge| edge <= start).saturating_sub(1);
        let steps =
            self.edges.windows(2).enumerate().skip(first).take_while(|(_, step)| step[0] < end);
        let shares =
            steps.map(|(at, step)| (at, (step[1].min(end) - step[0].max(start)) / (end - start)));
        shares.filter(|&(_, share)| share > 0.0).collect()
    }

    fn add_interval(
        &mut self,
        span: [f64; 2],
        interval: &Interval,
        threads: &mut BTreeMap<String, Vec<Cell>>,
    ) {
        let (shares, steps) = (self.shares(span), self.edges.len() - 1);
        for (name, cells) in &mut self.scopes {
            if let Some(scope) = interval.scopes.iter().find(|scope| scope.name == *name) {
                shares.iter().for_each(|&(at, share)| cells[at].add_scope(scope, share));
            }
        }
        for thread in &interval.threads {
            let mut label = thread_label(thread);
            if threads.len() >= MOST_THREADS && !threads.contains_key(&label) {
                label = "(other threads)".to_owned();
            }
            let cells = threads.entry(label).or_insert_with(|| vec![Cell::default(); steps]);
            for (name, &total) in &thread.totals {
                shares.iter().for_each(|&(at, share)| cells[at].add(name, total as f64 * share));
            }
        }
    }

    fn add_cpus(
        &mut self,
        span: [f64; 2],
        interval: CpuInterval,
        cpus: &mut BTreeMap<(u8, u32, String), Vec<Cell>>,
    ) {
        let (shares, steps) = (self.shares(span), self.edges.len() - 1);
        for count in &interval.counts {
            let own = (1 + u8::from(count.shared.is_some()), count.cpu, count.place());
            for key in [(0, 0, MACHINE.to_owned()), own] {
                let cells = cpus.entry(key).or_insert_with(|| vec![Cell::default(); steps]);
                for &(at, share) in &shares {
                    match count.count {
                        Some(value) => cells[at].add(&count.event, value * share),
                        // A sliver of a neighbouring interval is no reason to drop the step.
                        None if share > 0.05 => cells[at].lacking.push(count.event.clone()),
                        None => {}
                    }
                }
            }
            self.cpu_units.extend(count.unit.clone().map(|unit| (count.event.clone(), unit)));
            self.cpu_shared.extend(count.shared.as_ref().map(|_| count.event.clone()));
            if count.coverage < 0.99 && count.count.is_some() {
                let least = self.cpu_coverage.entry(count.event.clone()).or_insert(1.0);
                *least = least.min(count.coverage);
            }
        }
        self.cpu_ratios = interval.ratios;
    }
}

impl Cell {
    fn add(&mut self, name: &str, value: f64) {
        *self.sums.entry(name.to_owned()).or_default() += value;
    }

    fn add_scope(&mut self, scope: &ScopeRecord, share: f64) {
        let has_earlier = self.sums.contains_key(CALLS);
        let missing =
            self.sums.keys().filter(|name| *name != CALLS && !scope.metrics.contains_key(*name));
        self.lacking.extend(missing.cloned());
        self.add(CALLS, scope.calls as f64 * share);
        self.self_ns += scope.metrics.get(metric::TIME).map_or(0.0, |time| time.own as f64 * share);
        for (name, metric) in &scope.metrics {
            let before = self.sums.get(name).copied();
            if has_earlier && before.is_none() {
                self.lacking.push(name.clone());
            }
            self.add(name, metric.total as f64 * share);
            if metric.low != metric.high || self.ranges.contains_key(name) {
                let range = self.ranges.entry(name.clone()).or_insert([before.unwrap_or(0.0); 2]);
                *range =
                    [range[0] + metric.low as f64 * share, range[1] + metric.high as f64 * share];
            }
            if let (Some(p50), Some(p99)) = (metric.p50, metric.p99) {
                let known = self.percentiles.entry(name.clone()).or_insert([p50, p99]);
                *known =
                    [if scope.calls > self.most_calls { p50 } else { known[0] }, known[1].max(p99)];
            }
        }
        (self.most_calls, self.open) = (self.most_calls.max(scope.calls), scope.open);
    }

    /// A sum that lacks a part would pass for a dip. Latency is only ever of the futures that ended.
    fn drop_partial_sums(&mut self) {
        for name in std::mem::take(&mut self.lacking).iter().filter(|name| *name != metric::LATENCY)
        {
            self.sums.remove(name);
            self.ranges.remove(name);
        }
    }
}
