//! False alarms and missed slowdowns, over seeded runs of 50 scopes with skewed noise.

use fastrand::Rng;
use perfscope::__private::profile::Data;

use super::super::change::{Change, Direction};
use super::super::gate::Status;
use super::super::{Comparison, Look, Rule, Verdict};
use super::{compare, profile, scope, side};

const SCOPES: usize = 50;
const COMPARISONS: u64 = 1000;
const SLOWED: &str = "scope 7";

/// A draw with a mean of 0 and a standard deviation of 1.
type Noise = fn(&mut Rng) -> f64;

fn exponential(random: &mut Rng) -> f64 {
    -(1.0 - random.f64()).ln() - 1.0
}

/// With σ = 1, which has a skewness of 6: most runs are close, and a few far off.
fn log_normal(random: &mut Rng) -> f64 {
    let normal =
        (2.0 * (exponential(random) + 1.0)).sqrt() * (std::f64::consts::TAU * random.f64()).cos();
    (normal.exp() - 1.6487) / 2.1612
}

/// A third of the variance is the whole machine's, and the rest each scope's own.
fn run(random: &mut Rng, noise: Noise, slowdown: f64) -> Data {
    let machine = noise(random) * (1.0_f64 / 3.0).sqrt();
    let scopes = (0..SCOPES).map(|number| {
        let name = format!("scope {number}");
        let usual = 300.0 * (number + 1) as f64 * if name == SLOWED { slowdown } else { 1.0 };
        let time = usual * (1.0 + 0.03 * (machine + noise(random) * (2.0_f64 / 3.0).sqrt()));
        let misses = usual / 100.0 * (1.0 + 0.2 * noise(random));
        scope(&name, &[("time", time), ("cycles", 3.0 * time), ("cache-misses", misses)])
    });
    profile(scopes.collect())
}

fn count(
    noise: Noise,
    runs: [usize; 2],
    slowdown: f64,
    is_counted: fn(&Comparison) -> bool,
) -> usize {
    let trial = |seed| {
        let random = &mut Rng::with_seed(seed);
        let before = (0..runs[0]).map(|_| run(random, noise, 1.0)).collect();
        let after = (0..runs[1]).map(|_| run(random, noise, slowdown)).collect();
        compare(before, after, &[])
    };
    let found = (0..COMPARISONS).map(trial).filter(is_counted).count();
    println!("{found} of {COMPARISONS}, with {runs:?} runs and a factor of {slowdown}");
    found
}

#[test]
fn a_build_against_itself_seldom_raises_any_alarm() {
    let has_finding = |comparison: &Comparison| {
        comparison.verdict != Verdict::NoChange || comparison.changes.iter().any(Change::has_moved)
    };
    for (noise, runs) in [
        (exponential as Noise, [10, 10]),
        (log_normal, [10, 10]),
        (exponential, [3, 3]),
        (exponential, [5, 5]),
    ] {
        assert!(count(noise, runs, 1.0, has_finding) <= 70, "{runs:?}");
    }
}

#[test]
fn unequal_numbers_of_runs_raise_no_more_alarms() {
    for runs in [[5, 20], [2, 10]] {
        assert!(
            count(exponential, runs, 1.0, |comparison| comparison
                .changes
                .iter()
                .any(Change::has_moved))
                <= 70
        );
    }
}

#[test]
fn a_tenth_more_time_in_one_scope_is_found_with_ten_runs() {
    let is_found = |comparison: &Comparison| {
        let is_it = |change: &Change| {
            change.scope.as_deref() == Some(SLOWED) && change.direction == Direction::Higher
        };
        comparison.verdict == Verdict::Slower && comparison.times().any(is_it)
    };
    for noise in [exponential as Noise, log_normal] {
        assert!(count(noise, [10, 10], 1.1, is_found) >= 900);
    }
}

/// The rule is on the very limit of the true change, so it stays undecided for as long as any can.
#[test]
fn adding_runs_until_a_rule_is_decided_raises_no_more_alarms() {
    let rules = [Rule::parse("time>1% in work").unwrap()];
    let is_broken = |&seed: &u64| {
        let random = &mut Rng::with_seed(seed);
        let [before, after] = [1.0, 1.01].map(|factor| {
            let mut time = || 300.0 * factor * (1.0 + 0.1 * exponential(random));
            (0..320).map(|_| profile(vec![scope("work", &[("time", time())])])).collect::<Vec<_>>()
        });
        let look = |look: u32| {
            let sides = [&before, &after].map(|runs| side(runs[..5 << look].to_vec()));
            Comparison::new(&sides, &rules, Look::Numbered(look)).unwrap()
        };
        let last = (1..=6).map(look).find(|comparison| !comparison.needs_more_runs());
        last.is_some_and(|comparison| comparison.rules[0].status == Status::Broken)
    };
    let broken = (0..COMPARISONS).filter(is_broken).count();
    println!("{broken} of {COMPARISONS}, with up to six looks");
    assert!(broken <= 30);
}
