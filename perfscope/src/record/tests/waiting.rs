//! Time off the CPU: whose it is, and whether the thread had blocked.

use super::script::{BLOCKED, CPU_TIME, Random, Script, TIME, assert_consistent, metric};
use crate::config::Sampling;
use crate::record::Site;

/// On a shared CPU the kernel ends the thread's turn at our readings. The wait must not move with it.
#[test]
fn the_wait_for_a_cpu_stays_with_the_code_that_used_the_turn() {
    for (caller_ns, callee_ns) in
        [(10, 1_000), (100, 400_000), (400_000, 1_000), (20_000, 300), (300, 300)]
    {
        let script = Script::new(Sampling::Auto, 1);
        let (thread, world, mut random) = (script.thread(), script.world, Random(1));
        let [caller, callee] = ["caller", "callee"].map(Site::named);
        let mut truth = 0;
        world.turn_ns.set(3_000_000);
        let turn = |_| {
            world.run(random.below(2 * caller_ns), 0, 0);
            let ns = random.below(2 * callee_ns);
            thread.call(&callee, || world.run(ns, 0, 0));
            truth += ns;
        };
        thread.run(|| {
            thread.call(&caller, || (0..1_000_000_000 / (caller_ns + callee_ns)).for_each(turn))
        });

        let data = script.profile();
        assert_consistent(&data);
        let [time, cpu, blocked] =
            [TIME, CPU_TIME, BLOCKED].map(|name| metric(&data, "caller", name));
        let share = time.own.saturating_sub(cpu.own) as f64 / (time.total - cpu.total) as f64;
        let fair = caller_ns as f64 / (caller_ns + callee_ns) as f64;
        let cpu_error =
            metric(&data, "callee", CPU_TIME).total.abs_diff(truth) as f64 / truth as f64;
        assert!(
            (share - fair).abs() < 0.1 && cpu_error < 0.1,
            "{caller_ns}, {callee_ns}: {share}, {cpu_error}"
        );
        assert_eq!(blocked.high, 0);
    }
}

/// A few read calls that waited long predict more waiting than there was time.
#[test]
fn long_waits_in_a_few_read_calls_do_not_take_away_a_scopes_cpu_time() {
    for seed in 0..10 {
        let script = Script::new(Sampling::Auto, seed);
        let (thread, world, site) = (script.thread(), script.world, Site::named("work"));
        let work = |_| {
            let readings = world.readings.get();
            thread.call(&site, || {
                let is_read = world.readings.get() > readings;
                world.run(30_000, 0, 0);
                world.sleep(if is_read { 100_000 } else { 0 });
            })
        };
        thread.run(|| {
            // The thread's own waits then no longer bound those of the scope.
            world.sleep(10_000_000_000);
            (0..20_000).for_each(work);
        });
        let cpu = metric(&script.profile(), "work", CPU_TIME).clone();
        assert!(cpu.total.abs_diff(600_000_000) < 30_000_000, "{seed}: {cpu:?}");
    }
}

#[test]
fn a_sampled_total_is_at_least_its_timed_calls_also_after_a_wait_for_the_cpu() {
    let script = Script::new(Sampling::Auto, 1);
    let (thread, world, site) = (script.thread(), script.world, Site::named("scope"));
    world.turn_ns.set(20_000_000);
    thread.run(|| {
        for _ in 0..20_000 {
            thread.call(&site, || world.run(500, 0, 0));
            world.run(1_000, 0, 0);
        }
    });
    let profile = script.profile();
    let time = metric(&profile, "scope", TIME);
    assert!(time.samples < 20_000 && time.low >= 500 * time.samples, "{time:?}");
}

#[test]
fn blocking_is_told_apart_from_waiting_for_a_cpu() {
    let script = Script::new(Sampling::Auto, 1);
    let (thread, world) = (script.thread(), script.world);
    let [sleeps, computes] = ["sleeps", "computes"].map(Site::named);
    thread.run(|| {
        thread.call(&sleeps, || world.sleep(30_000_000));
        world.turn_ns.set(1_000_000);
        thread.call(&computes, || world.run(20_000_001, 0, 0));
    });
    let data = script.profile();
    let found =
        |scope| [TIME, CPU_TIME, BLOCKED].map(|name| metric(&data, scope, name).total / 1_000_000);
    assert_eq!([found("sleeps"), found("computes")], [[30, 0, 30], [40, 20, 0]]);
}

#[test]
fn a_scope_that_naps_has_no_more_cpu_time_than_its_caller() {
    for seed in 0..100 {
        let script = Script::new(Sampling::Auto, seed);
        let (thread, world, mut random) = (script.thread(), script.world, Random(seed));
        let [outer, nap] = ["outer", "nap"].map(Site::named);
        let mut take_nap = || {
            world.run(5_000 + random.below(10_000), 0, 0);
            world.sleep(50_000 + random.below(20_000));
        };
        thread.run(|| {
            thread.call(&outer, || (0..3_000).for_each(|_| thread.call(&nap, &mut take_nap)))
        });
        let data = script.profile();
        assert_consistent(&data);
        let [outer, nap] = ["outer", "nap"].map(|scope| metric(&data, scope, CPU_TIME));
        assert!(
            nap.total.abs_diff(outer.total) < outer.total / 20 && !nap.uncertain,
            "{nap:?} {outer:?}"
        );
    }
}

#[test]
fn waiting_for_a_reporter_is_no_part_of_the_call() {
    let script = Script::new(Sampling::All, 1);
    let (thread, world, site) = (script.thread(), script.world, Site::named("scope"));
    let state = &*thread.registration.recorder.thread;
    let has_lock = std::sync::Barrier::new(2);
    let reporter = |readings| {
        let _records = state.records.lock();
        has_lock.wait();
        // The exit takes its reading before it waits for the lock, and the CPU clock's just after.
        while world.readings.get() == readings {}
        std::thread::sleep(std::time::Duration::from_millis(200));
        world.sleep(1_000_000_000);
    };
    std::thread::scope(|threads| {
        thread.run(|| {
            let _guard = thread.enter(&site, None);
            world.run(5_000, 0, 0);
            let readings = world.readings.get();
            threads.spawn(move || reporter(readings));
            has_lock.wait();
        });
    });
    assert_eq!(metric(&script.profile(), "scope", TIME).total, 5_000);
}

#[test]
fn the_report_gives_up_on_a_lock_that_is_never_released() {
    let script = Script::new(Sampling::Auto, 1);
    let thread = script.thread();
    thread.run(|| thread.call(&Site::named("scope"), || ()));
    std::mem::forget(thread.registration.recorder.thread.records.lock());
    let notes = script.profile().notes;
    assert!(notes.iter().any(|note| note.starts_with("1 threads did not answer")), "{notes:?}");
    std::mem::forget(script.recording.shared.paths.lock());
    assert!(script.collect().is_none());
}
