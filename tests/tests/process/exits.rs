//! One report on every way out, with the program's own status.

use std::sync::mpsc;
use std::{process, thread};

use perfscope::{perfscope, scope};
use perfscope_tests::{Child, Named, Outcome, named};

use crate::host::{self, assert_one_report, work};

pub fn scenarios() -> Vec<Named> {
    named![
        returns,
        exits_in_scope,
        exits_from_thread,
        panics,
        survives_a_panic,
        leaves_threads_running,
        starts_on_an_ended_thread,
        works_in_atexit,
        looks_at_itself,
    ]
}

pub fn tests() -> Vec<Named> {
    named![
        returning_from_main_reports_once,
        exit_reports_open_scopes_and_keeps_its_status,
        exit_from_another_thread_reports_every_threads_open_scopes,
        a_panic_reports_once_and_keeps_its_message,
        a_caught_panic_does_not_end_the_profile,
        busy_threads_do_not_hold_up_the_exit,
        the_first_thread_to_record_may_end_early,
        scopes_may_run_in_exit_handlers,
        nothing_is_installed_unless_the_environment_asks,
    ]
}

fn ended(scenario: &str, code: i32) -> Outcome {
    let outcome = Child::scenario(scenario).profiled().run();
    assert_eq!(outcome.status.code(), Some(code), "{outcome}");
    assert_eq!(host::summaries(&outcome), 1, "{outcome}");
    outcome
}

fn returns() {
    work();
    println!("done");
}

fn returning_from_main_reports_once() {
    let outcome = ended("returns", 0);
    assert_one_report(&outcome, "exit");
    assert_eq!((&*outcome.stdout, outcome.scope("work").calls), ("done\n", 1));
}

#[perfscope]
fn exits_in_scope() {
    work();
    std::hint::black_box(vec![0_u8; 100]);
    process::exit(3);
}

fn exit_reports_open_scopes_and_keeps_its_status() {
    let outcome = ended("exits_in_scope", 3);
    let open = outcome.scope("exits_in_scope");
    assert_eq!((open.calls, open.open, open.total("alloc-bytes")), (1, 1, Some(100)));
    assert!(open.total("time").unwrap() > 0 && outcome.scope("work").open == 0, "{outcome}");
    assert!(outcome.tells("exits_in_scope (open)"), "{outcome}");
}

#[perfscope]
fn exits_from_thread() {
    thread::spawn(|| {
        let _scope = scope!("exiting");
        process::exit(4);
    });
    host::wait_for_ever();
}

fn exit_from_another_thread_reports_every_threads_open_scopes() {
    let outcome = ended("exits_from_thread", 4);
    for name in ["exits_from_thread", "exiting"] {
        assert_eq!((outcome.scope(name).calls, outcome.scope(name).open), (1, 1), "{name}");
    }
}

#[perfscope]
fn panics() {
    panic!("on purpose");
}

fn a_panic_reports_once_and_keeps_its_message() {
    let outcome = ended("panics", 101);
    assert_eq!(
        (outcome.scope("panics").calls, outcome.stderr.matches("on purpose").count()),
        (1, 1)
    );
}

fn survives_a_panic() {
    work();
    assert!(thread::spawn(panics).join().is_err());
    work();
}

fn a_caught_panic_does_not_end_the_profile() {
    let outcome = ended("survives_a_panic", 0);
    assert_one_report(&outcome, "exit");
    assert_eq!(outcome.scope("work").calls, 2);
}

fn leaves_threads_running() {
    let (start, started) = mpsc::channel();
    for _ in 0..4 {
        let start = start.clone();
        thread::spawn(move || {
            let _scope = scope!("busy");
            (0..1000).for_each(|_| work());
            start.send(()).unwrap();
            loop {
                work();
            }
        });
    }
    started.iter().take(4).for_each(drop);
}

fn busy_threads_do_not_hold_up_the_exit() {
    let outcome = ended("leaves_threads_running", 0);
    assert_eq!(outcome.scope("busy").open, 4);
    assert!(outcome.scope("work").calls >= 4000, "{outcome}");
}

fn starts_on_an_ended_thread() {
    thread::spawn(work).join().unwrap();
}

fn the_first_thread_to_record_may_end_early() {
    assert_eq!(ended("starts_on_an_ended_thread", 0).scope("work").calls, 1);
}

/// Handlers run last first, so the two fall on either side of our report.
fn works_in_atexit() {
    extern "C" fn handler() {
        work();
        println!("handler ran");
    }
    for _ in 0..2 {
        // SAFETY: the handler is a plain function, valid until the process ends.
        assert_eq!(unsafe { libc::atexit(handler) }, 0);
        work();
    }
}

fn scopes_may_run_in_exit_handlers() {
    let outcome = ended("works_in_atexit", 0);
    assert_eq!(outcome.stdout, "handler ran\n".repeat(2));
    assert!((2..=4).contains(&outcome.scope("work").calls), "{outcome}");
}

fn looks_at_itself() {
    let footprint =
        || ["Threads", "SigCgt", "SigIgn", "SigBlk"].map(|f| host::status("/proc/self", f));
    let (before, descriptors) = (footprint(), host::descriptors());
    work();
    drop(scope!("counted", items = 1));
    assert_eq!((footprint(), host::descriptors()), (before.clone(), descriptors));
    // These open counters, and nothing more.
    perfscope::measure(work);
    perfscope::set_enabled(true);
    work();
    assert_eq!(footprint(), before);
}

fn nothing_is_installed_unless_the_environment_asks() {
    let child = Child::scenario("looks_at_itself").env("PERFSCOPE_OUT", "never-made");
    let outcome = child.env("PERFSCOPE_INTERVAL", "1s").run().succeeded();
    assert!(
        outcome.stderr.is_empty() && !outcome.folder().join("never-made").exists(),
        "{outcome}"
    );
}
