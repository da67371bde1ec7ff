//! All of a thread's records that stand behind its lock, and how a measured call enters them.

use super::delta::{Baselines, CounterDelta, UsualRates};
use super::meter::{Meter, Reading};
use super::ranking::{NoteOf, Ranking};
use super::rules::Rules;
use super::stack::{Frame, Frames, Kind, Token};
use super::tally::Tally;
use super::ticks::{Hit, TickWeights};
use super::timed_log::{TimedCall, TimedLog};
use super::timing::{Reason, Span, Timing, is_outlier};
use super::tree::Tree;
use crate::record::addresses::AddressTable;
use crate::record::costs::Costs;
use crate::record::histogram::{Class, Histograms, Series};
use crate::record::integer_map::IntegerMap;
use crate::record::metric::{Allocated, MetricId};
use crate::record::sampling::Bounds;
use crate::record::sampling::estimator::{Observation, SampleWeight, Ticks};
use crate::record::sampling::policy::{Choice, Policy, SamplingState};
use crate::record::scope::ScopeId;
use crate::record::stats::{Activity, Measurements};

pub const LOG_LENGTH: usize = 384;

/// A measurement that ended outside a pause. Adding it to the sums takes a varying number of
/// instructions, so it is logged until the next pause.
#[derive(Clone, Copy, Debug)]
pub enum Logged {
    Timed {
        call: TimedCall,
        span: Span,
        period: u32,
        has_allocated: bool,
    },
    Ticked {
        node: u32,
        span: Span,
        ticks: Ticks,
    },
    Value {
        series: Series,
        value: f64,
        weight: u32,
    },
    /// For the list of the slowest. `note` is a place among the thread's notes.
    Future {
        scope: ScopeId,
        latency_ns: f64,
        ended_at: u64,
        note: Option<usize>,
    },
}

/// The state from which calls are measured. A reporter works on a copy of it.
#[derive(Clone)]
pub struct Instruments {
    pub meter: Meter,
    pub baselines: Baselines,
    pub usual: UsualRates,
    pub weights: TickWeights,
    /// The last call that was read, by [`MetricId::read_index`].
    pub seen: Vec<Observation>,
}

/// A call that was read at its exit. Its other metrics are in [`Instruments::seen`].
#[derive(Clone, Copy)]
pub struct ReadCall {
    pub length_ns: Bounds,
    /// Its sampling weight for time, and for the other metrics.
    pub weights: [SampleWeight; 2],
}

impl Instruments {
    /// Begins a pause.
    pub fn pause(&mut self, reading: &Reading<'_>, open: &[Frame], rules: &Rules, costs: &Costs) {
        self.baselines.push(&self.meter.sums, open);
        self.meter.pause(reading, &rules.layout, costs);
    }

    /// The program's CPU time on this thread, until the last pause.
    pub fn cpu_ns(&self) -> f64 {
        self.meter.sums.times.cpu_ns
    }

    /// Estimates the start of an untimed call or segment that was open at the tick `hit`.
    pub fn ticked(&self, node: usize, token: Token, span: Span, hit: Hit) -> Timing {
        let baseline = self.baselines.before(token).times;
        let calls = token.0.saturating_sub(baseline.token.0) / Token::STEP;
        let guess = baseline.clock + calls as f64 * self.usual.ns_per_call();
        let start = Bounds::new(
            baseline.clock.min(hit.clock),
            guess.max(hit.earliest_likely_start),
            hit.clock,
        );
        Timing { node, token, span, reason: Reason::Ticked(hit), start, allocated: None }
    }

    /// Within a pause. It gives `None` for a call that a tick found, if that is no outlier.
    pub fn read(
        &mut self,
        timing: &Timing,
        end: f64,
        sampling: &SamplingState,
        rules: &Rules,
    ) -> Option<ReadCall> {
        let from = self.baselines.before(timing.token);
        let gap = |start: f64| (start - from.times.clock).max(0.0);
        let Bounds { low, value, high } = timing.start;
        let delta = CounterDelta {
            from,
            to: &self.meter.sums,
            gap_ns: Bounds::new(gap(low), gap(value), gap(high)),
            length_ns: timing.length_ns(end),
            calls_in_gap: timing.token.0.saturating_sub(from.times.token.0) / Token::STEP,
        };
        let (length_ns, outlier_ns) = (delta.length_ns, sampling.outlier_ns());
        let weights = match timing.reason {
            // Waits for a CPU are spread over all untimed calls by estimate, so they must not make
            // this call an outlier as well.
            Reason::Ticked(hit) => {
                let mut busy_ns = length_ns;
                busy_ns.merge(Bounds::exact(delta.preempted_ns()), -1.0);
                let weight = || SampleWeight::Outlier(hit.outlier_weight(length_ns.value));
                [is_outlier(busy_ns, outlier_ns).then(weight)?; 2]
            }
            Reason::Chosen(_) if is_outlier(length_ns, outlier_ns) => {
                [SampleWeight::Outlier(1.0); 2]
            }
            Reason::Chosen(choice) => {
                [choice.periods.timing, choice.periods.reading].map(SampleWeight::Period)
            }
        };
        delta.observe(&rules.layout, &self.usual, sampling, &mut self.seen);
        Some(ReadCall { length_ns, weights })
    }
}

