//! The histograms that all threads share, for values that are too rare for private buckets.

use std::collections::BTreeMap;

use super::node::{bucket_of, lowest_in};
use super::scopes::ScopeId;

const UNCACHED_BUCKETS: usize = crate::sync::uncached_length::<(u16, u64)>();
const BUSY_SAMPLES: u64 = 256;
const BUSY_BUCKETS: usize = 1024;

/// What a value is of. Times are in ticks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Series {
    /// Of short calls.
    Time,
    /// Of long calls and whole futures.
    LongTime,
    LongCpu,
    /// Of short calls on which counters were read.
    SampledTime,
    SampledCpu,
    Allocs,
    Bytes,
    Latency,
    /// Only the count matters.
    Cancelled,
    Lane(u16),
}

/// A value on its way to a shared histogram.
#[derive(Clone, Copy)]
pub struct Spilled {
    pub scope: ScopeId,
    pub series: Series,
    pub value: i64,
    /// The calls that it stands for.
    pub weight: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Distribution {
    /// `(bucket, weight)`, by rising bucket.
    buckets: Vec<(u16, u64)>,
    /// The first, small buffer, which is kept rather than freed: see [`reserve`](Self::reserve).
    _outgrown: Vec<(u16, u64)>,
    pub extremes: Option<(u64, u64)>,
    pub samples: u64,
    /// Weighted, and of spilled values only.
    pub sum: f64,
}

impl Distribution {
    fn count(&mut self, value: u64, weight: u64) {
        let bucket = bucket_of(value) as u16;
        match self.buckets.binary_search_by_key(&bucket, |&(bucket, _)| bucket) {
            Ok(at) => self.buckets[at].1 += weight,
            Err(at) => {
                self.reserve(self.buckets.len() + 1);
                self.buckets.insert(at, (bucket, weight));
            }
        }
    }

    /// Any thread may grow it, so it must free no small buffer. Most stay small, so it starts so.
    fn reserve(&mut self, buckets: usize) {
        match self.buckets.capacity() {
            capacity if capacity >= buckets => {}
            1..UNCACHED_BUCKETS => {
                let mut larger = Vec::with_capacity(buckets.max(UNCACHED_BUCKETS));
                larger.extend(&self.buckets);
                self._outgrown = std::mem::replace(&mut self.buckets, larger);
            }
            _ => self.buckets.reserve(buckets - self.buckets.len()),
        }
    }

    fn widen(&mut self, (low, high): (u64, u64)) {
        let (min, max) = self.extremes.unwrap_or((low, high));
        self.extremes = Some((min.min(low), max.max(high)));
    }

    pub fn record(&mut self, value: i64, weight: u32) {
        self.sum += value as f64 * f64::from(weight);
        self.samples += 1;
        let value = value.max(0) as u64;
        self.widen((value, value));
        self.count(value, weight.into());
    }

    /// Adds calls that each stand for themselves.
    pub fn add_counts(&mut self, extremes: (u64, u64), counts: impl Iterator<Item = (u64, u64)>) {
        self.widen(extremes);
        for (value, count) in counts {
            self.samples += count;
            self.count(value, count);
        }
    }

    pub fn add(&mut self, other: &Self) {
        other.extremes.into_iter().for_each(|extremes| self.widen(extremes));
        other.counts().for_each(|(value, weight)| self.count(value, weight));
        self.samples += other.samples;
        self.sum += other.sum;
    }

    /// What came after `earlier`. Its extremes are only as fine as the buckets.
    fn since(&self, earlier: &Self) -> Self {
        let weight_in_earlier = |bucket| {
            let found = earlier.buckets.binary_search_by_key(&bucket, |&(bucket, _)| bucket);
            found.map_or(0, |at| earlier.buckets[at].1)
        };
        let buckets = self.buckets.iter().filter_map(|&(bucket, weight)| {
            Some((bucket, weight.checked_sub(weight_in_earlier(bucket)).filter(|&new| new > 0)?))
        });
        let buckets: Vec<_> = buckets.collect();
        let extremes = || {
            let ((min, max), first, last) = (self.extremes?, buckets.first()?.0, buckets.last()?.0);
            let highest = lowest_in(usize::from(last) + 1) - 1;
            Some((lowest_in(first.into()).clamp(min, max), highest.clamp(min, max)))
        };
        Self {
            extremes: extremes(),
            samples: self.samples.saturating_sub(earlier.samples),
            sum: self.sum - earlier.sum,
            buckets,
            _outgrown: Vec::new(),
        }
    }

    /// The lowest value and the weight of each bucket in use.
    pub fn counts(&self) -> impl Iterator<Item = (u64, u64)> {
        self.buckets.iter().map(|&(bucket, weight)| (lowest_in(bucket.into()), weight))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Distributions(BTreeMap<(ScopeId, Series), Distribution>);

impl Distributions {
    pub fn of(&mut self, scope: ScopeId, series: Series) -> &mut Distribution {
        self.0.entry((scope, series)).or_default()
    }

    pub fn get(&self, scope: ScopeId, series: Series) -> Option<&Distribution> {
        self.0.get(&(scope, series))
    }

    pub fn add(&mut self, other: &Self) {
        for (&(scope, series), distribution) in &other.0 {
            self.of(scope, series).add(distribution);
        }
    }

    pub fn since(&self, earlier: &Self) -> Self {
        let change = |(key, now): (&_, &Distribution)| {
            (*key, earlier.0.get(key).map_or_else(|| now.clone(), |before| now.since(before)))
        };
        Self(self.0.iter().map(change).collect())
    }

    pub fn record(&mut self, values: &[Spilled]) {
        for spilled in values {
            let distribution = self.of(spilled.scope, spilled.series);
            distribution.record(spilled.value, spilled.weight);
            if distribution.samples == BUSY_SAMPLES {
                self.make_room(spilled.scope, spilled.series);
            }
        }
    }

    /// So that a busy scope allocates no more, not even for the odd call that is descheduled.
    fn make_room(&mut self, scope: ScopeId, busy: Series) {
        let rare = [Series::Time, Series::LongTime, Series::LongCpu];
        for series in rare.into_iter().chain([busy]) {
            self.of(scope, series).reserve(BUSY_BUCKETS);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growing_frees_no_small_buffer() {
        let mut distribution = Distribution::default();
        for value in 0..250 {
            let (buffer, capacity) =
                (distribution.buckets.as_ptr(), distribution.buckets.capacity());
            distribution.record(value, 1);
            let is_kept = [&distribution.buckets, &distribution._outgrown]
                .iter()
                .any(|kept| kept.as_ptr() == buffer);
            assert!(is_kept || !(1..UNCACHED_BUCKETS).contains(&capacity), "at {value}");
        }
        assert!(distribution.counts().eq((0..250).map(|value| (value, 1))));
    }
}
