//! Measures what each step of recording costs, by running the real code on a scratch recorder.

mod rounds;

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::costs::{Costs, Step};
use super::metric::{Method, MetricId};
use super::recorder::current::{self, ReentrancyGuard};
use super::recorder::future::{FutureStats, Polling};
use super::recorder::guard::FunctionGuard;
use super::recorder::{Call, Recorder};
use super::sampling::policy::Periods;
use super::scope::{ScopeId, Site};
use super::thread::meter::CounterSnapshot;
use super::thread::records::Records;
use super::thread::{Rules, Shared, ThreadInfo, ThreadState};
use super::ticker::Ticker;
use crate::clock::Clock;
use crate::config::Simulation;
use crate::counters::{EventCounts, SimulatedCounts, Source};
use rounds::{Figures, Round, Trial};

const ROUNDS: usize = 3;
/// The longest that calibration waits for a counter group that other users keep off the PMU.
const PATIENCE: Duration = Duration::from_millis(60);
/// The kernel's timer period with `CONFIG_HZ=100`, plus some slack.
const LONGEST_TIMER_TICK_NS: u64 = 11_000_000;

/// How the calls of a batch are measured, and how many there are.
#[derive(Clone, Copy)]
struct Batch {
    periods: Periods,
    takes_slow_path: bool,
    calls: u32,
}

const COUNTED: Batch = Batch {
    periods: Periods { timing: u32::MAX, reading: u32::MAX },
    takes_slow_path: false,
    calls: 128,
};
const TIMED: Batch =
    Batch { periods: Periods { timing: 1, reading: u32::MAX }, calls: 32, ..COUNTED };
const SAMPLED: Batch = Batch { takes_slow_path: true, calls: 16, ..TIMED };
const READ: Batch = Batch { periods: Periods::EVERY_CALL, calls: 2, ..SAMPLED };

/// Enough calls that the first one's cache misses round to 0 per call.
const SIMULATED_CALLS: u32 = 1024;

const SCOPE: ScopeId = ScopeId(1);
static SITE: Site = Site::numbered(SCOPE);
static KEY: &str = "key";
/// Stands in for the check that every annotation starts with.
static IS_OFF: AtomicBool = AtomicBool::new(false);

#[inline(always)]
fn is_on() -> bool {
    !IS_OFF.load(Relaxed)
}

/// An annotated function that takes some step, and the same function without the annotation.
type Pair = [fn(&mut FutureStats); 2];

const PLAIN: Pair = [
    |_| {
        drop(if is_on() {
            FunctionGuard::new(current::enter(&SITE, || ()))
        } else {
            FunctionGuard::idle()
        })
    },
    |_| (),
];
const KEYED: Pair = [
    |_| {
        let enter = || {
            FunctionGuard::new(current::enter_with(
                &SITE,
                black_box(Some(KEY)),
                black_box(0),
                || (),
            ))
        };
        drop(if is_on() { enter() } else { FunctionGuard::idle() })
    },
    |_| _ = black_box((Some(KEY), 0_u64)),
];
const POLL: Pair = [
    |stats| {
        drop(is_on().then(|| {
            Polling::begin(black_box(Call { site: &SITE, by: None, items: 0 }), stats, || ())
        }))
    },
    |_| (),
];

