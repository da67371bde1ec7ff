//! Whether both sides did the same work. If not, their totals say nothing of speed.

use perfscope::__private::profile::{Data, ScopeRecord};
use serde::Serialize;

use super::Pair;
use super::change::Per;
use crate::saved::Spread;

#[derive(Serialize)]
pub struct Work {
    pub equal: bool,
    pub differences: Vec<Difference>,
    /// The outermost scopes did about the same work, so the whole runs can be compared.
    #[serde(skip)]
    pub is_whole_run_comparable: bool,
}

/// A scope whose calls or items are not the same in every run. The figures are before and after.
#[derive(Serialize)]
pub struct Difference {
    pub scope: String,
    pub calls: [Spread; 2],
    pub items: [Spread; 2],
    pub per_item: bool,
}

fn spreads(pair: &Pair, of: fn(&ScopeRecord) -> u64) -> Option<[Spread; 2]> {
    let [before, after] =
        pair.records.each_ref().map(|records| Spread::of(records.iter().map(|r| of(r) as f64)));
    Some([before?, after?])
}

fn is_equal(pair: &Pair) -> bool {
    let first = pair.any();
    pair.records
        .iter()
        .flatten()
        .all(|record| (record.calls, record.items) == (first.calls, first.items))
}

/// What a scope's costs are divided by. With equal work, either would give the same change.
pub fn unit(pair: &Pair) -> Per {
    if is_per_item(pair) { Per::Item } else { Per::Call }
}

fn is_per_item(pair: &Pair) -> bool {
    !is_equal(pair) && pair.records.iter().flatten().all(|record| record.items > 0)
}

impl Work {
    pub(super) fn of(pairs: &[Pair], medians: &[Data; 2]) -> Self {
        let whole = || pairs.iter().filter(|pair| pair.any().part_of.is_none());
        let difference = |pair: &Pair| {
            Some(Difference {
                scope: pair.name.to_owned(),
                calls: spreads(pair, |record| record.calls)?,
                items: spreads(pair, |record| record.items)?,
                per_item: is_per_item(pair),
            })
        };
        let differences: Vec<_> =
            whole().filter(|pair| !is_equal(pair)).filter_map(difference).collect();

        let outermost =
            medians.iter().flat_map(|median| &median.tree).filter(|node| node.parent.is_none());
        let outermost: std::collections::BTreeSet<&str> =
            outermost.map(|node| &*node.name).collect();
        let is_alike = |pair: &Pair| {
            let amount = if is_per_item(pair) {
                spreads(pair, |r| r.items)
            } else {
                spreads(pair, |r| r.calls)
            };
            amount.is_some_and(|[before, after]| before.min <= after.max && after.min <= before.max)
        };
        let mut deciding = pairs
            .iter()
            // A scope on one side only is new code or a new annotation, and the whole run shows which.
            .filter(|pair| {
                pair.is_on_both_sides() && (outermost.is_empty() || outermost.contains(pair.name))
            })
            .peekable();
        // An annotated `main` runs once whatever the input, so items must agree wherever they are given.
        let is_whole_run_comparable = deciding.peek().is_some()
            && deciding.all(is_alike)
            && whole().filter(|pair| pair.is_on_both_sides() && is_per_item(pair)).all(is_alike);
        Self { equal: differences.is_empty(), differences, is_whole_run_comparable }
    }
}
