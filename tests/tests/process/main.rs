//! The host program never notices: exits, signals, forks, threads, limits and broken outputs.

mod exits;
mod forks;
mod host;
mod intervals;
mod outputs;
mod privilege;
mod reentry;
mod signals;
mod threads;

use std::process::ExitCode;

use perfscope_tests::Suite;

#[global_allocator]
static ALLOCATOR: perfscope::Alloc<reentry::Annotated> = perfscope::Alloc::new(reentry::Annotated);

fn main() -> ExitCode {
    let scenarios = [
        exits::scenarios(),
        forks::scenarios(),
        intervals::scenarios(),
        outputs::scenarios(),
        reentry::scenarios(),
        signals::scenarios(),
        threads::scenarios(),
    ];
    Suite::new(scenarios.concat())
        .tests(exits::tests())
        .tests(forks::tests())
        .tests(intervals::tests())
        .tests(outputs::tests())
        .tests(reentry::tests())
        .tests(signals::tests())
        .tests(threads::tests())
        .tests_needing(signals::pid_namespaces, signals::pid_1_tests())
        .tests_needing(privilege::can_grant, privilege::tests())
        .run()
}
