//! Time on the CPU, time off it, and the switches between them.

use std::time::Duration;

use perfscope::perfscope;
use perfscope_tests::profile::Status;
use perfscope_tests::{Child, assert_within};

use crate::work::{burn, compute};

const NAPS: u32 = 20;
const NAP: Duration = Duration::from_millis(10);
const BURN: Duration = Duration::from_millis(100);

fn switches() -> i64 {
    // SAFETY: `rusage` holds only integers.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: `usage` is valid for writing.
    assert_eq!(unsafe { libc::getrusage(libc::RUSAGE_THREAD, &mut usage) }, 0);
    usage.ru_nvcsw + usage.ru_nivcsw
}

#[perfscope]
fn napping() -> i64 {
    let start = switches();
    (0..NAPS).for_each(|_| std::thread::sleep(NAP));
    switches() - start
}

#[perfscope]
fn burning() {
    burn(BURN);
}

pub fn nap_and_burn() {
    burning();
    let start = switches();
    let inside = napping();
    println!("around={}\ninside={inside}", switches() - start);
}

/// perf's own event reads 0 for a user who may not count the kernel.
pub fn context_switches_are_right_for_an_ordinary_user() {
    let child = Child::scenario("scheduling::nap_and_burn").ordinary_user();
    let outcome = child.env("PERFSCOPE_EVENTS", "context-switches").profiled().run().succeeded();
    assert_eq!(outcome.event("context-switches").status, Status::Counted, "{outcome}");
    let counted = outcome.metric("napping", "context-switches").total;
    assert!(counted >= u64::from(NAPS), "{outcome}");
    let by_the_kernel = outcome.printed("inside")..=outcome.printed("around");
    assert!(by_the_kernel.contains(&counted), "counted {counted}\n{outcome}");
}

pub fn sleep_is_told_apart_from_cpu_time() {
    let outcome = Child::scenario("scheduling::nap_and_burn").profiled().run().succeeded();
    let slept = (NAP * NAPS).as_nanos() as u64;
    assert!(outcome.metric("napping", "time").total >= slept, "{outcome}");
    let [time, cpu] = ["time", "task-clock"].map(|name| outcome.metric("napping", name).total);
    assert!(10 * cpu < time, "{outcome}");
    let burnt = BURN.as_nanos() as u64;
    assert_within(outcome.metric("burning", "task-clock").total, burnt, 0.10, &outcome);
}

#[perfscope]
#[inline(never)]
fn short() {
    compute();
}

pub fn short_calls() {
    (0..200_000).for_each(|_| short());
}

/// Reading the CPU clock takes longer than these calls do.
pub fn cpu_time_of_short_calls_is_never_above_their_time() {
    for sampling in ["auto", "all", "64"] {
        let child = Child::scenario("scheduling::short_calls").env("PERFSCOPE_SAMPLE", sampling);
        let outcome = child.profiled().run().succeeded();
        let (cpu, time) = (outcome.metric("short", "task-clock"), outcome.metric("short", "time"));
        assert!(0 < cpu.total && cpu.total <= time.total, "{sampling}: {}\n{outcome}", cpu.total);
        assert!(cpu.own <= time.own, "{sampling}: self is {}\n{outcome}", cpu.own);
        assert!(cpu.p50 <= time.p50, "{sampling}: p50 is {:?}\n{outcome}", cpu.p50);
    }
}
