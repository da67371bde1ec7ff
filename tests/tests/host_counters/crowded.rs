//! What must hold of sampled figures on a free CPU, on one that the ticker shares, and on one that
//! other threads want too.

use std::hint::black_box;
use std::os::unix::process::CommandExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, thread};

use perfscope::{perfscope, scope};
use perfscope_tests::profile::{Interval, ScopeRecord};
use perfscope_tests::{Child, Outcome, argument};

use crate::work::{burn, compute};

const RARE_CALL: Duration = Duration::from_millis(30);
const RARE_CALLS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Cpus {
    All,
    One,
    OneWithRivals,
}

const EVERYWHERE: [Cpus; 3] = [Cpus::All, Cpus::One, Cpus::OneWithRivals];

fn pin_to(cpu: usize) {
    // SAFETY: all zeros is an empty set, and the call only reads it.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(cpu, &mut set);
        libc::sched_setaffinity(0, size_of_val(&set), &set);
    }
}

fn run(program: &str, cpus: Cpus, change: impl FnOnce(Child) -> Child) -> Outcome {
    // SAFETY: it has no preconditions.
    let cpu = unsafe { libc::sched_getcpu() } as usize;
    let mut child = change(Child::scenario("crowded::play").arg(program).profiled());
    if cpus != Cpus::All {
        let pin = move || {
            pin_to(cpu);
            Ok(())
        };
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        child = child.configure(|command| _ = unsafe { command.pre_exec(pin) });
    }
    let has_ended = AtomicBool::new(false);
    thread::scope(|threads| {
        if cpus == Cpus::OneWithRivals {
            threads.spawn(|| {
                pin_to(cpu);
                while !has_ended.load(Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| child.run()));
        has_ended.store(true, Relaxed);
        outcome.unwrap().succeeded()
    })
}

#[perfscope]
#[inline(never)]
fn step(sleeps: bool) {
    compute();
    if sleeps {
        thread::sleep(RARE_CALL);
    }
}

#[perfscope]
fn nap(micros: u64) {
    thread::sleep(Duration::from_micros(micros));
}

macro_rules! rules {
    ($($name:ident)*) => {
        const RULES: &[fn(&mut u64, u32)] = &[$($name),*];
        $(#[perfscope] fn $name(random: &mut u64, depth: u32) { any_rule(random, depth - 1) })*
    };
}
rules!(expression term factor call list block);

fn any_rule(random: &mut u64, depth: u32) {
    *random = black_box(*random).wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
    if depth > 0 {
        RULES[(*random >> 33) as usize % RULES.len()](random, depth);
    }
}

pub fn play() {
    let _outer = scope!("outer");
    match &*argument::<String>(0) {
        "naps" => (0..1_000).for_each(|_| nap(1)),
        "bursts" => (0..200).for_each(|_| {
            (0..1_000).for_each(|_| step(false));
            nap(100);
        }),
        "rare" => (1..=100_000 * RARE_CALLS).for_each(|call| step(call % 100_000 == 77_777)),
        "parser" => {
            let mut random = 1;
            (0..200_000).for_each(|_| any_rule(&mut random, 10));
            println!("peak={}", crate::thousand_scopes::peak_memory_kib());
        }
        "burns" => burn(Duration::from_millis(100)),
        other => panic!("no program is named `{other}`"),
    }
}

/// All scopes stand under `outer`, which must fit into `most_cpu_ns` and `most_ns`.
#[track_caller]
fn assert_nothing_exceeds_its_caller(
    scopes: &[ScopeRecord],
    most_cpu_ns: u64,
    most_ns: u64,
    outcome: &Outcome,
) {
    for (name, most) in [("time", most_ns), ("task-clock", most_cpu_ns)] {
        let outer = scopes.iter().find(|scope| scope.name == "outer").unwrap().metrics[name].total;
        let own: u64 = scopes.iter().filter_map(|scope| Some(scope.metrics.get(name)?.own)).sum();
        assert!(own <= outer && outer <= most, "{name}: {own} in {outer} in {most}\n{outcome}");
        for scope in scopes {
            assert!(scope.total(name) <= Some(outer), "{name} of {scope:?}\n{outcome}");
            assert!(scope.total("task-clock") <= scope.total("time"), "{scope:?}\n{outcome}");
        }
    }
}

pub fn no_figure_exceeds_its_callers_or_its_threads() {
    for (program, cpus) in ["naps", "bursts", "parser"]
        .into_iter()
        .flat_map(|name| EVERYWHERE.map(|cpus| (name, cpus)))
    {
        let outcome = run(program, cpus, |child| child.env("PERFSCOPE_INTERVAL", "20ms"));
        let profile = outcome.profile();
        let thread_ns = profile.threads[0].totals["task-clock"];
        // The process's CPU time comes in microseconds, in two parts.
        assert!(thread_ns <= profile.run.cpu_ns().unwrap() + 4_000, "{outcome}");
        assert_nothing_exceeds_its_caller(
            &profile.scopes,
            thread_ns,
            profile.run.elapsed_ns,
            &outcome,
        );

        let files = fs::read_dir(outcome.folder().join("profiles"))
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let series =
            files.into_iter().find(|path| path.extension().is_some_and(|end| end == "jsonl"));
        for line in fs::read_to_string(series.unwrap()).unwrap().lines() {
            let interval: Interval = serde_json::from_str(line).unwrap();
            let length = interval.end_ns - interval.start_ns;
            let thread_ns =
                interval.threads.first().map_or(0, |thread| thread.totals["task-clock"]);
            assert!(thread_ns <= length, "{line}");
            if !interval.scopes.is_empty() {
                assert_nothing_exceeds_its_caller(&interval.scopes, thread_ns, length, &outcome);
            }
        }
    }
}

pub fn a_sampled_figure_is_never_exact() {
    for cpus in EVERYWHERE {
        let outcome = run("bursts", cpus, |child| child.env("PERFSCOPE_SAMPLE", "100"));
        for (name, metric) in &outcome.scope("step").metrics {
            assert!(metric.low < metric.high, "{name} on {cpus:?}: {metric:?}");
        }
        assert_eq!(outcome.scope("step").calls, 200_000);
    }
}

pub fn a_rare_slow_call_is_in_the_total_and_the_max() {
    for (sampling, cpus) in
        ["auto", "4096"].into_iter().flat_map(|name| EVERYWHERE.map(|cpus| (name, cpus)))
    {
        let outcome = run("rare", cpus, |child| child.env("PERFSCOPE_SAMPLE", sampling));
        let (time, blocked) = (outcome.metric("step", "time"), outcome.metric("step", "blocked"));
        // The start of an untimed call is only known to within a tick.
        let least = RARE_CALL.as_nanos() as u64 * 3 / 4;
        assert!(time.max >= Some(least), "{sampling} on {cpus:?}: {:?}\n{outcome}", time.max);
        let all = least * u64::from(RARE_CALLS);
        assert!(time.total >= all && blocked.high >= all, "{sampling} on {cpus:?}\n{outcome}");
    }
}

pub fn waiting_for_a_cpu_is_not_blocking() {
    let outcome = run("burns", Cpus::OneWithRivals, |child| child);
    let [time, cpu, blocked] =
        ["time", "task-clock", "blocked"].map(|name| outcome.metric("outer", name).total);
    assert!(time - cpu > cpu / 4 && blocked < (time - cpu) / 4, "{blocked}\n{outcome}");
    assert!(outcome.tells("threads waited for a CPU"), "{outcome}");

    let outcome = run("rare", Cpus::All, |child| child);
    assert!(
        outcome.metric("outer", "blocked").high
            >= (RARE_CALL * RARE_CALLS).as_nanos() as u64 * 99 / 100
    );
}

pub fn scopes_that_call_each_other_at_random_take_little_memory() {
    let parser = run("parser", Cpus::All, |child| child);
    assert_eq!(parser.profile().whole_scopes().map(|scope| scope.calls).sum::<u64>(), 2_000_001);
    assert!(parser.printed("peak") < 20 * 1024, "{parser}");
}

pub fn every_call_is_timed_on_request_or_with_no_thread_of_ours() {
    for (variable, value) in [("PERFSCOPE_SAMPLE", " Time "), ("PERFSCOPE_SIGNALS", "0")] {
        let outcome = run("rare", Cpus::All, |child| child.env(variable, value));
        let time = outcome.metric("step", "time");
        assert_eq!((time.samples, time.low), (outcome.scope("step").calls, time.high), "{outcome}");
    }
}
