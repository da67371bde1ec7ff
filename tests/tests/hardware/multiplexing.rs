//! More events than counters: a total is close to the truth and marked as scaled, or is absent.

use std::fs;
use std::time::Duration;

use perf_event::events::{Hardware, Raw};
use perf_event::{Builder, Counter};
use perfscope::perfscope;
use perfscope_tests::profile::{EventRecord, Status};
use perfscope_tests::{Child, Outcome, assert_within};

use crate::setup::{self, Setup};
use perfscope_tests::spin;

/// The code for retired instructions, on Arm and on both Intel and AMD.
const INSTRUCTIONS_CODE: u64 = if cfg!(target_arch = "aarch64") { 0x08 } else { 0xc0 };
/// The kernel rotates groups every few milliseconds, and each scope must last many rotations.
fn per_half() -> u64 {
    if setup::vm().is_ok() { 150_000_000 } else { 1_500_000_000 }
}

const SHORT_CALL: u64 = 10_000;
/// While a file of this name is in its folder, the child waits at half way.
const HOLD: &str = "hold";

#[perfscope]
#[inline(never)]
fn long() {
    spin(per_half() / 2);
}

#[perfscope]
#[inline(never)]
fn short() {
    spin(SHORT_CALL / 2);
}

pub fn long_and_short_calls() {
    let half = || {
        long();
        (0..per_half() / SHORT_CALL).for_each(|_| short());
    };
    half();
    println!("half way");
    while fs::exists(HOLD).unwrap() {
        std::thread::sleep(Duration::from_millis(1));
    }
    half();
}

/// Twelve names for the two events whose truth we know.
fn twelve_events() -> Vec<String> {
    let copies = (2..12).map(|n| format!("instructions/name=retired{n}/"));
    ["cycles".into(), "instructions".into()].into_iter().chain(copies).collect()
}

fn child(setup: Setup, events: &[String]) -> Child {
    let child = setup.child("multiplexing::long_and_short_calls");
    child.env("PERFSCOPE_EVENTS", events.join(","))
}

fn check_event(outcome: &Outcome, event: &EventRecord) {
    let name = event.name.as_str();
    if event.status == Status::Unavailable {
        assert!(event.reason.as_ref().is_some_and(|reason| !reason.is_empty()), "{event:?}");
        let mut scopes = outcome.profile().scopes.iter();
        assert!(scopes.all(|scope| !scope.metrics.contains_key(name)), "{name}\n{outcome}");
        return;
    }
    let coverage = event.coverage().unwrap();
    assert!(coverage > 0.99 || event.status == Status::Scaled, "{event:?}\n{outcome}");

    for (scope, per_call) in [("long", per_half()), ("short", SHORT_CALL)] {
        let metric = outcome.metric(scope, name);
        let context = format!("{name} in `{scope}`, min {:?}\n{outcome}", metric.min);
        // Only the Arm emulator's cycles are known: two for each instruction.
        let factor = match name {
            "cycles" if setup::arm_vm().is_ok() => 2,
            "cycles" => {
                assert!(metric.total > 0, "{context}");
                continue;
            }
            _ => 1,
        };
        // Ticks correct the cycles of short calls, and so add their own sampling error.
        let tolerance = 0.05 + if name == "cycles" { outcome.stated_cpu_error(scope) } else { 0.0 };
        assert_within(metric.total, factor * 2 * per_half(), tolerance, &context);
        // A call that was partly off the PMU must not pass for a cheap one.
        assert!(metric.min.is_none_or(|min| min >= factor * per_call / 100 * 95), "{context}");
    }
}

/// Checks each of the events, and returns what became of them.
fn statuses(outcome: &Outcome, events: &[String]) -> Vec<Status> {
    let status = |requested: &String| {
        let mut records = outcome.profile().events.iter();
        let Some(event) = records.find(|event| event.requested == *requested) else {
            panic!("the profile is silent on `{requested}`\n{outcome}")
        };
        check_event(outcome, event);
        event.status
    };
    events.iter().map(status).collect()
}

