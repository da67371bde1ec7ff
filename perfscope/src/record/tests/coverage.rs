//! Whether the confidence intervals hold the truth, and are narrow enough to be of use, for patterns
//! of calls that defeat plain sampling.

use std::num::NonZeroU32;

use super::script::{
    CPU_TIME, FAULTS, INSTRUCTIONS, Random, Script, TIME, Thread, World, assert_consistent, metric,
};
use crate::config::Sampling;
use crate::profile::{Data, Metric};
use crate::record::Site;
use crate::record::recorder::Call;
use crate::record::recorder::future::{Ending, FutureStats, Polling};

const SEEDS: u64 = 300;
const METRICS: [&str; 4] = [TIME, CPU_TIME, INSTRUCTIONS, FAULTS];

fn one_in(period: u32) -> Sampling {
    Sampling::OneIn(NonZeroU32::new(period).unwrap())
}

/// Runs calls of one scope, and adds up what they really did.
struct Trace<'a> {
    thread: &'a Thread<'a>,
    world: &'static World,
    random: Random,
    site: Site,
    /// In the order of `METRICS`.
    truth: [u64; 4],
}

impl Trace<'_> {
    #[inline]
    fn call(&mut self, ns: u64, instructions: u64, faults: u64) {
        let mut time = 0;
        self.thread.call(&self.site, || {
            let start = self.world.now();
            self.world.run(ns, instructions, faults);
            time = self.world.now() - start;
        });
        self.truth
            .iter_mut()
            .zip([time, ns, instructions, faults])
            .for_each(|(sum, more)| *sum += more);
    }

    fn sleeping_call(&mut self, ns: u64) {
        self.thread.call(&self.site, || self.world.sleep(ns));
        self.truth[0] += ns;
    }

    /// About 300 ns, and as long again outside the scope.
    #[inline]
    fn ordinary_call(&mut self) {
        let ns = 200 + self.random.below(200);
        self.call(ns, ns * 6, 0);
        self.world.run(300, 1_500, 0);
    }
}

/// One figure over all seeds. Widths and errors are shares of the truth.
#[derive(Default)]
struct Score {
    held: u64,
    widths: Vec<f64>,
    errors: Vec<f64>,
}

fn percentile(values: &[f64], share: f64) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share) as usize]
}

impl Score {
    fn add(&mut self, [low, value, high]: [u64; 3], truth: u64) {
        self.held += u64::from((low..=high).contains(&truth));
        self.widths.push((high - low) as f64 / truth.max(1) as f64);
        self.errors.push((value as f64 - truth as f64) / truth.max(1) as f64);
    }

    fn worst_error(&self) -> f64 {
        self.errors.iter().fold(0.0, |worst, error| error.abs().max(worst))
    }
}

fn total(metric: &Metric) -> [u64; 3] {
    [metric.low, metric.total, metric.high]
}

fn own(metric: &Metric) -> [u64; 3] {
    [metric.self_low, metric.own, metric.self_high]
}

/// Each figure's intervals hold the truth in 93% of seeds, and the median one is at most so wide.
#[track_caller]
fn assert_hold<const N: usize>(scores: &[Score; N], widest: [f64; N]) {
    let found = scores.each_ref().map(|score| {
        (
            score.held as f64 / SEEDS as f64,
            percentile(&score.widths, 0.5),
            percentile(&score.errors, 0.5),
        )
    });
    println!("held, width and error: {found:.3?}");
    for (&(held, width, _), widest) in found.iter().zip(widest) {
        assert!(held >= 0.93 && width <= widest, "held, width and error: {found:.3?}");
    }
}

