//! What any thread may do with a thread's records: copy them, or reset them.

use std::collections::BTreeMap;

use super::records::{Instruments, ReadCall, Records};
use super::stack::{Frame, Token};
use super::state::ThreadState;
use super::timing::{Reason, Span, Timing};
use super::tree::Tree;
use crate::counters::{CPU_NS, Delta};
use crate::record::addresses::AddressTable;
use crate::record::costs::{Step, cost_of};
use crate::record::metric::MetricId;
use crate::record::path::{Path, PathId};
use crate::record::sampling::Bounds;
use crate::record::sampling::estimator::SampleWeight;
use crate::record::sampling::policy::Choice;
use crate::record::scope::ScopeId;
use crate::record::slowest::NO_FLOOR;
use crate::record::stats::{Activity, Count, NodeStats};
use crate::sync::push_shared;

/// A thread's count of one event, inside scopes or not, with our own work.
#[derive(Clone, Debug, Default)]
pub struct CounterTotal {
    pub whole: Delta,
    pub parts: Vec<Delta>,
}

/// A thread's raw sums since its first scope, or the last `reset`.
pub struct ThreadSnapshot<'a> {
    tree: &'a Tree,
    /// By the node's index, its open calls and what they have used so far.
    open: BTreeMap<usize, NodeStats>,
    pub too_deep: Vec<(ScopeId, u64)>,
    pub addresses: &'a AddressTable,
    pub activity: Activity,
    /// Including our overhead.
    pub cpu_ns: Option<u64>,
    pub counters: Vec<Option<CounterTotal>>,
    /// A hardware counter can no longer be read: the program closed it, or it was displaced.
    pub has_lost_counters: bool,
    pub was_refused_ticks: bool,
}

impl ThreadSnapshot<'_> {
    /// For each of the [`nodes`](Self::nodes), with its callees.
    pub fn simulated_instructions(&self) -> Vec<u64> {
        let nodes = &self.tree.nodes;
        let mut sums: Vec<u64> = nodes.iter().map(|record| record.measured.simulated[0]).collect();
        for (index, record) in nodes.iter().enumerate().skip(1).rev() {
            sums[record.parent] += sums[index];
        }
        sums
    }

    /// They are made one at a time, since a copy of a large tree would double its memory.
    pub fn nodes(&self) -> impl Iterator<Item = (PathId, Path, NodeStats)> {
        self.tree.nodes.iter().enumerate().map(|(index, record)| {
            let mut stats = self.open.get(&index).cloned().unwrap_or_default();
            stats.counts = self.tree.counts(index);
            stats.measured.merge(&record.measured, 1.0);
            let calls = stats.counts[Count::Calls];
            // A call that began while `reset` ran can be open without being counted.
            stats.open = stats.open.min(calls);
            for (counter, _) in
                self.counters.iter().enumerate().filter(|(_, total)| total.is_none())
            {
                let at = MetricId::counter(counter).read_index();
                let samples = &mut stats.measured.read_mut(at + 1)[at];
                samples.uncountable = (calls as f64 - samples.calls).max(0.0);
            }
            (record.path_id, record.path, stats)
        })
    }
}

impl ThreadState {
    /// Adds to the sums what the recording thread would add at its next step or pause.
    fn bring_up_to_date(&self, records: &mut Records) {
        records.flush(&self.timed_log, &self.shared.rules, |_, _| ());
        self.drain_samples(records);
        if let Some(counts) = self.info.source.clone().simulated().filter(|_| !records.may_vanish) {
            records.tally.add(counts.totals(), self.stack.open(&records.frames), &mut records.tree);
        }
    }

    /// Ends the current window of `instruments`, and gives the counters' words at its end.
    fn cut_window(&self, instruments: &mut Instruments, may_vanish: bool) -> Box<[u64]> {
        let (rules, source, meter) =
            (&self.shared.rules, &*self.info.source, &mut instruments.meter);
        let (mut words, mut scheduler) = (rules.layout.reading(), meter.scheduler);
        if may_vanish {
            (scheduler.at, scheduler.cpu_ns) = (rules.clock.now(), 0);
        } else {
            source.read_from_afar(&mut words);
            scheduler = scheduler.next(source, rules.clock);
        }
        words[CPU_NS] = scheduler.cpu_ns;
        let reading = self.reading(scheduler.at, &words, scheduler);
        meter.cut_window(&reading, &rules.layout, &self.info.costs);
        words
    }

    fn activity(&self, instruments: &Instruments, wants_ticks: bool) -> Activity {
        let Instruments { meter, weights, .. } = instruments;
        let [unticked_ns, unticked_blocked_ns] =
            if wants_ticks { weights.unticked_ns(meter) } else { [0.0; 2] };
        Activity {
            elapsed_ns: 0.0,
            cpu_ns: meter.sums.times.cpu_ns,
            off_cpu_ns: meter.sums.times.off_cpu_ns,
            blocked_ns: meter.sums.times.blocked_ns.high,
            preempted: meter.preempted,
            ticks: weights.ticks,
            unticked_ns,
            unticked_blocked_ns,
            displaced: weights.displaced as f64,
            overhead_ns: meter.overhead_ns(),
            hot_path_ns: cost_of(&self.hot_steps()[..Step::COUNTING], &self.info.costs.time),
        }
    }