/// Measures the costs for all threads that read their counters in the same way as `counters`.
pub fn calibrate(rules: &Rules, counters: Arc<dyn Source>) -> Costs {
    let _guard = ReentrancyGuard::enter();
    // Otherwise the compiler would know that the check never changes.
    black_box(&IS_OFF);
    SITE.remember(Some(KEY), SCOPE);
    let mut costs = Costs::free(rules.layout.counters.len());
    let info = ThreadInfo {
        name: String::new(),
        tid: None,
        ring: None,
        source: counters.clone(),
        costs: Arc::new(costs.clone()),
        has_counters: true,
        is_late: false,
    };
    let thread = ThreadState::new(Arc::new(Shared::new(rules.clone(), Arc::default())), info, 0);
    let recorder = Recorder::new(thread, Arc::new(Ticker::new(rules.clock, 0, None)));
    current::as_the_program(&recorder, || PLAIN[0](&mut FutureStats::default()));

    if let Some(counts) = counters.clone().simulated() {
        return Costs { between_steps: between_steps(&recorder, &counts), ..costs };
    }

    if rules.metrics.counts_allocations() {
        costs.time_of_allocation = time_of_allocation(&recorder, rules.clock);
    }
    let deadline = Instant::now() + PATIENCE;
    counters.with_each_group_alone(&mut |group| {
        let is_running = |&index: &usize| {
            rules.layout.counters[index].group.is_none_or(|number| number == group)
        };
        let counters: Vec<usize> = (0..rules.layout.counters.len()).filter(is_running).collect();
        let bench = Bench { recorder: &recorder, counters: &counters, deadline };
        let is_hardware = |&index: &usize| rules.layout.counters[index].group.is_some();
        let rounds = if counters.iter().any(is_hardware) {
            away_from_the_turn_of_a_second(rules.clock, || bench.run())
        } else {
            bench.run()
        };
        let (found, errors) = (rounds::costs(&rounds), rounds::errors(&rounds));
        costs.time = std::array::from_fn(|step| found[step][0]);
        costs.time_inside_timed = found[Step::COUNT][0];
        for (at, &counter) in counters.iter().enumerate() {
            costs.counters[counter] = std::array::from_fn(|step| found[step][at + 1]);
            costs.errors[counter] = errors[at + 1];
        }
    });
    for (counter, cost) in costs.counters.iter_mut().enumerate() {
        if rules.metrics[MetricId::counter(counter)].method == Method::Cycles {
            cost[Step::InsideRead as usize] += cost[Step::Call as usize];
            cost[Step::Read as usize] -= cost[Step::Call as usize];
            cost[..Step::COUNTING].fill(0.0);
        }
    }
    costs
}

/// Measures [`Costs::time_of_allocation`]. The fastest round is taken, as noise only adds time.
fn time_of_allocation(recorder: &Recorder, clock: &dyn Clock) -> f64 {
    const ALLOCATIONS: u32 = 256;
    let allocate: fn() = || current::count_allocation(black_box(1));
    let free: fn() = || current::count_free(black_box(1));
    let (allocate, free) = black_box((allocate, free));
    let fastest = || {
        let round = |_| {
            let start = clock.now();
            for _ in 0..ALLOCATIONS {
                allocate();
                free();
            }
            clock.now().saturating_sub(start)
        };
        (0..ROUNDS).map(round).min().unwrap_or(0)
    };
    // Here the thread has no recorder, as when recording is off.
    let off_ns = fastest();
    let mut on_ns = 0;
    current::as_the_program(recorder, || on_ns = fastest());
    on_ns.saturating_sub(off_ns) as f64 / f64::from(ALLOCATIONS)
}

/// From the turn of each second until the kernel's next timer tick, `clock_gettime` runs extra
/// instructions to carry the nanoseconds. Costs that were measured then would be subtracted from
/// every call of the run, so `measure` is run again once that time is over.
fn away_from_the_turn_of_a_second<T>(clock: &dyn Clock, measure: impl Fn() -> T) -> T {
    const SECOND_NS: u64 = 1_000_000_000;
    let start = clock.now();
    let found = measure();
    let end = clock.now();
    let carry_ends = end - end % SECOND_NS + LONGEST_TIMER_TICK_NS;
    if start >= carry_ends {
        return found;
    }
    std::thread::sleep(Duration::from_nanos(carry_ends.saturating_sub(end)));
    measure()
}

/// Measures [`Costs::between_steps`]: the simulated counts that an empty call shows for itself, and
/// those that it adds to its caller.
fn between_steps(recorder: &Recorder, counts: &SimulatedCounts) -> [EventCounts; 4] {
    recorder.fix_periods(COUNTED.periods, false);
    let batch = |function: fn(&mut FutureStats)| {
        let (function, mut stats) = (black_box(function), FutureStats::default());
        let inside = || recorder.thread.records.lock().tree.nodes[1].measured.simulated;
        let before = (inside(), counts.totals());
        current::as_the_program(recorder, || {
            (0..SIMULATED_CALLS).for_each(|_| function(&mut stats))
        });
        let after = (counts.totals(), inside());
        let per_call = |from: EventCounts, to: EventCounts| -> [f64; Simulation::MOST_EVENTS] {
            std::array::from_fn(|event| {
                (to[event] - from[event]) as f64 / f64::from(SIMULATED_CALLS)
            })
        };
        (per_call(before.0, after.1), per_call(before.1, after.0))
    };
    let [(entry, exit), (poll_entry, poll_exit)] = [PLAIN, POLL].map(|[annotated, bare]| {
        let ((inside, all), (_, without)) = (batch(annotated), batch(bare));
        let outside = std::array::from_fn(|event| all[event] - without[event] - inside[event]);
        (inside, outside)
    });
    [entry, poll_entry, exit, poll_exit].map(|costs| costs.map(|cost| cost.round() as u64))
}

