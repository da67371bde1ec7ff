//! Each metric's distribution over calls, from the series that were kept.

use super::super::column::{ALLOCS, BYTES, FIRST_LANE, TIME, WAIT};
use super::super::distribution::{Distribution, Series};
use super::super::scopes::ScopeId;
use super::{Publisher, whole_number};
use crate::clock::Clock;
use crate::config::Sampling;
use crate::profile::{Histogram, Metric};

/// Short calls that wait less than this share of their time are taken not to wait at all.
const NEGLIGIBLE_WAIT: f64 = 0.05;

impl<C: Clock> Publisher<'_, C> {
    pub(super) fn combined(&self, rows: &[ScopeId], series: &[Series]) -> Distribution {
        let mut sum = Distribution::default();
        for &row in rows {
            series
                .iter()
                .filter_map(|&series| self.distributions.get(row, series))
                .for_each(|part| sum.add(part));
        }
        sum
    }

    pub(super) fn describe(&self, metric: &mut Metric, distribution: &Distribution, scale: f64) {
        let convert = |value: u64| whole_number(value as f64 * scale);
        let extremes = distribution.extremes.map(|(min, max)| (convert(min), convert(max)));
        (metric.min, metric.max) = extremes.unzip();
        metric.samples = distribution.samples;
        // Buckets change when the unit does, and then the middle is the fairest value to carry over.
        let middle =
            |lowest: u64| if scale == 1.0 { lowest } else { convert(lowest + lowest / 362) };
        let (min, max) = extremes.unwrap_or_default();
        metric.histogram = Histogram::from_counts(
            distribution.counts().map(|(lowest, weight)| (middle(lowest).clamp(min, max), weight)),
        );
    }

    pub(super) fn add_histogram(
        &self,
        metric: &mut Metric,
        rows: &[ScopeId],
        column: usize,
        ended_calls: u64,
    ) {
        let times_all = !matches!(self.common.rules.sampling, Sampling::OneIn(_));
        let short_time = if times_all { Series::Time } else { Series::SampledTime };
        let (distribution, scale) = match column {
            TIME => (self.combined(rows, &[short_time, Series::LongTime]), self.ns_per_tick),
            WAIT => {
                // Calls that are read run slower for it, so they speak for the others only if they must.
                let [time, cpu] = [Series::SampledTime, Series::SampledCpu]
                    .map(|series| self.combined(rows, &[series]).sum);
                let short = if time - cpu > NEGLIGIBLE_WAIT * time.abs() {
                    Series::SampledCpu
                } else {
                    short_time
                };
                (self.combined(rows, &[short, Series::LongCpu]), self.ns_per_tick)
            }
            ALLOCS | BYTES => {
                let mut all = self.combined(
                    rows,
                    &[if column == ALLOCS { Series::Allocs } else { Series::Bytes }],
                );
                if let without @ 1.. = ended_calls.saturating_sub(all.samples) {
                    all.add_counts((0, 0), [(0, without)].into_iter());
                }
                (all, 1.0)
            }
            _ => (self.combined(rows, &[Series::Lane((column - FIRST_LANE) as u16)]), 1.0),
        };
        self.describe(metric, &distribution, scale);
        // Threads run on while they are surveyed, so their histograms can be a little ahead.
        metric.samples = metric.samples.min(ended_calls);
    }
}
