//! Our own instructions are subtracted, from a leaf and from its parent.

use std::hint::black_box;

use perfscope::perfscope;
use perfscope_tests::argument;

use crate::setup::Setup;
use perfscope_tests::spin;

const LEAF_INSTRUCTIONS: u64 = 200;
const LEAF_CALLS: u64 = 20_000;
const ALLOWED_ERROR: f64 = 4.0;

#[perfscope]
#[inline(never)]
fn leaf(turns: u64) {
    spin(turns);
}

#[inline(never)]
fn bare_leaf(turns: u64) {
    spin(turns);
}

/// One loop for both parents, so that they differ in nothing but the annotation on their children.
#[inline(never)]
fn call_repeatedly(child: fn(u64), children: u64) {
    (0..children).for_each(|_| child(LEAF_INSTRUCTIONS / 2));
}

#[perfscope]
#[inline(never)]
fn parent(children: u64) {
    call_repeatedly(black_box(leaf), children);
}

#[perfscope]
#[inline(never)]
fn parent_of_bare_leaves(children: u64) {
    call_repeatedly(black_box(bare_leaf), children);
}

/// For up to one timer tick after the turn of each second, reading the clock takes about 9 more
/// instructions. That is nothing to a real program, but can be a third of a run as short as this.
fn wait_out_the_turn_of_a_second() {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    let until_clear_ms = (1_020 - now.tv_nsec as u64 / 1_000_000) % 1_000;
    if until_clear_ms < 200 {
        std::thread::sleep(std::time::Duration::from_millis(until_clear_ms));
    }
}

pub fn parents_and_leaves() {
    let children = argument(0);
    wait_out_the_turn_of_a_second();
    (0..LEAF_CALLS / children).for_each(|_| parent(children));
    (0..LEAF_CALLS / children).for_each(|_| parent_of_bare_leaves(children));
}

fn check(setup: Setup, sampling: &str) {
    // A slow parent is read on every call. One with few children is sampled like them.
    for children in [1000, 10] {
        let child = setup.child("compensation::parents_and_leaves").arg(children);
        let child = child.env("PERFSCOPE_EVENTS", "cycles,instructions");
        let outcome = setup.profile(child.env("PERFSCOPE_SAMPLE", sampling));
        let instructions = |scope| outcome.metric(scope, "instructions");
        let per_leaf = |count: u64| count as f64 / LEAF_CALLS as f64;
        let assert_close = |what: &str, got: f64, truth: f64| {
            let message = format!("{what}, {children} to a parent: {got:.2}, not {truth:.2}");
            assert!((got - truth).abs() <= ALLOWED_ERROR, "{message}\n{outcome}");
        };

        assert_eq!(outcome.scope("leaf").calls, LEAF_CALLS);
        let is_sampled = instructions("leaf").samples < LEAF_CALLS;
        assert_eq!(is_sampled, sampling != "all", "{outcome}");

        let (leaf, parent) = (instructions("leaf"), instructions("parent"));
        let in_leaf = LEAF_INSTRUCTIONS as f64;
        let with_call = per_leaf(instructions("parent_of_bare_leaves").total);
        assert_close("the leaf's mean", per_leaf(leaf.total), in_leaf);
        assert_close("the leaf's median", leaf.p50.unwrap() as f64, in_leaf);
        assert_close("the parent's self for each leaf", per_leaf(parent.own), with_call - in_leaf);
    }
}

pub fn holds_within_the_budget(setup: Setup) {
    check(setup, "auto");
}

pub fn holds_when_every_call_is_read(setup: Setup) {
    check(setup, "all");
}

pub fn holds_when_one_call_in_16_is_read(setup: Setup) {
    check(setup, "16");
}