    /// Open calls count until `now`, which all threads share so that none outlasts the run.
    pub fn snapshot<'a>(&self, records: &'a mut Records, now: u64) -> ThreadSnapshot<'a> {
        let layout = &self.shared.rules.layout;
        self.bring_up_to_date(records);
        let mut instruments = records.instruments.clone();
        instruments.baselines.keep_all_and_push(&instruments.meter.sums);
        let words = self.cut_window(&mut instruments, records.may_vanish);
        let open = self.open_calls(records, &mut instruments, now);

        let first = &records.origin.words;
        let counters = layout.counters.iter().map(|counter| {
            let parts = counter.parts.iter().map(|part| part.between(first, &words));
            Some(CounterTotal {
                parts: parts.collect::<Option<_>>()?,
                whole: layout.between(counter, first, &words)?,
            })
        });
        let counters: Vec<Option<CounterTotal>> = counters.collect();
        let mut totals = layout.counters.iter().zip(&counters);
        let has_lost_counters =
            totals.any(|(counter, total)| counter.group.is_some() && total.is_none());

        let mut activity = self.activity(&instruments, records.wants_ticks);
        activity.merge(&records.origin.activity, -1.0);
        activity.elapsed_ns = now.saturating_sub(records.origin.at) as f64;
        ThreadSnapshot {
            tree: &records.tree,
            addresses: &records.addresses,
            open,
            too_deep: records.too_deep.iter().map(|(&scope, &calls)| (scope, calls)).collect(),
            activity,
            cpu_ns: (words[CPU_NS] != 0).then(|| {
                words[CPU_NS].saturating_sub(first[CPU_NS]).min(activity.elapsed_ns as u64)
            }),
            counters,
            has_lost_counters,
            was_refused_ticks: records.was_refused_ticks,
        }
    }

    fn open_calls(
        &self,
        records: &Records,
        instruments: &mut Instruments,
        now: u64,
    ) -> BTreeMap<usize, NodeStats> {
        let mut nodes: BTreeMap<usize, NodeStats> = BTreeMap::new();
        let tick = *self.pending_tick.lock();
        let hit = tick.map(|tick| instruments.weights.weigh(tick, &instruments.meter));
        let open = self.stack.open(&records.frames);
        let ticked = |frame: &Frame, span| {
            let token =
                if span == Span::Call { frame.token() } else { Token(self.serial.get() + 1) };
            Some(instruments.ticked(frame.node().index as usize, token, span, hit?))
        };
        let calls = open.iter().enumerate().filter_map(|(depth, frame)| {
            nodes.entry(frame.node().index as usize).or_default().open += 1;
            records.timing(frame, depth).or_else(|| ticked(frame, Span::Call))
        });
        let segment = records.segment.or_else(|| ticked(open.last()?, Span::Segment));
        let timings: Vec<Timing> = calls.chain(segment).collect();

        let end = instruments.meter.clock.at(now);
        for timing in timings.iter().filter(|timing| records.sums_take(timing.node, timing.span)) {
            let (end, sampling) =
                (end.max(timing.start.high), &records.tree.nodes[timing.node].sampling);
            if let Some(call) = instruments.read(timing, end, sampling, &self.shared.rules) {
                // An unfinished call is no sample of other calls, so it counts only for itself.
                let call = ReadCall { weights: [SampleWeight::Outlier(1.0); 2], ..call };
                call.add_to(&mut nodes.entry(timing.node).or_default().measured, &instruments.seen);
            }
        }
        nodes
    }

    /// Open calls begin anew.
    pub fn reset(&self, records: &mut Records) {
        self.bring_up_to_date(records);
        // Copy the frames before the counts. In the other order, a call that begins in between
        // would be counted twice.
        let open = self.stack.open(&records.frames).iter();
        let open: Vec<usize> = open.map(|frame| frame.node().index as usize).collect();
        records.tree.baselines.clear();
        for record in &mut records.tree.nodes {
            push_shared(&mut records.tree.baselines, record.node.counts());
            record.measured.clear();
            record.slowest_floor_ns = NO_FLOOR;
        }
        for index in open {
            let calls = &mut records.tree.baselines[index][Count::Calls];
            *calls = calls.saturating_sub(1);
        }
        records.histograms.clear();
        records.too_deep.clear();
        records.addresses.clear();
        records.awaits_lost_count = false;
        records.ranking.reset();

        let instruments = &mut records.instruments;
        let words = self.cut_window(instruments, records.may_vanish);
        instruments.baselines.restart(&instruments.meter.sums);
        instruments.weights.begin(&instruments.meter);
        let start = Bounds::exact(instruments.meter.sums.times.clock);
        for timing in records.timings.iter_mut().chain(&mut records.segment) {
            let reason = Reason::Chosen(Choice { is_read: true, ..Choice::FORCED });
            *timing = Timing { reason, start, allocated: None, ..*timing };
        }
        records.origin.clock = start.value;
        records.origin.at = instruments.meter.resumed_at;
        records.origin.activity = self.activity(instruments, false);
        records.origin.words.copy_from_slice(&words);
        records.was_reset = true;
        self.send_signal();
    }
}
