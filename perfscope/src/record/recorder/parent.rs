//! Work that runs under a parent from another thread or task.
//!
//! A parent is a site whose number stands for a call path. Work under it is entered as a call of
//! that site is, so it is counted and sampled as one. [`export`](crate::record::export) then moves
//! its cost from the scopes that the thread was in to those of the parent.

use std::ptr;

use super::current::{self, Attach, ReentrancyGuard, ensure_recorder, with_recorder};
use super::hot::Recorder;
use super::simulated;
use crate::record::costs::After;
use crate::record::scope::{ScopeId, Site};
use crate::record::thread::node::Node;
use crate::record::thread::stack::Token;

/// Entering it does nothing.
pub static NO_PARENT: Site = Site::numbered(ScopeId::EXCLUDED);

/// The parent for work that the innermost call hands on. Outside all scopes it is the tree's root.
#[inline]
pub fn current(attach: Attach) -> &'static Site {
    of_node(Recorder::current_node, attach)
}

/// The parent for work that belongs to no scope.
#[cfg(feature = "tracing")]
pub fn root(attach: Attach) -> &'static Site {
    of_node(|recorder| &recorder.root, attach)
}

#[inline(always)]
fn of_node(node: fn(&Recorder) -> &Node, attach: Attach) -> &'static Site {
    with_recorder(|recorder| node(recorder).as_parent())
        .flatten()
        .unwrap_or_else(|| find(node, attach))
}

#[cold]
#[inline(never)]
fn find(node: fn(&Recorder) -> &Node, attach: Attach) -> &'static Site {
    let find = || {
        ensure_recorder(attach);
        with_recorder(|recorder| recorder.number_path(node(recorder)))
    };
    simulated::step(find, |_| After::Exit).unwrap_or(&NO_PARENT)
}

impl Recorder {
    fn number_path(&self, node: &Node) -> &'static Site {
        let _guard = ReentrancyGuard::enter();
        self.in_pause(|records| {
            let path = records.tree.path_for_work(node.index as usize);
            let site = self.thread.shared.scopes.parent(path).unwrap_or(&NO_PARENT);
            // A folded node stands for many call paths, so it cannot cache the site of one.
            if !records.tree.nodes[node.index as usize].path.is_folded() {
                node.set_as_parent(site);
            }
            site
        })
    }
}

/// Begins work under `parent`. It opens no frame if the thread is already directly under that
/// parent, as when rayon runs a closure in place.
#[inline]
pub fn enter(parent: &'static Site, attach: Attach) -> Token {
    let is_under_it = |recorder: &Recorder| {
        recorder.current_node().as_parent().is_some_and(|innermost| ptr::eq(innermost, parent))
    };
    if ptr::eq(parent, &NO_PARENT) || with_recorder(is_under_it) == Some(true) {
        return Token::NONE;
    }
    current::enter(parent, attach)
}
