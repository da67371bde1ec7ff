//! The profile's call tree.

use super::figures::{Column, Figures};
use super::rows::metric_of;
use crate::profile::{Share, TreeNode};
use crate::record::path::{PathId, ROOT};
use crate::record::scope::ScopeId;
use crate::record::stats::Count;

/// The most recursive leaves that the tree shows. Mutually recursive scopes can produce far more
/// than anyone can read.
const MOST_LEAVES: usize = 256;

pub struct TreeExport {
    pub nodes: Vec<TreeNode>,
    /// The path and scope of each node.
    sources: Vec<(PathId, ScopeId)>,
    /// For each path that is in the tree.
    parents: Vec<Option<PathId>>,
    leaves_left_out: usize,
}

impl TreeExport {
    pub fn new(figures: &Figures<'_>) -> Self {
        let (totals, mut parents) = (figures.totals, figures.populations.parents.clone());
        let mut calls = vec![0; parents.len()];
        let mut has_run = vec![false; parents.len()];
        for (id, (path, node)) in totals.paths.iter().zip(&totals.nodes).enumerate().rev() {
            let is_async = totals.scopes[path.scope.0 as usize].kind.is_async;
            let owner = if figures.has_figures(id) { id } else { path.parent().unwrap_or(ROOT) };
            if !path.is_work() {
                calls[owner] += node.counts[if is_async { Count::Futures } else { Count::Calls }];
            }
            has_run[id] |= node.counts[Count::Calls] > 0;
            path.parent().into_iter().for_each(|parent| has_run[parent] |= has_run[id]);
            parents[id] = parents[id].filter(|_| has_run[id]);
        }
        let is_leaf = |id: &PathId| parents[*id].is_some() && totals.paths[*id].is_leaf();
        let mut leaves: Vec<PathId> = (0..parents.len()).filter(is_leaf).collect();
        leaves.sort_by(|&a, &b| figures.time[b].value.total_cmp(&figures.time[a].value));
        leaves.iter().skip(MOST_LEAVES).for_each(|&id| parents[id] = None);

        let (mut nodes, mut sources) = (Vec::new(), Vec::new());
        let mut positions = vec![None; parents.len()];
        for (id, path) in totals.paths.iter().enumerate() {
            let Some(parent) = parents[id] else { continue };
            positions[id] = Some(nodes.len());
            sources.push((id, path.scope));
            nodes.push(TreeNode {
                name: totals.scopes[path.scope.0 as usize].name.clone(),
                parent: positions[parent],
                recursive: path.is_leaf(),
                calls: calls[id],
                ..TreeNode::default()
            });
        }
        Self { nodes, sources, parents, leaves_left_out: leaves.len().saturating_sub(MOST_LEAVES) }
    }

    pub fn add(&mut self, column: &Column<'_>) {
        let own = column.self_costs(&self.parents);
        for (node, &(id, scope)) in self.nodes.iter_mut().zip(&self.sources) {
            if column.counted.contains(&scope) {
                node.metrics.insert(
                    column.name.to_owned(),
                    Share::of(&metric_of(column.saved_total(id), own[id], column.is_elapsed())),
                );
            }
        }
    }

    pub fn note(&self) -> Option<String> {
        (self.leaves_left_out > 0).then(|| {
            format!(
                "The tree has the {MOST_LEAVES} costliest recursive calls. Another {} count toward their \
                 callers' self cost there. The table of scopes has them all.",
                self.leaves_left_out
            )
        })
    }
}
