//! The `service` example, run as a user runs it.

#[path = "../service.rs"]
mod example;

use std::process::ExitCode;

use example::{RENDER, REQUESTS, ROUTES, SLOW_QUERY, SLOW_REQUEST, UPLOAD_BYTES};
use perfscope_tests::{Child, Suite, assert_within, named};

fn service() {
    example::main().unwrap();
}

fn spans_alone_give_the_routes_the_slow_request_and_the_leak() {
    let outcome = Child::scenario("service").profiled().run().succeeded();
    assert_eq!(outcome.stdout, format!("{REQUESTS} requests served\n"));
    let (profile, each) = (outcome.profile(), (REQUESTS / ROUTES.len()) as u64);
    let row = |route: &str| profile.scope(&format!("request [{route}]")).unwrap();
    assert_eq!(ROUTES.map(|route| row(route).calls), [each; 3]);

    // `render` runs on tokio's blocking threads, and the waits are in no CPU time.
    let rendering = RENDER.as_nanos() as u64 * each;
    assert_within(outcome.metric("render", "task-clock").total, rendering, 0.15, &outcome);
    assert!(row("/report").total("task-clock").unwrap() >= rendering, "{outcome}");
    assert!(row("/search").total("task-clock").unwrap() < rendering / 2, "{outcome}");

    let planted =
        row("/search").slowest.iter().find(|call| call.note == Some(SLOW_REQUEST.to_string()));
    assert!(planted.unwrap().time_ns >= SLOW_QUERY.as_nanos() as u64, "{outcome}");

    let leaked = row("/upload").metrics["kept-bytes"].own;
    assert_within(leaked, each * UPLOAD_BYTES as u64, 0.001, &outcome);
    assert!(outcome.tells("request [/upload] allocated 32.0 MB more than it freed"), "{outcome}");
}

fn main() -> ExitCode {
    Suite::new(named![service])
        .tests(named![spans_alone_give_the_routes_the_slow_request_and_the_leak])
        .run()
}
