//! Each interval tells of its own calls, and together they are the total.

use std::sync::Arc;

use super::script::{BLOCKED, CPU_TIME, INSTRUCTIONS, Random, Script, TIME, Thread, World, metric};
use crate::config::Sampling;
use crate::counters::{Source, Switches};
use crate::profile::Interval;
use crate::record::{Site, Totals, current, export_interval};

fn end_interval(script: &Script, saved: &mut Totals) -> Interval {
    let totals = script.collect().unwrap();
    let interval = export_interval(&script.recording, &totals, saved);
    *saved = totals;
    interval
}

#[test]
fn a_cheap_phase_is_not_judged_by_the_dear_one_before_it() {
    const CALLS: u64 = 400_000;
    let (mut held, mut trials) = (0, 0);
    for seed in 0..40 {
        let (script, site) = (Script::new(Sampling::Auto, seed), Site::named("hot"));
        let (thread, mut random, mut saved) = (script.thread(), Random(seed), Totals::default());
        for instructions_per_ns in [20, 20, 1, 1, 1] {
            let mut time = 0;
            let call = |_| {
                let ns = 200 + random.below(200);
                thread.call(&site, || script.world.run(ns, ns * instructions_per_ns, 0));
                time += ns;
            };
            thread.run(|| (0..CALLS).for_each(call));
            let interval = end_interval(&script, &mut saved);
            let [scope] = &interval.scopes[..] else { panic!("{interval:?}") };
            assert_eq!(scope.calls, CALLS);
            for (name, each) in [(TIME, 1), (INSTRUCTIONS, instructions_per_ns)] {
                let (found, truth) = (&scope.metrics[name], time * each);
                assert!(
                    found.total.abs_diff(truth) < truth / 8 && !found.uncertain,
                    "{truth}: {found:?}"
                );
                assert!((200..400).contains(&(found.p50.unwrap() / each)), "{found:?}");
                held += u32::from((found.low..=found.high).contains(&truth));
                trials += 1;
            }
        }
    }
    assert!(held * 100 >= trials * 93, "{held} of {trials}");
}

#[test]
fn no_interval_exceeds_its_thread_and_self_costs_add_up_within_their_ranges() {
    for seed in 0..40 {
        let script = Script::new(Sampling::Auto, seed);
        let (thread, world, mut random) = (script.thread(), script.world, Random(seed));
        let [main, outer, inner] = ["main", "outer", "inner"].map(Site::named);
        let (mut saved, mut intervals) = (Totals::default(), Vec::new());
        let mut call = || {
            world.run(random.below(200), 300, 0);
            thread.call(&inner, || world.run(random.below(600), 900, 0));
        };
        thread.run(|| {
            let _main = thread.enter(&main, None);
            for _ in 0..20 {
                (0..25_000).for_each(|_| thread.call(&outer, &mut call));
                intervals.push(end_interval(&script, &mut saved));
            }
        });
        let data = script.profile();
        for name in [TIME, CPU_TIME, INSTRUCTIONS] {
            for interval in &intervals {
                let [inner, main, outer] =
                    [0, 1, 2].map(|at| interval.scopes[at].total(name).unwrap());
                let most = interval.threads[0]
                    .totals
                    .get(name)
                    .copied()
                    .unwrap_or(interval.end_ns - interval.start_ns);
                assert!(inner <= outer && outer <= main && main <= most, "{name}: {interval:?}");
            }
            for (at, scope) in data.scopes.iter().enumerate() {
                let parts = || intervals.iter().map(|interval| &interval.scopes[at].metrics[name]);
                let (low, high): (u64, u64) = (
                    parts().map(|part| part.self_low).sum(),
                    parts().map(|part| part.self_high).sum(),
                );
                let whole = metric(&data, &scope.name, name);
                assert!(
                    low <= whole.self_high && whole.self_low <= high,
                    "{name} of {}: {low} to {high}, {whole:?}",
                    scope.name
                );
            }
        }
    }
}

#[test]
fn an_open_call_is_spread_over_its_intervals_and_counted_once() {
    let (script, site) = (Script::new(Sampling::Auto, 1), Site::named("main"));
    let (thread, mut saved) = (script.thread(), Totals::default());
    thread.run(|| {
        let mut guard = Some(thread.enter(&site, None));
        let mut next = |instructions, ends: bool| {
            script.world.run(1_000_000, instructions, 0);
            drop(guard.take_if(|_| ends));
            let interval = end_interval(&script, &mut saved);
            let scope = interval.scopes.first()?;
            Some((scope.calls, scope.open, scope.total(INSTRUCTIONS)?, scope.metrics[TIME].samples))
        };
        assert_eq!(next(5_000, false), Some((1, 1, 5_000, 0)));
        assert_eq!(next(7_000, false), Some((0, 1, 7_000, 0)));
        assert_eq!(next(9_000, true), Some((0, 0, 9_000, 1)));
        assert_eq!(next(1_000, false), None);
    });
}

