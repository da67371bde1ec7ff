//! The host program never notices: exits, signals, forks, threads, limits and broken outputs.

mod descriptors;
mod exits;
mod forks;
mod host;
mod intervals;
mod one_path;
mod outputs;
mod privilege;
mod reentry;
mod signals;
mod terminal;
mod threads;

use std::process::ExitCode;

use perfscope_tests::Suite;

#[global_allocator]
static ALLOCATOR: perfscope::Alloc<reentry::Annotated> = perfscope::Alloc::new(reentry::Annotated);

fn main() -> ExitCode {
    let scenarios = [
        descriptors::scenarios(),
        one_path::scenarios(),
        exits::scenarios(),
        forks::scenarios(),
        intervals::scenarios(),
        outputs::scenarios(),
        reentry::scenarios(),
        signals::scenarios(),
        terminal::scenarios(),
        threads::scenarios(),
    ];
    Suite::new(scenarios.concat())
        .tests(descriptors::tests())
        .tests(one_path::tests())
        .tests(exits::tests())
        .tests(forks::tests())
        .tests(intervals::tests())
        .tests(outputs::tests())
        .tests(reentry::tests())
        .tests(signals::tests())
        .tests(terminal::tests())
        .tests(threads::tests())
        .tests_needing(signals::pid_namespaces, signals::pid_1_tests())
        .tests_needing(privilege::can_grant, privilege::tests())
        .run()
}
