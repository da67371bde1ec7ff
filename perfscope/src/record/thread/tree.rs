//! One thread's nodes, and which of them a call belongs to. [`path`](crate::record::path) has the rules.

use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::node::{Node, Slot};
use super::stack::{Frame, Token};
use crate::record::integer_map::IntegerMap;
use crate::record::path::{Path, PathId, Paths, Place, ROOT};
use crate::record::sampling::policy::SamplingState;
use crate::record::scope::{ScopeId, ScopeKind};
use crate::record::slowest::NO_FLOOR;
use crate::record::stats::{Counts, Measurements};
use crate::sync::Lock;

const FIRST_SLOTS: usize = 8;
/// From this many nodes on, their memory is made ready in batches: see [`Tree::make_spares`].
const MANY_NODES: usize = 1_024;
const SPARE_NODES: usize = 64;

/// All of a node that stands behind the thread's lock.
pub struct NodeRecord {
    pub node: Arc<Node>,
    pub path: Path,
    pub path_id: PathId,
    pub kind: ScopeKind,
    /// The node that its callees stand under: its parent if it is a leaf or work, and otherwise itself.
    pub anchor: usize,
    pub parent: usize,
    /// A leaf or work has none, and uses its anchor's.
    children: Vec<Slot>,
    pub sampling: SamplingState,
    pub measured: Measurements,
    /// No call this short is among its scope's slowest.
    pub slowest_floor_ns: f32,
}

/// A call that is about to begin.
#[derive(Clone, Copy)]
pub struct Entry {
    pub scope: ScopeId,
    pub kind: ScopeKind,
    pub token: Token,
}

#[derive(Default)]
pub struct Tree {
    /// The first is the root. None is removed before the tree goes.
    pub nodes: Vec<NodeRecord>,
    /// The process has reached its limit of paths, so all of this thread's new paths are folded.
    pub is_full: bool,
    /// Each node's counts at the last `reset`. They are subtracted, because only the recording
    /// thread may write the counts themselves.
    pub baselines: Vec<Counts>,
    spare: Vec<Arc<Node>>,
    folded: IntegerMap<Path, usize>,
    work: Vec<usize>,
    /// The anchor under which the open folded calls began.
    fold_base: usize,
    /// The depth and token of the last folded first entry of each scope. The flag in the key is
    /// true for a function's summed row.
    folded_entries: IntegerMap<(ScopeId, bool), (usize, Token)>,
}

impl Tree {
    pub fn new(sampling: SamplingState) -> Self {
        let mut tree = Self::default();
        tree.add(Path::ROOT, ROOT, 0, ScopeKind::default(), sampling);
        tree
    }

    /// The node for a call that the table of the innermost `open` call lacks. Only the recording
    /// thread may call it, as the hot path reads the tables without the lock. `new_sampling` is told
    /// whether a new node is a leaf.
    pub fn find_or_add(
        &mut self,
        entry: Entry,
        open: &[Frame],
        paths: &Lock<Paths>,
        new_sampling: impl Fn(bool) -> SamplingState,
    ) -> usize {
        let caller = open.last().map_or(0, |frame| frame.node().index as usize);
        let anchor = self.nodes[caller].anchor;
        let is_in_fold = self.nodes[anchor].path.is_folded();
        let base = if is_in_fold { self.fold_base } else { anchor };
        let mut path = self.path_under(base, entry.scope, entry.kind);
        if let Some(index) = self.add_linked(path, [anchor; 2], entry.kind, paths, &new_sampling) {
            return index;
        }

        // Whether a folded call is recursive differs from call to call, so its node is not cached
        // in the caller's table of children.
        (self.is_full, self.fold_base) = (true, base);
        path.place = Place::Folded(self.nodes[anchor].path.scope);
        path.reenters = path.reenters || self.reenters_fold((entry.scope, false), entry, open);
        path.reenters_whole =
            path.reenters_whole || self.reenters_fold((entry.kind.whole, true), entry, open);
        self.folded.get(&path).copied().unwrap_or_else(|| {
            let id = paths.lock().number(path).unwrap_or(ROOT);
            self.folded.insert(path, self.nodes.len());
            self.add(path, id, 0, entry.kind, new_sampling(false))
        })
    }

    /// As [`find_or_add`](Self::find_or_add), for work under the call path `parent`. The thread gets
    /// the nodes of that path too, for the work's callees to stand under. `None` if there is no room.
    pub fn add_work(
        &mut self,
        entry: Entry,
        parent: &[(ScopeId, ScopeKind)],
        open: &[Frame],
        paths: &Lock<Paths>,
        new_sampling: impl Fn(bool) -> SamplingState,
    ) -> Option<usize> {
        let host = self.nodes[open.last().map_or(0, |frame| frame.node().index as usize)].anchor;
        let mut anchor = 0;
        for &(scope, kind) in parent {
            // SAFETY: this is the recording thread, and the node is of this tree.
            let known =
                unsafe { self.nodes[anchor].node.child(scope) }.map(|node| node.index as usize);
            let path = self.path_under(anchor, scope, kind);
            anchor =
                known.or_else(|| self.add_linked(path, [anchor; 2], kind, paths, &new_sampling))?;
        }
        let [host_id, parent_id] = [host, anchor].map(|index| self.nodes[index].path_id as u32);
        let place = Place::Work { host: host_id, parent: parent_id };
        let path = Path { place, scope: entry.scope, ..Path::ROOT };
        self.add_linked(path, [host, anchor], entry.kind, paths, &new_sampling)
    }

