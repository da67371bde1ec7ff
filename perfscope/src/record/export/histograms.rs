//! Each metric's distribution over the calls of a row.

use std::collections::{BTreeMap, BTreeSet};

use crate::profile::{Histogram, Metric};
use crate::record::histogram::{Bucket, Class, Histograms, Series};
use crate::record::metric::MetricId;
use crate::record::scope::ScopeId;

/// If no more than this share of the read calls left the CPU, a call's time is taken as its CPU time.
const FEW_CALLS: f64 = 0.1;

pub struct Distributions(BTreeMap<Series, Vec<Bucket>>);

pub struct Distribution(Vec<Bucket>);

impl Distributions {
    pub fn new(histograms: &Histograms) -> Self {
        Self(histograms.by_series())
    }

    pub fn of(
        &self,
        scopes: &BTreeSet<ScopeId>,
        metric: MetricId,
        classes: &[Class],
    ) -> Distribution {
        let series = scopes
            .iter()
            .flat_map(|&scope| classes.iter().map(move |&class| Series { scope, metric, class }));
        Distribution(series.filter_map(|series| self.0.get(&series)).flatten().copied().collect())
    }

    pub fn of_calls(
        &self,
        scopes: &BTreeSet<ScopeId>,
        metric: MetricId,
        ended: u64,
    ) -> Distribution {
        let ordinary = |metric| self.of(scopes, metric, &[Class::Ordinary]);
        let mut calls = ordinary(metric);
        // Reading the counters slows a call down. So if calls seldom wait, the times of the timed
        // calls are the better picture of CPU time.
        if metric == MetricId::CPU_TIME {
            let timed = ordinary(MetricId::TIME);
            let waits = ordinary(MetricId::OFF_CPU).0.into_iter().filter(|bucket| bucket.min > 0);
            let waited: u64 = waits.map(|bucket| bucket.samples).sum();
            if timed.samples() > calls.samples()
                && waited as f64 <= FEW_CALLS * calls.samples() as f64
            {
                calls = timed;
            }
        }
        let outliers = self.of(scopes, metric, &[Class::Outlier]);
        calls.scale_to(ended.saturating_sub(outliers.weight()));
        calls.0.extend(outliers.0);
        calls
    }
}

impl Distribution {
    pub fn samples(&self) -> u64 {
        self.0.iter().map(|bucket| bucket.samples).sum()
    }

    fn weight(&self) -> u64 {
        self.0.iter().map(|bucket| bucket.weight).sum()
    }

    /// Rescales the weights to add up to `calls`. Sampling weights do so only on average, and
    /// merging needs each histogram to weigh exactly as much as its calls.
    fn scale_to(&mut self, calls: u64) {
        // Each sample keeps a weight of 1. The other calls go to the buckets in proportion to the
        // calls that their samples stand for, or to the samples if none stands for another.
        let is_weighted = self.weight() > self.samples();
        let claim = |bucket: &Bucket| match is_weighted {
            true => bucket.weight.saturating_sub(bucket.samples),
            false => bucket.samples,
        };
        let mut spare = calls.saturating_sub(self.samples());
        let mut claims: u64 = self.0.iter().map(claim).sum();
        self.0.sort_by_key(|bucket| bucket.min);
        for bucket in &mut self.0 {
            let own = claim(bucket);
            let share = (u128::from(spare) * u128::from(own) / u128::from(claims.max(1))) as u64;
            (spare, claims) = (spare - share, claims - own);
            bucket.weight = bucket.samples + share;
        }
    }

    /// Of the samples, without their weights.
    pub fn sum(&self) -> f64 {
        self.0.iter().map(|bucket| bucket.sum as f64).sum()
    }

    pub fn describe(&self, metric: &mut Metric) {
        metric.samples = self.samples();
        metric.min = self.0.iter().map(|bucket| bucket.min).min();
        metric.max = self.0.iter().map(|bucket| bucket.max).max();
        metric.histogram =
            Histogram::from_counts(self.0.iter().map(|bucket| (bucket.min, bucket.weight)));
    }
}
