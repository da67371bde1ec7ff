//! `run`, `compare`, `diff` and `report` on real programs. This binary is the program too.
//!
//! The tests of `hardware` need the emulated PMU:
//!
//! ```sh
//! tools/pmu-vm cargo test -p perfscope-cli --test profiles -- hardware
//! ```

mod browser;
mod comparing;
mod formats;
mod hardware;
mod reading;
mod running;
mod workloads;

use std::alloc::System;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use perfscope_tests::profile::Data;
use perfscope_tests::{Child, Outcome, SCENARIO_VARIABLE, Suite, named};

#[global_allocator]
static ALLOCATOR: perfscope::Alloc<System> = perfscope::Alloc::new(System);

/// The command. What it starts of [`this`] binary runs a workload.
fn perfscope<T: AsRef<OsStr>>(arguments: impl IntoIterator<Item = T>) -> Child {
    let child =
        Child::program(env!("CARGO_BIN_EXE_perfscope")).env(SCENARIO_VARIABLE, "workloads::run");
    child.configure(|command| _ = command.args(arguments))
}

fn text(path: impl AsRef<Path>) -> String {
    path.as_ref().to_str().unwrap().to_owned()
}

fn this() -> String {
    text(std::env::current_exe().unwrap())
}

/// A shell's line for a workload.
fn line(workload: &str) -> String {
    format!("{} {workload}", shlex::try_quote(&this()).unwrap())
}

/// A workload that saves its profile in the child's own folder.
fn workload(words: &str) -> Child {
    words.split(' ').fold(Child::scenario("workloads::run").profiled(), Child::arg)
}

fn saved_in(outcome: &Outcome) -> String {
    text(outcome.folder().join("profiles"))
}

fn files_in(folder: impl AsRef<Path>, ending: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| text(path).ends_with(ending)).collect()
}

fn merged(path: &str) -> Data {
    serde_json::from_str(&perfscope(["report", path, "--format", "json"]).run().succeeded().stdout)
        .unwrap()
}

#[track_caller]
fn exits(status: i32, child: Child) -> Outcome {
    let outcome = child.run();
    assert_eq!(outcome.status.code(), Some(status), "{outcome}");
    outcome
}

/// Wherever lines were wrapped and columns padded.
#[track_caller]
fn assert_says(output: &str, words: &str) {
    let flat = output.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(flat.contains(words), "`{words}` is not in\n{output}");
}

fn has(program: &str, arguments: &[&str]) -> Result<(), String> {
    let works =
        Command::new(program).args(arguments).output().is_ok_and(|output| output.status.success());
    if works { Ok(()) } else { Err(format!("needs {program}")) }
}

fn main() -> ExitCode {
    Suite::new(named![workloads::run])
        .tests(reading::tests())
        .tests(running::tests())
        .tests(comparing::tests())
        .tests(formats::tests())
        .tests_needing(running::may_count_cpus, named![running::cpus_share_the_scopes_axis])
        .tests_needing(
            running::cpus_are_restricted,
            named![running::without_the_privilege_scopes_still_work],
        )
        .tests_needing(
            || has("go", &["version"]),
            named![formats::go_tool_pprof_gets_the_jsons_totals],
        )
        .tests_needing(|| has("chromium", &["--version"]), browser::tests())
        .tests_needing(hardware::vm, hardware::tests())
        .run()
}