impl ReadCall {
    pub fn add_to(&self, measured: &mut Measurements, seen: &[Observation]) {
        let cpu_ns = match seen[MetricId::CPU_TIME.read_index()] {
            Observation::Whole(cpu) => cpu.value,
            _ => self.length_ns.value,
        };
        measured.time.add(Observation::Whole(self.length_ns), self.weights[0], cpu_ns);
        for (samples, &seen) in measured.read_mut(seen.len()).iter_mut().zip(seen) {
            samples.add(seen, self.weights[1], cpu_ns);
        }
    }

    pub fn is_outlier(&self) -> bool {
        matches!(self.weights[0], SampleWeight::Outlier(_))
    }
}

/// The thread at its first scope, or at the last `reset`.
#[derive(Clone)]
pub struct Origin {
    pub at: u64,
    /// On the program's clock. No call counts from earlier.
    pub clock: f64,
    pub words: Box<[u64]>,
    pub activity: Activity,
}

pub struct Records {
    pub frames: Frames,
    pub tree: Tree,
    /// For each depth. It is only valid where the frame is of [`Kind::Slow`].
    pub timings: Vec<Timing>,
    pub segment: Option<Timing>,
    pub instruments: Instruments,
    pub policy: Policy,
    pub log: Vec<Logged>,
    /// How much of the thread's [`TimedLog`] is in the sums.
    pub timed_taken: usize,
    pub histograms: Histograms,
    /// Calls past the greatest depth, which are only counted.
    pub too_deep: IntegerMap<ScopeId, u64>,
    pub tally: Tally,
    pub addresses: AddressTable,
    /// The ring was full, and the kernel has yet to say how many samples it dropped.
    pub awaits_lost_count: bool,
    pub ranking: Ranking,
    pub origin: Origin,
    pub wants_ticks: bool,
    /// The thread wanted ticks and could not get them, so it times every call, even where that is
    /// costly.
    pub was_refused_ticks: bool,
    /// A `reset` has come, and the recording thread has yet to restart its sampling.
    pub was_reset: bool,
    /// The thread may end without telling us, and another may then take its id.
    pub may_vanish: bool,
}

impl Records {
    /// The timing of the open call at `depth`. `None` if the call is only counted.
    #[inline]
    pub fn timing(&self, frame: &Frame, depth: usize) -> Option<Timing> {
        match frame.kind() {
            Kind::Counted => None,
            Kind::Slow => Some(self.timings[depth]),
            Kind::Timed => {
                let (start, allocated) = frame.start();
                Some(Timing {
                    node: frame.node().index as usize,
                    token: frame.token(),
                    span: Span::Call,
                    reason: Reason::Chosen(Choice::FORCED),
                    start: Bounds::exact(start.max(self.origin.clock)),
                    allocated: Some(allocated).filter(|_| start >= self.origin.clock),
                })
            }
        }
    }

    /// Whether this kind of span belongs in the node's sums. A recursive leaf sums segments, unless
    /// its cost is already in its anchor's self cost. Any other node sums calls.
    pub fn sums_take(&self, node: usize, span: Span) -> bool {
        let record = &self.tree.nodes[node];
        match span {
            Span::Call => !record.path.is_leaf(),
            Span::Segment => record.node.needs_self_cost,
        }
    }

