//! Ending a call or a segment on the slow path.

use super::SlowPath;
use crate::record::costs::Step;
use crate::record::metric::{Allocated, allocated_between};
use crate::record::recorder::Recorder;
use crate::record::stats::Count;
use crate::record::thread::records::{Logged, ReadCall};
use crate::record::thread::stack::{Frame, Token};
use crate::record::thread::timed_log::TimedCall;
use crate::record::thread::timing::{Reason, Span, Timing, is_outlier};

/// The measurements of one timed poll, which its future adds up.
pub struct Ended {
    pub ns: f64,
    pub allocated: Option<Allocated>,
    pub was_read: bool,
}

impl SlowPath<'_> {
    /// Ends the open call `token`, and first those within it. `is_summed` is for a poll of a future
    /// that enters the histograms as a whole. The caller must [`end`](Self::end) with the step.
    #[inline(always)]
    pub fn exit(
        &mut self,
        token: Token,
        allocated: Allocated,
        is_summed: bool,
    ) -> (Step, Option<Ended>) {
        if self.recorder.node_on_top(token).is_none() && !self.cut_short_until(token, allocated) {
            return (Step::Pause, None);
        }
        self.close_top(allocated, is_summed)
    }

    /// Ends all calls nested in `token`, and counts them as cut short. Returns false if `token` is
    /// not open.
    #[cold]
    fn cut_short_until(&mut self, token: Token, allocated: Allocated) -> bool {
        self.pause();
        let Ok(depth) = self.open().binary_search_by_key(&token, Frame::token) else {
            return false;
        };
        for _ in depth + 1..self.open().len() {
            self.recorder.current_node().count(Count::CutShort).add(1);
            self.close_top(allocated, false);
        }
        true
    }

    #[inline(always)]
    fn close_top(&mut self, allocated_now: Allocated, is_summed: bool) -> (Step, Option<Ended>) {
        let (recorder, depth) = (self.recorder, self.open().len() - 1);
        self.next_segment = None;
        let timing = self.records.timing(&self.open()[depth], depth);
        // SAFETY: this is the recording thread, and the line above found a call's frame.
        let pop = || unsafe { recorder.thread.stack.pop() };
        let Some(timing) = timing else {
            pop();
            return (Step::Sampled, None);
        };
        let allocated = timing.allocated.map(|start| allocated_between(start, allocated_now));
        let counted =
            allocated.filter(|_| recorder.thread.shared.rules.metrics.counts_allocations());
        let ns = self.finish(&timing, counted, is_summed);
        pop();
        self.next_segment = timing.choice();
        let nodes = &self.records.tree.nodes;
        if nodes[timing.node].path.is_folded() {
            // A folded node has no parent in the tree, so its allocations are added to its caller
            // here.
            let caller = &nodes[nodes[recorder.current_node().index as usize].anchor];
            Recorder::add_allocated(&caller.node, allocated.unwrap_or_default());
        }
        let ended = timing.choice().map(|choice| Ended {
            ns,
            allocated: counted,
            was_read: choice.is_read,
        });
        (if timing.is_read() { Step::Read } else { Step::Sampled }, ended)
    }

    /// Records a measured call or segment that ends now, and gives its length.
    #[inline(always)]
    pub(super) fn finish(
        &mut self,
        timing: &Timing,
        allocated: Option<Allocated>,
        is_summed: bool,
    ) -> f64 {
        let length = timing.length_ns(self.now());
        let outlier_ns = self.records.tree.nodes[timing.node].sampling.outlier_ns();
        if (timing.is_read() || is_outlier(length, outlier_ns))
            && let Some(call) = self.finish_reading(timing, allocated, is_summed)
        {
            return call.length_ns.value;
        }
        let ended_at = self.at();
        let (node, span, records) = (timing.node as u32, timing.span, &mut *self.records);
        records.log.push(match timing.reason {
            Reason::Chosen(choice) => {
                let (length, token) = (length.value, timing.token);
                let call = TimedCall {
                    node,
                    length,
                    allocated: allocated.unwrap_or_default(),
                    token,
                    ended_at,
                };
                Logged::Timed {
                    call,
                    span,
                    period: choice.periods.timing,
                    has_allocated: allocated.is_some(),
                }
            }
            Reason::Ticked(hit) => {
                Logged::Ticked { node, span, ticks: records.instruments.weights.since(&hit) }
            }
        });
        length.value
    }

    #[inline(never)]
    fn finish_reading(
        &mut self,
        timing: &Timing,
        allocated: Option<Allocated>,
        is_summed: bool,
    ) -> Option<ReadCall> {
        self.pause();
        let records = &mut *self.records;
        let record = &mut records.tree.nodes[timing.node];
        let is_async = record.kind.is_async;
        // If the pause made the kernel preempt the thread, that wait belongs to this call. A
        // sampled node is the exception: the estimator already gives its untimed calls a share of
        // all waits.
        if record.sampling.periods.timing == 1 {
            records.instruments.meter.take_wait();
        }
        let end = records.instruments.meter.sums.times.clock;
        let call = records.instruments.read(
            timing,
            end,
            &record.sampling,
            &self.recorder.thread.shared.rules,
        )?;
        if timing.span == Span::Call && call.is_outlier() {
            record.sampling.saw_outlier(record.node.count(Count::Calls).get());
            record.node.next_timed.set(0);
        }
        // Polls normally enter the histograms as a whole future. If the future is not being summed,
        // an outlier poll enters alone, so that the maximum shows it.
        records.add_read(timing, call, allocated, !is_async || (call.is_outlier() && !is_summed));
        self.recorder.plan(records, timing.node);
        Some(call)
    }
}