#[test]
fn an_untimed_call_that_is_stuck_shows_while_it_is_open() {
    let (script, site) = (Script::new(Sampling::Auto, 1), Site::named("hot"));
    let (thread, world) = (script.thread(), script.world);
    thread.run(|| {
        (0..200_000).for_each(|_| thread.call(&site, || world.run(100, 0, 0)));
        let _stuck = thread.enter(&site, None);
        world.sleep(1_000_000_000);
        let data = script.profile();
        let time = metric(&data, "hot", TIME);
        assert!(
            data.scopes[0].open == 1 && time.total.abs_diff(1_020_000_000) < 3_000_000,
            "{time:?}"
        );
    });
}

#[test]
fn a_thread_that_ends_brings_only_its_last_part() {
    let (script, site) = (Script::new(Sampling::Auto, 1), Site::named("work"));
    let mut saved = Totals::default();
    let mut counted = || {
        let threads = end_interval(&script, &mut saved).threads;
        threads.iter().map(|thread| thread.totals[INSTRUCTIONS]).sum::<u64>()
    };
    let thread = script.thread();
    thread.run(|| thread.call(&site, || script.world.run(1_000, 4_000, 0)));
    assert_eq!(counted(), 4_000);
    thread.run(|| thread.call(&site, || script.world.run(1_000, 300, 0)));
    thread.registration.retire();
    assert_eq!(counted(), 300);
    assert_eq!(counted(), 0);
}

/// Counters that only their own thread can read, as those of `getrusage` where there is no `/proc`.
struct Private(&'static World);

impl Source for Private {
    fn read_before(&self, reading: &mut [u64]) {
        self.0.read_before(reading);
    }

    fn read_after(&self, reading: &mut [u64]) {
        self.0.read_after(reading);
    }

    fn read_from_afar(&self, reading: &mut [u64]) {
        if current::source().is_some() {
            self.0.read_from_afar(reading);
        }
    }

    fn cpu_ns(&self) -> u64 {
        self.0.cpu_ns()
    }

    fn switches(&self) -> Option<Switches> {
        self.0.switches()
    }
}

#[test]
fn a_thread_that_could_not_be_read_takes_nothing_from_the_next_interval() {
    let (script, site) = (Script::new(Sampling::Auto, 1), Site::named("work"));
    let (thread, mut saved) =
        (script.thread_with(Arc::new(Private(script.world))), Totals::default());
    let mut counted = || end_interval(&script, &mut saved).scopes[0].total(INSTRUCTIONS);
    thread.run(|| thread.call(&site, || script.world.run(1_000_000, 4_000, 0)));
    assert_eq!(counted(), Some(4_000));
    thread.run(|| {
        thread.call(&site, || script.world.run(1_000_000, 300, 0));
        thread.registration.retire();
    });
    assert_eq!(counted(), Some(300));
}

#[test]
fn a_thread_that_joins_while_an_interval_is_saved_belongs_to_the_next() {
    let (script, site) = (Script::new(Sampling::Auto, 1), Site::named("work"));
    let asked_at = script.recording.now();
    script.world.sleep(1_000);
    let thread = script.thread();
    thread.run(|| thread.call(&site, || script.world.run(1_000, 4_000, 0)));
    let mut saved = script.recording.collect(asked_at).unwrap();
    let first = export_interval(&script.recording, &saved, &Totals::default());
    assert_eq!((first.scopes.len(), first.threads.len()), (0, 0));
    assert_eq!(end_interval(&script, &mut saved).scopes[0].total(INSTRUCTIONS), Some(4_000));
}

/// Calls a chain of `depth` scopes, each picked at random from `sites`, and `innermost` in the last.
fn call_at_random(
    script: &Script,
    thread: &Thread<'_>,
    sites: &[Site],
    random: &mut Random,
    depth: u32,
    innermost: &mut dyn FnMut(),
) {
    let _call = thread.enter(&sites[random.below(sites.len() as u64) as usize], None);
    script.world.run(random.below(100), 200, 0);
    match depth {
        0 => innermost(),
        _ => call_at_random(script, thread, sites, random, depth - 1, innermost),
    }
}

#[test]
fn self_costs_fit_their_caller_when_an_interval_ends_inside_a_recursive_call() {
    for seed in 0..10 {
        let script = Script::new(Sampling::Auto, seed);
        let (thread, mut random, mut saved) = (script.thread(), Random(seed), Totals::default());
        let (main, sites) = (Site::named("main"), ["a", "b", "c"].map(Site::named));
        let mut stall_and_check = || {
            script.world.sleep(5_000_000);
            let interval = end_interval(&script, &mut saved);
            for name in [TIME, CPU_TIME, BLOCKED, INSTRUCTIONS] {
                let metrics = interval.scopes.iter().filter_map(|scope| scope.metrics.get(name));
                let own: u64 = metrics.map(|metric| metric.own).sum();
                let main = interval.scopes.last().unwrap().total(name).unwrap();
                assert!(own <= main, "{name}, seed {seed}: {own} in {main}");
            }
        };
        thread.run(|| {
            let _main = thread.enter(&main, None);
            let mut chain = |innermost: &mut dyn FnMut()| {
                call_at_random(&script, &thread, &sites, &mut random, 5, innermost)
            };
            for _ in 0..10 {
                (0..10_000).for_each(|_| chain(&mut || ()));
                chain(&mut stall_and_check);
            }
        });
    }
}
