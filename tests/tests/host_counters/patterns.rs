//! Traces that defeat plain sampling, with real page faults and default sampling.

use std::time::Duration;

use perfscope::perfscope;
use perfscope_tests::profile::Metric;
use perfscope_tests::{Child, argument};

use crate::pages::FreshPages;
use crate::work::compute;

const RUNS: usize = 40;
/// The sampler is random. If 93% of its ranges hold, more miss in 1 trial of 3,000.
const ALLOWED_MISSES: usize = 9;

#[perfscope]
#[inline(never)]
fn hot(pages: &mut FreshPages, faults: usize, sleeps: bool) {
    compute();
    pages.touch(faults);
    if sleeps {
        std::thread::sleep(Duration::from_micros(200));
    }
}

#[perfscope]
#[inline(never)]
fn outer(pages: &mut FreshPages) {
    hot(pages, 1, false);
    pages.touch(1);
    hot(pages, 1, false);
}

#[derive(Default)]
struct Call {
    /// Faults outside the scope, just ahead of it.
    before: usize,
    faults: usize,
    sleeps: bool,
}

fn trace(pages: &mut FreshPages, calls: usize, call: impl Fn(usize) -> Call) {
    let mut truth = 0;
    for Call { before, faults, sleeps } in (1..=calls).map(call) {
        pages.reserve(before + faults);
        pages.touch(before);
        hot(pages, faults, sleeps);
        truth += faults;
    }
    println!("hot={truth}");
}

pub fn play() {
    let pages = &mut FreshPages::new();
    // Their code is faulted in here, and not in the scope.
    compute();
    std::thread::sleep(Duration::from_micros(1));

    let faults_if = |is_dear: bool, faults| Call {
        faults: if is_dear { faults } else { 0 },
        ..Call::default()
    };
    match argument::<String>(0).as_str() {
        "steady" => trace(pages, 20_000, |_| faults_if(true, 1)),
        "growing" => trace(pages, 100_000, |n| faults_if(n % 128 == 0, 1)),
        "every-64th" => trace(pages, 64_000, |n| faults_if(n % 64 == 0, 8)),
        "phases" => trace(pages, 50_100, |n| faults_if(n > 50_000, 300)),
        "rehash" => trace(pages, 250_000, |n| faults_if(n % 100_000 == 0, 4000)),
        "sleeps" => trace(pages, 20_000, |n| Call { before: 0, faults: 1, sleeps: n % 1000 == 0 }),
        "burst" => trace(pages, 50_000, |n| match n % 1000 {
            0 => Call { before: 60, faults: 300, sleeps: false },
            _ => Call::default(),
        }),
        "nested" => {
            for _ in 0..10_000 {
                pages.reserve(3);
                outer(pages);
            }
            println!("outer={}\nhot={}", pages.faults, pages.faults / 3 * 2);
        }
        other => panic!("no pattern is named `{other}`"),
    }
}

/// What one run reported for one scope.
struct Estimate {
    truth: u64,
    faults: Metric,
}

#[track_caller]
fn assert_mostly(estimates: &[Estimate], claim: &str, holds: impl Fn(&Estimate) -> bool) {
    let describe = |Estimate { truth, faults }: &Estimate| {
        let Metric { total, low, high, samples, .. } = faults;
        format!("truth {truth}, got {total} in {low}..={high} from {samples} samples")
    };
    let misses: Vec<_> = estimates.iter().filter(|each| !holds(each)).map(describe).collect();
    let count = misses.len();
    assert!(count <= ALLOWED_MISSES, "{claim}: false in {count} of {RUNS} runs {misses:#?}");
}

#[track_caller]
fn ranges_hold<const N: usize>(pattern: &str, scopes: [&str; N]) -> [Vec<Estimate>; N] {
    let run = || {
        let child = Child::scenario("patterns::play").arg(pattern);
        child.env("PERFSCOPE_EVENTS", "page-faults").profiled().run().succeeded()
    };
    let outcomes: Vec<_> = std::iter::repeat_with(run).take(RUNS).collect();
    scopes.map(|scope| {
        let estimates = outcomes.iter().map(|outcome| {
            let faults = outcome.metric(scope, "page-faults").clone();
            assert!(faults.samples < outcome.scope(scope).calls, "nothing was sampled\n{outcome}");
            Estimate { truth: outcome.printed(scope), faults }
        });
        let estimates: Vec<_> = estimates.collect();
        assert_mostly(&estimates, &format!("the range of `{scope}` holds the truth"), |each| {
            (each.faults.low..=each.faults.high).contains(&each.truth)
        });
        estimates
    })
}

/// Where all calls are alike, a sample of any size gives the truth. The range's width follows from
/// how fast and steady the machine is, so the library's tests bound it, on a scripted clock.
#[track_caller]
fn assert_close(estimates: &[Estimate]) {
    assert_mostly(estimates, "it is within 2%", |Estimate { truth, faults }| {
        faults.total.abs_diff(*truth) <= truth / 50
    });
}

pub fn steady_calls() {
    let [hot] = ranges_hold("steady", ["hot"]);
    assert_close(&hot);
}

pub fn a_growing_vector() {
    ranges_hold("growing", ["hot"]);
}

pub fn every_64th_call_is_dear() {
    ranges_hold("every-64th", ["hot"]);
}

pub fn a_cheap_phase_then_long_calls() {
    ranges_hold("phases", ["hot"]);
}

pub fn a_rare_rehash_is_within_one_percent() {
    let [hot] = ranges_hold("rehash", ["hot"]);
    for Estimate { truth, faults } in hot {
        let range = format!("the range was {}..={}", faults.low, faults.high);
        perfscope_tests::assert_within(faults.total, truth, 0.01, range);
    }
}

pub fn one_call_in_1000_sleeps() {
    ranges_hold("sleeps", ["hot"]);
}

pub fn a_burst_just_before_a_long_call() {
    ranges_hold("burst", ["hot"]);
}

pub fn nested_hot_scopes() {
    for estimates in ranges_hold("nested", ["outer", "hot"]) {
        assert_close(&estimates);
    }
}
