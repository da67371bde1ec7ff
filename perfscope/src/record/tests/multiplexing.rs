//! Counters that are not there all the time: shared with others, on another core type, or not at all.

use std::sync::Arc;

use super::script::{FAULTS, INSTRUCTIONS, Script, metric};
use crate::config::Sampling;
use crate::counters::{Source, Switches};
use crate::profile::{PmuShare, Status};
use crate::record::Site;

#[test]
fn a_multiplexed_event_is_scaled_and_no_partial_call_enters_its_histogram() {
    for sampling in [Sampling::Auto, Sampling::All] {
        let script = Script::new(sampling, 7);
        let (thread, world) = (script.thread(), script.world);
        world.slice_ns.set(4_000_000);
        let [long, short] = ["long", "short"].map(Site::named);
        let call = |_| thread.call(&short, || world.run(20_000, 60_000, 0));
        thread.run(|| thread.call(&long, || (0..50_000).for_each(call)));

        let profile = script.profile();
        let event = profile.event(INSTRUCTIONS).unwrap();
        assert_eq!(event.status, Status::Scaled);
        assert!((event.coverage().unwrap() - 1.0 / 3.0).abs() < 0.01);
        assert_eq!(profile.event(FAULTS).unwrap().status, Status::Counted);
        for scope in ["long", "short"] {
            let Some(total) = profile.scope(scope).unwrap().total(INSTRUCTIONS) else {
                panic!("{scope}")
            };
            assert!(total.abs_diff(3_000_000_000) < 30_000_000, "{scope}: {total}");
        }
        let [long, short] = ["long", "short"].map(|scope| metric(&profile, scope, INSTRUCTIONS));
        assert!(long.low < long.high && (long.low..=long.high).contains(&3_000_000_000));
        assert_eq!((long.samples, long.min), (0, None));
        assert_eq!((short.min, short.max), (Some(60_000), Some(60_000)));
    }
}

#[test]
fn a_scope_that_ran_only_while_its_group_was_off_has_no_count() {
    let script = Script::new(Sampling::Auto, 7);
    let (thread, world) = (script.thread(), script.world);
    world.slice_ns.set(4_000_000);
    let [short, long] = ["short", "long"].map(Site::named);
    world.run(5_000_000, 5_000_000, 0);
    thread.run(|| (0..10).for_each(|_| thread.call(&short, || world.run(300, 900, 0))));
    thread.run(|| thread.call(&long, || world.run(1_000_000, 900, 3)));

    let profile = script.profile();
    assert_eq!(
        ["short", "long"].map(|scope| profile.scope(scope).unwrap().total(INSTRUCTIONS)),
        [None; 2]
    );
    assert_eq!(metric(&profile, "long", FAULTS).total, 3);
}

#[test]
fn a_group_that_never_ran_is_not_counted() {
    let script = Script::new(Sampling::Auto, 7);
    script.world.slice_ns.set(1_000_000_000);
    script.world.run(1_000_000_000, 0, 0);
    let thread = script.thread();
    thread.run(|| thread.call(&Site::named("scope"), || script.world.run(1_000_000, 900, 0)));
    let profile = script.profile();
    let event = profile.event(INSTRUCTIONS).unwrap();
    assert_eq!((event.status, event.raw_count), (Status::Unavailable, None));
}

#[test]
fn core_types_are_summed_and_never_scaled() {
    let script = Script::with(&["cpu_core", "cpu_atom"], Sampling::Auto, 7, None);
    let (thread, world) = (script.thread(), script.world);
    thread.run(|| {
        let _guard = thread.enter(&Site::named("migrating"), None);
        world.run(1_000_000, 4_000_000, 0);
        world.core.set(1);
        world.run(3_000_000, 1_000_000, 0);
    });

    let profile = script.profile();
    let instructions = metric(&profile, "migrating", INSTRUCTIONS);
    assert_eq!(
        (instructions.low, instructions.high, instructions.max),
        (5_000_000, 5_000_000, Some(5_000_000))
    );
    let event = profile.event(INSTRUCTIONS).unwrap();
    assert_eq!(event.status, Status::Counted);
    let split: Vec<_> =
        event.by_pmu.iter().map(|PmuShare { pmu, count, .. }| (&**pmu, *count)).collect();
    assert_eq!(split, [("cpu_core", 4_000_000), ("cpu_atom", 1_000_000)]);
}

#[test]
fn a_thread_without_counters_widens_the_range_and_is_never_zero() {
    struct Nothing;
    impl Source for Nothing {
        fn read_before(&self, _: &mut [u64]) {}
        fn read_after(&self, _: &mut [u64]) {}
        fn read_from_afar(&self, _: &mut [u64]) {}
        fn cpu_ns(&self) -> u64 {
            0
        }
        fn switches(&self) -> Option<Switches> {
            None
        }
    }
    let script = Script::new(Sampling::Auto, 7);
    let [both, blind] = ["both", "blind"].map(Site::named);
    let work = || script.world.run(1_000, 3_000, 0);
    let (with, without) = (script.thread(), script.thread_with(Arc::new(Nothing)));
    with.run(|| with.call(&both, work));
    without.run(|| [&both, &blind].into_iter().for_each(|site| without.call(site, work)));

    let profile = script.profile();
    let both = metric(&profile, "both", INSTRUCTIONS);
    assert_eq!((both.low, both.total, both.uncertain), (3_000, 6_000, true));
    assert!(both.high >= 3_000 + 25 * 1_000, "{both:?}");
    assert_eq!(profile.scope("blind").unwrap().total(INSTRUCTIONS), None);
}
