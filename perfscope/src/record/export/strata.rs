//! Groups the paths for estimation. A path with enough samples is a stratum of its own. The other
//! paths of a scope are *collapsed* into one, whose estimate they share by their calls' time.

use std::collections::BTreeMap;

use crate::record::collect::Totals;
use crate::record::metric::MetricId;
use crate::record::path::PathId;
use crate::record::sampling::Estimate;
use crate::record::sampling::estimator::{Prior, Samples, Ticks};
use crate::record::scope::ScopeId;
use crate::record::stats::{Count, Sums};

/// The fewest unmeasured segments that a leaf is assumed to have if its anchor has untimed callees.
/// The segment after an untimed call is not measured and could belong to any leaf, so no such leaf
/// may show as exact.
const SOME_SEGMENTS: f64 = 0.01;
/// Calls that were all timed are not a random sample, so they count as at most this many samples.
const MANY_FIRST_CALLS: f64 = 16.0;

/// A scope, and whether the paths are leaves. A leaf is measured in segments and any other path in
/// calls, so the two are never pooled.
pub type Kind = (ScopeId, bool);

#[derive(Default)]
pub struct Stratum {
    pub kind: Kind,
    /// Each with its share of the estimate.
    pub members: Vec<(PathId, f64)>,
    /// Calls, or for leaves segments.
    pub unmeasured: f64,
    pub samples: Samples,
    pub time: Samples,
    pub off_cpu: Samples,
    pub ticks: Ticks,
}

impl Stratum {
    pub fn predict(&self, prior: Prior) -> Estimate {
        let mut total = self.samples.predict(self.unmeasured, prior);
        if self.kind.1 {
            // Segments are not counted, so their number is itself an estimate from the sample.
            total +=
                Estimate::normal(0.0, total.value.powi(2) / self.time.effective_size().max(1.0));
        }
        total
    }
}

pub struct Populations<'a> {
    totals: &'a Totals,
    /// The calls or segments of each path. 0 for a path whose cost is part of its anchor's self cost.
    sizes: Vec<f64>,
    /// The parent of each path that has figures of its own in the tree.
    pub parents: Vec<Option<PathId>>,
}

impl<'a> Populations<'a> {
    pub fn new(totals: &'a Totals) -> Self {
        let paths = || totals.paths.iter().zip(&totals.nodes);
        let untimed = |id: PathId| {
            totals.nodes[id].counts[Count::Calls]
                .saturating_sub(totals.nodes[id].counts[Count::TimedCalls])
        };
        let mut has_untimed_children = vec![false; totals.paths.len()];
        for (id, path) in totals.paths.iter().enumerate() {
            path.parent()
                .into_iter()
                .for_each(|parent| has_untimed_children[parent] |= untimed(id) > 0);
        }
        let is_merged = |id: PathId| {
            let path = totals.paths[id];
            path.is_leaf()
                && path.parent().is_some_and(|anchor| totals.paths[anchor].scope == path.scope)
        };
        let sizes = paths().enumerate().map(|(id, (path, node))| match path.parent() {
            _ if is_merged(id) => 0.0,
            Some(anchor) if path.is_leaf() => {
                let least = if has_untimed_children[anchor] { SOME_SEGMENTS } else { 0.0 };
                let time = &node.measured.time;
                time.calls + time.stand_for().max(untimed(id) as f64).max(least)
            }
            _ => node.counts[Count::Calls] as f64,
        });
        let parents = totals
            .paths
            .iter()
            .enumerate()
            .map(|(id, path)| path.parent().filter(|_| !is_merged(id) && !path.is_work()));
        Self { totals, sizes: sizes.collect(), parents: parents.collect() }
    }

    pub fn unmeasured(&self, id: PathId, metric: MetricId) -> f64 {
        (self.sizes[id] - self.totals.nodes[id].measured.of(metric).calls).max(0.0)
    }

    /// Of the paths with calls that were not measured in `metric`.
    pub fn strata(&self, metric: MetricId, stands_alone: impl Fn(PathId) -> bool) -> Vec<Stratum> {
        let mut strata: BTreeMap<(Kind, Option<PathId>), Stratum> = BTreeMap::new();
        for (id, (path, node)) in self.totals.paths.iter().zip(&self.totals.nodes).enumerate() {
            let (unmeasured, kind) = (self.unmeasured(id, metric), (path.scope, path.is_leaf()));
            if unmeasured > 0.0 {
                let stratum = strata.entry((kind, stands_alone(id).then_some(id))).or_default();
                stratum.kind = kind;
                stratum.members.push((id, unmeasured));
                stratum.unmeasured += unmeasured;
                stratum.samples.merge(&node.measured.of(metric), 1.0);
                stratum.time.merge(&node.measured.time, 1.0);
                stratum.off_cpu.merge(&node.measured.of(MetricId::OFF_CPU), 1.0);
                stratum.ticks.merge(node.measured.ticks, 1.0);
            }
        }
        let mut strata: Vec<Stratum> = strata.into_values().collect();
        strata.iter_mut().for_each(|stratum| self.share_out(stratum));
        strata
    }

    /// Divides the stratum's estimate among its members. Each member's own mean is shrunk toward
    /// the stratum's, the more so the fewer samples it has. Its first call is always timed, and is
    /// too slow because the caches were cold.
    fn share_out(&self, stratum: &mut Stratum) {
        let (usual_ns, tick_ns) =
            (stratum.time.mean().unwrap_or(0.0).max(1.0), self.totals.activity.ticks.usual_ns());
        for (id, share) in &mut stratum.members {
            let Sums { time, ticks, .. } = &*self.totals.nodes[*id].measured;
            let samples = time.effective_size().max(time.calls.min(MANY_FIRST_CALLS) - 1.0);
            let by_calls = *share * (samples * time.mean().unwrap_or(0.0).max(1.0) + usual_ns)
                / (samples + 1.0);
            // The posterior mean, with a gamma prior from the timed calls and a Poisson count of
            // ticks.
            let shape = 1.0 + samples;
            *share =
                by_calls * (shape + ticks.ns.max(0.0) / tick_ns) / (shape + by_calls / tick_ns);
        }
        let sum: f64 = stratum.members.iter().map(|member| member.1).sum();
        stratum.members.iter_mut().for_each(|member| member.1 /= sum);
    }
}

/// The samples of all paths of each kind.
pub fn samples_by_kind(totals: &Totals, metric: MetricId) -> BTreeMap<Kind, Samples> {
    let mut sums: BTreeMap<Kind, Samples> = BTreeMap::new();
    for (path, node) in totals.paths.iter().zip(&totals.nodes) {
        sums.entry((path.scope, path.is_leaf())).or_default().merge(&node.measured.of(metric), 1.0);
    }
    sums
}