#[track_caller]
fn score_with(
    sampling: Sampling,
    widest: [f64; 4],
    pattern: impl Fn(&mut Trace<'_>),
    mut check: impl FnMut(&Data),
) -> [Score; 4] {
    let mut scores = <[Score; 4]>::default();
    for seed in 0..SEEDS {
        let script = Script::new(sampling, seed);
        let (thread, site) = (script.thread(), Site::named("scope"));
        let mut trace = Trace {
            thread: &thread,
            world: script.world,
            random: Random(!seed),
            site,
            truth: [0; 4],
        };
        thread.run(|| pattern(&mut trace));
        let profile = script.profile();
        assert_consistent(&profile);
        check(&profile);
        for ((score, name), truth) in scores.iter_mut().zip(METRICS).zip(trace.truth) {
            let (found, calls) = (metric(&profile, "scope", name), profile.scopes[0].calls);
            assert!(
                found.low < found.high || found.total == truth,
                "{name} is not {truth}: {found:?}"
            );
            assert!(
                found.low < found.high || found.samples == calls,
                "{name} is sampled: {found:?}"
            );
            score.add(total(found), truth);
        }
    }
    assert_hold(&scores, widest);
    scores
}

#[track_caller]
fn score(sampling: Sampling, widest: [f64; 4], pattern: impl Fn(&mut Trace<'_>)) -> [Score; 4] {
    score_with(sampling, widest, pattern, |_| ())
}

fn steady(trace: &mut Trace<'_>) {
    (0..400_000).for_each(|_| trace.ordinary_call());
}

#[test]
fn a_steady_trace() {
    let mut overlaps = 0;
    let count = |data: &Data| overlaps += u64::from(data.scopes[0].overlaps);
    let [time, ..] = score_with(Sampling::Auto, [0.45, 0.45, 0.12, 1.0], steady, count);
    assert!(percentile(&time.errors, 0.05) > -0.05 && percentile(&time.errors, 0.95) < 0.05);
    assert!(overlaps <= SEEDS / 100, "{overlaps} false findings");
}

#[test]
fn a_steady_trace_with_a_fixed_period() {
    score(one_in(64), [0.45, 0.45, 0.02, 1.0], steady);
}

#[test]
fn a_steady_trace_with_every_call_timed() {
    score(Sampling::Time, [0.0, 0.01, 0.12, 1.0], steady);
}

#[test]
fn a_steady_trace_with_slow_readings() {
    score(Sampling::Auto, [0.45, 0.45, 0.35, 1.0], |trace| {
        trace.world.reading_ns.set(20_000);
        steady(trace);
    });
}

#[test]
fn a_steady_trace_on_a_shared_cpu() {
    score(Sampling::Auto, [0.45, 0.5, 0.4, 1.0], |trace| {
        trace.world.turn_ns.set(3_000_000);
        let (start, cpu) = (trace.world.now(), trace.truth[1]);
        steady(trace);
        // Waits that our readings set off would otherwise have fallen anywhere, by CPU time.
        trace.truth[0] = (trace.truth[1] - cpu) * (trace.world.now() - start) / (400_000 * 600);
    });
}

/// As independent cache misses: a call adds 100 ns to the loop, and takes 400 when it is timed.
#[test]
fn calls_that_overlap_get_their_cost_in_the_running_loop() {
    let pattern = |trace: &mut Trace<'_>| {
        for _ in 0..1_500_000 {
            trace.world.was_timed();
            trace.thread.call(&trace.site, || {
                trace.world.run(if trace.world.was_timed() { 400 } else { 100 }, 300, 0)
            });
            trace.world.run(20, 60, 0);
        }
        trace.truth = [100, 100, 300, 0].map(|each| each * 1_500_000);
    };
    let check = |data: &Data| assert!(data.scopes[0].overlaps);
    let [time, ..] = score_with(Sampling::Auto, [0.25, 0.25, 0.15, 1.0], pattern, check);
    assert!(time.worst_error() < 0.2, "{}", time.worst_error());
}

/// As `enforce`: mostly small, now and then a wide sum, a fresh page, or a vector that doubles.
#[test]
fn constraint_synthesis() {
    score(Sampling::Auto, [0.5, 0.5, 1.8, 1.0], |trace| {
        for call in 1..=400_000_u64 {
            match trace.random.below(1_000) {
                _ if call.is_power_of_two() => {
                    trace.call(300 + call * 8, 1_800 + call * 4, call / 128)
                }
                0..4 => trace.call(12_000, 90_000, 0),
                4..12 => trace.call(2_300, 1_800, 1),
                _ => trace.ordinary_call(),
            }
        }
    });
}

#[test]
fn every_64th_call_is_dear() {
    score(Sampling::Auto, [0.4, 0.4, 0.9, 1.0], |trace| {
        for call in 0..400_000 {
            if call % 64 == 63 { trace.call(6_000, 40_000, 1) } else { trace.ordinary_call() }
        }
    });
}

#[test]
fn a_cheap_phase_then_slow_calls() {
    let [time, _, instructions, _] = score(Sampling::Auto, [0.1, 0.1, 0.3, 0.3], |trace| {
        (0..200_000).for_each(|_| trace.call(50, 200, 0));
        (0..100).for_each(|_| trace.call(1_000_000, 6_000_000, 100));
    });
    assert!(time.worst_error() < 0.01 && percentile(&instructions.errors, 0.9) < 0.01);
}

#[test]
fn one_rare_call_does_most_of_the_work() {
    for sampling in [Sampling::Auto, one_in(4_096)] {
        let pattern = |trace: &mut Trace<'_>| {
            for call in 1..=200_000 {
                match call % 100_000 {
                    77_777 => trace.call(10_000_000, 50_000_000, 2_000),
                    _ => trace.call(50, 250, 0),
                }
            }
        };
        let check = |data: &Data| {
            let max = metric(data, "scope", TIME).max.unwrap();
            assert!(max.abs_diff(10_000_000) < 100_000, "{max}");
        };
        let [_, _, instructions, faults] =
            score_with(sampling, [0.2, 0.2, 0.3, 1.0], pattern, check);
        assert!(instructions.worst_error() < 0.01 && faults.worst_error() < 0.01);
    }
}