pub fn twelve_events_are_scaled_or_absent(setup: Setup) {
    let events = twelve_events();
    // With one group always off the PMU, either read path may be the faster.
    let outcome = child(setup, &events).profiled().run().succeeded();
    let statuses = statuses(&outcome, &events);
    assert!(!statuses.contains(&Status::Unavailable), "{statuses:?}\n{outcome}");
    // A few CPUs have counters enough.
    if setup::vm().is_ok() {
        assert!(statuses.contains(&Status::Scaled), "{statuses:?}\n{outcome}");
        assert!(outcome.stderr.contains("scaled"), "{outcome}");
    }
}

/// Counters that this process holds on every CPU, as a system-wide `perf stat` or, pinned, the NMI
/// watchdog does. Pinned ones that find no room stay idle.
fn rival(instruction_counters: usize, pinned: bool) -> Vec<Counter> {
    // SAFETY: `sysconf` has no preconditions.
    let cpus = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) } as usize;
    let open = |cpu, index| {
        let mut builder = match index {
            0 => Builder::new(Hardware::CPU_CYCLES),
            _ => Builder::new(Raw::new(INSTRUCTIONS_CODE)),
        };
        builder.any_pid().one_cpu(cpu).pinned(pinned).enabled(true).build().ok()
    };
    // These codes go to a hybrid CPU's P-cores, and do not open on the others.
    let each = (0..cpus).flat_map(|cpu| (0..=instruction_counters).map(move |n| open(cpu, n)));
    let counters: Vec<Counter> = each.flatten().collect();
    assert!(counters.len() > instruction_counters);
    counters
}

fn four_events() -> Vec<String> {
    twelve_events()[..4].to_vec()
}

fn beside_rival(setup: Setup, counters: usize, pinned: bool) -> (Vec<Status>, Outcome) {
    let events = four_events();
    let child = child(setup, &events);
    let _rival = rival(counters, pinned);
    let outcome = child.profiled().run().succeeded();
    (statuses(&outcome, &events), outcome)
}

pub fn beside_any_rival_each_event_is_right_or_absent(setup: Setup) {
    // The tests below run such rivals in the Arm VM.
    let rivals = if setup::vm().is_ok() { &[(3, true)][..] } else { &[(4, true), (6, true)] };
    for &(counters, pinned) in rivals {
        assert_eq!(beside_rival(setup, counters, pinned).1.scope("long").calls, 2);
    }
}

/// It has more events than any PMU has counters, as `perf stat -a -ddd` can.
pub fn a_rival_that_is_not_pinned_takes_no_counter(setup: Setup) {
    let (statuses, outcome) = beside_rival(setup, 12, false);
    assert!(statuses == [Status::Counted; 4], "{outcome}");
}

/// In the VM two counters are left, so a group of four would open and never run.
pub fn a_rival_pins_some_counters(setup: Setup) {
    let (statuses, outcome) = beside_rival(setup, 4, true);
    assert!(statuses.contains(&Status::Scaled), "{outcome}");
}

pub fn a_rival_pins_every_counter(setup: Setup) {
    let (statuses, outcome) = beside_rival(setup, 6, true);
    assert!(statuses == [Status::Unavailable; 4], "{outcome}");
    assert_eq!(outcome.scope("long").calls, 2);
}

/// The group fitted when it was opened, and then never runs again.
pub fn a_rival_arrives_half_way(setup: Setup) {
    let events = four_events();
    let child = child(setup, &events).profiled();
    let hold = child.folder().join(HOLD);
    fs::write(&hold, "").unwrap();
    let mut running = child.spawn();
    running.wait_for_stdout("half way");
    let _rival = rival(6, true);
    fs::remove_file(hold).unwrap();
    let outcome = running.wait().succeeded();
    let statuses = statuses(&outcome, &events);
    assert!(!statuses.contains(&Status::Counted), "{outcome}");
}