struct Bench<'a> {
    recorder: &'a Recorder,
    /// The indices of the counters that are on the PMU during this measurement.
    counters: &'a [usize],
    deadline: Instant,
}

impl Bench<'_> {
    /// Measures rounds until [`ROUNDS`] of them had every counter on the PMU.
    fn run(&self) -> Vec<Round> {
        let mut rounds: Vec<Round> = Vec::new();
        while rounds.len() < ROUNDS
            || (rounds.iter().filter(|round| round.is_whole()).count() < ROUNDS
                && Instant::now() < self.deadline)
        {
            rounds.push(self.round());
        }
        rounds
    }

    fn round(&self) -> Round {
        let trial = |(batch, pair): (Batch, Pair)| {
            let [(annotated, inside), (bare, _)] = pair.map(|function| self.batch(batch, function));
            Trial { calls: batch.calls, annotated, bare, inside }
        };
        let trials = [
            (COUNTED, PLAIN),
            (COUNTED, KEYED),
            (COUNTED, POLL),
            (TIMED, PLAIN),
            (SAMPLED, PLAIN),
            (READ, PLAIN),
        ];
        let trials = trials.map(trial);
        Round { trials, pause: self.batch(Batch { calls: 0, ..COUNTED }, PLAIN[1]).0 }
    }

    #[inline(never)]
    fn batch(&self, batch: Batch, function: fn(&mut FutureStats)) -> (Figures, Figures) {
        let (recorder, function, mut stats) =
            (self.recorder, black_box(function), FutureStats::default());
        recorder.fix_periods(batch.periods, batch.takes_slow_path);
        let mut from = CounterSnapshot::default();
        let mut to = None;
        // The scratch recorder is installed only around the measured calls. Otherwise our own
        // allocations could reach it through an annotated allocator.
        let in_pause = |work: &mut dyn FnMut(&mut Records)| {
            let _guard = ReentrancyGuard::enter();
            recorder.in_pause(work);
        };
        current::as_the_program(recorder, || {
            in_pause(&mut |records| {
                records.tree.nodes.iter_mut().for_each(|record| record.measured.clear());
                from = records.instruments.meter.sums.clone();
            });
            (0..batch.calls).for_each(|_| function(&mut stats));
            in_pause(&mut |records| to = Some(self.figures(&from, records)));
        });
        to.unwrap_or_default()
    }

    fn figures(&self, from: &CounterSnapshot, records: &Records) -> (Figures, Figures) {
        let (meter, measured) = (&records.instruments.meter, &records.tree.nodes[1].measured);
        let count = |&index: &usize| {
            let (from, to) = (from.counters[index], meter.sums.counters[index]);
            if (from.missed_ns, from.failures) == (to.missed_ns, to.failures) {
                to.count - from.count
            } else {
                f64::NAN
            }
        };
        let mean = |metric| measured.of(metric).mean().unwrap_or(f64::NAN);
        let means = self.counters.iter().map(|&index| mean(MetricId::counter(index)));
        (
            [meter.sums.times.clock - from.times.clock]
                .into_iter()
                .chain(self.counters.iter().map(count))
                .collect(),
            [mean(MetricId::TIME)].into_iter().chain(means).collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sync::AtomicU64;

    impl Clock for AtomicU64 {
        fn now(&self) -> u64 {
            self.load(Relaxed)
        }
    }

    #[test]
    fn costs_from_the_turn_of_a_second_are_measured_again() {
        // Each measurement takes 2 ms, and gives the millisecond at which it began.
        let used = |start_ms: u64| {
            let clock = AtomicU64::new(start_ms * 1_000_000);
            away_from_the_turn_of_a_second(&clock, || clock.fetch_add(2_000_000, Relaxed))
                / 1_000_000
        };
        assert_eq!(
            [4_997, 4_999, 5_003, 5_010, 5_011].map(used),
            [4_997, 5_001, 5_005, 5_012, 5_011]
        );
    }
}
