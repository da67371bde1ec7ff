//! The table of call paths. It walks without recursion, since a tree can be thousands deep.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::columns::{self, Row, Unit, Whole};
use super::figure::{Figure, Figures, marked};
use super::format::{self, ABSENT};
use super::names::ShortNames;
use super::table::{Label, TextTable};
use crate::profile::{Data, TreeNode, metric};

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
    own_ns: u64,
    is_shown: bool,
}

/// One for each node, then the root.
fn branches(tree: &[TreeNode]) -> Vec<Branch> {
    let root = tree.len();
    let mut branches = vec![Branch::default(); root + 1];
    // Parents stand first. A file that says otherwise must not make us loop.
    let parent_of = |index: usize| tree[index].parent.filter(|&up| up < index).unwrap_or(root);
    for index in 0..root {
        branches[index].depth = branches[parent_of(index)].depth + 1;
        branches[parent_of(index)].children.push(index);
    }
    for index in (0..root).rev() {
        let own_ns = tree[index].metrics.get(metric::TIME).map_or(0, |time| time.own);
        let branch = &mut branches[index];
        (branch.paths, branch.own_ns) = (branch.paths + 1, branch.own_ns.saturating_add(own_ns));
        let (paths, own_ns) = (branch.paths, branch.own_ns);
        let parent = &mut branches[parent_of(index)];
        (parent.paths, parent.own_ns) =
            (parent.paths + paths, parent.own_ns.saturating_add(own_ns));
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
            candidates.extend(children.map(|&child| (branches[child].own_ns, Reverse(child))));
        }
    }
}

enum Step {
    Enter(usize),
    Leave(usize),
}

pub fn table(data: &Data, names: &ShortNames) -> TextTable {
    let whole = Whole::of(data);
    let mut branches = branches(&data.tree);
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
                shown.sort_by_key(|&child| (branches[child].own_ns, Reverse(child)));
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
    rows.push(whole.outside_row());
    let mut groups = columns::counters(data, &rows);
    groups.insert(0, columns::allocations(Unit::Call, &rows));
    let (labels, leading) = (columns::labels(&rows), columns::times(&rows));
    TextTable { heading: "call path".into(), labels, leading, groups }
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
    let time = node.metrics.get(metric::TIME);
    let name = names.get(&node.name);
    let name = if node.recursive { format!("{name} (recursive)") } else { name.to_owned() };
    let marks = data.scope(&node.name).map(columns::marks).unwrap_or_default();
    Row {
        label: Label { indent, name, marks },
        calls: Some(node.calls),
        total: columns::total_time(&figures),
        own: time.map_or(ABSENT.into(), |t| marked(t.low != t.high, whole.share(t.own as f64))),
        figures: Some(figures),
        scope: None,
    }
}

fn more<'a>(whole: &Whole, indent: usize, hidden: &[&Branch]) -> Option<Row<'a>> {
    let paths = hidden.iter().map(|branch| branch.paths).sum();
    (paths > 0).then(|| Row {
        label: Label::new(indent, format!("({} more)", format::integer(paths))),
        own: whole.share(hidden.iter().map(|branch| branch.own_ns as f64).sum()),
        ..Row::default()
    })
}
