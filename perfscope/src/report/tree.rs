//! The table of call paths. It walks without recursion, since a tree can be thousands deep.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::columns::{self, Unit};
use super::figure::{Figure, Figures};
use super::format;
use super::names::ShortNames;
use super::rows::{self, Row};
use super::table::{Label, TextTable};
use super::whole::Whole;
use crate::profile::{Data, Share, TreeNode};

const MOST_PATHS: usize = 100;
const DEEPEST: usize = 24;
/// A deeper tree is indented by one column for each level, not two.
const DEEPEST_ROOMY: usize = 10;

/// A node, or the root above the top scopes, with the sums over all that it leads to.
#[derive(Clone, Default)]
struct Branch {
    children: Vec<usize>,
    depth: usize,
    paths: u64,
    own: u64,
    is_shown: bool,
}

/// One for each node, then the root.
fn branches(data: &Data, whole: &Whole) -> Vec<Branch> {
    let tree = &data.tree;
    let root = tree.len();
    let mut branches = vec![Branch::default(); root + 1];
    // Parents stand first. A file that says otherwise must not make us loop.
    let parent_of = |index: usize| tree[index].parent.filter(|&up| up < index).unwrap_or(root);
    for index in 0..root {
        branches[index].depth = branches[parent_of(index)].depth + 1;
        branches[parent_of(index)].children.push(index);
    }
    for index in (0..root).rev() {
        let own = tree[index].metrics.get(whole.metric).map_or(0, |cost| cost.own);
        let branch = &mut branches[index];
        (branch.paths, branch.own) = (branch.paths + 1, branch.own.saturating_add(own));
        let (paths, own) = (branch.paths, branch.own);
        let parent = &mut branches[parent_of(index)];
        (parent.paths, parent.own) = (parent.paths + paths, parent.own.saturating_add(own));
    }
    branches
}

/// Shows the costliest paths, each with all that leads to it.
fn choose(branches: &mut [Branch]) {
    let mut candidates = BinaryHeap::from([(0, Reverse(branches.len() - 1))]);
    for _ in 0..=MOST_PATHS {
        let Some((_, Reverse(index))) = candidates.pop() else { break };
        branches[index].is_shown = true;
        if branches[index].depth < DEEPEST {
            let children = branches[index].children.iter();
            candidates.extend(children.map(|&child| (branches[child].own, Reverse(child))));
        }
    }
}

enum Step {
    Enter(usize),
    Leave(usize),
}

pub fn table(data: &Data, names: &ShortNames) -> TextTable {
    let whole = Whole::of(data);
    let mut branches = branches(data, &whole);
    choose(&mut branches);
    let is_deep = branches.iter().any(|branch| branch.is_shown && branch.depth > DEEPEST_ROOMY);
    let indent = |level: usize| if is_deep { level } else { 2 * level };
    let mut rows = Vec::new();
    let mut steps = vec![Step::Enter(data.tree.len())];
    while let Some(step) = steps.pop() {
        match step {
            Step::Enter(index) => {
                let branch = &branches[index];
                if let Some(node) = data.tree.get(index) {
                    rows.push(row(data, &whole, names, node, indent(branch.depth - 1)));
                }
                let mut shown = branch.children.clone();
                shown.retain(|&child| branches[child].is_shown);
                shown.sort_by_key(|&child| (branches[child].own, Reverse(child)));
                steps.push(Step::Leave(index));
                steps.extend(shown.into_iter().map(Step::Enter));
            }
            Step::Leave(index) => {
                let children = branches[index].children.iter().map(|&child| &branches[child]);
                let hidden: Vec<_> = children.filter(|child| !child.is_shown).collect();
                rows.extend(more(&whole, indent(branches[index].depth), &hidden));
            }
        }
    }
    rows.extend(rows::rest_of_cpu(data, &whole));
    let mut groups = columns::counters(data, &rows);
    groups.insert(0, columns::allocations(Unit::Call, &rows));
    let (labels, leading) = (columns::labels(&rows), columns::leading(data, &whole, &rows));
    TextTable { heading: "call path".into(), labels, leading, groups, terms: rows::terms(&rows) }
}

fn row<'a>(
    data: &Data,
    whole: &Whole,
    names: &ShortNames,
    node: &'a TreeNode,
    indent: usize,
) -> Row<'a> {
    let figure = |(name, share): (&'a String, _)| (&**name, Figure::of_share(data, name, share));
    let figures: Figures = node.metrics.iter().map(figure).collect();
    let cost = node.metrics.get(whole.metric).map(Share::as_metric);
    let scope = data.scope(&node.name);
    let name = scope.map_or_else(|| node.name.clone(), |scope| names.with_label(scope));
    let name = if node.recursive { format!("{name} (recursive)") } else { name };
    let marks = scope.map(rows::marks).unwrap_or_default();
    Row {
        label: Label { indent, name, marks },
        calls: Some(node.calls),
        own: whole.cells(cost.as_ref()),
        figures: Some(figures),
        scope: None,
        is_parallel: scope.is_some_and(|scope| scope.parallel),
        is_async: scope.is_some_and(|scope| scope.futures.is_some()),
    }
}

fn more<'a>(whole: &Whole, indent: usize, hidden: &[&Branch]) -> Option<Row<'a>> {
    let paths = hidden.iter().map(|branch| branch.paths).sum();
    let label = Label::new(indent, format!("({} more)", format::integer(paths)));
    let cost = hidden.iter().map(|branch| branch.own as f64).sum();
    (paths > 0).then(|| Row::remark(whole, label, Some(cost), false))
}
