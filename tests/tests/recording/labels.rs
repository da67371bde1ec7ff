//! Labels, notes, the slowest calls, and the bytes that a scope kept.

use std::fmt;
use std::hint::black_box;
use std::pin::Pin;
use std::time::Duration;

use perfscope::{perfscope, scope};
use perfscope_tests::{Child, Named, named};

use crate::allocations::allocate;

pub fn scenarios() -> Vec<Named> {
    named![many_labels, awkward_texts, some_slow_calls, some_slow_futures, frees]
}

pub fn tests() -> Vec<Named> {
    named![
        each_label_has_a_row_and_the_rest_fold_into_one,
        labels_and_notes_are_cut_and_stay_text,
        the_slowest_calls_have_their_time_thread_and_note,
        futures_are_ranked_by_latency,
        kept_bytes_are_those_allocated_less_those_freed,
    ]
}

/// Formatting it allocates, and fails the test if recording is off.
struct Route(u32);

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        assert!(std::env::var_os("PERFSCOPE").is_some());
        f.write_str(&format!("/user/{}", self.0))
    }
}

#[perfscope(name = "handle", label = route, items = 2)]
fn handle(route: Route) -> Route {
    allocate(8);
    route
}

fn many_labels() {
    let _all = scope!("all");
    (0..3).flat_map(|_| 0..10_000).for_each(|user| _ = handle(Route(user)));
}

fn each_label_has_a_row_and_the_rest_fold_into_one() {
    Child::scenario("many_labels").run().succeeded();
    let outcome = Child::scenario("many_labels").profiled().run().succeeded();
    let calls = |name| outcome.profile().scope(name).map(|scope| (scope.calls, scope.items));
    let rows = ["handle", "handle [/user/99]", "handle [/user/100]", "handle [(other labels)]"];
    assert_eq!(
        rows.map(calls),
        [Some((30_000, 60_000)), Some((3, 6)), None, Some((29_700, 59_400))]
    );
    assert_eq!(outcome.profile().scopes.len(), 103);
    assert_eq!(outcome.metric("all", "allocs").total, 30_000);
}

const AWKWARD: [&str; 5] =
    ["a::b<c::D>", "<img src=x>\x1b[2J", "two\nlines]", "", "f::{{closure}}"];

fn awkward_texts() {
    let huge = "é".repeat(1 << 19);
    for text in AWKWARD.into_iter().chain([&*huge]) {
        let _scope = scope!("request", note = *text, label = text);
    }
}

fn labels_and_notes_are_cut_and_stay_text() {
    let outcome =
        Child::scenario("awkward_texts").profiled().env("PERFSCOPE_TABLE", "all").run().succeeded();
    assert!(
        outcome.stderr.contains("  a::b<c::D> ") && outcome.stderr.contains("  (empty) "),
        "{outcome}"
    );
    let cut = "é".repeat(58) + "…";
    for text in AWKWARD.into_iter().chain([&*cut]) {
        let row = outcome.profile().scope(&format!("request [{text}]")).unwrap();
        assert_eq!(row.slowest[0].note.as_deref(), Some(text));
    }
    assert!(
        !outcome.stderr.contains('\x1b') && outcome.stderr.contains(r"two\nlines]"),
        "{outcome}"
    );
}

const SLOW_MS: u64 = 300;

#[perfscope(name = "step", note = id)]
fn step(id: u64) {
    if id % 100_000 == 77_777 {
        std::thread::sleep(Duration::from_millis(SLOW_MS * (1 + id / 100_000)));
    }
}

fn some_slow_calls() {
    step(277_777);
    perfscope::reset();
    let worker =
        std::thread::Builder::new().name("worker".into()).spawn(|| (0..200_000).for_each(step));
    worker.unwrap().join().unwrap();
}

