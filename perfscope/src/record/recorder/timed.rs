//! Calls of a node that is timed on every call. They read the clock, and still take no lock.

use super::hot::{Call, Recorder};
use crate::record::metric::{Allocated, allocated_between};
use crate::record::sampling::policy::SHORTEST_OUTLIER_NS;
use crate::record::stats::Count;
use crate::record::thread::stack::{Kind, Token};
use crate::record::thread::timed_log::TimedCall;

impl Recorder {
    #[inline(always)]
    pub(super) fn now(&self) -> u64 {
        self.thread.shared.rules.clock.now()
    }

    /// `None` if the call must take the slow path. Nothing has changed then.
    #[inline(always)]
    pub fn try_enter_timed(&self, call: Call<'_>, allocated: Allocated) -> Option<Token> {
        let node = self.child(call).filter(|_| self.has_no_signal())?;
        let calls = node.count(Count::Calls).get() + 1;
        if calls >= node.next_read.get() {
            return None;
        }
        let token = self.push(node, calls, call)?;
        node.count(Count::TimedCalls).add(1);
        self.thread.timed_calls.add(1);
        let mut clock = self.program_clock.get();
        clock.excluded += self.timing.all;
        self.program_clock.set(clock);
        self.top().start_timing(allocated, || {
            self.last_entry.set(self.now());
            clock.at(self.last_entry.get()) + self.timing.inside
        });
        Some(token)
    }

    /// For an exit at the time `at`. `None` if it must take the slow path. Nothing has changed then.
    #[inline(always)]
    pub fn try_exit_timed(&self, token: Token, at: u64, allocated: Allocated) -> Option<TimedCall> {
        let (frame, stack) = (self.top(), &self.thread.stack);
        if frame.token() != token || frame.kind() != Kind::Timed || !self.has_no_signal() {
            return None;
        }
        let (start, before) = frame.start();
        let call = TimedCall {
            node: frame.node().index,
            length: self.program_clock.get().at(at) - start,
            allocated: allocated_between(before, allocated),
            token,
            ended_at: at,
        };
        // SAFETY: this is the recording thread, and a call's frame is on top.
        let starts_segment = unsafe { stack.below_top() }.node().needs_self_cost;
        let is_ordinary = call.length < SHORTEST_OUTLIER_NS && start >= self.reset_clock.get();
        if !is_ordinary || starts_segment || self.thread.timed_log.is_full() {
            return None;
        }
        // SAFETY: as above.
        unsafe { stack.pop() };
        // After the frame has gone, so that a reporter never finds the call both open and logged.
        self.thread.timed_log.push(call);
        Some(call)
    }
}
