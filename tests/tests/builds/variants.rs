//! The feature `off`, `panic = "abort"`, and the two test runners.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;

use perfscope_tests::{Named, named};

use crate::editions::{prints_as_its_twin, twins};
use crate::package::{Package, fixture};

const OFF: [&str; 2] = ["--features", "perfscope/off"];

pub fn tests() -> Vec<Named> {
    named![
        off_removes_annotations_and_keeps_the_api,
        off_still_checks_the_type_of_items,
        depending_on_us_breaks_no_type_inference,
        a_panic_that_aborts_reports_once_and_keeps_the_programs_hook,
        cargo_test_gives_one_profile_of_all_tests,
    ]
}

pub fn nextest_tests() -> Vec<Named> {
    named![nextest_gives_each_test_its_profile]
}

fn off_removes_annotations_and_keeps_the_api() {
    let package = twins("off", "2021").program("api", &fixture("whole_api")).build(&OFF);
    let api = package.start("api").profiled().run().succeeded();
    assert_eq!(api.stdout, "7\n");
    for outcome in
        [api, prints_as_its_twin(&package, "usage"), prints_as_its_twin(&package, "drops")]
    {
        assert!(outcome.stderr.is_empty() && outcome.profiles.is_empty(), "{outcome}");
    }
}

fn off_still_checks_the_type_of_items() {
    let package = Package::new("off_misuse", "2024");
    let source = fixture("misuse/types").replace("by = Missing", "");
    let outcome = package.program("types", &source).cargo(&["build", OFF[0], OFF[1]]).run();
    assert!(
        outcome.stderr.contains("error[E0277]") && outcome.stderr.contains("`i32`"),
        "{outcome}"
    );
}

/// A dependency's trait impls for std's types reach every crate above it.
fn depending_on_us_breaks_no_type_inference() {
    let package =
        Package::new("inference", "2024").program("sums", &fixture("inference")).build(&[]);
    package.start("sums").profiled().run().succeeded();
}

fn a_panic_that_aborts_reports_once_and_keeps_the_programs_hook() {
    let package = Package::new("abort", "2024").program("panics", &fixture("panics"));
    let package = package.build(&["--config", "profile.dev.panic='abort'"]);
    let outcome = package.start("panics").limit(libc::RLIMIT_CORE, 0).profiled().run();
    assert_eq!(outcome.status.signal(), Some(libc::SIGABRT), "{outcome}");
    assert_eq!(outcome.stdout, "own hook\n");
    assert_eq!(outcome.stderr.matches(" of CPU in ").count(), 1, "{outcome}");
    assert_eq!(outcome.profile().run.ended_by, "panic");
    assert_eq!((outcome.scope("finished").open, outcome.scope("failing").open), (0, 1));
}

fn with_tests(name: &str) -> Package {
    Package::new(name, "2024").file(&format!("tests/{name}.rs"), &fixture("annotated_tests"))
}

fn cargo_test_gives_one_profile_of_all_tests() {
    let outcome = with_tests("libtest").cargo(&["test"]).profiled().run().succeeded();
    assert!(outcome.stdout.contains(" 3 passed"), "{outcome}");
    let calls =
        ["shared", "test_first", "attribute_first", "within"].map(|n| outcome.scope(n).calls);
    assert_eq!(calls, [3, 1, 1, 1]);
    assert_eq!(outcome.profile().run.ended_by, "exit", "a caught panic ends nothing");
}

fn nextest_gives_each_test_its_profile() {
    let outcome = with_tests("nextest").cargo(&["nextest", "run"]).profiled().run().succeeded();
    let runs = outcome.profiles.iter().map(|profile| &profile.run);
    let mut tests: Vec<_> = runs.clone().flat_map(|run| &run.tests).collect();
    tests.sort();
    assert_eq!(tests, ["attribute_first", "module::within", "test_first"], "{outcome}");
    assert_eq!(runs.map(|run| &run.id).collect::<BTreeSet<_>>().len(), 1, "they are one run");
    for profile in &outcome.profiles {
        assert_eq!(profile.scope("nextest::shared").unwrap().calls, 1);
    }
}
