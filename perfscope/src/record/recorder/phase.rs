//! `phase = scope!("next")`, which ends one scope and begins the next.
//!
//! Rust makes the new guard before it drops the old one, so the new scope first stands inside the
//! old. When the old one ends, the new call is taken back, and entered again as its sibling.

use super::hot::Recorder;
use crate::record::scope::ScopeId;
use crate::record::stats::Count;
use crate::record::thread::records::Records;
use crate::record::thread::stack::{Kind, Token};

/// Once a node's calls have all been undone this many times, its next entry is no longer measured.
/// The measurement would be thrown away.
const MANY_TAKEN_BACK: u64 = 64;

/// An assignment takes nanoseconds, so a call that has run this long is a real callee and not the
/// next phase.
const LONGEST_ASSIGNMENT_NS: f64 = 1e6;

pub(super) struct NextPhase {
    pub scope: ScopeId,
    pub items: u64,
}

impl Recorder {
    /// Whether the innermost call is directly within the call `ending`, and has not yet called,
    /// allocated or added items.
    #[inline(always)]
    pub(super) fn is_next_phase_on_top(&self, ending: Token) -> bool {
        let top = self.top().token();
        top > ending
            && top.0 == self.thread.serial.get()
            && top != self.last_working_call.get()
            // SAFETY: this is the recording thread, and the top's token is a call's.
            && unsafe { self.thread.stack.below_top() }.token() == ending
    }

    /// Whether the innermost call has run too long to be the next phase. An untimed call is assumed
    /// not to have, as only scopes with many short calls go untimed.
    fn has_top_been_running(&self, records: &Records) -> bool {
        let (thread, meter) = (&self.thread, &records.instruments.meter);
        let depth = thread.stack.open(&records.frames).len() - 1;
        records.timing(self.top(), depth).is_some_and(|timing| {
            let now = self.program_clock.get().at(self.now());
            let excess_ns = timing.length_ns(now).value - LONGEST_ASSIGNMENT_NS;
            excess_ns > 0.0
                && excess_ns
                    > meter
                        .preempted_since_pause_ns(&*thread.info.source, thread.shared.rules.clock)
        })
    }

    /// Undoes the innermost call's entry. It requires
    /// [`is_next_phase_on_top`](Self::is_next_phase_on_top). The next entry then gets the same
    /// token, which the new guard holds. Returns `None`, and changes nothing, for the poll of a
    /// future or a call that has been running.
    pub(super) fn take_back_top(&self) -> Option<NextPhase> {
        let (thread, node) = (&self.thread, self.current_node());
        let (token, was_timed) = (self.top().token(), self.top().kind() != Kind::Counted);
        // The lock is needed: a reporter assumes that slow frames stay in place, and `reset` that
        // counts never fall below its copy.
        let mut records = thread.records.lock();
        if records.tree.nodes[node.index as usize].kind.is_async
            || self.has_top_been_running(&records)
        {
            return None;
        }
        let items =
            Some(self.last_items.take()).filter(|last| last.0 == token).map_or(0, |last| last.1);
        // SAFETY: this is the recording thread, and a call is open.
        unsafe { thread.stack.pop() };
        thread.serial.set(token.0 - Token::STEP);
        for (count, amount) in
            [(Count::Calls, 1), (Count::TimedCalls, was_timed.into()), (Count::Items, items)]
        {
            let left = node.count(count).get().wrapping_sub(amount);
            node.count(count).set(left);
            if let Some(baseline) = records.tree.baselines.get_mut(node.index as usize) {
                baseline[count] = baseline[count].min(left);
            }
        }
        // The undone entry used up the node's next measurement, so schedule another. A node whose
        // calls are all undone would then take the slow path forever, so after a while it is not
        // rescheduled.
        let is_only_taken_back =
            node.taken_back.add(1) > MANY_TAKEN_BACK && node.count(Count::Calls).get() == 0;
        if was_timed {
            node.next_timed.set(if is_only_taken_back { 2 } else { 0 });
            node.next_read.set(node.next_read.get().saturating_sub(1));
        }
        Some(NextPhase { scope: node.scope, items })
    }
}
