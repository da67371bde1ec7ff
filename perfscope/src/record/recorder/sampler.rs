//! Applies the sampling policy to a thread's nodes, and asks for ticks while some calls go untimed.

use std::hint::select_unpredictable;

use super::hot::Recorder;
use crate::record::sampling::policy::{Choice, FirstCalls, Periods};
use crate::record::stats::Count;
use crate::record::thread::records::Records;

/// After this many ticks with no untimed call, the thread asks for no more.
const MOST_IDLE_TICKS: u32 = 64;

impl Recorder {
    /// Decides how to measure the node's next call, if at all. A `forced` choice is not a random
    /// sample. It therefore has a weight of 1, and does not count toward the gap until the next
    /// random sample.
    #[inline]
    pub(super) fn choose(
        &self,
        records: &mut Records,
        index: usize,
        forced: Option<Choice>,
    ) -> Option<Choice> {
        let record = &mut records.tree.nodes[index];
        let (node, periods) = (&*record.node, record.sampling.periods);
        let calls = node.count(Count::Calls).get() + 1;
        // If the node is timed on every call anyway, forcing that changes nothing. The policy then
        // still decides whether to read the call.
        if forced.is_some_and(|forced| forced.is_read || periods.timing > 1) {
            node.next_timed.add(1);
            node.next_read.add(u64::from(node.next_read.get() != 0));
            return forced;
        }
        if (calls == 1) & (periods.timing > 1) {
            node.next_timed.set(records.policy.gap(periods.timing));
        }
        if calls < node.next_timed.get() {
            return None;
        }
        // No branches from here on, so that every chosen call executes the calibrated instructions.
        let (gap, is_drawn) = (records.policy.gap(periods.timing), records.policy.is_read(periods));
        node.next_timed.set(calls + gap);
        let next_read = node.next_read.get();
        let is_read = select_unpredictable(next_read == 0, is_drawn, calls >= next_read);
        let is_forced = record.sampling.follows_outlier(calls) & (periods.timing > 1);
        Some(select_unpredictable(is_forced, Choice::FORCED, Choice { periods, is_read }))
    }

    /// Within a pause, revises the periods of a node that has had measured calls.
    #[inline]
    pub(super) fn plan(&self, records: &mut Records, index: usize) {
        let before = records.tree.baselines.get(index).map_or(0, |counts| counts[Count::Calls]);
        let (now, record) = (records.instruments.cpu_ns(), &mut records.tree.nodes[index]);
        let calls = record.node.count(Count::Calls).get().saturating_sub(before);
        let Some(mut periods) =
            records.policy.plan(&mut record.sampling, calls, now, records.wants_ticks)
        else {
            return;
        };
        if record.kind.is_work && periods.timing == 1 {
            periods.reading =
                periods.reading.min(records.policy.reading_period_of_work(&record.sampling));
        }
        // A simulation's totals are exact, so it needs no ticks for the calls that it leaves out.
        let may_sample = |records| self.simulated.is_some() || self.ask_for_ticks(records);
        if periods.timing > 1 && (record.path.is_folded() || !may_sample(records)) {
            periods.timing = 1;
        }
        Self::set_periods(records, index, periods);
    }

    pub(super) fn set_periods(records: &mut Records, index: usize, periods: Periods) {
        let record = &mut records.tree.nodes[index];
        let earlier = std::mem::replace(&mut record.sampling.periods, periods);
        let calls = record.node.count(Count::Calls).get();
        if periods.timing != earlier.timing && !record.sampling.follows_outlier(calls + 1) {
            record.node.next_timed.set(calls + records.policy.gap(periods.timing));
        }
        Self::draw_next_read(records, index, calls);
    }

    /// Lets a node that is timed on every call do so without the slow path, until its next read call.
    pub(super) fn draw_next_read(records: &mut Records, index: usize, calls: u64) {
        let record = &records.tree.nodes[index];
        let Periods { timing, reading } = record.sampling.periods;
        let is_simple = timing == 1 && !record.node.needs_self_cost && !record.path.is_folded();
        record.node.next_read.set(if is_simple { calls + records.policy.gap(reading) } else { 0 });
    }

    fn ask_for_ticks(&self, records: &mut Records) -> bool {
        if !records.wants_ticks && !records.was_refused_ticks {
            records.wants_ticks = !records.may_vanish && self.ticker.subscribe(&self.thread);
            records.was_refused_ticks = !records.wants_ticks;
            records.instruments.weights.begin(&records.instruments.meter);
        }
        records.wants_ticks
    }

    /// Called after each tick. Unsubscribes from ticks once the thread has long made no untimed
    /// call.
    pub(super) fn end_ticks_if_idle(&self, records: &mut Records) {
        let untimed = self
            .thread
            .calls()
            .wrapping_sub(self.thread.timed_calls.get() + self.sampled_calls.get());
        let (before, ticks) = self.idle_ticks.get();
        self.idle_ticks.set((untimed, if untimed == before { ticks + 1 } else { 0 }));
        if ticks >= MOST_IDLE_TICKS && untimed == before {
            self.end_ticks(records);
        }
    }

    /// Without ticks a long untimed call would be missed, so each node times its calls again until
    /// its next plan.
    fn end_ticks(&self, records: &mut Records) {
        self.ticker.unsubscribe(&self.thread);
        self.idle_ticks.take();
        records.wants_ticks = false;
        for index in 0..records.tree.nodes.len() {
            let periods = Periods { timing: 1, ..records.tree.nodes[index].sampling.periods };
            Self::set_periods(records, index, periods);
        }
    }

    /// After a `reset`, each node's first calls are all measured again.
    pub(super) fn restart_sampling(&self, records: &mut Records) {
        records.policy.restart();
        let first_calls =
            if records.tree.is_large() { FirstCalls::Timed } else { FirstCalls::Read };
        for record in &mut records.tree.nodes {
            record.sampling = records.policy.new_node(records.instruments.cpu_ns(), first_calls);
            record.node.next_timed.set(0);
            record.node.next_read.set(0);
        }
    }

    /// For calibration: every node keeps these periods.
    pub(in crate::record) fn fix_periods(&self, periods: Periods, takes_slow_path: bool) {
        let records = &mut *self.thread.records.lock();
        records.policy.is_frozen = true;
        for record in &mut records.tree.nodes {
            record.sampling.periods = periods;
            record.node.next_read.set(if periods.timing > 1 || takes_slow_path {
                0
            } else {
                u64::MAX
            });
            record.node.next_timed.set(if periods.timing > 1 { u64::MAX } else { 0 });
        }
    }
}
