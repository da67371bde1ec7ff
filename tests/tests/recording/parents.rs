//! Work that is entered under a parent counts toward it, and toward nothing else.

use std::sync::Barrier;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use perfscope::{Parent, perfscope, scope};
use perfscope_tests::{Child, Named, Outcome, argument, assert_within, named, spin};
use rayon::prelude::*;

use crate::allocations::allocate;

pub fn scenarios() -> Vec<Named> {
    named![
        two_functions_on_one_pool,
        host_does_anothers_work,
        work_outlives_its_parent,
        no_parent,
        closures_of_every_kind
    ]
}

pub fn tests() -> Vec<Named> {
    named![
        stolen_work_goes_to_the_function_that_asked_for_it,
        a_host_is_not_charged_and_keeps_its_elapsed_time,
        a_parent_may_end_before_its_work_and_its_futures,
        the_report_points_to_work_that_has_no_parent,
        parallel_changes_no_closures_meaning,
    ]
}

fn thread_cpu_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn burn(ns: u64) {
    let start = thread_cpu_ns();
    while thread_cpu_ns() - start < ns {
        spin(2_000);
    }
}

const ROUNDS: u64 = 20;
const JOBS: u64 = 50;
const JOB_NS: u64 = 200_000;

#[perfscope(name = "job")]
fn job() {
    allocate(100);
    burn(JOB_NS / 2);
}

/// Half of each unit of work is in the closure itself, and half in a scope within it.
macro_rules! parallel_function {
    ($function:ident, $name:literal, $units:literal) => {
        #[perfscope(parallel, name = $name)]
        fn $function() {
            (0..JOBS / 5).into_par_iter().for_each(|_| {
                (0..5 * $units).into_par_iter().for_each(|_| {
                    allocate(10);
                    burn(JOB_NS / 2);
                    job();
                });
            });
        }
    };
}
parallel_function!(light, "light", 1);
parallel_function!(heavy, "heavy", 3);

#[perfscope(parallel, name = "both")]
fn both() {
    rayon::join(|| (0..ROUNDS).for_each(|_| light()), || (0..ROUNDS).for_each(|_| heavy()));
}

fn two_functions_on_one_pool() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    // Each worker makes its first allocations for stealing here, outside all scopes.
    pool.install(|| (0..1000).into_par_iter().for_each(|_| burn(20_000)));
    pool.install(both);
}

fn stolen_work_goes_to_the_function_that_asked_for_it() {
    // By default few calls are read, and a busy machine's waits then blur the CPU times: see
    // docs/accuracy.md. The allocations are exact in every mode.
    for (sampling, blur) in [("auto", 0.4), ("all", 0.0), ("7", 0.0)] {
        let child = Child::scenario("two_functions_on_one_pool").profiled();
        let outcome = child.env("PERFSCOPE_SAMPLE", sampling).run().succeeded();
        let paths =
            ["both", "both > heavy", "both > heavy > job", "both > light", "both > light > job"];
        assert_eq!(outcome.call_paths(), paths, "{outcome}");
        // A sampled CPU time may also be off by the range that it states, which is 0 with `all`.
        for (name, units) in
            [("light", ROUNDS * JOBS), ("heavy", 3 * ROUNDS * JOBS), ("both", 4 * ROUNDS * JOBS)]
        {
            let scope = outcome.scope(name);
            let allocated = ["allocs", "alloc-bytes"].map(|metric| scope.total(metric).unwrap());
            assert_eq!(allocated, [2 * units, 110 * units], "{name}\n{outcome}");
            let cpu = scope.total("task-clock").unwrap();
            let tolerance = 0.1 + blur / 2.0 + outcome.stated_cpu_error(name);
            assert_within(cpu, units * JOB_NS, tolerance, &outcome);
            assert!(scope.total("time").unwrap() <= outcome.profile().run.elapsed_ns, "{outcome}");
            assert!(scope.parallel, "{name}");
        }
        assert_eq!(
            (outcome.scope("light").calls, outcome.scope("job").calls),
            (ROUNDS, 4 * ROUNDS * JOBS)
        );
        assert_within(
            outcome.metric("heavy", "task-clock").own,
            3 * ROUNDS * JOBS * JOB_NS / 2,
            0.15 + blur + outcome.stated_cpu_error("heavy"),
            &outcome,
        );
        assert!(
            outcome.stderr.contains("parallelism") && !outcome.tells("under no scope"),
            "{outcome}"
        );
    }
}

fn parent_that_has_ended() -> Parent {
    let _outer = scope!("outer");
    let _inner = scope!("inner");
    perfscope::current()
}

