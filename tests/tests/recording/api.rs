//! `set_enabled`, `snapshot`, `reset`, `measure`, `items` and `by`.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Barrier, mpsc};
use std::thread;

use perfscope::{perfscope, scope};
use perfscope_tests::profile::Data;
use perfscope_tests::{Child, Named, named};

use crate::allocations::allocate;

pub fn scenarios() -> Vec<Named> {
    named![
        switched_on_and_off,
        switched_within_scopes,
        warm_up,
        snapshots_under_load,
        resets_under_load,
        measured,
        counted_items,
        by_closure,
        equal_names,
    ]
}

pub fn tests() -> Vec<Named> {
    named![
        set_enabled_records_for_snapshots_and_prints_nothing,
        switching_within_a_scope_corrupts_nothing,
        reset_forgets_every_threads_calls,
        a_reset_beside_running_threads_keeps_just_the_later_calls,
        snapshots_never_lose_calls_while_threads_run,
        measure_works_while_off_and_prints_nothing,
        items_are_evaluated_once_and_only_while_recording,
        by_gives_a_row_for_each_calling_function,
        equal_names_merge_and_stay_text,
    ]
}

pub fn snapshot() -> Data {
    serde_json::from_value(serde_json::to_value(perfscope::snapshot()).unwrap()).unwrap()
}

fn calls(name: &str) -> u64 {
    snapshot().scope(name).map_or(0, |scope| scope.calls)
}

#[perfscope(name = "work")]
fn work() {}

fn switched_on_and_off() {
    work();
    println!("before={}", calls("work"));
    perfscope::set_enabled(true);
    (0..3).for_each(|_| work());
    perfscope::set_enabled(false);
    work();
    println!("after={}", calls("work"));
}

fn set_enabled_records_for_snapshots_and_prints_nothing() {
    let child = Child::scenario("switched_on_and_off").profiled();
    let outcome = child.env("PERFSCOPE", "").run().succeeded();
    assert_eq!((outcome.printed("before"), outcome.printed("after")), (0, 3));
    assert!(outcome.stderr.is_empty() && outcome.profiles.is_empty(), "{outcome}");
}

fn switched_within_scopes() {
    {
        let _scope = scope!("begun on");
        perfscope::set_enabled(false);
        work();
    }
    {
        let _scope = scope!("begun off");
        perfscope::set_enabled(true);
        work();
    }
    work();
}

fn switching_within_a_scope_corrupts_nothing() {
    let outcome = Child::scenario("switched_within_scopes").profiled().run().succeeded();
    let profile = outcome.profile();
    assert_eq!((outcome.scope("begun on").calls, outcome.scope("begun on").open), (1, 0));
    assert_eq!((outcome.scope("work").calls, profile.scope("begun off")), (2, None));
    assert!(profile.tree.iter().all(|node| node.parent.is_none()), "{:?}", profile.tree);
}

fn warm_up() {
    let _around = scope!("around");
    allocate(8);
    thread::spawn(work).join().unwrap();
    let barrier = Barrier::new(2);
    thread::scope(|threads| {
        threads.spawn(|| {
            (0..100).for_each(|_| work());
            barrier.wait();
            barrier.wait();
            work();
        });
        drop(scope!("only warm-up"));
        barrier.wait();
        perfscope::reset();
        println!("at once={}", calls("work"));
        barrier.wait();
    });
    work();
}

fn reset_forgets_every_threads_calls() {
    let outcome = Child::scenario("warm_up").profiled().run().succeeded();
    assert_eq!((outcome.printed("at once"), outcome.scope("work").calls), (0, 2));
    assert_eq!(outcome.metric("work", "time").samples, 2);
    assert_eq!(outcome.profile().scope("only warm-up"), None);
    // A scope that was open across the reset keeps nothing from before it.
    assert_eq!(outcome.scope("around").calls, 1, "{outcome}");
    let around = outcome.metric("around", "time").total;
    assert!((1..=outcome.profile().run.elapsed_ns).contains(&around), "{outcome}");
}

/// Prints how many resets were followed by a count outside what the threads can have done since.
fn resets_under_load() {
    let (stop, begun, ended) = (AtomicBool::new(false), AtomicU64::new(0), AtomicU64::new(0));
    let mut wrong = 0;
    thread::scope(|threads| {
        for _ in 0..2 {
            threads.spawn(|| {
                while !stop.load(Relaxed) {
                    begun.fetch_add(1, SeqCst);
                    work();
                    ended.fetch_add(1, SeqCst);
                }
            });
        }
        for _ in 0..200 {
            let ended_before = ended.load(SeqCst);
            perfscope::reset();
            let begun_before = begun.load(SeqCst);
            while ended.load(SeqCst) < begun_before + 1_000 {
                thread::yield_now();
            }
            let least = ended.load(SeqCst) - begun_before;
            let found = calls("work");
            wrong += u64::from(!(least..=begun.load(SeqCst) - ended_before).contains(&found));
        }
        stop.store(true, Relaxed);
    });
    println!("wrong={wrong}");
}

fn a_reset_beside_running_threads_keeps_just_the_later_calls() {
    let outcome = Child::scenario("resets_under_load").profiled().run().succeeded();
    assert_eq!(outcome.printed("wrong"), 0, "{outcome}");
}

