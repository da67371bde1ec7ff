//! Whether the ranges hold the truth, for patterns of calls that defeat plain sampling.

use std::num::NonZeroU32;

use super::script::{FAULTS, INSTRUCTIONS, READING_NS, Random, Script, Thread, World, metric};
use crate::config::Sampling;
use crate::profile::Metric;
use crate::record::Site;

const SEEDS: u64 = 1_000;
const CPU_TIME: &str = "task-clock";

/// Runs calls of one scope, and adds up what they really did.
struct Trace<'a> {
    thread: Thread<'a>,
    world: &'static World,
    random: Random,
    site: Site,
    /// CPU time, instructions and faults.
    truth: [u64; 3],
}

impl Trace<'_> {
    #[inline]
    fn call(&mut self, ns: u64, instructions: u64, faults: u64) {
        self.thread.call(&self.site, || self.world.run(ns, instructions, faults));
        self.truth = [self.truth[0] + ns, self.truth[1] + instructions, self.truth[2] + faults];
    }

    /// About 300 ns, and as long again outside the scope.
    #[inline]
    fn ordinary_call(&mut self) {
        let ns = 200 + self.random.below(200);
        self.call(ns, ns * 6, 0);
        self.world.run(300, 1_500, 0);
    }
}

#[derive(Debug, Default)]
struct Score {
    held: u64,
    uncertain: u64,
    worst_error: f64,
}

impl Score {
    fn add(&mut self, metric: &Metric, truth: u64) {
        self.held += u64::from((metric.low..=metric.high).contains(&truth));
        self.uncertain += u64::from(metric.uncertain);
        self.worst_error =
            self.worst_error.max(metric.total.abs_diff(truth) as f64 / truth.max(1) as f64);
    }

    #[track_caller]
    fn assert_holds(&self) {
        assert!(self.held * 100 >= SEEDS * 93, "{self:?}");
    }
}

