//! What particular machines do: hybrid CPUs, cloud VMs, the NMI watchdog and suspend. Each test names
//! the machines of `tools/x86-pmu-vm` that show it.

use std::fs::{self, File};
use std::sync::Barrier;
use std::time::Instant;

use perfscope::{perfscope, scope};
use perfscope_tests::profile::{Status, top_down};
use perfscope_tests::{Child, Named, Outcome, argument, assert_within, named, spin};

use crate::setup;

const CALLS: u64 = 200;
const INSTRUCTIONS: u64 = 200;

pub fn scenarios() -> Vec<Named> {
    named![changes_cpu, many_threads, suspends, misses_caches]
}

/// With the machines that it needs.
pub fn tests() -> Vec<(&'static [&'static str], Vec<Named>)> {
    vec![
        (&["alder-lake"], named![counts_are_the_same_on_either_core_type]),
        (&["no-e-cores"], named![a_core_type_with_no_cpus_is_left_out]),
        (&["cloud-spr"], named![nearer_caches_stand_in_for_withheld_events]),
        (&["dead-vm"], named![faults_stand_in_for_a_pmu_that_counts_nothing]),
        (
            &["zen4", "skylake", "icelake-x", "cloud-spr"],
            named![top_down_adds_up_and_needs_no_turns],
        ),
        (&["zen4", "skylake"], named![each_preset_fits_beside_the_watchdog]),
        (
            &["zen4"],
            named![many_threads_take_no_descriptor_from_the_program, a_suspend_changes_no_figure],
        ),
    ]
}

fn recorded(child: Child) -> Outcome {
    setup::set_paranoid(2);
    child.profiled().ordinary_user().run().succeeded()
}

fn move_to(cpu: usize) {
    // SAFETY: all zeros is an empty set, and the call reads no more than its size.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(cpu, &mut set);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0);
    }
}

macro_rules! short_scopes {
    ($($name:ident)*) => {$(
        #[perfscope]
        #[inline(never)]
        fn $name() {
            spin(INSTRUCTIONS / 2);
        }
    )*};
}
short_scopes!(before_the_move after_the_move);

#[perfscope]
#[inline(never)]
fn moves(to: usize) {
    move_to(to);
}

#[perfscope]
#[inline(never)]
fn stays(on: usize) {
    move_to(on);
}

fn changes_cpu() {
    let (first, second): (usize, usize) = (argument(0), argument(1));
    move_to(first);
    (0..CALLS).for_each(|_| before_the_move());
    move_to(second);
    (0..CALLS).for_each(|_| after_the_move());
    for cpu in [first, second].repeat(10) {
        moves(cpu);
        stays(cpu);
    }
}

#[track_caller]
fn mean_call(outcome: &Outcome, scope: &str) -> f64 {
    outcome.metric(scope, "instructions").total as f64 / outcome.scope(scope).calls as f64
}

/// The median, because a core type or a migration would change every call. On a busy host, the
/// emulator with two CPUs also gives a stray call some hundred instructions more.
#[track_caller]
fn median_call(outcome: &Outcome, scope: &str) -> f64 {
    outcome.metric(scope, "instructions").p50.unwrap() as f64
}

#[track_caller]
fn assert_short_scopes_are_right(outcome: &Outcome) {
    for scope in ["before_the_move", "after_the_move"] {
        assert!(
            (median_call(outcome, scope) - INSTRUCTIONS as f64).abs() <= 4.0,
            "{scope}\n{outcome}"
        );
    }
}

fn counts_are_the_same_on_either_core_type() {
    for first in [0, 1] {
        let child = Child::scenario("changes_cpu").arg(first).arg(1 - first);
        let outcome = recorded(child.env("PERFSCOPE_SAMPLE", "all"));
        assert_short_scopes_are_right(&outcome);
        let of_migration = median_call(&outcome, "moves") - median_call(&outcome, "stays");
        assert!(of_migration.abs() <= 4.0, "{outcome}");
        let event = outcome.event("instructions");
        assert_eq!((event.status, event.by_pmu.len()), (Status::Counted, 2), "{outcome}");
    }
}

fn a_core_type_with_no_cpus_is_left_out() {
    let outcome = recorded(Child::scenario("changes_cpu").arg(0).arg(0));
    assert_short_scopes_are_right(&outcome);
    assert!(
        outcome.profile().events.iter().all(|event| event.status == Status::Counted),
        "{outcome}"
    );
    assert_eq!(outcome.profile().machine.core_pmus.len(), 1);
}

/// Twice over a megabyte, which only the first-level cache cannot hold.
fn misses_caches() {
    let memory = vec![1_u8; 1 << 20];
    let walk = || memory.iter().step_by(64).for_each(|byte| _ = std::hint::black_box(*byte));
    walk();
    let _scope = scope!("walk");
    walk();
    spin(100_000);
}

fn with_events(events: &str) -> Outcome {
    recorded(Child::scenario("misses_caches").env("PERFSCOPE_EVENTS", events))
}