    /// The scopes from the root to the node that work for a call of `index` stands under. For a leaf
    /// that is the first entry of its scope, and for a folded call the last path before the fold.
    pub fn path_for_work(&self, index: usize) -> Vec<ScopeId> {
        let NodeRecord { path, anchor, .. } = self.nodes[index];
        let innermost = if path.is_folded() { self.fold_base } else { anchor };
        let scopes = self.first_entries(innermost).map(|node| node.path.scope);
        let mut scopes: Vec<_> =
            scopes.skip_while(|&scope| path.is_leaf() && scope != path.scope).collect();
        scopes.reverse();
        scopes
    }

    fn path_under(&self, anchor: usize, scope: ScopeId, kind: ScopeKind) -> Path {
        Path {
            place: Place::Under(self.nodes[anchor].path_id as u32),
            scope,
            reenters: self.first_entries(anchor).any(|node| node.path.scope == scope),
            reenters_whole: self.first_entries(anchor).any(|node| node.kind.whole == kind.whole),
        }
    }

    /// Adds a node under `parent`, and puts it in the table of `caller`. `None` if there is no room.
    fn add_linked(
        &mut self,
        path: Path,
        [caller, parent]: [usize; 2],
        kind: ScopeKind,
        paths: &Lock<Paths>,
        new_sampling: impl Fn(bool) -> SamplingState,
    ) -> Option<usize> {
        let id = if self.is_full { None } else { paths.lock().number(path) }?;
        let index = self.add(path, id, parent, kind, new_sampling(path.is_leaf()));
        self.work.extend(path.is_work().then_some(index));
        self.link(caller, index);
        Some(index)
    }

    /// Since the last `reset`.
    pub fn counts(&self, index: usize) -> Counts {
        let mut counts = self.nodes[index].node.counts();
        self.baselines.get(index).into_iter().for_each(|baseline| counts.subtract(baseline));
        counts
    }

    pub fn is_large(&self) -> bool {
        self.nodes.len() >= MANY_NODES
    }

    pub fn has_spares(&self) -> bool {
        !self.spare.is_empty()
    }

    /// A pause for each of thousands of nodes would slow the program. So in a large tree, one pause
    /// takes the page faults for a batch of them.
    pub fn make_spares(&mut self, paths: &Lock<Paths>) {
        if self.is_large() && !self.is_full && !self.has_spares() {
            self.spare.resize_with(SPARE_NODES, || Arc::new(Node::new()));
            self.nodes.reserve(SPARE_NODES);
            self.nodes.spare_capacity_mut()[..SPARE_NODES].fill_with(MaybeUninit::zeroed);
            paths.lock().reserve(SPARE_NODES);
        }
    }

    /// From `anchor` outward.
    fn first_entries(&self, anchor: usize) -> impl Iterator<Item = &NodeRecord> {
        let indices = std::iter::successors(Some(anchor), |&index| Some(self.nodes[index].parent));
        indices.take_while(|&index| index != 0).map(|index| &self.nodes[index])
    }

    fn reenters_fold(&mut self, key: (ScopeId, bool), entry: Entry, open: &[Frame]) -> bool {
        let first = self.folded_entries.entry(key).or_insert((usize::MAX, Token::NONE));
        let is_open = open.get(first.0).is_some_and(|frame| frame.token() == first.1);
        if !is_open {
            *first = (open.len(), entry.token);
        }
        is_open
    }

    fn add(
        &mut self,
        path: Path,
        path_id: PathId,
        parent: usize,
        kind: ScopeKind,
        sampling: SamplingState,
    ) -> usize {
        let (index, is_anchor) = (self.nodes.len(), !path.is_leaf() && !path.is_work());
        let mut node = self.spare.pop().unwrap_or_else(|| Arc::new(Node::new()));
        if let Some(node) = Arc::get_mut(&mut node).filter(|_| index > 0) {
            (node.scope, node.index) = (path.scope, index as u32);
            node.needs_self_cost = path.is_leaf() && self.nodes[parent].path.scope != path.scope;
        }
        self.nodes.push(NodeRecord {
            node,
            path,
            path_id,
            kind,
            anchor: if is_anchor { index } else { parent },
            parent,
            children: Vec::new(),
            sampling,
            measured: Measurements::default(),
            slowest_floor_ns: NO_FLOOR,
        });
        if is_anchor {
            self.nodes[index].children = self.empty_table(FIRST_SLOTS);
        }
        self.nodes[index].node.set_children(&self.nodes[self.nodes[index].anchor].children);
        index
    }

    fn address(&self, index: usize) -> *mut Node {
        Arc::as_ptr(&self.nodes[index].node).cast_mut()
    }

    fn empty_table(&self, length: usize) -> Vec<Slot> {
        (0..length).map(|_| Slot::new(self.address(0))).collect()
    }

    /// Whether the node's slot was free.
    fn place(&self, table: &[Slot], index: usize) -> bool {
        let slot = &table[self.nodes[index].path.scope.0 as usize % table.len()];
        slot.compare_exchange(self.address(0), self.address(index), Relaxed, Relaxed).is_ok()
    }

    fn link(&mut self, anchor: usize, child: usize) {
        let known = &self.nodes[anchor].children;
        if self.place(known, child) {
            return;
        }
        // SAFETY: each slot points to a node of this tree.
        let known = known.iter().map(|slot| unsafe { (*slot.load(Relaxed)).index as usize });
        let children: Vec<usize> = known.filter(|&index| index != 0).chain([child]).collect();
        let mut table = self.empty_table(2 * self.nodes[anchor].children.len());
        while !children.iter().all(|&index| self.place(&table, index)) {
            table = self.empty_table(2 * table.len());
        }
        let users = children
            .iter()
            .chain(&self.work)
            .chain([&anchor])
            .copied()
            .map(|index| &self.nodes[index]);
        users.filter(|user| user.anchor == anchor).for_each(|user| user.node.set_children(&table));
        self.nodes[anchor].children = table;
    }
}