#[test]
fn a_rare_call_of_3_ms_is_never_missed() {
    for (sampling, sleeps) in
        [(Sampling::Auto, false), (Sampling::Auto, true), (one_in(4_096), true)]
    {
        let pattern = |trace: &mut Trace<'_>| {
            steady(trace);
            if sleeps {
                trace.sleeping_call(3_000_000)
            } else {
                trace.call(3_000_000, 9_000_000, 0)
            }
            (0..1_000).for_each(|_| trace.ordinary_call());
        };
        let check = |data: &Data| {
            let max = metric(data, "scope", TIME).max.unwrap();
            assert!(max.abs_diff(3_000_000) < 150_000, "{max}");
        };
        score_with(sampling, [0.45, 0.47, 0.2, 1.0], pattern, check);
    }
}

#[test]
fn one_call_in_a_thousand_sleeps() {
    let [time, cpu, ..] = score(Sampling::Auto, [0.65, 0.15, 0.15, 1.0], |trace| {
        for call in 0..300_000 {
            if call % 1_000 == 999 { trace.sleeping_call(1_000_000) } else { trace.ordinary_call() }
        }
    });
    assert!(
        percentile(&time.errors, 0.5).abs() < 0.05 && percentile(&cpu.errors, 0.5).abs() < 0.05
    );
}

/// As a buffered writer: the blocking makes the program mostly idle, so ticks are few.
#[test]
fn a_hot_scope_that_blocks_now_and_then() {
    let [time, ..] = score(Sampling::Auto, [0.7, 0.25, 0.15, 1.0], |trace| {
        for _ in 0..300 {
            (0..2_000).for_each(|_| trace.call(40, 100, 0));
            trace.sleeping_call(5_000_000);
        }
    });
    assert!(percentile(&time.errors, 0.5).abs() < 0.1, "{}", percentile(&time.errors, 0.5));
}

#[test]
fn slow_calls_after_an_idle_phase() {
    let [time, ..] = score(Sampling::Auto, [0.2, 0.2, 0.1, 1.0], |trace| {
        (0..500_000).for_each(|_| trace.call(40, 100, 0));
        for _ in 0..300 {
            trace.call(40, 100, 0);
            trace.world.sleep(1_000_000);
        }
        (0..200).for_each(|_| trace.call(5_000_000, 10_000_000, 0));
    });
    assert!(percentile(&time.errors, 0.5).abs() < 0.1, "{}", percentile(&time.errors, 0.5));
}

/// Hardly any tick finds the thread running, so the timed calls must give the lower end.
#[test]
fn short_calls_in_a_mostly_idle_program() {
    const CALLS: u64 = 30_000;
    let pattern = |trace: &mut Trace<'_>| {
        for _ in 0..CALLS {
            let ns = 1_500 + trace.random.below(1_000);
            trace.call(ns, ns * 6, 0);
            trace.world.run(1_000, 3_000, 0);
            trace.world.sleep(1_000_000);
        }
    };
    let mut lows = Vec::new();
    let [time, ..] = score_with(Sampling::Auto, [0.8, 0.8, 0.2, 1.0], pattern, |profile| {
        let time = metric(profile, "scope", TIME);
        assert!(time.samples < CALLS, "{time:?}");
        lows.push(time.low as f64 / (CALLS * 2_000) as f64);
    });
    assert!(time.worst_error() < 0.15, "{}", time.worst_error());
    assert!(percentile(&lows, 0.1) > 0.5, "{}", percentile(&lows, 0.1));
}

/// With no idle CPU the ticker runs when the program blocks.
#[test]
fn bursts_between_naps_with_a_late_ticker() {
    let [time, ..] = score(Sampling::Auto, [2.1, 2.1, 0.2, 1.0], |trace| {
        trace.world.ticker_delay_ns.set(3_000_000);
        for _ in 0..300 {
            (0..1_000).for_each(|_| trace.ordinary_call());
            trace.world.sleep(100_000);
        }
    });
    assert!(time.worst_error() < 0.05, "{}", time.worst_error());
}

#[test]
fn a_burst_outside_just_before_a_long_call() {
    // The scope has a twentieth of the faults, and any share of those in a gap can be its own.
    score(Sampling::Auto, [0.75, 0.75, 0.5, 25.0], |trace| {
        for _ in 0..50 {
            (0..5_000).for_each(|_| trace.ordinary_call());
            trace.world.run(50_000, 1_000_000, 400);
            trace.call(200_000, 600_000, 20);
        }
    });
}

