//! One scope around one loop.

use perfscope::perfscope;
use perfscope_tests::profile::Status;
use perfscope_tests::{Child, Outcome, argument, assert_within};

use crate::setup::{self, Setup};
use perfscope_tests::spin;

const MILLION: u64 = 1_000_000;

#[perfscope]
#[inline(never)]
fn known(instructions: u64) {
    spin(instructions / 2);
}

pub fn one_loop() {
    known(argument(0));
}

fn profile_loop(setup: Setup, instructions: u64) -> Outcome {
    setup.profile(setup.child("counting::one_loop").arg(instructions))
}

pub fn a_million_instructions_are_within_a_thousandth(setup: Setup) {
    let outcome = profile_loop(setup, MILLION);
    let event = outcome.event("instructions");
    assert_eq!((event.status, event.modifiers.as_str()), (Status::Counted, "u"), "{outcome}");
    assert_within(outcome.metric("known", "instructions").total, MILLION, 0.001, &outcome);
}

/// The whole process, with recording off. A hybrid CPU has a line for each core type.
fn perf_stat(instructions: u64) -> u64 {
    let perf = ["perf", "stat", "--no-scale", "-x", ",", "-e", "instructions:u", "--"];
    let child = Child::scenario_under(&perf, "counting::one_loop").arg(instructions);
    let outcome = child.run().succeeded();
    let lines = outcome.stderr.lines().filter(|line| line.contains("instructions"));
    lines.filter_map(|line| line.split(',').next()?.parse::<u64>().ok()).sum()
}

pub fn agrees_with_perf_stat(setup: Setup) {
    // The difference cancels the start of the process, which only perf sees.
    let lengths = [10 * MILLION, 90 * MILLION];
    let ours = lengths.map(|n| profile_loop(setup, n).metric("known", "instructions").total);
    let perfs = lengths.map(perf_stat);
    let context = format!("perfscope {ours:?}, perf {perfs:?}");
    assert_within(ours[1] - ours[0], perfs[1] - perfs[0], 0.001, context);
}

/// The emulator takes two cycles for each instruction, so swapped counters would give 2.
pub fn ipc_is_one_half(setup: Setup) {
    let outcome = profile_loop(setup, MILLION);
    let ipc = outcome.profile().ratios.iter().find(|ratio| ratio.name == "IPC").unwrap();
    let ipc = ipc.of(outcome.scope("known")).unwrap();
    assert!((ipc - 0.5).abs() < 0.001, "IPC is {ipc}\n{outcome}");
    let rows = outcome.stderr.lines().filter(|line| line.contains("known"));
    assert!(rows.flat_map(str::split_whitespace).any(|cell| cell == "0.50"), "{outcome}");
}

pub fn a_missing_event_fails_alone(setup: Setup) {
    let outcome = profile_loop(setup, MILLION);
    let event = outcome.event("cache-misses");
    assert_eq!(event.status, Status::Unavailable, "{outcome}");
    assert!(event.reason.as_ref().unwrap().contains("CPU"), "{event:?}");
    assert!(!outcome.scope("known").metrics.contains_key("cache-misses"), "{outcome}");
    assert!(outcome.stderr.contains("cache-misses"), "{outcome}");
    assert_eq!(outcome.event("cycles").status, Status::Counted, "{outcome}");
}

/// Debian's default, at which an ordinary user may open nothing.
pub fn paranoid_3_is_named_with_a_fix() {
    setup::set_paranoid(3);
    let child = Child::scenario("counting::one_loop").arg(50 * MILLION).ordinary_user();
    let outcome = child.profiled().run().succeeded();

    let event = outcome.event("instructions");
    assert_eq!(event.status, Status::Unavailable, "{outcome}");
    let reason = event.reason.as_ref().unwrap();
    assert!(reason.contains("perf_event_paranoid is 3"), "{reason}");
    assert!(reason.contains("perf_event_paranoid=2"), "{reason}");
    assert!(outcome.stderr.contains("perf_event_paranoid"), "{outcome}");

    assert!(!outcome.scope("known").metrics.contains_key("instructions"), "{outcome}");
    assert!(outcome.scope("known").metrics.contains_key("page-faults"), "{outcome}");
    // The emulator's clock runs at 2 ns for each instruction.
    assert_within(outcome.metric("known", "task-clock").total, 100 * MILLION, 0.10, &outcome);
}

pub fn one_loop_under_measure() {
    let ((), cost) = perfscope::measure(|| spin(MILLION / 2));
    println!("instructions={}", cost.get("instructions").unwrap());
}

pub fn measure_counts_with_recording_off(setup: Setup) {
    let outcome = setup.child("counting::one_loop_under_measure").run().succeeded();
    assert_within(outcome.printed("instructions"), MILLION, 0.001, &outcome);
    assert_eq!(outcome.stderr, "");
}
