//! Moves the cost of work from the scopes that its thread was in to those of its parent.
//!
//! A path's measured total includes everything that ran within its calls on the same thread. The
//! *host* is the path that the worker thread was in. Work is added to its parent and the parent's
//! callers, and subtracted from its host and the host's callers, up to their common ancestor.

use crate::record::collect::Totals;
use crate::record::path::{PathId, Place, ROOT};
use crate::record::sampling::Estimate;
use crate::record::stats::Count;

struct Transfer {
    work: PathId,
    path: PathId,
    is_gain: bool,
}

pub struct Transfers {
    all: Vec<Transfer>,
    /// For each path, whether it gains work, and whether it gains or loses any.
    pub gains: Vec<bool>,
    pub is_changed: Vec<bool>,
}

impl Transfers {
    pub fn new(totals: &Totals) -> Self {
        let mut all = Vec::new();
        for (work, (path, node)) in totals.paths.iter().zip(&totals.nodes).enumerate() {
            let Place::Work { host, parent } = path.place else { continue };
            if node.counts[Count::Calls] + node.open == 0
                && node.measured.time.measured().value <= 0.0
            {
                continue;
            }
            // Walk both ends up to their common ancestor. A caller's id is lower than its callees',
            // so the end with the higher id is the one to move.
            let mut ends = [host, parent].map(|end| end as PathId);
            while ends[0] != ends[1] {
                let is_gain = ends[1] > ends[0];
                let end = &mut ends[usize::from(is_gain)];
                all.push(Transfer { work, path: *end, is_gain });
                *end = totals.paths[*end].parent().unwrap_or(ROOT);
            }
        }
        let [mut gains, mut is_changed] = [(); 2].map(|()| vec![false; totals.paths.len()]);
        for transfer in &all {
            gains[transfer.path] |= transfer.is_gain;
            is_changed[transfer.path] = true;
        }
        Self { all, gains, is_changed }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn applied(&self, measured: &[Estimate]) -> Vec<Estimate> {
        let mut totals = measured.to_vec();
        for &Transfer { work, path, is_gain } in &self.all {
            totals[path] =
                if is_gain { totals[path] + measured[work] } else { totals[path] - measured[work] };
        }
        totals
    }
}
