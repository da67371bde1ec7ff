//! The distribution of each scope's calls in each metric, as sparse HDR buckets.

use std::collections::BTreeMap;

use super::integer_map::IntegerMap;
use super::metric::MetricId;
use super::scope::ScopeId;

/// Which of a scope's calls a histogram describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    Ordinary,
    Outlier,
    /// Futures that were dropped before their end.
    Cancelled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Series {
    pub scope: ScopeId,
    pub metric: MetricId,
    pub class: Class,
}

#[derive(Clone, Copy, Debug)]
pub struct Bucket {
    /// The calls that its samples stand for.
    pub weight: u64,
    pub samples: u64,
    /// Of the samples, without their weights.
    pub sum: u64,
    pub min: u64,
    pub max: u64,
}

impl Bucket {
    const EMPTY: Self = Self { weight: 0, samples: 0, sum: 0, min: u64::MAX, max: 0 };

    fn add(&mut self, other: Self) {
        self.weight += other.weight;
        self.samples += other.samples;
        self.sum = self.sum.wrapping_add(other.sum);
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
    }
}

/// HdrHistogram's layout for two significant digits: 128 buckets for each power of two.
fn bucket_of(value: u64) -> u16 {
    let shift = (value | 0xff).ilog2() - 7;
    (u64::from(shift) * 128 + (value >> shift)) as u16
}

#[derive(Clone, Debug, Default)]
pub struct Histograms(IntegerMap<(Series, u16), Bucket>);

impl Histograms {
    /// Reserves room for a few busy scopes, so that their calls do not allocate. The table is then
    /// also too large for glibc's per-thread cache: see [`crate::sync::uncached_length`].
    pub fn with_room() -> Self {
        Self(IntegerMap::with_capacity_and_hasher(896, Default::default()))
    }

    /// A value below zero, which subtracting our own cost can leave, counts as zero.
    pub fn record(&mut self, series: Series, value: f64, weight: u32) {
        let value = (value + 0.5) as u64;
        let one = Bucket { weight: weight.into(), samples: 1, sum: value, min: value, max: value };
        self.0.entry((series, bucket_of(value))).or_insert(Bucket::EMPTY).add(one);
    }

    pub fn buckets_in_use(&self) -> usize {
        self.0.len()
    }

    /// Moves all of `other` here. It keeps its memory.
    pub fn take_from(&mut self, other: &mut Self) {
        for (key, bucket) in other.0.drain() {
            self.0.entry(key).or_insert(Bucket::EMPTY).add(bucket);
        }
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// What was recorded after `earlier`. Each bucket keeps the extremes of the whole run.
    pub fn since(&self, earlier: &Self) -> Self {
        let change = |(key, now): (&_, &Bucket)| {
            let before = earlier.0.get(key).unwrap_or(&Bucket::EMPTY);
            let samples = now.samples.checked_sub(before.samples).filter(|&new| new > 0)?;
            let (weight, sum) = (now.weight - before.weight, now.sum.wrapping_sub(before.sum));
            Some((*key, Bucket { weight, samples, sum, ..*now }))
        };
        Self(self.0.iter().filter_map(change).collect())
    }

    pub fn by_series(&self) -> BTreeMap<Series, Vec<Bucket>> {
        let mut all: BTreeMap<Series, Vec<Bucket>> = BTreeMap::new();
        self.0
            .iter()
            .for_each(|(&(series, _), &bucket)| all.entry(series).or_default().push(bucket));
        all
    }
}

#[cfg(test)]
mod tests {
    use super::bucket_of;

    #[test]
    fn buckets_are_those_of_hdrhistogram() {
        let hdr = hdrhistogram::Histogram::<u64>::new(2).unwrap();
        for value in (0..300_000).chain((1 << 40) - 5..(1 << 40) + 5) {
            let is_same_bucket = bucket_of(value) == bucket_of(value + 1);
            assert_eq!(is_same_bucket, hdr.equivalent(value, value + 1), "{value}");
        }
    }
}
