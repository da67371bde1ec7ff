//! Guards that end out of order, never, or by a panic.

use std::panic::{catch_unwind, resume_unwind};

use perfscope::{perfscope, scope};
use perfscope_tests::{Child, Named, Outcome, argument, named};

use crate::allocations::allocate;

pub fn scenarios() -> Vec<Named> {
    named![out_of_order, forgotten, forgotten_at_the_top, unwinding, phases, pair_of_guards]
}

pub fn tests() -> Vec<Named> {
    named![
        a_guard_that_outlives_its_parent_ends_no_later_scope,
        a_forgotten_guard_ends_with_its_parent,
        guards_forgotten_without_end_are_folded,
        unwinding_ends_each_scope,
        a_guard_that_has_been_running_is_no_next_phase,
        assigning_a_guard_ends_one_phase_and_begins_the_next,
    ]
}

/// Each path as `outer/inner`, with its calls.
fn paths(outcome: &Outcome) -> Vec<(String, u64)> {
    let mut paths: Vec<(String, u64)> = Vec::new();
    for node in &outcome.profile().tree {
        let above = node.parent.map_or(String::new(), |parent| format!("{}/", paths[parent].0));
        paths.push((above + &node.name, node.calls));
    }
    paths.sort();
    paths
}

#[track_caller]
fn assert_paths<const N: usize>(outcome: &Outcome, expected: [(&str, u64); N]) {
    assert_eq!(paths(outcome), expected.map(|(path, calls)| (path.to_owned(), calls)));
}

fn out_of_order() {
    for _ in 0..1000 {
        let outer = scope!("outer");
        let inner = scope!("inner");
        allocate(1);
        drop(outer);
        // These two take the places of the first two on the stack.
        let _next = scope!("next");
        let _last = scope!("last");
        drop(inner);
        allocate(1);
    }
}

fn a_guard_that_outlives_its_parent_ends_no_later_scope() {
    let outcome = Child::scenario("out_of_order").profiled().run().succeeded();
    let expected = ["next", "next/last", "outer", "outer/inner"].map(|path| (path, 1000));
    assert_paths(&outcome, expected);
    for (name, cut_short) in [("outer", 0), ("inner", 1000), ("next", 0), ("last", 0)] {
        let scope = outcome.scope(name);
        assert_eq!((scope.cut_short, scope.total("allocs")), (cut_short, Some(1000)), "{name}");
    }
}

#[perfscope(name = "forgets")]
fn forgets() {
    std::mem::forget(scope!("forgotten"));
}

fn forgotten() {
    (0..1000).for_each(|_| forgets());
    drop(scope!("after"));
}

fn a_forgotten_guard_ends_with_its_parent() {
    let outcome = Child::scenario("forgotten").profiled().run().succeeded();
    assert_paths(&outcome, [("after", 1), ("forgets", 1000), ("forgets/forgotten", 1000)]);
    assert_eq!((outcome.scope("forgotten").cut_short, outcome.scope("forgotten").open), (1000, 0));
}

const ENDLESS: u64 = 3_000_000;

fn forgotten_at_the_top() {
    (0..ENDLESS).for_each(|_| std::mem::forget(scope!("forgotten")));
    drop(scope!("after"));
}

fn guards_forgotten_without_end_are_folded() {
    let outcome = Child::scenario("forgotten_at_the_top").profiled().run().succeeded();
    assert_eq!((outcome.scope("forgotten").calls, outcome.scope("after").calls), (ENDLESS, 1));
    assert!(outcome.profile().tree.len() < 10, "{outcome}");
    assert!(!outcome.profile().notes.is_empty(), "the depth limit is stated\n{outcome}");
}

#[perfscope(name = "fails")]
fn fails() {
    let _scope = scope!("within");
    resume_unwind(Box::new(()));
}

fn unwinding() {
    let _scope = scope!("catches");
    assert!(catch_unwind(fails).is_err());
    drop(scope!("after"));
}

fn unwinding_ends_each_scope() {
    let outcome = Child::scenario("unwinding").profiled().run().succeeded();
    let expected = ["catches", "catches/after", "catches/fails", "catches/fails/within"];
    assert_paths(&outcome, expected.map(|path| (path, 1)));
    assert!(outcome.profile().scopes.iter().all(|scope| scope.open + scope.cut_short == 0));
}

const SOLVING: std::time::Duration = std::time::Duration::from_millis(30);

#[perfscope(name = "rounds")]
fn phases() {
    for round in 0..argument(0) {
        let mut _phase = scope!("parse");
        allocate(1);
        _phase = scope!("solve", items = 5);
        allocate(2);
        drop(scope!("inside"));
        if round == 0 {
            std::thread::sleep(SOLVING);
        }
        for _ in 0..2 {
            _phase = scope!("write");
            _phase.add_items(1);
            allocate(3);
        }
    }
}

fn assigning_a_guard_ends_one_phase_and_begins_the_next() {
    for (rounds, sampling) in [(1, "auto"), (1000, "all"), (1000, "time"), (300_000, "auto")] {
        let child = Child::scenario("phases").arg(rounds).env("PERFSCOPE_SAMPLE", sampling);
        let outcome = child.profiled().run().succeeded();
        let calls =
            [("parse", rounds), ("solve", rounds), ("solve/inside", rounds), ("write", 2 * rounds)];
        let below = calls.map(|(path, calls)| (format!("rounds/{path}"), calls));
        assert_eq!(paths(&outcome)[1..], below, "{outcome}");
        for (name, items, bytes) in [("parse", 0, 1), ("solve", 5, 2), ("write", 2, 6)] {
            let scope = outcome.scope(name);
            let found = (scope.items, scope.total("alloc-bytes"), scope.cut_short + scope.open);
            assert_eq!(found, (items * rounds, Some(bytes * rounds), 0), "{name}");
        }
        assert!(
            outcome.metric("solve", "time").total >= SOLVING.as_nanos() as u64 * 99 / 100,
            "{outcome}"
        );
    }
}

/// A tuple drops its first field first.
fn pair_of_guards() {
    let _both = (scope!("outer"), scope!("inner"));
    std::thread::sleep(SOLVING);
}

fn a_guard_that_has_been_running_is_no_next_phase() {
    let outcome = Child::scenario("pair_of_guards").profiled().run().succeeded();
    assert_paths(&outcome, [("outer", 1), ("outer/inner", 1)]);
    assert_eq!(outcome.scope("inner").cut_short, 1);
}
