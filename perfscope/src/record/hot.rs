//! What runs on every call: no lock, no allocation and no system call.

use std::sync::Arc;

use super::costs::{Costs, STEPS, Step};
use super::current::Call;
use super::future::Account;
use super::ledger::Ledger;
use super::node::{Figure, Node};
use super::recording::Common;
use super::scopes::ScopeId;
use super::stack::{Frame, Kind, Stack, Token};
use super::word::Word;
use crate::alloc::{Allocated, Counts};
use crate::clock::Clock;
use crate::counters::Source;
use crate::sync::Lock;

/// The allocation counts in a thread's local storage.
pub(super) struct CountsOf(pub *const Counts);

// SAFETY: the counts are atomic. Other threads read them only under the ledger's lock, and only if
// the thread is sure to retire, which takes that lock, before its storage goes.
unsafe impl Send for CountsOf {}
// SAFETY: as above.
unsafe impl Sync for CountsOf {}

/// One thread's records. Only that thread enters and exits; any thread may survey or reset.
#[repr(C, align(64))]
pub struct Recorder<C> {
    pub(super) stack: Stack,
    /// The last token given.
    pub(super) serial: Word,
    /// Our own ticks so far. The clock less this is the thread's own clock.
    pub(super) overhead: Word,
    pub(super) counts: CountsOf,
    pub(super) inner_ticks: u64,
    /// Of the calls on which counters are not read.
    pub(super) unread: Kind,
    pub(super) step_ticks: [u64; STEPS],
    pub(super) clock: C,
    /// `Step::Call` is counted by `serial`.
    pub(super) steps: [Word; STEPS],
    /// From this length on, a call is always read at its exit.
    pub(super) long_ticks: i64,
    pub(super) costs: Arc<Costs>,
    pub(super) source: Arc<dyn Source>,
    pub(super) common: Arc<Common<C>>,
    pub(super) ledger: Lock<Ledger>,
}

impl<C: Clock> Recorder<C> {
    #[inline(always)]
    pub(super) fn child(&self, scope: ScopeId) -> Option<&Node> {
        self.stack.top().node().child(scope)
    }

    #[inline(always)]
    pub(super) fn counts(&self) -> &Counts {
        // SAFETY: see `CountsOf`.
        unsafe { &*self.counts.0 }
    }

    #[inline(always)]
    pub(super) fn allocated(&self) -> Allocated {
        self.counts().get()
    }

    #[inline(always)]
    pub(super) fn charge(&self, step: Step) {
        if step != Step::Call {
            self.steps[step as usize].add(1);
        }
        self.overhead.add(self.step_ticks[step as usize]);
    }

    #[inline(always)]
    pub(super) fn enter(&self, node: &Node, call: Call<'_>, future: Option<&mut Account>) -> Token {
        if call.items != 0 {
            node.items.add(call.items);
        }
        if call.by.is_some() {
            self.charge(Step::Keyed);
        }
        if let Some(account) = future {
            self.charge(Step::Poll);
            if account.begin_poll(node, &self.clock) {
                return self.enter_reading(node, true);
            }
        }
        if self.unread == Kind::Counted {
            return self.begin(node, Kind::Counted, || 0);
        }
        match self.clock.inline() {
            Some(ticks) => self.begin(node, Kind::Timed, ticks),
            None => self.begin_by_system_clock(node),
        }
    }

    #[cold]
    #[inline(never)]
    fn begin_by_system_clock(&self, node: &Node) -> Token {
        self.begin(node, Kind::Timed, || self.clock.ticks())
    }

    #[inline(always)]
    fn begin(&self, node: &Node, kind: Kind, ticks: impl Fn() -> u64) -> Token {
        let calls = node.calls.get() + 1;
        if calls >= node.next_read.get() {
            return self.enter_reading(node, false);
        }
        let token = Token(self.serial.get() + Token::STEP);
        let had_room = self.stack.push(|frame| {
            node.calls.set(calls);
            self.serial.set(token.0);
            frame.fill(node, token, kind, self.allocated());
            if kind == Kind::Timed {
                frame.start.set(ticks().wrapping_sub(self.overhead.get()));
            }
        });
        if had_room { token } else { self.enter_after_growing(node, false) }
    }

    #[inline(always)]
    pub(super) fn exit(&self, token: Token, future: Option<&mut Account>) {
        let frame = self.stack.top();
        let tagged = frame.tagged_token.get();
        if tagged == token.0 {
            match self.clock.inline() {
                Some(ticks) => self.end_timed(frame, ticks(), future),
                None => self.end_by_system_clock(frame, future),
            }
        } else if tagged == token.0 | Kind::Counted as u64 {
            self.end(frame, future);
        } else {
            self.exit_reading(token, future);
        }
    }

    #[cold]
    #[inline(never)]
    fn end_by_system_clock(&self, frame: &Frame, future: Option<&mut Account>) {
        self.end_timed(frame, self.clock.ticks(), future);
    }

    #[inline(always)]
    fn end_timed(&self, frame: &Frame, now: u64, mut future: Option<&mut Account>) {
        let start = frame.start.get().wrapping_add(self.overhead.get());
        let ticks = now.wrapping_sub(start).wrapping_sub(self.inner_ticks) as i64;
        if !frame.node().tally(Figure::Time).record(ticks) {
            return self.exit_unusual(now, ticks, future);
        }
        if let Some(account) = &mut future {
            account.add_unread_poll(ticks);
        }
        self.end(frame, future);
    }

    /// `frame` is a call's, and on top.
    #[inline(always)]
    fn end(&self, frame: &Frame, future: Option<&mut Account>) {
        // SAFETY: the first frame has another tag than the two that lead here.
        unsafe { self.stack.pop() };
        self.charge(Step::Call);
        if self.allocated()[0] != frame.allocated[0].get() {
            let [allocs, bytes] = frame.allocated_until(self.allocated());
            self.tally_allocations(frame.node(), allocs, bytes, future);
        }
    }

    /// Each call in it is a last one, so that it needs no stack frame.
    #[inline(never)]
    pub(super) fn tally_allocations(
        &self,
        node: &Node,
        allocs: u64,
        bytes: u64,
        future: Option<&mut Account>,
    ) {
        self.charge(Step::Allocating);
        if let Some(account) = future {
            account.add_allocations([allocs, bytes]);
        }
        if node.tally(Figure::Allocs).record(allocs as i64) {
            self.tally_bytes(node, bytes);
        } else {
            self.tally_unusual_allocations(node, allocs, bytes);
        }
    }

    #[inline(always)]
    fn tally_bytes(&self, node: &Node, bytes: u64) {
        if !node.tally(Figure::Bytes).record(bytes as i64) {
            self.record_unusual(node, Figure::Bytes, bytes as i64);
        }
    }

    #[cold]
    #[inline(never)]
    fn tally_unusual_allocations(&self, node: &Node, allocs: u64, bytes: u64) {
        self.record_unusual(node, Figure::Allocs, allocs as i64);
        self.tally_bytes(node, bytes);
    }
}
