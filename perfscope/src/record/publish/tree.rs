//! The profile's call tree.

use std::collections::BTreeMap;

use super::super::estimate::Estimate;
use super::super::scopes::ScopeId;
use super::super::totals::Totals;
use super::super::tree::Edge;
use super::{Flow, Publisher, Sums, metric_of};
use crate::clock::Clock;
use crate::profile::{Share, TreeNode};

impl<C: Clock> Publisher<'_, C> {
    /// A scope that is entered again stands as a leaf under the anchor, with its self cost.
    pub(super) fn tree(&self, flows: &[Flow], totals: &Totals) -> Vec<TreeNode> {
        let place = |anchor: usize, scope: ScopeId| {
            let is_anchor =
                anchor.checked_sub(1).map_or(ScopeId::NONE, |at| totals.paths[at].1) == scope;
            (anchor, (!is_anchor).then_some(scope))
        };
        let mut places: BTreeMap<(usize, Option<ScopeId>), Sums> = BTreeMap::new();
        for flow in flows {
            let Edge { anchor: Some(anchor), caller, scope, reenters, .. } = flow.edge else {
                continue;
            };
            let first_entry = totals.path_number(anchor, scope).filter(|_| !reenters);
            let (from, to) = (
                place(anchor, caller),
                first_entry.map_or(place(anchor, scope), |path| (path, None)),
            );
            places.entry(to).or_default().enter(flow, !reenters, from == to);
            if from != to {
                places.entry(from).or_default().leave(flow);
            }
        }
        // Paths are numbered after their parents, and a path's own place sorts before its leaves.
        let mut positions: BTreeMap<usize, usize> = BTreeMap::new();
        let mut nodes = Vec::new();
        for (&(path, leaf), sums) in places.iter().filter(|(place, _)| place.0 != 0) {
            let (parent, scope) = leaf.map_or(totals.paths[path - 1], |scope| (path, scope));
            let share = |(name, _, total, own): (&str, _, Estimate, Estimate)| {
                let metric = metric_of(if leaf.is_some() { own } else { total }, own);
                (
                    name.to_owned(),
                    Share {
                        total: metric.total,
                        own: metric.own,
                        low: metric.low,
                        high: metric.high,
                    },
                )
            };
            if leaf.is_none() {
                positions.insert(path, nodes.len());
            }
            nodes.push(TreeNode {
                name: self.info(scope).name.clone(),
                parent: positions.get(&parent).copied(),
                recursive: leaf.is_some(),
                calls: if self.info(scope).is_async {
                    sums.calls.futures
                } else {
                    sums.calls.calls
                },
                metrics: self.figures(sums).into_iter().map(share).collect(),
            });
        }
        nodes
    }
}
