//! `--simulate` on cargo's commands, in a small package of a user's.

use std::fs;
use std::path::Path;
use std::time::Duration;

use perfscope_tests::{Named, SCENARIO_VARIABLE, named};

use crate::{exits, merged, perfscope, saved_in};

/// The first build compiles the library and its dependencies.
const BUILD_TIMEOUT: Duration = Duration::from_secs(1200);

/// Valgrind preloads a library of its own into all that it runs. Cargo is this script's parent.
const BUILD_SCRIPT: &str = r#"
fn main() {
    println!("cargo::rerun-if-env-changed=PERFSCOPE_RUN");
    for process in [std::process::id(), std::os::unix::process::parent_id()] {
        assert!(!std::fs::read_to_string(format!("/proc/{process}/maps")).unwrap().contains("vgpreload"));
    }
}
"#;
const MAIN: &str = r#"
#[perfscope::perfscope(name = "sum")]
fn sum(count: u64) -> u64 { (0..count).sum() }

fn main() { sum(100); }

#[test]
fn small() { assert_eq!(sum(10), 45); }

#[test]
fn large() { assert_eq!(sum(1000), 499_500); }
"#;

pub fn tests() -> Vec<Named> {
    named![cargo_run_and_test_are_simulated_and_the_build_is_not]
}

pub fn nextest_tests() -> Vec<Named> {
    named![the_processes_of_nextest_are_one_simulated_run]
}

/// The calls of `sum` and the processes that made them. Each test needs its own `name`.
fn simulated(name: &str, command: &[&str]) -> (u64, usize) {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fixtures");
    let (folder, workspace) = (root.join(name), Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    let manifest = format!(
        "package = {{ name = {name:?}, edition = '2024' }}\ndependencies.perfscope.path = {:?}\n\
         profile.dev.debug = false\n[workspace]\n",
        workspace.join("perfscope")
    );
    fs::create_dir_all(folder.join("src")).unwrap();
    for (path, text) in
        [("Cargo.toml", &*manifest), ("build.rs", BUILD_SCRIPT), ("src/main.rs", MAIN)]
    {
        fs::write(folder.join(path), text).unwrap();
    }
    // With our versions, everything needed is already downloaded.
    fs::copy(workspace.join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();

    let child = perfscope(["run", "--simulate", "-o"]).timeout(BUILD_TIMEOUT);
    let profiles = child.folder().join("profiles");
    let child = child.env("CARGO_TARGET_DIR", root.join("target")).env("CARGO_NET_OFFLINE", "true");
    let child = child.configure(|run| {
        run.arg(profiles).arg("--").args(command).current_dir(&folder);
        for name in [SCENARIO_VARIABLE, "RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS"] {
            run.env_remove(name);
        }
    });
    let outcome = exits(0, child);
    let profile = merged(&saved_in(&outcome));
    let sum = profile.scope("sum").unwrap();
    assert!(profile.is_simulated() && sum.total("instructions").unwrap() > 500, "{sum:?}");
    (sum.calls, profile.run.pids.len())
}

fn cargo_run_and_test_are_simulated_and_the_build_is_not() {
    assert_eq!(simulated("simulated", &[env!("CARGO"), "run"]), (1, 1));
    let line = format!("true && {} test", env!("CARGO"));
    assert_eq!(simulated("simulated", &["sh", "-c", &line]), (2, 1));
}

fn the_processes_of_nextest_are_one_simulated_run() {
    assert_eq!(simulated("simulated_by_nextest", &[env!("CARGO"), "nextest", "run"]), (2, 2));
}
