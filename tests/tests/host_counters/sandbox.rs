//! What is left where a sandbox forbids `perf_event_open`.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::time::Duration;

use perfscope_tests::profile::Status;
use perfscope_tests::{Child, Outcome, assert_within};

use crate::pages::FreshPages;
use crate::seccomp;
use crate::work::burn;

const CALLS: u32 = 4;
const PAGES: usize = 250;
const BURN: Duration = Duration::from_millis(25);

pub fn work_of_each_kind() {
    let mut pages = FreshPages::new();
    for _ in 0..CALLS {
        let scope = perfscope::scope!("touch");
        pages.touch(PAGES);
        drop(scope);
        let _scope = perfscope::scope!("burn");
        burn(BURN);
    }
}

pub fn open_a_counter() {
    drop(perf_event::Builder::new(perf_event::events::Software::PAGE_FAULTS).build());
}

fn sandboxed(scenario: &str, action: u32) -> Child {
    Child::scenario(scenario).ordinary_user().limit(libc::RLIMIT_CORE, 0).configure(|command| {
        // SAFETY: the closure only makes system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(move || seccomp::on_perf_event_open(action)) };
    })
}

#[track_caller]
fn assert_calls_time_and_cpu_time(outcome: &Outcome) {
    assert_eq!(outcome.scope("burn").calls, u64::from(CALLS));
    let burnt = (BURN * CALLS).as_nanos() as u64;
    assert_within(outcome.metric("burn", "task-clock").total, burnt, 0.10, outcome);
    assert!(outcome.metric("burn", "time").total >= burnt / 10 * 9, "{outcome}");
}

pub fn a_refusal_names_seccomp_and_leaves_the_rest_working() {
    let refuse = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;
    let outcome = sandboxed("sandbox::work_of_each_kind", refuse).profiled().run().succeeded();
    assert_calls_time_and_cpu_time(&outcome);
    let faults = outcome.metric("touch", "page-faults").total;
    assert_eq!(faults, u64::from(CALLS) * PAGES as u64, "{outcome}");
    assert_eq!(outcome.event("cycles").status, Status::Unavailable, "{outcome}");
    assert!(!outcome.scope("burn").metrics.contains_key("cycles"), "{outcome}");

    // Without a PMU the filter is not why `cycles` fails, so this takes an event of any kernel.
    let child = sandboxed("sandbox::work_of_each_kind", refuse).profiled();
    let outcome = child.env("PERFSCOPE_EVENTS", "alignment-faults").run().succeeded();
    let event = outcome.event("alignment-faults");
    assert_eq!(event.status, Status::Unavailable, "{outcome}");
    assert!(event.reason.as_ref().unwrap().contains("seccomp"), "{event:?}");
    assert!(outcome.stderr.contains("seccomp"), "{outcome}");
}

pub fn events_none_survives_a_filter_that_kills() {
    let kill = libc::SECCOMP_RET_KILL_PROCESS;
    let control = sandboxed("sandbox::open_a_counter", kill).run();
    assert_eq!(control.status.signal(), Some(libc::SIGSYS), "the filter is idle\n{control}");

    let child = sandboxed("sandbox::work_of_each_kind", kill).env("PERFSCOPE_EVENTS", "none");
    assert_calls_time_and_cpu_time(&child.profiled().run().succeeded());
}
