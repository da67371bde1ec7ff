//! What runs on every call: no lock, no allocation and no system call.

use std::sync::Arc;

use super::costs::{Costs, STEPS, Step};
use super::current::Call;
use super::future::Account;
use super::ledger::Ledger;
use super::node::{Figure, Node};
use super::recording::Common;
use super::scopes::ScopeId;
use super::stack::{Kind, Stack, Token};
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
        let calls = node.calls.get() + 1;
        if calls < node.next_read.get() {
            let token = Token(self.serial.get() + Token::STEP);
            let had_room = self.stack.push(|frame| {
                node.calls.set(calls);
                self.serial.set(token.0);
                frame.fill(node, token, self.unread, self.allocated());
                if self.unread == Kind::Timed {
                    frame.start.set(self.clock.ticks().wrapping_sub(self.overhead.get()));
                }
            });
            if had_room {
                return token;
            }
            return self.enter_after_growing(node, false);
        }
        self.enter_reading(node, false)
    }

    #[inline(always)]
    pub(super) fn exit(&self, token: Token, mut future: Option<&mut Account>) {
        let frame = self.stack.top();
        let (tagged, node) = (frame.tagged_token.get(), frame.node());
        if tagged == token.0 {
            let start =
                frame.start.get().wrapping_add(self.overhead.get()).wrapping_add(self.inner_ticks);
            let now = self.clock.ticks();
            let ticks = now.wrapping_sub(start) as i64;
            if !node.tally(Figure::Time).record(ticks) {
                return self.exit_unusual(now, ticks, future);
            }
            if let Some(account) = &mut future {
                account.add_unread_poll(ticks);
            }
        } else if tagged != token.0 | Kind::Counted as u64 {
            return self.exit_reading(token, future);
        }
        let allocated = frame.allocated_until(self.allocated());
        // SAFETY: the first frame has another tag than these two, so this is a call's frame.
        unsafe { self.stack.pop() };
        self.charge(Step::Call);
        if allocated[0] != 0 {
            self.tally_allocations(node, allocated, future);
        }
    }

    #[inline(never)]
    pub(super) fn tally_allocations(
        &self,
        node: &Node,
        allocated: Allocated,
        future: Option<&mut Account>,
    ) {
        self.charge(Step::Allocating);
        if let Some(account) = future {
            account.add_allocations(allocated);
        }
        for (figure, value) in [Figure::Allocs, Figure::Bytes].into_iter().zip(allocated) {
            if !node.tally(figure).record(value as i64) {
                self.record_unusual(node, figure, value as i64);
            }
        }
    }
}