    /// Adds the call to the sums, and unless it is one of the polls of a future that is added up as
    /// a whole, to the histograms.
    pub fn add_read(
        &mut self,
        timing: &Timing,
        call: ReadCall,
        allocated: Option<Allocated>,
        is_whole: bool,
    ) {
        if self.sums_take(timing.node, timing.span) {
            call.add_to(&mut self.tree.nodes[timing.node].measured, &self.instruments.seen);
        }
        if timing.span == Span::Segment {
            return;
        }
        let record = &mut self.tree.nodes[timing.node];
        // Ticks are more likely to hit long calls, so a call that a tick found must not change the
        // typical length.
        let seen = |metric: MetricId| self.instruments.seen[metric.read_index()].value();
        if timing.choice().is_some() {
            // Leave out waits for a CPU, or they would raise the threshold for outliers.
            let preempted_ns = seen(MetricId::OFF_CPU)
                .zip(seen(MetricId::BLOCKED))
                .map_or(0.0, |(off, blocked)| off - blocked);
            record.sampling.saw_call(call.length_ns.value - preempted_ns);
        }
        let cpu_ns = seen(MetricId::CPU_TIME);
        cpu_ns
            .filter(|_| !call.is_outlier())
            .into_iter()
            .for_each(|ns| record.sampling.saw_cpu_time(ns));
        if !record.kind.is_async && !record.kind.is_work {
            let (ended_at, note) =
                (self.instruments.meter.window.ended, NoteOf::Call(timing.token));
            self.ranking.offer(
                record.path.scope,
                call.length_ns.value,
                ended_at,
                note,
                &mut record.slowest_floor_ns,
            );
        }
        if is_whole && !record.kind.is_work {
            let class = if call.is_outlier() { Class::Outlier } else { Class::Ordinary };
            let series = |metric| Series { scope: record.path.scope, metric, class };
            let [timed, read] = call.weights.map(SampleWeight::calls);
            let values = timed_values(call.length_ns.value, allocated)
                .map(|(metric, value)| (metric, value, timed));
            let seen = MetricId::read().zip(&self.instruments.seen);
            let seen = seen.filter_map(|(metric, seen)| Some((metric, seen.value()?, read)));
            values.chain(seen).for_each(|(metric, value, weight)| {
                self.histograms.record(series(metric), value, weight)
            });
        }
    }

    /// Adds both logs to the sums. `visit` is told each node that has new calls.
    pub fn flush(
        &mut self,
        timed: &TimedLog,
        rules: &Rules,
        mut visit: impl FnMut(&mut Self, usize),
    ) {
        let counts_allocations = rules.metrics.counts_allocations();
        for call in timed.take(&mut self.timed_taken) {
            self.add_timed(call, Span::Call, 1, counts_allocations);
            visit(self, call.node as usize);
        }
        for index in 0..self.log.len() {
            match self.log[index] {
                Logged::Timed { call, span, period, has_allocated } => {
                    self.add_timed(call, span, period, has_allocated);
                    visit(self, call.node as usize);
                }
                Logged::Future { scope, latency_ns, ended_at, note } => {
                    self.ranking.offer_future(scope, latency_ns, ended_at, note);
                }
                Logged::Ticked { node, span, ticks } => {
                    if self.sums_take(node as usize, span) {
                        self.tree.nodes[node as usize].measured.ticks.merge(ticks, 1.0);
                    }
                    visit(self, node as usize);
                }
                Logged::Value { series, value, weight } => {
                    self.histograms.record(series, value, weight)
                }
            }
        }
        self.log.clear();
    }

    fn add_timed(&mut self, call: TimedCall, span: Span, period: u32, has_allocated: bool) {
        let (node, ns) = (call.node as usize, call.length);
        let is_summed = self.sums_take(node, span);
        let record = &mut self.tree.nodes[node];
        if is_summed {
            let seen = Observation::Whole(Bounds::exact(ns));
            record.measured.time.add(seen, SampleWeight::Period(period), ns);
        }
        if span == Span::Segment {
            return;
        }
        record.sampling.saw_call(ns);
        if !record.kind.is_async && !record.kind.is_work {
            let (scope, note) = (record.path.scope, NoteOf::Call(call.token));
            self.ranking.offer(scope, ns, call.ended_at, note, &mut record.slowest_floor_ns);
            for (metric, value) in timed_values(ns, has_allocated.then_some(call.allocated)) {
                self.histograms.record(
                    Series { scope, metric, class: Class::Ordinary },
                    value,
                    period,
                );
            }
        }
    }
}

/// The metrics that timing alone gives.
pub fn timed_values(
    ns: f64,
    allocated: Option<Allocated>,
) -> impl Iterator<Item = (MetricId, f64)> {
    let allocated = allocated.into_iter().flatten().map(|count| count as f64);
    [(MetricId::TIME, ns)].into_iter().chain(MetricId::ALLOCATED.into_iter().zip(allocated))
}
