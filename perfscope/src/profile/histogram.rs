//! The distribution of a metric over calls, in a form that merges without loss.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

const SIGNIFICANT_DIGITS: u8 = 2;
/// Leaves room for hdrhistogram's arithmetic, whatever a saved file claims.
const LARGEST: u64 = 1 << 62;

/// `(value, calls)` for each occupied HDR bucket, by rising value. The value is the bucket's lowest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Histogram(Vec<(u64, u64)>);

fn to_hdr(counts: impl IntoIterator<Item = (u64, u64)>) -> Option<hdrhistogram::Histogram<u64>> {
    let mut hdr = hdrhistogram::Histogram::new(SIGNIFICANT_DIGITS).ok()?;
    for (value, count) in counts {
        hdr.record_n(value.min(LARGEST), count).ok()?;
    }
    Some(hdr).filter(|hdr| !hdr.is_empty())
}

impl Histogram {
    pub fn from_counts(counts: impl IntoIterator<Item = (u64, u64)>) -> Self {
        let Some(hdr) = to_hdr(counts) else { return Self::default() };
        let buckets = hdr.iter_recorded().map(|bucket| {
            (hdr.lowest_equivalent(bucket.value_iterated_to()), bucket.count_at_value())
        });
        Self(buckets.collect())
    }

    pub fn buckets(&self) -> &[(u64, u64)] {
        &self.0
    }

    /// The lowest value of each quantile's bucket, or `None` for an empty histogram. That is exact
    /// for round values, as the sizes of allocations mostly are.
    pub fn quantiles<const N: usize>(&self, quantiles: [f64; N]) -> [Option<u64>; N] {
        let hdr = to_hdr(self.0.iter().copied());
        quantiles.map(|quantile| {
            hdr.as_ref().map(|hdr| hdr.lowest_equivalent(hdr.value_at_quantile(quantile)))
        })
    }

    pub fn add(&mut self, other: &Self) {
        let mut counts: BTreeMap<u64, u64> = self.0.iter().copied().collect();
        for &(value, count) in &other.0 {
            let sum = counts.entry(value).or_default();
            *sum = sum.saturating_add(count);
        }
        self.0 = counts.into_iter().collect();
    }
}