/// The scores for CPU time, instructions and faults, each of which must hold.
#[track_caller]
fn score(sampling: Sampling, pattern: impl Fn(&mut Trace<'_>)) -> [Score; 3] {
    let mut scores = <[Score; 3]>::default();
    for seed in 0..SEEDS {
        let script = Script::new(sampling, seed);
        let (thread, site) = (script.thread(), Site::named("scope"));
        let mut trace =
            Trace { thread, world: script.world, random: Random(!seed), site, truth: [0; 3] };
        pattern(&mut trace);
        let profile = script.profile();
        for ((score, name), truth) in
            scores.iter_mut().zip([CPU_TIME, INSTRUCTIONS, FAULTS]).zip(trace.truth)
        {
            score.add(metric(&profile, "scope", name), truth);
        }
    }
    println!("{scores:#?}");
    scores.iter().for_each(Score::assert_holds);
    scores
}

#[test]
fn a_steady_trace_is_not_uncertain() {
    let [cpu, instructions, _] =
        score(Sampling::Auto, |trace| (0..60_000).for_each(|_| trace.ordinary_call()));
    assert_eq!((cpu.uncertain, instructions.uncertain), (0, 0));
}

#[test]
fn a_steady_trace_is_not_uncertain_when_time_is_sampled_too() {
    let one_in = Sampling::OneIn(NonZeroU32::new(64).unwrap());
    let [cpu, instructions, _] =
        score(one_in, |trace| (0..20_000).for_each(|_| trace.ordinary_call()));
    assert_eq!((cpu.uncertain, instructions.uncertain), (0, 0));
}

/// As `enforce`: mostly small, now and then a wide sum, a fresh page, or a vector that doubles.
#[test]
fn constraint_synthesis() {
    score(Sampling::Auto, |trace| {
        for call in 1..=100_000_u64 {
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
    score(Sampling::Auto, |trace| {
        for call in 0..100_000 {
            if call % 64 == 63 { trace.call(6_000, 40_000, 1) } else { trace.ordinary_call() }
        }
    });
}

#[test]
fn a_cheap_phase_then_slow_calls() {
    let [_, instructions, faults] = score(Sampling::Auto, |trace| {
        (0..60_000).for_each(|_| trace.call(50, 200, 0));
        (0..100).for_each(|_| trace.call(1_000_000, 6_000_000, 100));
    });
    assert_eq!((instructions.uncertain, faults.uncertain), (0, 0));
    assert!(instructions.worst_error < 0.01, "{instructions:?}");
}

#[test]
fn one_rare_call_does_most_of_the_work() {
    let [_, instructions, faults] = score(Sampling::Auto, |trace| {
        for call in 1..=200_000 {
            if call % 100_000 == 77_777 {
                trace.call(10_000_000, 50_000_000, 2_000)
            } else {
                trace.call(50, 250, 0)
            }
        }
    });
    assert!(
        instructions.worst_error < 0.01 && faults.worst_error < 0.01,
        "{instructions:?} {faults:?}"
    );
    assert_eq!(instructions.uncertain, 0);
}

#[test]
fn one_call_in_a_thousand_sleeps() {
    let [cpu, ..] = score(Sampling::Auto, |trace| {
        for call in 0..50_000 {
            if call % 1_000 == 999 {
                trace.thread.call(&trace.site, || trace.world.sleep(1_000_000));
            } else {
                trace.ordinary_call();
            }
        }
    });
    assert!(cpu.worst_error < 0.01, "{cpu:?}");
}

#[test]
fn a_burst_outside_just_before_a_long_call() {
    score(Sampling::Auto, |trace| {
        for _ in 0..10 {
            (0..5_000).for_each(|_| trace.ordinary_call());
            trace.world.run(50_000, 1_000_000, 400);
            trace.call(200_000, 600_000, 20);
        }
    });
}

#[test]
fn nested_hot_scopes() {
    let mut scores = <[Score; 4]>::default();
    for seed in 0..SEEDS {
        let script = Script::new(Sampling::Auto, seed);
        let (thread, world, mut random) = (script.thread(), script.world, Random(!seed));
        let [outer, inner] = ["outer", "inner"].map(Site::named);
        let (mut own, mut within) = (0, 0);
        for call in 0..20_000 {
            thread.call(&outer, || {
                let ns = 100 + random.below(200);
                world.run(ns, ns * 3, 0);
                own += ns * 3;
                // Its children's readings must not serve as the last before this long call.
                for _ in 0..if call == 15_000 { 10_000 } else { 3 } {
                    let ns = 100 + random.below(400);
                    thread.call(&inner, || world.run(ns, ns * 5, 0));
                    within += ns * 5;
                }
            });
        }
        let profile = script.profile();
        let [outer, inner] = ["outer", "inner"].map(|scope| metric(&profile, scope, INSTRUCTIONS));
        let own_of = |metric: &Metric| Metric {
            total: metric.own,
            low: metric.self_low,
            high: metric.self_high,
            ..Metric::default()
        };
        scores[0].add(outer, own + within);
        scores[1].add(inner, within);
        scores[2].add(&own_of(outer), own);
        scores[3].add(&own_of(inner), within);
    }
    scores.iter().for_each(Score::assert_holds);
    assert_eq!((scores[0].uncertain, scores[1].uncertain), (0, 0));
}

#[test]
fn many_hot_scopes_share_the_budget() {
    let script = Script::new(Sampling::Auto, 1);
    let (thread, world) = (script.thread(), script.world);
    let sites: Vec<Site> =
        (0..100).map(|number| Site::named(format!("scope {number}").leak())).collect();
    let run = |rounds| {
        (0..rounds).for_each(|_| {
            sites.iter().for_each(|site| thread.call(site, || world.run(1_000, 3_000, 0)))
        })
    };
    run(20_000);
    let (start, readings) = (world.now(), world.readings.get());
    run(20_000);
    let share =
        ((world.readings.get() - readings) * READING_NS) as f64 / (world.now() - start) as f64;
    assert!((0.002..0.02).contains(&share), "reads took {share} of the time");
}

#[test]
fn slow_scopes_are_read_on_every_call() {
    let script = Script::new(Sampling::Auto, 1);
    let (thread, site) = (script.thread(), Site::named("slow"));
    (0..1_000).for_each(|call| thread.call(&site, || script.world.run(100_000, call, 0)));
    let profile = script.profile();
    let instructions = metric(&profile, "slow", INSTRUCTIONS);
    assert_eq!(
        (instructions.low, instructions.total, instructions.high),
        (499_500, 499_500, 499_500)
    );
    assert_eq!(
        (instructions.samples, instructions.min, instructions.max),
        (1_000, Some(0), Some(999))
    );
}

#[test]
fn histograms_weigh_each_sample_by_the_calls_that_it_stands_for() {
    let script = Script::new(Sampling::Auto, 1);
    let (thread, site) = (script.thread(), Site::named("scope"));
    // Most samples are of the warm-up, and most calls are not.
    (0..200_000).for_each(|call| {
        thread.call(&site, || script.world.run(50, if call < 5_000 { 200 } else { 100 }, 0))
    });
    assert_eq!(metric(&script.profile(), "scope", INSTRUCTIONS).p50, Some(100));
}