/// The scope is hot, so ticks must find its slow calls among those that are only counted.
fn the_slowest_calls_have_their_time_thread_and_note() {
    let outcome = Child::scenario("some_slow_calls")
        .profiled()
        .env("PERFSCOPE_TABLE", "all")
        .run()
        .succeeded();
    let slowest = &outcome.scope("step").slowest;
    assert!(
        slowest.len() == 5 && slowest.is_sorted_by(|a, b| a.time_ns >= b.time_ns),
        "{slowest:?}"
    );
    assert!(slowest.iter().all(|call| call.thread == "worker"), "{slowest:?}");
    let [first, second] = ["77777", "177777"]
        .map(|id| slowest.iter().find(|call| call.note.as_deref() == Some(id)).expect(id));
    let slow_ns = SLOW_MS * 1_000_000;
    assert!(first.time_ns > slow_ns * 9 / 10 && second.time_ns > slow_ns * 19 / 10, "{slowest:?}");
    assert!(second.start_ns > first.start_ns + slow_ns * 9 / 10, "{slowest:?}");
    assert!(second.start_ns + second.time_ns <= outcome.profile().run.elapsed_ns, "{slowest:?}");
    assert!(outcome.tells("The slowest call of step took"), "{outcome}");
}

#[perfscope(name = "fetch", label = route, note = format_args!("{route} after {millis} ms"))]
async fn fetch(route: String, millis: u64) {
    tokio::time::sleep(Duration::from_millis(millis)).await;
    drop(route);
}

/// Only the attribute uses its parameter, which is a pattern.
#[perfscope(name = "patterned", label = route, note = id)]
async fn patterned((route, id): (&str, u8)) {}

#[perfscope(name = "boxed", note = id)]
fn boxed(id: u8) -> Pin<Box<dyn Future<Output = ()> + Send>> {
    black_box(id);
    Box::pin(tokio::task::yield_now())
}

fn some_slow_futures() {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_time()
        .build()
        .unwrap();
    let tasks = [("/a", 1), ("/b", SLOW_MS)]
        .map(|(route, millis)| runtime.spawn(fetch(route.into(), millis)));
    tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
    runtime.block_on(patterned(("/c", 7)));
    let _caller = scope!("caller");
    for id in 0..100 {
        let (mut future, context) =
            (boxed(id), &mut std::task::Context::from_waker(std::task::Waker::noop()));
        while id % 2 == 0 && future.as_mut().poll(context).is_pending() {}
    }
}

fn futures_are_ranked_by_latency() {
    let outcome = Child::scenario("some_slow_futures").profiled().run().succeeded();
    let slowest = &outcome.profile().scope("fetch [/b]").unwrap().slowest[0];
    assert_eq!(slowest.note.as_deref(), Some("/b after 300 ms"));
    assert!(
        slowest.time_ns >= SLOW_MS * 1_000_000 && outcome.scope("fetch").slowest.contains(slowest)
    );
    assert_eq!(
        outcome.profile().scope("patterned [/c]").unwrap().slowest[0].note.as_deref(),
        Some("7")
    );
    // What we allocate for a note or a second box is in neither count.
    let caller = outcome.scope("caller");
    assert_eq!(caller.total("alloc-bytes"), caller.total("freed-bytes"));
    assert!(outcome.scope("boxed").slowest.iter().all(|call| call.note.is_some()));
}

#[perfscope(name = "make")]
fn make() -> Vec<u8> {
    let mut bytes = black_box(Vec::with_capacity(1000));
    bytes.reserve_exact(3 << 20);
    black_box(bytes)
}

fn frees() {
    let _caller = scope!("caller");
    drop(make());
    std::mem::forget(make());
    black_box(vec![1_u8; 50 << 20]);
}

fn kept_bytes_are_those_allocated_less_those_freed() {
    let outcome = Child::scenario("frees").profiled().run().succeeded();
    let sums = |scope, name| [outcome.metric(scope, name).total, outcome.metric(scope, name).own];
    assert_eq!(sums("make", "freed-bytes"), [2000; 2]);
    assert_eq!(sums("make", "kept-bytes"), [6 << 20; 2]);
    assert_eq!(sums("caller", "kept-bytes"), [3 << 20, 0]);
    let peak = outcome.profile().run.peak_rss_bytes.unwrap();
    assert!((50 << 20..80 << 20).contains(&peak), "{outcome}");
}
