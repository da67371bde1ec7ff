//! Repeated runs as one profile of medians, and their spread.

use std::collections::{BTreeMap, BTreeSet};

use perfscope::__private::profile::{Data, Futures, Metric, Run, ScopeRecord};
use serde::Serialize;

use super::{Runs, listed};
use crate::statistics::{extent, median};

/// One figure over the runs that have it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Spread {
    pub runs: usize,
    pub median: f64,
    pub min: f64,
    pub max: f64,
}

impl Spread {
    pub fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let values: Vec<f64> = values.collect();
        let (min, max) = extent(values.iter().copied())?;
        Some(Self { runs: values.len(), median: median(values)?, min, max })
    }
}

fn middle<T>(all: &[&T], of: impl Fn(&T) -> Option<u64>) -> Option<u64> {
    let mut values: Vec<u64> = all.iter().filter_map(|each| of(each)).collect();
    values.sort_unstable();
    let upper = *values.get(values.len() / 2)?;
    Some(values[(values.len() - 1) / 2].midpoint(upper))
}

fn middle_of<T>(all: &[&T], of: impl Fn(&T) -> u64) -> u64 {
    middle(all, |each| Some(of(each))).unwrap_or(0)
}

impl Runs {
    /// Each scope's record in each run that has it.
    pub fn by_scope(&self) -> BTreeMap<&str, Vec<&ScopeRecord>> {
        let mut scopes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for scope in self.profiles().flat_map(|profile| &profile.scopes) {
            scopes.entry(&*scope.name).or_default().push(scope);
        }
        scopes
    }

    /// For each scope and metric, the spread of its cost per call.
    pub fn spreads(&self) -> BTreeMap<&str, BTreeMap<&str, Spread>> {
        let of_scope = |records: Vec<_>| {
            let spread = |name| {
                let values =
                    records.iter().filter_map(|record: &&ScopeRecord| record.per_call(name));
                Some((name, Spread::of(values)?))
            };
            metric_names(&records).into_iter().filter_map(spread).collect()
        };
        self.by_scope().into_iter().map(|(name, records)| (name, of_scope(records))).collect()
    }

    /// The run of middling length.
    pub fn typical(&self) -> &Data {
        let mut profiles: Vec<&Data> = self.profiles().collect();
        profiles.sort_by_key(|profile| profile.run.elapsed_ns);
        profiles[(profiles.len() - 1) / 2]
    }

    /// The tree and the threads are those of the typical run.
    pub fn median(&self) -> Data {
        let (profiles, mut typical): (Vec<&Data>, _) =
            (self.profiles().collect(), self.typical().clone());
        if profiles.len() == 1 {
            return typical;
        }
        let runs: Vec<&Run> = profiles.iter().map(|profile| &profile.run).collect();
        typical.run = Run {
            elapsed_ns: middle_of(&runs, |run| run.elapsed_ns),
            user_ns: middle(&runs, |run| run.user_ns),
            system_ns: middle(&runs, |run| run.system_ns),
            voluntary_switches: middle(&runs, |run| run.voluntary_switches),
            involuntary_switches: middle(&runs, |run| run.involuntary_switches),
            migrations: middle(&runs, |run| run.migrations),
            ..typical.run
        };
        typical.overhead.total_ns = middle_of(&profiles, |profile| profile.overhead.total_ns);
        let scopes = self.by_scope();
        typical.scopes = scopes.values().map(|records| median_scope(records)).collect();

        let mut notes: BTreeSet<String> = profiles.iter().flat_map(|p| p.notes.clone()).collect();
        let rare = scopes.iter().filter(|(_, records)| records.len() < profiles.len());
        let rare = listed(rare.map(|(name, _)| (*name).to_owned()));
        if !rare.is_empty() {
            notes.insert(format!("Only in some runs, whose medians these are: {rare}."));
        }
        notes.extend(crate::comparison::unlike_runs(self));
        typical.notes = notes.into_iter().collect();
        typical
    }
}

pub fn metric_names<'a>(records: &[&'a ScopeRecord]) -> BTreeSet<&'a str> {
    records.iter().flat_map(|record| record.metrics.keys().map(String::as_str)).collect()
}

fn median_scope(records: &[&ScopeRecord]) -> ScopeRecord {
    let calls = middle_of(records, |record| record.calls);
    let metric = |name: &str| (name.to_owned(), median_metric(records, name, calls));
    let futures = || {
        Some(Futures {
            polls: middle(records, |record| Some(record.futures?.polls))?,
            cancelled: middle(records, |record| Some(record.futures?.cancelled))?,
        })
    };
    ScopeRecord {
        name: records[0].name.clone(),
        part_of: records[0].part_of.clone(),
        calls,
        items: middle_of(records, |record| scaled(record.items, calls, record.calls)),
        open: middle_of(records, |record| record.open),
        cut_short: middle_of(records, |record| record.cut_short),
        too_short: 2 * records.iter().filter(|record| record.too_short).count() > records.len(),
        futures: futures(),
        metrics: metric_names(records).into_iter().map(metric).collect(),
    }
}

fn scaled(sum: u64, to_calls: u64, from_calls: u64) -> u64 {
    let scaled = (u128::from(sum) * u128::from(to_calls)).checked_div(from_calls.into());
    scaled.map_or(sum, |scaled| scaled.try_into().unwrap_or(u64::MAX))
}

/// A metric's sums for the median number of calls, so that the median cost per call comes out.
fn as_if_of(calls: u64, metric: &Metric, own_calls: u64) -> [u64; 7] {
    let Metric { total, own, low, high, self_low, self_high, samples, .. } = *metric;
    [total, own, low, high, self_low, self_high, samples].map(|sum| scaled(sum, calls, own_calls))
}

/// The distribution is that of all runs' calls together.
fn median_metric(records: &[&ScopeRecord], name: &str, calls: u64) -> Metric {
    let sum = |at: usize| {
        middle(records, |record| Some(as_if_of(calls, record.metrics.get(name)?, record.calls)[at]))
    };
    let [total, own, low, high, self_low, self_high, samples] =
        std::array::from_fn(|at| sum(at).unwrap_or(0));
    let metrics: Vec<&Metric> =
        records.iter().filter_map(|record| record.metrics.get(name)).collect();
    let min = metrics.iter().filter_map(|metric| metric.min).min();
    let max = metrics.iter().filter_map(|metric| metric.max).max();
    let mut median = Metric {
        total,
        own,
        low,
        high,
        self_low,
        self_high,
        samples,
        min,
        max,
        ..Metric::default()
    };
    metrics.iter().for_each(|metric| median.histogram.add(&metric.histogram));
    median.derive();
    median.p50 = median.p50.or_else(|| middle(&metrics, |metric| metric.p50));
    median.p99 = median.p99.or_else(|| middle(&metrics, |metric| metric.p99));
    median
}