/// No sample may meet the calls that differ, and the samples then all agree.
#[test]
fn almost_all_calls_fault() {
    score(Sampling::Auto, [0.06, 0.06, 0.04, 0.04], |trace| {
        (0..300_000)
            .for_each(|call| trace.call(800, 900, (!(250_000..251_000).contains(&call)).into()));
    });
}

#[test]
fn nested_hot_scopes() {
    let mut scores = <[Score; 8]>::default();
    for seed in 0..SEEDS {
        let script = Script::new(Sampling::Auto, seed);
        let (thread, world, mut random) = (script.thread(), script.world, Random(!seed));
        let [outer, inner] = ["outer", "inner"].map(Site::named);
        let (mut own_ns, mut within_ns) = (0, 0);
        let mut call = |callees| {
            let ns = 300 + random.below(400);
            world.run(ns, ns * 3, 0);
            own_ns += ns;
            for _ in 0..callees {
                let ns = 100 + random.below(400);
                thread.call(&inner, || world.run(ns, ns * 5, 0));
                within_ns += ns;
            }
        };
        // Its callees' readings must not serve as the last before the one long call.
        thread.run(|| {
            (0..200_000)
                .for_each(|at| thread.call(&outer, || call(if at == 150_000 { 20_000 } else { 3 })))
        });
        let profile = script.profile();
        assert_consistent(&profile);
        for (scores, (name, [a, b])) in
            scores.chunks_mut(4).zip([(TIME, [1, 1]), (INSTRUCTIONS, [3, 5])])
        {
            let [outer, inner] = ["outer", "inner"].map(|scope| metric(&profile, scope, name));
            scores[0].add(total(outer), a * own_ns + b * within_ns);
            scores[1].add(total(inner), b * within_ns);
            scores[2].add(own(outer), a * own_ns);
            scores[3].add(own(inner), b * within_ns);
        }
    }
    assert_hold(&scores, [0.1, 0.3, 0.6, 0.3, 0.1, 0.25, 1.0, 0.25]);
}

/// Only `even` touches pages, and `odd` does most of the work.
#[test]
fn scopes_that_call_each_other_keep_their_own_costs() {
    fn descend(thread: &Thread<'_>, world: &World, sites: &[Site; 2], depth: usize) {
        let _guard = thread.enter(&sites[depth % 2], None);
        if depth.is_multiple_of(2) {
            world.run(500, 1_000, 1)
        } else {
            world.run(1_500, 6_000, 0)
        }
        if depth < 49 {
            descend(thread, world, sites, depth + 1);
        }
    }
    let mut scores = <[Score; 5]>::default();
    for seed in 0..SEEDS {
        let script = Script::new(Sampling::Auto, seed);
        let (thread, sites) = (script.thread(), ["even", "odd"].map(Site::named));
        thread.run(|| (0..8_000).for_each(|_| descend(&thread, script.world, &sites, 0)));
        let profile = script.profile();
        assert_consistent(&profile);
        let figures = [
            ("even", TIME, 500),
            ("odd", TIME, 1_500),
            ("even", FAULTS, 1),
            ("even", INSTRUCTIONS, 1_000),
            ("odd", INSTRUCTIONS, 6_000),
        ];
        for (score, (scope, name, each)) in scores.iter_mut().zip(figures) {
            score.add(own(metric(&profile, scope, name)), each * 200_000);
        }
        let faults = metric(&profile, "odd", FAULTS);
        assert!(faults.own <= 2_000 || faults.self_uncertain, "{faults:?}");
    }
    assert_hold(&scores, [0.8, 0.3, 0.4, 1.4, 0.2]);
}

#[test]
fn a_future_whose_later_polls_cost_more() {
    let mut scores = <[Score; 1]>::default();
    for seed in 0..SEEDS {
        let script = Script::new(Sampling::Auto, seed);
        let (thread, site) = (script.thread(), Site::named("future"));
        let future = |_| {
            let mut stats = FutureStats::default();
            for (instructions, is_ready) in [(10_000, false), (100_000, true)] {
                let mut polling =
                    Polling::begin(Call { site: &site, by: None, items: 0 }, &mut stats, || ());
                script.world.run(instructions / 4, instructions, 0);
                polling.is_ready = is_ready;
            }
            stats.has_begun().then(|| stats.end(Ending::Ready, || ()));
        };
        thread.run(|| (0..10_000).for_each(future));
        scores[0].add(total(metric(&script.profile(), "future", INSTRUCTIONS)), 1_100_000_000);
    }
    assert_hold(&scores, [0.2]);
}