fn snapshots_under_load() {
    let (stop, made) = (AtomicBool::new(false), AtomicU64::new(0));
    let (start, started) = mpsc::channel();
    let mut in_order = true;
    thread::scope(|threads| {
        for _ in 0..2 {
            threads.spawn(|| {
                start.send(()).unwrap();
                while !stop.load(Relaxed) {
                    work();
                    made.fetch_add(1, Release);
                }
            });
        }
        started.iter().take(2).for_each(drop);
        let mut last = 0;
        for _ in 0..100 {
            let at_least = made.load(Acquire).max(last);
            last = calls("work");
            in_order &= last >= at_least;
        }
        stop.store(true, Relaxed);
    });
    println!("in order={}\nmade={}", u8::from(in_order), made.load(Relaxed));
}

fn snapshots_never_lose_calls_while_threads_run() {
    let outcome = Child::scenario("snapshots_under_load").profiled().run().succeeded();
    assert_eq!(outcome.printed("in order"), 1);
    assert_eq!(outcome.scope("work").calls, outcome.printed("made"));
}

fn measured() {
    let ((value, inner), outer) = perfscope::measure(|| {
        allocate(10);
        perfscope::measure(|| {
            (0..2).for_each(|_| allocate(100));
            work();
            7
        })
    });
    assert_eq!(value, 7);
    assert_eq!((inner.get("allocs"), inner.get("alloc-bytes")), (Some(2), Some(200)));
    assert_eq!(outer.get("allocs"), Some(3));
    assert!(outer.get("time").unwrap() >= inner.get("time").unwrap());
    assert!(inner.get("task-clock").is_some() && inner.get("page-faults").is_some());
    assert_eq!(inner.get("no such metric"), None);
    let panicking = || perfscope::measure(|| std::panic::resume_unwind(Box::new(())));
    assert!(std::panic::catch_unwind(panicking).is_err());
    assert_eq!(perfscope::measure(|| allocate(1)).1.get("allocs"), Some(1));
}

fn measure_works_while_off_and_prints_nothing() {
    for events in ["", "none"] {
        let outcome = Child::scenario("measured").env("PERFSCOPE_EVENTS", events).run().succeeded();
        assert_eq!(outcome.stderr, "");
    }
    let outcome = Child::scenario("measured").profiled().run().succeeded();
    assert_eq!(outcome.profile().scopes.len(), 1, "`measure` makes no row\n{outcome}");
}

static EVALUATED: AtomicU64 = AtomicU64::new(0);

/// Its allocation must stay outside the scope.
fn evaluate(count: usize) -> usize {
    EVALUATED.fetch_add(1, Relaxed);
    allocate(1);
    count
}

#[perfscope(items = evaluate(rows.len()))]
fn consume(rows: Vec<u8>) {
    drop(rows);
}

fn counted_items() {
    consume(vec![0; 5]);
    consume(vec![0; 6]);
    #[allow(unused_mut)]
    let mut guard = scope!("later", items = evaluate(1));
    guard.add_items(2);
    println!("evaluated={}", EVALUATED.load(Relaxed));
}

fn items_are_evaluated_once_and_only_while_recording() {
    assert_eq!(Child::scenario("counted_items").run().succeeded().printed("evaluated"), 0);
    let outcome = Child::scenario("counted_items").profiled().run().succeeded();
    assert_eq!(outcome.printed("evaluated"), 3);
    assert_eq!((outcome.scope("consume").items, outcome.scope("later").items), (11, 3));
    assert_eq!(outcome.metric("consume", "allocs").total, 0);
}

#[perfscope(name = "enforce", by = F)]
fn enforce<F: FnOnce()>(gadget: F) {
    gadget();
}

fn xor<T>(_: T) {
    enforce(|| allocate(1));
    enforce(|| ());
}

fn by_closure() {
    xor(1_u8);
    xor("generic arguments do not split a row");
    enforce(|| allocate(1));
}

fn by_gives_a_row_for_each_calling_function() {
    let outcome = Child::scenario("by_closure").profiled().run().succeeded();
    let row = |name: &str| {
        let scope = outcome.profile().scope(name).unwrap_or_else(|| panic!("{name}\n{outcome}"));
        (scope.calls, scope.total("allocs"), scope.part_of.as_deref())
    };
    assert_eq!(row("enforce"), (5, Some(3), None));
    assert_eq!(row("enforce [recording::api::xor]"), (4, Some(2), Some("enforce")));
    assert_eq!(row("enforce [recording::api::by_closure]"), (1, Some(1), Some("enforce")));
    assert!(outcome.stderr.contains("\n  xor "), "{outcome}");
}

const HOSTILE: &str = "\x1b[2J\"\n";

fn equal_names() {
    work();
    drop(scope!("work"));
    drop(scope!("\x1b[2J\"\n"));
}

fn equal_names_merge_and_stay_text() {
    let outcome = Child::scenario("equal_names").profiled().run().succeeded();
    assert_eq!((outcome.scope("work").calls, outcome.scope(HOSTILE).calls), (2, 1));
    assert!(!outcome.stderr.contains('\x1b'), "{:?}", outcome.stderr);
}
