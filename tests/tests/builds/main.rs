//! What only a build of its own can show: editions, lints, compile errors, features and runners.
//! The programs are in `fixtures/`.

mod editions;
mod package;
mod variants;

use std::process::{Command, ExitCode};

use perfscope_tests::{Suite, named};

/// Compilers word their errors differently, so the expected ones are for this version.
const RUSTC_OF_EXPECTED_ERRORS: &str = "rustc 1.95.";

fn misuse_gets_one_error_at_the_right_token() {
    trybuild::TestCases::new().compile_fail("fixtures/misuse/*.rs");
}

/// Whether the command runs and prints `expected`.
fn prints(program: &str, arguments: &[&str], expected: &str) -> Result<(), String> {
    match Command::new(program).args(arguments).output() {
        Ok(output) if String::from_utf8_lossy(&output.stdout).contains(expected) => Ok(()),
        _ => Err(format!("needs {expected}")),
    }
}

fn main() -> ExitCode {
    let cargo_has = |tool| move || prints(package::CARGO, &[tool, "--version"], tool);
    Suite::new([])
        .tests_needing(|| Ok(()), editions::behaviour_tests())
        .tests(variants::tests())
        .tests_needing(cargo_has("clippy"), editions::lint_tests())
        .tests_needing(cargo_has("nextest"), variants::nextest_tests())
        .tests_needing(
            || prints("rustc", &["--version"], RUSTC_OF_EXPECTED_ERRORS),
            named![misuse_gets_one_error_at_the_right_token],
        )
        // Cargo lets one build at a time into the shared target folder.
        .one_at_a_time()
        .run()
}
