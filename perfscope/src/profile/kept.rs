//! `kept-bytes`, which follows from two other metrics and so is worked out after every merge.

use super::metric::{ALLOC_BYTES, FREED_BYTES, KEPT_BYTES};
use super::{Data, Metric, Share};

/// From the total and self figures of what was allocated, and of what was freed.
fn kept(allocated: [u64; 2], freed: [u64; 2]) -> Metric {
    let [total, own] = [0, 1].map(|which| allocated[which].saturating_sub(freed[which]));
    Metric {
        total,
        own,
        low: total,
        high: total,
        self_low: own,
        self_high: own,
        ..Metric::default()
    }
}

impl Data {
    pub fn derive_kept_bytes(&mut self) {
        for metrics in self.scopes.iter_mut().map(|scope| &mut scope.metrics) {
            let sums = |name| metrics.get(name).map(|metric| [metric.total, metric.own]);
            if let Some((allocated, freed)) = sums(ALLOC_BYTES).zip(sums(FREED_BYTES)) {
                metrics.insert(KEPT_BYTES.to_owned(), kept(allocated, freed));
            }
        }
        for metrics in self.tree.iter_mut().map(|node| &mut node.metrics) {
            let sums = |name| metrics.get(name).map(|share| [share.total, share.own]);
            if let Some((allocated, freed)) = sums(ALLOC_BYTES).zip(sums(FREED_BYTES)) {
                metrics.insert(KEPT_BYTES.to_owned(), Share::of(&kept(allocated, freed)));
            }
        }
    }
}
