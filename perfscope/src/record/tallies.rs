//! The slow side of a [`Tally`]: its extremes, and buckets of its own once it has earned them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::node::{BUCKETED, BUCKETS, Tally, bucket_of, lowest_in};
use super::word::Word;

/// A tally with fewer values than this shares its scope's histogram with all other threads.
const VALUES_FOR_BUCKETS: u32 = 32;
/// All private buckets of the process together stay within this.
const BUCKET_BYTES: usize = 48 << 20;

static GRANTED: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
pub struct TallyBook {
    /// Of the values that were fit for buckets.
    extremes: Option<(i64, i64)>,
    spilled: u32,
    buckets: Vec<Word>,
    /// `reset` came, and only the owner may clear the buckets.
    stale: bool,
    sum_at_reset: u64,
}

impl TallyBook {
    /// Whether the value went into private buckets. If not, the caller must spill it.
    /// Values from `usual_below` up keep coming here. Only the thread that records may call it.
    pub fn record(&mut self, tally: &Tally, value: i64, usual_below: i64) -> bool {
        if self.buckets.is_empty() || value >= BUCKETED as i64 {
            self.spilled = self.spilled.saturating_add(1);
            return false;
        }
        if std::mem::take(&mut self.stale) {
            self.buckets.iter().for_each(|bucket| bucket.set(0));
        }
        let (min, max) = self.extremes.unwrap_or((value, value));
        self.extremes = Some((min.min(value), max.max(value)));
        self.buckets[bucket_of(value.max(0) as u64)].add(1);
        self.set_usual(tally, usual_below);
        true
    }

    fn set_usual(&self, tally: &Tally, below: i64) {
        if let Some((min, max)) = self.extremes {
            // All that is below zero is reported as zero, so it holds no further minimum.
            let low = if min <= 0 { -(BUCKETED as i64) } else { min };
            // SAFETY: there are extremes only once there are buckets, which are never replaced and
            // are dropped with the node.
            unsafe { tally.accept(low, max.min(below - 1), &self.buckets) };
        }
    }

    pub fn wants_buckets(&self) -> bool {
        self.spilled >= VALUES_FOR_BUCKETS
            && self.buckets.is_empty()
            && GRANTED.load(Relaxed) < BUCKET_BYTES / (BUCKETS * size_of::<Word>())
    }

    pub fn grant_buckets(&mut self) {
        if !self.buckets.is_empty() {
            return;
        }
        GRANTED.fetch_add(1, Relaxed);
        self.buckets = (0..BUCKETS).map(|_| Word::new(0)).collect();
        // Fresh zeroed memory would take its page faults later, within some scope.
        self.buckets.iter().for_each(|bucket| std::hint::black_box(bucket).set(0));
    }

    pub fn sum(&self, tally: &Tally) -> i64 {
        tally.sum.get().wrapping_sub(self.sum_at_reset) as i64
    }

    /// The extremes, and the lowest value and count of each bucket in use.
    pub fn contents(&self) -> Option<((u64, u64), impl Iterator<Item = (u64, u64)>)> {
        let (min, max) = self.extremes.map(|(min, max)| (min.max(0) as u64, max.max(0) as u64))?;
        let counts =
            (bucket_of(min)..=bucket_of(max)).map(|at| (lowest_in(at), self.buckets[at].get()));
        Some(((min, max), counts.filter(|&(_, count)| count > 0)))
    }

    pub fn reset(&mut self, tally: &Tally) {
        tally.accept_nothing();
        (self.extremes, self.stale, self.sum_at_reset) = (None, true, tally.sum.get());
    }
}

impl Drop for TallyBook {
    fn drop(&mut self) {
        if !self.buckets.is_empty() {
            GRANTED.fetch_sub(1, Relaxed);
        }
    }
}
