//! What is recorded: futures, guards, allocations, labels, parents, spans, the API and the settings.

mod allocations;
mod api;
mod futures;
mod guards;
mod labels;
mod parents;
mod returned;
mod settings;
mod spans;

use std::alloc::System;
use std::process::ExitCode;

use perfscope_tests::Suite;

#[global_allocator]
static ALLOCATOR: perfscope::Alloc<System> = perfscope::Alloc::new(System);

fn main() -> ExitCode {
    let scenarios = [
        allocations::scenarios(),
        api::scenarios(),
        futures::scenarios(),
        guards::scenarios(),
        labels::scenarios(),
        parents::scenarios(),
        spans::scenarios(),
        returned::scenarios(),
        settings::scenarios(),
    ];
    Suite::new(scenarios.concat())
        .tests(allocations::tests())
        .tests(api::tests())
        .tests(futures::tests())
        .tests(guards::tests())
        .tests(labels::tests())
        .tests(parents::tests())
        .tests(spans::tests())
        .tests(returned::tests())
        .tests(settings::tests())
        .run()
}