fn host_does_anothers_work() {
    let (nobody, parent) = (perfscope::current(), parent_that_has_ended());
    let _host = scope!("host");
    burn(20_000_000);
    for parent in [parent, nobody] {
        let _in = parent.enter();
        allocate(5);
        burn(40_000_000);
        job();
    }
}

fn a_host_is_not_charged_and_keeps_its_elapsed_time() {
    let outcome = Child::scenario("host_does_anothers_work").profiled().run().succeeded();
    assert_eq!(
        outcome.call_paths(),
        ["host", "job", "outer", "outer > inner", "outer > inner > job"]
    );
    let bytes =
        ["host", "outer", "inner"].map(|name| outcome.scope(name).total("alloc-bytes").unwrap());
    assert_eq!(bytes, [0, 105, 105]);
    assert_within(outcome.metric("host", "task-clock").total, 20_000_000, 0.05, &outcome);
    assert_within(outcome.metric("outer", "task-clock").total, 40_000_000, 0.05, &outcome);
    assert!(outcome.metric("host", "time").total >= 100_000_000, "{outcome}");
    // A call's own figures would hold the other's work, so there are none.
    assert_eq!(outcome.metric("host", "task-clock").max, None);
    assert_eq!([outcome.scope("host").parallel, outcome.scope("outer").parallel], [false, true]);
}

fn work_outlives_its_parent() {
    fn is_shareable<T: Copy + Send + Sync + 'static>(parent: T) -> T {
        parent
    }
    let parent = is_shareable(parent_that_has_ended());
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_time()
        .build()
        .unwrap();
    let task = runtime.spawn(parent.wrap(async {
        for _ in 0..3 {
            job();
            tokio::time::sleep(Duration::from_millis(30)).await;
        }
    }));
    runtime.block_on(task).unwrap();
}

fn a_parent_may_end_before_its_work_and_its_futures() {
    let outcome = Child::scenario("work_outlives_its_parent").profiled().run().succeeded();
    assert_eq!(outcome.call_paths(), ["outer", "outer > inner", "outer > inner > job"]);
    assert_eq!((outcome.scope("inner").calls, outcome.scope("job").calls), (1, 3));
    let cpu_ns = outcome.metric("inner", "task-clock").total;
    assert!((3 * JOB_NS / 2..30_000_000).contains(&cpu_ns), "{outcome}");
    assert_eq!(Child::scenario("work_outlives_its_parent").run().succeeded().stderr, "");
}

fn no_parent() {
    let _scope = scope!("waits");
    let parent = argument::<bool>(0).then(perfscope::current);
    let worker = std::thread::spawn(move || {
        let _in = parent.map(Parent::enter);
        burn(100_000_000);
    });
    worker.join().unwrap();
}

fn the_report_points_to_work_that_has_no_parent() {
    let says_so = |outcome: Outcome| outcome.tells("ran on other threads, under no scope");
    let run =
        |has_parent| Child::scenario("no_parent").arg(has_parent).profiled().run().succeeded();
    assert_eq!([false, true].map(run).map(says_so), [true, false]);
}

#[perfscope(parallel, name = "kinds")]
fn kinds(numbers: &[u64]) -> u64 {
    static SUM: AtomicU64 = AtomicU64::new(0);
    const fn twice(number: u64) -> u64 {
        2 * number
    }
    let owned = String::from("moved");
    std::thread::spawn(|| (job(), 0)).join().unwrap();
    std::thread::spawn(move || (job(), SUM.fetch_add(owned.len() as u64, Relaxed))).join().unwrap();
    let (barrier, mut count) = (Barrier::new(1), 0);
    std::thread::scope(|threads| {
        threads.spawn(|| -> Option<()> {
            barrier.wait();
            count += twice(*numbers.first()?);
            job();
            Some(())
        });
    });
    {
        let _phase = scope!("phase");
        for pointer in [&raw const count; 2] {
            // SAFETY: it points to a live variable.
            let read = |pointer: *const u64| unsafe { *pointer } * 2 + (job(), 0).1;
            assert_eq!(read(pointer), 40);
        }
    }
    let _never_polled = async move { Some(1).map(|one| if one > 0 { 1 } else { 2 } - 3) };
    let _never_called = async || std::future::ready(()).await;
    count + SUM.load(Relaxed)
}

fn closures_of_every_kind() {
    assert_eq!(kinds(&[10]), 25);
}

fn parallel_changes_no_closures_meaning() {
    Child::scenario("closures_of_every_kind").run().succeeded();
    let outcome = Child::scenario("closures_of_every_kind").profiled().run().succeeded();
    assert_eq!(
        outcome.call_paths(),
        ["kinds", "kinds > job", "kinds > phase", "kinds > phase > job"]
    );
    assert_eq!(outcome.scope("job").calls, 5);
}
