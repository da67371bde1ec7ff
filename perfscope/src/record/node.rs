//! What the hot path touches of one call path: counts, sums and buckets.

use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::Relaxed};

use super::scopes::ScopeId;
use super::word::Word;

/// Private buckets hold the values below this. They have HDR's layout for two digits.
pub const BUCKETED: u64 = 1 << 20;
pub const BUCKETS: usize = bucket_of(BUCKETED);

pub const fn bucket_of(value: u64) -> usize {
    let shift = (value | 0xff).ilog2() - 7;
    ((shift as u64) * 128 + (value >> shift)) as usize
}

/// The same below [`BUCKETED`]. A float's bits are that layout, and `bsr` is slow on AMD.
#[inline(always)]
fn small_bucket_of(value: i64) -> usize {
    const OF_256: u32 = 256.0_f32.to_bits() >> 16;
    let from_256_up = ((value as f32).to_bits() >> 16).wrapping_sub(OF_256 - 256);
    std::hint::select_unpredictable(value < 256, value.max(0) as usize, from_256_up as usize)
}

pub const fn lowest_in(bucket: usize) -> u64 {
    let shift = (bucket / 128).saturating_sub(1);
    ((bucket - shift * 128) as u64) << shift
}

/// Sums one figure of each call. Values within the usual range go straight into buckets, so one
/// comparison also finds new extremes, long calls, and nodes that have no buckets of their own.
#[derive(Default)]
#[repr(C)]
pub struct Tally {
    /// Signed: less our own cost, a call's time can be below zero, and clamping would bias the sum.
    pub sum: Word,
    low: Word,
    span: Word,
    buckets: AtomicPtr<Word>,
}

impl Tally {
    /// Whether the value was usual, and so is recorded.
    #[inline(always)]
    pub fn record(&self, value: i64) -> bool {
        if (value as u64).wrapping_sub(self.low.get()) >= self.span.get() {
            return false;
        }
        self.sum.add(value as u64);
        // SAFETY: `accept` keeps the range below `BUCKETED` and the buckets alive. Other threads
        // only ever empty the range.
        unsafe { &*self.buckets.load(Relaxed).add(small_bucket_of(value)) }.add(1);
        true
    }

    /// Makes `low..=high` the usual range.
    ///
    /// # Safety
    /// Only the thread that records may call it, and `buckets` must live as long as the tally.
    pub unsafe fn accept(&self, low: i64, high: i64, buckets: &[Word]) {
        assert_eq!(buckets.len(), BUCKETS);
        self.accept_nothing();
        self.buckets.store(buckets.as_ptr().cast_mut(), Relaxed);
        self.low.set(low as u64);
        self.span
            .set(high.min(BUCKETED as i64 - 1).saturating_sub(low).saturating_add(1).max(0) as u64);
    }

    pub fn accept_nothing(&self) {
        self.span.set(0);
    }
}

/// The figures that every call gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Figure {
    Time,
    /// Calls that allocate nothing are left out, here and in `Bytes`.
    Allocs,
    Bytes,
}

impl Figure {
    pub const ALL: [Self; 3] = [Self::Time, Self::Allocs, Self::Bytes];
}

/// A call that allocates nothing touches only the first cache line.
#[repr(C, align(64))]
pub struct Node {
    pub scope: ScopeId,
    mask: AtomicU32,
    /// Indexed by the low bits of a child's scope, and large enough that no two collide.
    children: AtomicPtr<AtomicPtr<Node>>,
    pub calls: Word,
    /// The number of the next call on which counters are read.
    pub next_read: Word,
    tallies: [Tally; 3],
    pub items: Word,
    /// First polls, where the calls are polls.
    pub futures: Word,
    /// From this many ticks on a call counts as long, though it is below the thread's limit.
    pub outlier_ticks: Word,
    /// In its thread's tree.
    pub index: usize,
}

static NO_CHILDREN: AtomicPtr<Node> = AtomicPtr::new(ptr::null_mut());

impl Node {
    pub fn new(scope: ScopeId, index: usize) -> Self {
        Self {
            scope,
            mask: AtomicU32::new(0),
            children: AtomicPtr::new(ptr::from_ref(&NO_CHILDREN).cast_mut()),
            calls: Word::new(0),
            next_read: Word::new(1),
            tallies: Default::default(),
            items: Word::new(0),
            futures: Word::new(0),
            outlier_ticks: Word::new(i64::MAX as u64),
            index,
        }
    }

    #[inline(always)]
    pub fn tally(&self, figure: Figure) -> &Tally {
        &self.tallies[figure as usize]
    }

    #[inline(always)]
    pub fn child(&self, scope: ScopeId) -> Option<&Self> {
        let slot = (scope.0 & self.mask.load(Relaxed)) as usize;
        // SAFETY: `set_children` keeps the mask within the table, and the table and nodes alive.
        let child = unsafe { (*self.children.load(Relaxed).add(slot)).load(Relaxed).as_ref() };
        child.filter(|child| child.scope == scope)
    }

    /// # Safety
    /// Only the thread that records may call it. The table's length must be a power of two, no
    /// less than the last one's. It must live until it is replaced, and its nodes as long as this.
    pub unsafe fn set_children(&self, table: &[AtomicPtr<Self>]) {
        self.children.store(table.as_ptr().cast_mut(), Relaxed);
        self.mask.store(table.len() as u32 - 1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_are_those_of_hdrhistogram() {
        let hdr = hdrhistogram::Histogram::<u64>::new(2).unwrap();
        for value in (0..2_000).chain((2_000..BUCKETED).step_by(97)).chain([BUCKETED - 1]) {
            assert!(bucket_of(value) < BUCKETS);
            assert_eq!(small_bucket_of(value as i64), bucket_of(value));
            assert_eq!(small_bucket_of(-(value as i64)), 0);
            assert_eq!(lowest_in(bucket_of(value)), hdr.lowest_equivalent(value), "{value}");
        }
    }
}
