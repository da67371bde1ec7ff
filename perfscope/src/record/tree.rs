//! One thread's call paths, and what the slow path keeps for each.
//!
//! A node stands for the calls of one scope from another, under one *anchor*: the nearest open
//! call that was the first of its scope. Without recursion that is the caller, and this is the
//! plain call tree. With recursion, the calls that re-enter a scope share nodes however deep they
//! go. A scope's total is the sum of its first entries, and its self cost is what goes in by all
//! its nodes less what goes out to its callees.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use super::node::Node;
use super::sampler::Pace;
use super::samples::Samples;
use super::scopes::ScopeId;
use super::stack::{Frame, Token};
use super::tallies::TallyBook;

pub const MAX_NODES: usize = 65_536;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    /// Absent past [`MAX_NODES`], where paths are folded and only the caller is kept.
    pub anchor: Option<usize>,
    pub caller: ScopeId,
    pub scope: ScopeId,
    /// The scope is already open.
    pub reenters: bool,
    /// This or another `by` row of the same function is already open.
    pub reenters_whole: bool,
}

/// What `reset` found, as only the owner may write the counts themselves.
#[derive(Clone, Copy, Default)]
pub struct Baseline {
    pub calls: u64,
    pub items: u64,
    pub futures: u64,
}

pub struct Branch {
    pub node: Arc<Node>,
    pub edge: Edge,
    whole: ScopeId,
    pub is_async: bool,
    children: Vec<AtomicPtr<Node>>,
    pub books: [TallyBook; 3],
    pub pace: Pace,
    /// For each [`column`](super::column) that is sampled.
    pub samples: Box<[Samples]>,
    /// The part of the time that was in long calls.
    pub long_ticks: i64,
    pub cut_short: u64,
    pub baseline: Baseline,
}

pub struct Tree {
    /// The first is the root. An anchor stands before its nodes.
    pub branches: Vec<Branch>,
    indices: BTreeMap<Edge, usize>,
    sampled_columns: usize,
    /// The anchor under which the open folded calls began.
    fold_base: usize,
    /// The depth and token of the last folded first entry, by scope and whether it is a whole one.
    folded_entries: BTreeMap<(ScopeId, bool), (usize, Token)>,
}

/// A scope about to be entered.
#[derive(Clone, Copy)]
pub struct Entry {
    pub scope: ScopeId,
    pub whole: ScopeId,
    pub is_async: bool,
    pub token: Token,
}

impl Tree {
    pub fn new(sampled_columns: usize) -> Self {
        let mut tree = Self {
            branches: Vec::new(),
            indices: BTreeMap::new(),
            sampled_columns,
            fold_base: 0,
            folded_entries: BTreeMap::new(),
        };
        tree.add(Edge { anchor: Some(0), ..Edge::default() }, ScopeId::NONE, false);
        tree
    }

    fn add(&mut self, edge: Edge, whole: ScopeId, is_async: bool) -> usize {
        let index = self.branches.len();
        self.branches.push(Branch {
            node: Arc::new(Node::new(edge.scope, index)),
            edge,
            whole,
            is_async,
            children: Vec::new(),
            books: Default::default(),
            pace: Pace::default(),
            samples: vec![Samples::default(); self.sampled_columns].into(),
            long_ticks: 0,
            cut_short: 0,
            baseline: Baseline::default(),
        });
        self.indices.insert(edge, index);
        index
    }

    pub fn is_full(&self) -> bool {
        self.branches.len() >= MAX_NODES
    }

    /// The first entries from `anchor` up.
    fn path(&self, anchor: usize) -> impl Iterator<Item = &Branch> {
        let indices =
            std::iter::successors(Some(anchor), |&index| self.branches[index].edge.anchor);
        indices.take_while(|&index| index != 0).map(|index| &self.branches[index])
    }

    /// The node for `entry`, above the `open` calls. Only the thread that records may call it.
    pub fn node_for(&mut self, entry: Entry, open: &[Frame]) -> usize {
        let caller = open.last().map_or(0, |frame| frame.node().index);
        let above = self.branches[caller].edge;
        let anchor = above.anchor.map(|anchor| if above.reenters { anchor } else { caller });
        let base = anchor.unwrap_or(self.fold_base);
        let mut edge = Edge {
            anchor,
            caller: above.scope,
            scope: entry.scope,
            reenters: self.path(base).any(|branch| branch.edge.scope == entry.scope),
            reenters_whole: self.path(base).any(|branch| branch.whole == entry.whole),
        };
        if anchor.is_none() || (self.is_full() && !self.indices.contains_key(&edge)) {
            self.fold_base = base;
            edge.anchor = None;
            edge.reenters = edge.reenters || self.reenters_fold((entry.scope, false), entry, open);
            edge.reenters_whole =
                edge.reenters_whole || self.reenters_fold((entry.whole, true), entry, open);
        }
        let known = self.indices.get(&edge).copied();
        let index = known.unwrap_or_else(|| self.add(edge, entry.whole, entry.is_async));
        // Whether a folded call re-enters differs from call to call, so it is looked up each time.
        if edge.anchor.is_some() {
            self.link(caller, index);
        }
        index
    }

    fn reenters_fold(&mut self, key: (ScopeId, bool), entry: Entry, open: &[Frame]) -> bool {
        let first = self.folded_entries.entry(key).or_insert((usize::MAX, Token::NONE));
        let is_open = open.get(first.0).is_some_and(|frame| frame.token() == first.1);
        if !is_open {
            *first = (open.len(), entry.token);
        }
        is_open
    }

    fn link(&mut self, caller: usize, child: usize) {
        let child = Arc::as_ptr(&self.branches[child].node).cast_mut();
        let branch = &mut self.branches[caller];
        if place(&branch.children, child) {
            return;
        }
        let known =
            branch.children.iter().map(|slot| slot.load(Relaxed)).filter(|node| !node.is_null());
        let nodes: Vec<*mut Node> = known.chain([child]).collect();
        let mut table = Vec::new();
        while table.is_empty() || !nodes.iter().all(|&node| place(&table, node)) {
            let size = (table.len().max(branch.children.len()) * 2).max(2);
            table = (0..size).map(|_| AtomicPtr::new(ptr::null_mut())).collect();
        }
        // SAFETY: the size is a larger power of two, and the tree keeps the table and every node.
        unsafe { branch.node.set_children(&table) };
        branch.children = table;
    }
}

/// Whether the node's slot was free, or held it already.
fn place(table: &[AtomicPtr<Node>], node: *mut Node) -> bool {
    // SAFETY: the tree keeps every node alive.
    let scope = unsafe { (*node).scope };
    let Some(slot) = table.get(scope.0 as usize & table.len().wrapping_sub(1)) else {
        return false;
    };
    let held = slot.load(Relaxed);
    if held.is_null() {
        slot.store(node, Relaxed);
    }
    held.is_null() || held == node
}
