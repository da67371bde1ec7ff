//! What only a build of its own can show: editions, lints, compile errors, features and runners.
//! The programs are in `fixtures/`.

mod editions;
// The command has no library, and the plugins' profiles must add up as it adds them.
#[path = "../../../perfscope-cli/src/saved/merge/mod.rs"]
mod merge;
mod package;
mod plugins;
mod variants;

use std::process::{Command, ExitCode};

use package::{Package, fixture};
use perfscope_tests::{Met, Need, Suite, named};

/// Compilers word their errors differently, so the expected ones are for this version.
const RUSTC_OF_EXPECTED_ERRORS: &str = "rustc 1.95.";

fn misuse_gets_one_error_at_the_right_token() {
    trybuild::TestCases::new().compile_fail("fixtures/misuse/*.rs");
}

/// What holds with any compiler: the lines that have an error, and our own messages.
fn misuse_is_refused_on_the_right_lines() {
    for name in ["arguments", "guard_sent", "placement", "run_time_name", "types"] {
        let package = Package::new(&format!("misuse_{name}"), "2024");
        let package = package.file("src/main.rs", &fixture(&format!("misuse/{name}")));
        let found = package.cargo(&["check", "--message-format", "short"]).run().stderr;
        let path = format!("{}/fixtures/misuse/{name}.stderr", env!("CARGO_MANIFEST_DIR"));
        let expected = std::fs::read_to_string(path).unwrap();
        let lines: Vec<&str> = expected.lines().collect();
        let errors: Vec<_> = lines.windows(2).filter(|pair| pair[0].starts_with("error")).collect();
        assert!(!errors.is_empty(), "{name}");
        for pair in errors {
            let place = format!("src/main.rs:{}:", pair[1].rsplit(':').nth(1).unwrap());
            let message = pair[0].strip_prefix("error: ").unwrap_or("error");
            let is_there =
                found.lines().any(|line| line.starts_with(&place) && line.contains(message));
            assert!(is_there, "no `{message}` at {place} in\n{found}");
        }
    }
}

fn a_future_that_cannot_be_measured_gets_a_warning() {
    let source = fixture("unmeasured_futures");
    let package = Package::new("unmeasured", "2024").program("futures", &source);
    let outcome = package.cargo(&["check", "--message-format=json"]).run().succeeded();
    let marked = (1..).zip(source.lines()).filter(|(_, line)| line.ends_with("// warns"));
    let expected: Vec<_> = marked.map(|(number, _)| ("deprecated".to_owned(), number)).collect();
    let mut found = package.warnings(&outcome, "futures");
    found.sort();
    assert_eq!(found, expected);
}

/// Whether the command runs and prints `expected`.
fn prints(need: Need, program: &str, arguments: &[&str], expected: &str) -> Met {
    let output = Command::new(program).args(arguments).output();
    need.check(
        output.is_ok_and(|output| String::from_utf8_lossy(&output.stdout).contains(expected)),
        expected,
    )
}

fn main() -> ExitCode {
    let cargo_has = |tool| move || prints(Need::Tool, package::CARGO, &[tool, "--version"], tool);
    Suite::new([])
        .tests_needing(|| Ok(()), editions::behaviour_tests())
        .tests(variants::tests())
        .tests(plugins::tests())
        .tests(named![
            misuse_is_refused_on_the_right_lines,
            a_future_that_cannot_be_measured_gets_a_warning
        ])
        .tests_needing(
            || prints(Need::Tool, "python3", &["-c", "import ctypes; print('Python')"], "Python"),
            named![plugins::python_gets_one_report_however_it_ends],
        )
        .tests_needing(cargo_has("clippy"), editions::lint_tests())
        .tests_needing(cargo_has("nextest"), variants::nextest_tests())
        .tests_needing(
            || prints(Need::Compiler, "rustc", &["--version"], RUSTC_OF_EXPECTED_ERRORS),
            named![misuse_gets_one_error_at_the_right_token],
        )
        // Cargo lets one build at a time into the shared target folder.
        .one_at_a_time()
        .run()
}
