//! The `service` example, run as a user runs it.

#[path = "../service.rs"]
mod example;

use std::process::ExitCode;

use example::{DATABASE, PARSE, RENDER, REQUESTS};
use perfscope_tests::{Child, Suite, assert_within, named};

fn a_handler_is_charged_its_cpu_time_and_not_its_wait() {
    let outcome = Child::scenario("example::main").profiled().run().succeeded();
    assert_eq!(outcome.scope("handle_request").calls, u64::from(REQUESTS));

    let burnt = ((PARSE + RENDER) * REQUESTS).as_nanos() as u64;
    assert_within(outcome.metric("handle_request", "task-clock").total, burnt, 0.10, &outcome);

    let latency = outcome.metric("handle_request", "latency");
    assert!(latency.min.unwrap() >= DATABASE.as_nanos() as u64, "{outcome}");
}

fn main() -> ExitCode {
    Suite::new(named![example::main])
        .tests(named![a_handler_is_charged_its_cpu_time_and_not_its_wait])
        .run()
}
