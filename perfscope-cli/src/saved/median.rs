//! Repeated runs as one profile of medians, and their spread.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use perfscope::__private::profile::{Data, Futures, Metric, Run, ScopeRecord};
use serde::Serialize;

use super::conditions::unlike_runs;
use super::runs::{Runs, listed};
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

/// The median of a count, rounded down.
fn median_if_any<T>(all: &[&T], of: impl Fn(&T) -> Option<u64>) -> Option<u64> {
    median(all.iter().filter_map(|each| of(each)).map(|count| count as f64))
        .map(|count| count as u64)
}

fn median_count<T>(all: &[&T], of: impl Fn(&T) -> u64) -> u64 {
    median_if_any(all, |each| Some(of(each))).unwrap_or(0)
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

    /// The tree and the threads are those of the typical run. Address samples are pooled.
    pub fn median(&self) -> Data {
        let (profiles, mut typical): (Vec<&Data>, _) =
            (self.profiles().collect(), self.typical().clone());
        if profiles.len() == 1 {
            return typical;
        }
        let runs: Vec<&Run> = profiles.iter().map(|profile| &profile.run).collect();
        typical.run = Run {
            elapsed_ns: median_count(&runs, |run| run.elapsed_ns),
            user_ns: median_if_any(&runs, |run| run.user_ns),
            system_ns: median_if_any(&runs, |run| run.system_ns),
            voluntary_switches: median_if_any(&runs, |run| run.voluntary_switches),
            involuntary_switches: median_if_any(&runs, |run| run.involuntary_switches),
            migrations: median_if_any(&runs, |run| run.migrations),
            peak_rss_bytes: median_if_any(&runs, |run| run.peak_rss_bytes),
            ..typical.run
        };
        typical.overhead.total_ns = median_count(&profiles, |profile| profile.overhead.total_ns);
        typical.overhead.hot_path_ns =
            median_if_any(&profiles, |profile| profile.overhead.hot_path_ns);
        profiles.iter().for_each(|profile| add_other_events(&mut typical, profile));
        let scopes = self.by_scope();
        typical.scopes = scopes.values().map(|records| median_scope(records)).collect();

        let mut notes: BTreeSet<String> = profiles.iter().flat_map(|p| p.notes.clone()).collect();
        let rare = scopes.iter().filter(|(_, records)| records.len() < profiles.len());
        let rare = listed(rare.map(|(name, _)| (*name).to_owned()));
        if !rare.is_empty() {
            notes.insert(format!("Only in some runs, whose medians these are: {rare}."));
        }
        let (samples, left_out) = crate::lines::of_runs(self.profiles());
        typical.address_samples = samples;
        notes.extend(left_out);
        notes.extend(unlike_runs(self));
        typical.notes = notes.into_iter().collect();
        typical
    }
}

/// `run --spread` counts other events in each run. On each call path, they are as `other` had them.
fn add_other_events(typical: &mut Data, other: &Data) {
    let new = other.events.iter().filter(|event| typical.event(&event.name).is_none());
    let new: Vec<_> = new.cloned().collect();
    for ratio in &other.ratios {
        if typical.ratios.iter().all(|known| known.name != ratio.name) {
            typical.ratios.push(ratio.clone());
        }
    }
    let places: HashMap<_, usize> =
        other.tree.iter().enumerate().map(|(at, node)| ((node.parent, &*node.name), at)).collect();
    let mut in_other: Vec<Option<usize>> = Vec::new();
    for node in &mut typical.tree {
        let parent = node.parent.map_or(Some(None), |parent| in_other[parent].map(Some));
        let place = parent.and_then(|parent| places.get(&(parent, &*node.name)).copied());
        let share = |name: &String| Some((name.clone(), *other.tree[place?].metrics.get(name)?));
        node.metrics.extend(new.iter().filter_map(|event| share(&event.name)));
        in_other.push(place);
    }
    typical.events.extend(new);
}

pub fn metric_names<'a>(records: &[&'a ScopeRecord]) -> BTreeSet<&'a str> {
    records.iter().flat_map(|record| record.metrics.keys().map(String::as_str)).collect()
}

fn median_scope(records: &[&ScopeRecord]) -> ScopeRecord {
    let calls = median_count(records, |record| record.calls);
    let metric = |name: &str| (name.to_owned(), median_metric(records, name, calls));
    let futures = || {
        Some(Futures {
            polls: median_if_any(records, |record| Some(record.futures?.polls))?,
            cancelled: median_if_any(records, |record| Some(record.futures?.cancelled))?,
        })
    };
    ScopeRecord {
        name: records[0].name.clone(),
        part_of: records[0].part_of.clone(),
        is_label: records[0].is_label,
        calls,
        items: median_count(records, |record| scaled(record.items, calls, record.calls)),
        open: median_count(records, |record| record.open),
        cut_short: median_count(records, |record| record.cut_short),
        too_short: 2 * records.iter().filter(|record| record.too_short).count() > records.len(),
        overlaps: 2 * records.iter().filter(|record| record.overlaps).count() > records.len(),
        parallel: records.iter().any(|record| record.parallel),
        // Of the last run, as the time series is.
        slowest: records[records.len() - 1].slowest.clone(),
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
        median_if_any(records, |record| {
            Some(as_if_of(calls, record.metrics.get(name)?, record.calls)[at])
        })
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
    median.p50 = median.p50.or_else(|| median_if_any(&metrics, |metric| metric.p50));
    median.p99 = median.p99.or_else(|| median_if_any(&metrics, |metric| metric.p99));
    median
}

#[cfg(test)]
mod tests {
    use perfscope::__private::profile::{EventRecord, Share, TreeNode};

    use super::*;

    /// Each node is its parent, its name and its count of the one event.
    fn run(event: &str, nodes: &[(Option<usize>, &str, u64)]) -> Data {
        let node = |&(parent, name, own): &(_, &str, _)| TreeNode {
            name: name.into(),
            parent,
            metrics: [(event.into(), Share { own, ..Share::default() })].into(),
            ..TreeNode::default()
        };
        Data {
            events: vec![EventRecord { name: event.into(), ..EventRecord::default() }],
            tree: nodes.iter().map(node).collect(),
            ..Data::default()
        }
    }

    #[test]
    fn an_event_from_another_run_stays_on_the_call_path_that_had_it() {
        let mut typical =
            run("cycles", &[(None, "a", 1), (Some(0), "f", 1), (None, "b", 1), (Some(2), "f", 1)]);
        let other = run("misses", &[(None, "b", 0), (Some(0), "f", 90), (None, "a", 5)]);
        add_other_events(&mut typical, &other);
        let misses = typical.tree.iter().map(|node| Some(node.metrics.get("misses")?.own));
        assert_eq!(misses.collect::<Vec<_>>(), [Some(5), None, Some(0), Some(90)]);
    }
}
