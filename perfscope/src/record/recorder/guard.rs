//! The guards that end a call.

use std::marker::PhantomData;

use super::current::{ReentrancyGuard, exit, with_recorder};
use super::simulated;
use crate::record::costs::After;
use crate::record::stats::Count;
use crate::record::text::Text;
use crate::record::thread::stack::Token;

/// Ends its scope when it is dropped. It cannot leave its thread.
///
/// Assigning a new guard to it ends this scope and begins the next:
///
/// ```
/// let mut _phase = perfscope::scope!("parse");
/// _phase = perfscope::scope!("solve");
/// ```
///
/// If it outlives the scope around it, it ends with that scope, and the report says so.
#[must_use = "the scope ends when this is dropped: write `let _scope = ...`"]
#[derive(Debug)]
#[deny(missing_docs)]
pub struct Guard {
    token: Token,
    not_send: PhantomData<*const ()>,
}

/// The attribute's guard. Nothing can be assigned to it, so no phase follows it.
#[derive(Debug)]
pub struct FunctionGuard {
    token: Token,
    not_send: PhantomData<*const ()>,
}

impl FunctionGuard {
    #[inline(always)]
    pub(crate) const fn new(token: Token) -> Self {
        Self { token, not_send: PhantomData }
    }

    #[inline(always)]
    pub const fn idle() -> Self {
        Self::new(Token::NONE)
    }
}

impl Guard {
    #[inline(always)]
    pub(crate) const fn new(token: Token) -> Self {
        Self { token, not_send: PhantomData }
    }

    #[inline]
    pub(crate) fn count_items(&self, items: u64) {
        if self.token == Token::NONE {
            return;
        }
        with_recorder(|recorder| match recorder.node_on_top(self.token) {
            Some(node) => {
                node.count(Count::Items).add(items);
                recorder.note_work();
            }
            None => {
                let add = || {
                    let _guard = ReentrancyGuard::enter();
                    recorder.add_items_slowly(self.token, items);
                };
                simulated::step(add, |()| After::Exit);
            }
        });
    }
}

/// Gives the call `token`, which has just begun, its note.
#[inline]
pub fn with_note(token: Token, note: Option<&Text>) -> Token {
    if let Some(note) = note.filter(|_| token != Token::NONE) {
        with_recorder(|recorder| {
            let keep = || {
                let _guard = ReentrancyGuard::enter();
                recorder.keep_note(token, note);
            };
            simulated::step(keep, |()| After::Exit);
        });
    }
    token
}

impl Drop for FunctionGuard {
    #[inline(always)]
    fn drop(&mut self) {
        exit(self.token, false);
    }
}

impl Drop for Guard {
    #[inline(always)]
    fn drop(&mut self) {
        exit(self.token, true);
    }
}
