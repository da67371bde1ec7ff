//! The part of a node that the hot path uses.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::word::Word;
use crate::record::scope::{ScopeId, Site};
use crate::record::stats::{Count, Counts};

/// A slot of a table of children. An empty one points to the root, which no site's number matches.
pub type Slot = AtomicPtr<Node>;

/// Only the recording thread writes it. The fields that an untimed call needs come first, to share
/// a cache line.
#[repr(C)]
pub struct Node {
    pub scope: ScopeId,
    /// Its place in the thread's [`Tree`](super::tree::Tree).
    pub index: u32,
    /// A hash table of children, indexed by scope id and `mask`. It grows until no two collide.
    children: AtomicPtr<Slot>,
    mask: AtomicUsize,
    /// The number of the next call that must leave the hot path.
    pub next_timed: Word,
    counts: [Word; Count::COUNT],
    /// The number of the next call to read. Earlier calls are timed without the slow path. If it is
    /// 0, all measured calls take the slow path.
    pub next_read: Word,
    /// How many of its entries were undone, because they began the next phase and were not callees.
    pub taken_back: Word,
    /// A cache of what `current` returns while this node is innermost. Null until it is first
    /// needed.
    as_parent: AtomicPtr<Site>,
    /// It is a recursive leaf whose scope differs from its anchor's, so its self cost must be
    /// measured apart from the anchor's.
    pub needs_self_cost: bool,
}

impl Node {
    /// A node with the root's scope and index. The tree changes them when it adds the node.
    pub fn new() -> Self {
        Self {
            scope: ScopeId::ROOT,
            index: 0,
            next_read: Word::new(0),
            taken_back: Word::new(0),
            as_parent: AtomicPtr::new(ptr::null_mut()),
            needs_self_cost: false,
            children: AtomicPtr::new(ptr::null_mut()),
            mask: AtomicUsize::new(0),
            next_timed: Word::new(0),
            counts: Default::default(),
        }
    }

    #[inline(always)]
    pub fn count(&self, count: Count) -> &Word {
        &self.counts[count as usize]
    }

    #[inline(always)]
    pub fn as_parent(&self) -> Option<&'static Site> {
        // SAFETY: only `set_as_parent` stores to it, and that takes a static reference.
        unsafe { self.as_parent.load(Relaxed).as_ref() }
    }

    pub fn set_as_parent(&self, site: &'static Site) {
        self.as_parent.store(ptr::from_ref(site).cast_mut(), Relaxed);
    }

    pub fn counts(&self) -> Counts {
        Counts(self.counts.each_ref().map(Word::get))
    }

    /// # Safety
    /// Only the recording thread may call it, while the node's tree lives.
    #[inline(always)]
    pub unsafe fn child(&self, scope: ScopeId) -> Option<&Self> {
        let at = scope.0 as usize & self.mask.load(Relaxed);
        // SAFETY: the tree gives each node a table of `mask + 1` slots, keeps it and every node in
        // it, and changes it only on the recording thread.
        let child = unsafe { &*(*self.children.load(Relaxed).add(at)).load(Relaxed) };
        (child.scope == scope).then_some(child)
    }

    /// The table's length must be a power of two.
    pub(super) fn set_children(&self, table: &[Slot]) {
        self.children.store(table.as_ptr().cast_mut(), Relaxed);
        self.mask.store(table.len() - 1, Relaxed);
    }
}
