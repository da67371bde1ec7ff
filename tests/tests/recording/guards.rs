//! Guards that end out of order, never, or by a panic.

use std::panic::{catch_unwind, resume_unwind};

use perfscope::{perfscope, scope};
use perfscope_tests::{Child, Named, Outcome, named};

use crate::allocations::allocate;

pub fn scenarios() -> Vec<Named> {
    named![out_of_order, forgotten, forgotten_at_the_top, unwinding]
}

pub fn tests() -> Vec<Named> {
    named![
        a_guard_that_outlives_its_parent_ends_no_later_scope,
        a_forgotten_guard_ends_with_its_parent,
        guards_forgotten_without_end_are_folded,
        unwinding_ends_each_scope,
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
