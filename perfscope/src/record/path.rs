//! The call paths of the whole process, numbered so that the threads' records can be added up.
//!
//! Recursion would make paths without end. So only a call that is the *first entry* of its scope
//! makes a path longer. A call that re-enters an open scope is a *leaf* under its *anchor*, the
//! innermost first entry, and whatever it calls stands under that anchor too. A first entry's
//! figures include its callees. A leaf's figures are its self cost.

use super::integer_map::IntegerMap;
use super::scope::ScopeId;
use crate::sync::push_shared;

pub const MAX_PATHS: usize = 65_536;

/// An index into [`Paths::all`]. A parent's is lower than its children's.
pub type PathId = usize;
pub const ROOT: PathId = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Root,
    Under(u32),
    /// Past [`MAX_PATHS`] only the caller's scope is kept. The figures include callees.
    Folded(ScopeId),
    /// Work for the path `parent`, entered while the thread was in the path `host`. Its figures
    /// include its callees, which stand under `parent`.
    Work {
        host: u32,
        parent: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Path {
    pub place: Place,
    pub scope: ScopeId,
    /// The scope is already open.
    pub reenters: bool,
    /// This or another `by` row of the same function is already open.
    pub reenters_whole: bool,
}

impl Path {
    pub const ROOT: Self =
        Self { place: Place::Root, scope: ScopeId::NONE, reenters: false, reenters_whole: false };

    pub fn parent(&self) -> Option<PathId> {
        match self.place {
            Place::Under(parent) | Place::Work { parent, .. } => Some(parent as usize),
            Place::Root | Place::Folded(_) => None,
        }
    }

    pub fn is_leaf(&self) -> bool {
        self.reenters && self.parent().is_some()
    }

    pub fn is_work(&self) -> bool {
        matches!(self.place, Place::Work { .. })
    }

    pub fn is_folded(&self) -> bool {
        matches!(self.place, Place::Folded(_))
    }
}

pub struct Paths {
    all: Vec<Path>,
    ids: IntegerMap<Path, u32>,
}

impl Default for Paths {
    fn default() -> Self {
        // Both start large, because any thread may grow them and free the old buffer.
        // `sync::uncached_length` says why that matters.
        let mut all = Vec::new();
        push_shared(&mut all, Path::ROOT);
        Self { all, ids: IntegerMap::with_capacity_and_hasher(112, Default::default()) }
    }
}

impl Paths {
    /// `None` if the path is new, is not folded, and there is no room for it.
    pub fn number(&mut self, path: Path) -> Option<PathId> {
        if let Some(&known) = self.ids.get(&path) {
            return Some(known as usize);
        }
        (self.all.len() < MAX_PATHS || path.is_folded()).then(|| {
            self.ids.insert(path, self.all.len() as u32);
            self.all.push(path);
            self.all.len() - 1
        })
    }

    pub fn reserve(&mut self, more: usize) {
        self.ids.reserve(more);
    }

    pub fn all(&self) -> &[Path] {
        &self.all
    }
}