#[track_caller]
fn ratio(outcome: &Outcome, name: &str) -> Option<f64> {
    outcome.profile().ratios.iter().find(|ratio| ratio.name == name)?.of(outcome.scope("walk"))
}

#[track_caller]
fn assert_unavailable(outcome: &Outcome, event: &str, cause: &str) {
    let reason = outcome.event(event).reason.as_deref().unwrap_or_default();
    assert!(
        reason.contains(cause) && outcome.scope("walk").total(event).is_none(),
        "{event}\n{outcome}"
    );
}

fn nearer_caches_stand_in_for_withheld_events() {
    let outcome = with_events("default");
    assert_unavailable(&outcome, "cache-misses", "hypervisor");
    assert_within(outcome.metric("walk", "l1d-misses").total, 1 << 14, 0.01, &outcome);

    let outcome = with_events("@cache");
    ["l3-hits", "from-memory"]
        .iter()
        .for_each(|event| assert_unavailable(&outcome, event, "hypervisor"));
    assert!(
        ratio(&outcome, "L2-miss-rate").is_some() && ratio(&outcome, "L3-miss-rate").is_none(),
        "{outcome}"
    );
}

fn faults_stand_in_for_a_pmu_that_counts_nothing() {
    for events in ["cycles,instructions,cache-misses", "branch-misses"] {
        let outcome = with_events(events);
        events.split(',').for_each(|event| assert_unavailable(&outcome, event, "hypervisor"));
        assert_eq!(outcome.event("page-faults").status, Status::Counted, "{outcome}");
    }
}

fn top_down_adds_up_and_needs_no_turns() {
    let outcome = with_events("@stalls");
    assert!(
        outcome.profile().events.iter().all(|event| event.status == Status::Counted),
        "{outcome}"
    );
    let shares = top_down::SHARES
        .map(|name| ratio(&outcome, name).unwrap_or_else(|| panic!("{name}\n{outcome}")));
    assert!((shares.iter().sum::<f64>() - 100.0).abs() < 0.1, "{shares:?}\n{outcome}");
    // The emulator gives the backend 80 slots for each miss.
    assert!(shares[3] > 50.0 && shares.iter().all(|&share| share > 0.0), "{shares:?}");
    assert!(top_down::SHARES.iter().all(|name| outcome.stderr.contains(name)), "{outcome}");
}

fn each_preset_fits_beside_the_watchdog() {
    assert_eq!(fs::read_to_string("/proc/sys/kernel/nmi_watchdog").unwrap(), "1\n");
    for preset in ["@cache", "@branch", "@tlb", "@stalls"] {
        let outcome = with_events(preset);
        let groups: Vec<_> =
            outcome.profile().events.iter().filter_map(|event| event.group).collect();
        assert!(groups.len() >= 3 && groups.iter().all(|&group| group == 0), "{preset}\n{outcome}");
    }
}

const THREADS: u64 = 192;

fn many_threads() {
    let barrier = Barrier::new(THREADS as usize + 1);
    std::thread::scope(|threads| {
        for _ in 0..THREADS {
            threads.spawn(|| {
                (0..20).for_each(|_| before_the_move());
                barrier.wait();
                barrier.wait();
            });
        }
        barrier.wait();
        let files: Vec<_> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
        println!("opened={}", files.len());
        barrier.wait();
    });
}

fn many_threads_take_no_descriptor_from_the_program() {
    // The guest has the kernel's own limits: 1,024, and a hard one of 4,096.
    let unrecorded = Child::scenario("many_threads").ordinary_user().run().succeeded();
    let outcome = recorded(Child::scenario("many_threads"));
    assert!(unrecorded.printed("opened") < 1024);
    assert_eq!(outcome.printed("opened"), unrecorded.printed("opened"));
    assert_eq!(outcome.profile().run.threads_with_counters, THREADS, "{outcome}");
    assert!(
        (mean_call(&outcome, "before_the_move") - INSTRUCTIONS as f64).abs() <= 4.0,
        "{outcome}"
    );
}

fn suspends() {
    let measured = |name: &str, work: &dyn Fn()| {
        let start = Instant::now();
        work();
        println!("{name}={}", start.elapsed().as_nanos());
    };
    drop(scope!("start"));
    measured("before", &|| {
        let _scope = scope!("before");
        spin(20_000_000);
    });
    measured("across", &|| {
        let _scope = scope!("across");
        fs::write("/sys/class/rtc/rtc0/wakealarm", "+6").unwrap();
        fs::write("/sys/power/state", "mem").unwrap();
    });
}

/// std's clock stands still during a suspend.
fn a_suspend_changes_no_figure() {
    let outcome = Child::scenario("suspends").profiled().run().succeeded();
    for scope in ["before", "across"] {
        assert_within(outcome.metric(scope, "time").total, outcome.printed(scope), 0.05, &outcome);
    }
}
