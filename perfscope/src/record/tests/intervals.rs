//! Each interval tells of its own calls, and together they are the total.

use super::script::{INSTRUCTIONS, Random, Script, metric};
use crate::config::Sampling;
use crate::profile::Interval;
use crate::record::{Site, Watermark};

fn end_interval(script: &Script, saved: &mut Watermark) -> Interval {
    let (interval, watermark) = script.recording.end_interval(&mut Script::conditions(), saved);
    *saved = watermark;
    interval
}

#[test]
fn a_cheap_phase_is_not_judged_by_the_dear_one_before_it() {
    const CALLS: u64 = 150_000;
    let (mut held, mut trials) = (0, 0);
    for seed in 0..40 {
        let (script, site) = (Script::new(Sampling::Auto, seed), Site::named("hot"));
        let (thread, mut random) = (script.thread(), Random(seed));
        let (mut saved, mut sums) = (Watermark::default(), [0; 3]);
        for instructions_per_ns in [20, 20, 1, 1, 1] {
            let (mut time, mut truth) = (0, 0);
            for _ in 0..CALLS {
                let ns = 200 + random.below(200);
                thread.call(&site, || script.world.run(ns, ns * instructions_per_ns, 0));
                (time, truth) = (time + ns, truth + ns * instructions_per_ns);
            }
            let interval = end_interval(&script, &mut saved);
            let [scope] = &interval.scopes[..] else { panic!("{interval:?}") };
            let counted = &scope.metrics[INSTRUCTIONS];
            assert_eq!((scope.calls, scope.total("time")), (CALLS, Some(time)));
            assert!(counted.total.abs_diff(truth) < truth / 4, "{truth}: {counted:?}");
            let median = counted.p50.unwrap() / instructions_per_ns;
            assert!((200..400).contains(&median), "{counted:?}");
            held += u32::from((counted.low..=counted.high).contains(&truth));
            trials += 1;
            sums = [sums[0] + scope.calls, sums[1] + time, sums[2] + counted.total];
        }
        let data = script.profile();
        let total = |name| metric(&data, "hot", name).total;
        assert_eq!(sums, [data.scopes[0].calls, total("time"), total(INSTRUCTIONS)]);
    }
    assert!(held * 100 >= trials * 93, "{held} of {trials}");
}

#[test]
fn an_open_call_is_spread_over_its_intervals_and_counted_once() {
    let (script, site) = (Script::new(Sampling::Auto, 1), Site::named("main"));
    let (thread, mut saved) = (script.thread(), Watermark::default());
    let token = thread.enter(&site, None);
    let mut next = |instructions, ends| {
        script.world.run(1_000_000, instructions, 0);
        if ends {
            thread.exit(token);
        }
        let interval = end_interval(&script, &mut saved);
        let scope = interval.scopes.first()?;
        Some((scope.calls, scope.open, scope.total(INSTRUCTIONS)?, scope.metrics["time"].samples))
    };
    assert_eq!(next(5_000, false), Some((1, 1, 5_000, 0)));
    assert_eq!(next(7_000, false), Some((0, 1, 7_000, 0)));
    assert_eq!(next(9_000, true), Some((0, 0, 9_000, 1)));
    assert_eq!(next(1_000, false), None);
}

#[test]
fn a_thread_that_ends_brings_only_its_last_part() {
    let (script, site) = (Script::new(Sampling::Auto, 1), Site::named("work"));
    let mut saved = Watermark::default();
    let mut counted = || {
        let threads = end_interval(&script, &mut saved).threads;
        threads.iter().map(|thread| thread.totals[INSTRUCTIONS]).sum::<u64>()
    };
    let thread = script.thread();
    thread.call(&site, || script.world.run(1_000, 4_000, 0));
    assert_eq!(counted(), 4_000);
    thread.call(&site, || script.world.run(1_000, 300, 0));
    thread.0.retire();
    assert_eq!(counted(), 300);
    assert_eq!(counted(), 0);
}
