//! The `tracing` layer.

use std::time::Duration;

use perfscope::perfscope;
use perfscope_tests::{Child, Named, Outcome, named};
use tracing::{Instrument, Level, debug_span, field, info_span};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

use crate::allocations::allocate;

pub fn scenarios() -> Vec<Named> {
    named![spans_of_every_kind, hot_spans, unusual_entries]
}

pub fn tests() -> Vec<Named> {
    named![
        spans_mix_with_annotations_and_keep_their_parents_across_threads,
        an_async_span_is_measured_poll_by_poll,
        fields_serve_as_label_and_note,
        a_span_may_be_entered_twice_left_early_or_hidden,
        a_hot_span_is_counted_exactly_and_keeps_its_slow_call,
    ]
}

/// Takes every span, so that only our own filter hides one from us.
struct OtherLayer;

impl<S: tracing::Subscriber> tracing_subscriber::Layer<S> for OtherLayer {}

fn install() {
    let ours = perfscope::layer()
        .label("route")
        .note("id")
        .with_filter(LevelFilter::from_level(Level::INFO));
    tracing_subscriber::registry().with(OtherLayer).with(ours).init();
}

#[perfscope(name = "annotated")]
fn annotated(work: impl FnOnce()) {
    work();
}

fn spans_of_every_kind() {
    install();
    let outer = info_span!("outer");
    let (explicit, hidden) =
        (info_span!(parent: &outer, "explicit"), debug_span!(parent: &outer, "hidden"));
    let through_hidden = info_span!(parent: &hidden, "through hidden");
    let contextual = outer.in_scope(|| {
        annotated(|| info_span!("inner").in_scope(|| allocate(1000)));
        info_span!(parent: None, "detached").in_scope(|| ());
        hidden.in_scope(|| info_span!("contextual"))
    });
    let elsewhere = move || {
        annotated(|| {
            [explicit, through_hidden, contextual]
                .iter()
                .for_each(|span| span.in_scope(|| allocate(100)))
        })
    };
    std::thread::spawn(elsewhere).join().unwrap();

    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_time()
        .build()
        .unwrap();
    let tasks = [("/a", 1), ("/b", 2), ("/a", 3)].map(|(route, id)| {
        let span = info_span!("request", route = field::Empty, id = field::Empty);
        span.record("route", route);
        let request = async move {
            tokio::time::sleep(Duration::from_millis(100)).await;
            tracing::Span::current().record("id", id);
        };
        runtime.spawn(request.instrument(span))
    });
    tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
}

fn recorded() -> Outcome {
    Child::scenario("spans_of_every_kind").profiled().run().succeeded()
}

fn spans_mix_with_annotations_and_keep_their_parents_across_threads() {
    let outcome = recorded();
    let paths = [
        "annotated",
        "detached",
        "outer",
        "outer > annotated",
        "outer > annotated > inner",
        "outer > contextual",
        "outer > explicit",
        "outer > through hidden",
        "request [/a]",
        "request [/b]",
    ];
    assert_eq!(outcome.call_paths(), paths);
    let inner = outcome.scope("inner");
    assert_eq!((inner.calls, inner.futures, inner.total("alloc-bytes")), (1, None, Some(1000)));
    assert_eq!(outcome.scope("explicit").total("alloc-bytes"), Some(100));
    assert!(outcome.scope("outer").total("alloc-bytes").unwrap() >= 1300, "{outcome}");
    assert_eq!(Child::scenario("spans_of_every_kind").run().succeeded().stderr, "");
}

fn an_async_span_is_measured_poll_by_poll() {
    let outcome = recorded();
    let request = outcome.scope("request");
    assert_eq!((request.calls, request.open), (3, 0));
    assert!(request.futures.unwrap().polls >= 6, "{outcome}");
    assert!(request.metrics["latency"].min.unwrap() >= 100_000_000, "{outcome}");
    assert!(request.total("task-clock").unwrap() < 50_000_000, "{outcome}");
}

fn fields_serve_as_label_and_note() {
    let outcome = recorded();
    let notes = |name| {
        let calls = outcome.profile().scope(name).unwrap().slowest.iter();
        let mut notes: Vec<_> = calls.map(|call| call.note.clone().unwrap()).collect();
        notes.sort();
        notes.join(" ")
    };
    assert_eq!(["request [/a]", "request [/b]", "request"].map(notes), ["1 3", "2", "1 2 3"]);
}

fn unusual_entries() {
    install();
    let twice = info_span!("twice");
    twice.in_scope(|| {
        twice.in_scope(|| twice.in_scope(|| std::thread::sleep(Duration::from_millis(100))))
    });

    let first = info_span!("first").entered();
    let second = info_span!("second").entered();
    drop(first);
    allocate(700);
    drop(second);

    let hidden = info_span!("visible").in_scope(|| debug_span!("hidden"));
    std::thread::spawn(move || hidden.in_scope(|| info_span!("child").in_scope(|| ())))
        .join()
        .unwrap();
}

fn a_span_may_be_entered_twice_left_early_or_hidden() {
    let outcome = Child::scenario("unusual_entries").profiled().run().succeeded();
    assert_eq!(
        outcome.call_paths(),
        ["first", "first > second", "twice", "visible", "visible > child"]
    );
    let (twice, second) = (outcome.scope("twice"), outcome.scope("second"));
    assert_eq!((twice.calls, twice.futures), (1, None));
    assert!(
        (100_000_000..=outcome.profile().run.elapsed_ns).contains(&twice.total("time").unwrap())
    );
    assert_eq!((second.calls, second.cut_short, second.total("alloc-bytes")), (1, 0, Some(700)));
}

fn hot_spans() {
    install();
    for id in 0..300_000 {
        let _span = info_span!("hot", id).entered();
        allocate(16);
        if id == 250_000 {
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}

fn a_hot_span_is_counted_exactly_and_keeps_its_slow_call() {
    let outcome = Child::scenario("hot_spans").profiled().run().succeeded();
    let hot = outcome.scope("hot");
    assert_eq!((hot.calls, hot.open, hot.futures), (300_000, 0, None));
    assert_eq!([hot.total("allocs"), hot.total("kept-bytes")], [Some(300_000), Some(0)]);
    assert!(
        hot.slowest.iter().any(|call| call.note.as_deref() == Some("250000")),
        "{:?}",
        hot.slowest
    );
    assert!(hot.total("time").unwrap() >= 190_000_000, "{outcome}");
}
