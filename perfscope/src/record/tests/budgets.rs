//! Which calls are measured, and what that takes of the thread's time.

use super::script::{INSTRUCTIONS, READING_NS, Script, TIME, metric};
use crate::config::Sampling;
use crate::record::{Site, current};

#[test]
fn many_hot_scopes_share_the_budget() {
    let script = Script::new(Sampling::Auto, 1);
    let (thread, world) = (script.thread(), script.world);
    let sites: Vec<Site> =
        (0..100).map(|number| Site::named(format!("scope {number}").leak())).collect();
    let round = |_| sites.iter().for_each(|site| thread.call(site, || world.run(1_000, 3_000, 0)));
    thread.run(|| (0..20_000).for_each(round));
    let (start, readings) = (world.now(), world.readings.get());
    thread.run(|| (0..20_000).for_each(round));
    let elapsed = (world.now() - start) as f64;
    let share = ((world.readings.get() - readings) * READING_NS) as f64 / elapsed;
    assert!((0.001..0.005).contains(&share), "readings took {share} of the time");
    assert!(elapsed < 2e9 * 1.006, "{elapsed}");
}

#[test]
fn a_scope_that_is_cheap_to_time_stays_exact_and_needs_no_ticks() {
    let script = Script::new(Sampling::Auto, 1);
    let (thread, site) = (script.thread(), Site::named("scope"));
    thread.run(|| {
        (0..100_000)
            .for_each(|call| thread.call(&site, || script.world.run(10_000 + call % 2, 0, 0)))
    });
    let profile = script.profile();
    let time = metric(&profile, "scope", TIME);
    assert_eq!([time.low, time.total, time.high], [1_000_050_000; 3]);
    assert_eq!((time.samples, time.min, time.max), (100_000, Some(10_000), Some(10_001)));
    assert_eq!(script.world.rounds.get(), 0);
}

#[test]
fn the_stated_overhead_allows_for_counting_each_allocation_once() {
    let script = Script::new(Sampling::Auto, 1);
    let (thread, [outer, inner]) = (script.thread(), ["outer", "inner"].map(Site::named));
    thread.run(|| {
        let _outer = thread.enter(&outer, None);
        let _inner = thread.enter(&inner, Some("label"));
        (0..1_000).for_each(|_| current::count_allocation(8));
    });
    // In the script, counting an allocation takes 2 ns, and counting a call takes no time.
    assert_eq!(script.profile().overhead.hot_path_ns, Some(2_000));
}

#[test]
fn slow_scopes_are_read_on_every_call() {
    let script = Script::new(Sampling::Auto, 1);
    let (thread, site) = (script.thread(), Site::named("slow"));
    thread.run(|| {
        (0..1_000).for_each(|call| thread.call(&site, || script.world.run(2_000_000, call, 0)))
    });
    let profile = script.profile();
    let counted = metric(&profile, "slow", INSTRUCTIONS);
    assert_eq!([counted.low, counted.total, counted.high], [499_500; 3]);
    assert_eq!((counted.samples, counted.min, counted.max), (1_000, Some(0), Some(999)));
}

#[test]
fn with_no_ticker_every_call_is_timed_and_a_note_says_so() {
    let script = Script::with(&["cpu"], Sampling::Auto, 1, None);
    let (thread, site) = (script.thread(), Site::named("hot"));
    thread.run(|| (0..200_000).for_each(|_| thread.call(&site, || script.world.run(100, 1, 0))));
    let profile = script.profile();
    let time = metric(&profile, "hot", TIME);
    assert_eq!([time.low, time.total, time.high, time.samples * 100], [20_000_000; 4]);
    assert!(profile.notes[0].starts_with("Every call was timed"), "{:?}", profile.notes);
}

#[test]
fn ticks_stop_when_no_hot_scope_runs_and_come_back_with_one() {
    let script = Script::new(Sampling::Auto, 1);
    let (thread, world) = (script.thread(), script.world);
    let [hot, slow] = ["hot", "slow"].map(Site::named);
    let rounds_in = |site, calls, ns| {
        let before = world.rounds.get();
        thread.run(|| (0..calls).for_each(|_| thread.call(site, || world.run(ns, 0, 0))));
        world.rounds.get() - before
    };
    assert!(rounds_in(&hot, 1_000_000, 100) > 40);
    assert!(rounds_in(&slow, 1_000, 1_000_000) < 100);
    assert_eq!(rounds_in(&slow, 1_000, 1_000_000), 0);
    assert!(rounds_in(&hot, 1_000_000, 100) > 30);
}

#[test]
fn a_mostly_idle_program_gets_few_ticks_until_it_is_busy() {
    let script = Script::new(Sampling::Auto, 1);
    let (thread, world, site) = (script.thread(), script.world, Site::named("hot"));
    let burst =
        |calls| thread.run(|| (0..calls).for_each(|_| thread.call(&site, || world.run(100, 0, 0))));
    for _ in 0..10_000 {
        burst(500);
        world.sleep(1_000_000);
    }
    // That was 10 s, with 500 ms of CPU time.
    let idle_rounds = world.rounds.get();
    assert!(idle_rounds < 200, "{idle_rounds}");
    burst(5_000_000);
    assert!(world.rounds.get() - idle_rounds > 150, "{}", world.rounds.get() - idle_rounds);
}

/// Just after the warm-up there are untimed calls, and as yet no random sample to stand for them.
#[test]
fn a_histogram_weighs_as_much_as_its_calls_wherever_the_run_ends() {
    let script = Script::new(Sampling::Auto, 1);
    let (thread, site) = (script.thread(), Site::named("scope"));
    let run = |calls| {
        thread.run(|| (0..calls).for_each(|_| thread.call(&site, || script.world.run(100, 0, 0))))
    };
    run(8_000);
    for calls in (8_010..9_000).step_by(10) {
        run(10);
        let profile = script.profile();
        let buckets = metric(&profile, "scope", TIME).histogram.buckets();
        assert_eq!(buckets.iter().map(|bucket| bucket.1).sum::<u64>(), calls);
    }
}

#[test]
fn histograms_weigh_each_sample_by_the_calls_that_it_stands_for() {
    let script = Script::new(Sampling::Auto, 1);
    let (thread, site) = (script.thread(), Site::named("scope"));
    // Most samples are of the warm-up, and most calls are not.
    let call = |at| {
        thread.call(&site, || {
            if at < 5_000 { script.world.run(80, 200, 0) } else { script.world.run(50, 100, 0) }
        })
    };
    thread.run(|| (0..200_000).for_each(call));
    let profile = script.profile();
    let buckets = metric(&profile, "scope", TIME).histogram.buckets();
    assert_eq!(buckets.iter().map(|bucket| bucket.1).sum::<u64>(), 200_000);
    assert_eq!(
        [INSTRUCTIONS, TIME].map(|name| metric(&profile, "scope", name).p50),
        [Some(100), Some(50)]
    );
}
