//! `allocs` and `alloc-bytes` are exact, however counters are sampled, and leave ours out.

use std::hint::black_box;

use perfscope::perfscope;
use perfscope_tests::{Child, Named, Outcome, named};

pub fn scenarios() -> Vec<Named> {
    named![known_allocations]
}

pub fn tests() -> Vec<Named> {
    named![
        allocations_are_exact_by_default,
        allocations_are_exact_when_every_call_is_read,
        allocations_are_exact_without_counters,
        allocations_are_exact_when_calls_are_sampled,
    ]
}

const CALLS: u64 = 100_000;

pub fn allocate(bytes: usize) {
    black_box(Vec::<u8>::with_capacity(bytes));
}

/// One call in a hundred makes a second allocation, which a sample would miss or overweight.
#[perfscope]
fn leaf(index: u64) {
    allocate(24);
    if index.is_multiple_of(100) {
        allocate(1000);
    }
}

#[perfscope]
fn clean() {
    black_box(());
}

/// Its children are first seen within it, which is when we allocate for them.
#[perfscope]
fn parent() {
    allocate(7);
    for index in 0..CALLS {
        leaf(index);
        clean();
    }
}

fn known_allocations() {
    let other = std::thread::spawn(|| (0..CALLS).for_each(|_| allocate(64)));
    parent();
    other.join().unwrap();
}

fn exact_with(variable: &str, value: &str) -> Outcome {
    let child = Child::scenario("known_allocations").profiled();
    let outcome = child.env(variable, value).run().succeeded();
    let (allocs, bytes) = (CALLS + CALLS / 100, CALLS * 24 + CALLS / 100 * 1000);
    for (scope, name, total, own) in [
        ("leaf", "allocs", allocs, allocs),
        ("leaf", "alloc-bytes", bytes, bytes),
        ("clean", "allocs", 0, 0),
        ("parent", "allocs", allocs + 1, 1),
        ("parent", "alloc-bytes", bytes + 7, 7),
    ] {
        let got = outcome.metric(scope, name);
        let got = (got.total, got.own, got.low, got.high);
        assert_eq!(got, (total, own, total, total), "{name} of {scope}\n{outcome}");
    }
    outcome
}

fn allocations_are_exact_by_default() {
    let outcome = exact_with("PERFSCOPE_TABLE", "all");
    let row: String = outcome.stderr.lines().filter(|line| line.starts_with("leaf")).collect();
    assert!(row.contains(" 1.01 ") && row.contains(" 34 B"), "{outcome}");
}

fn allocations_are_exact_when_every_call_is_read() {
    let outcome = exact_with("PERFSCOPE_SAMPLE", "all");
    let allocs = outcome.metric("leaf", "allocs");
    assert_eq!((allocs.min, allocs.p50, allocs.max), (Some(1), Some(1), Some(2)));
}

fn allocations_are_exact_without_counters() {
    exact_with("PERFSCOPE_EVENTS", "none");
}

fn allocations_are_exact_when_calls_are_sampled() {
    exact_with("PERFSCOPE_SAMPLE", "64");
}
