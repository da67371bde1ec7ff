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
mod launching;
mod lines;
mod reading;
mod released;
mod running;
mod sampled_workloads;
mod simulated_workloads;
mod simulating;
mod simulating_cargo;
mod workloads;
mod x86;

use std::alloc::System;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use perfscope_tests::profile::Data;
use perfscope_tests::{Child, Met, Need, Outcome, SCENARIO_VARIABLE, Suite, named};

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

fn has(program: &str, arguments: &[&str]) -> Met {
    let works =
        Command::new(program).args(arguments).output().is_ok_and(|output| output.status.success());
    Need::Tool.check(works, program)
}

fn has_valgrind() -> Met {
    has("valgrind", &["--version"])
}

fn main() -> ExitCode {
    Suite::new(named![workloads::run, simulated_workloads::run])
        .tests(reading::tests())
        .tests(released::tests())
        .tests(running::tests())
        .tests(launching::tests())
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
        .tests(lines::refusals())
        .tests_needing(lines::may_sample, lines::tests())
        .tests_needing(
            || lines::may_sample().and(has("go", &["version"])),
            named![lines::go_tool_pprof_lists_our_lines],
        )
        .tests_needing(
            || lines::may_sample().and(has("chromium", &["--version"])),
            named![browser::a_scope_opens_into_functions_and_source_that_stays_text],
        )
        .tests_needing(
            || {
                lines::may_sample()
                    .and(has("perf", &["--version"]))
                    .and(lines::terms_example().map(drop))
            },
            named![lines::memmove_is_named_in_the_smallvec_experiment_and_perf_record_agrees],
        )
        .tests(simulating::refusals())
        .tests_needing(has_valgrind, [simulating::tests(), simulating_cargo::tests()].concat())
        .tests_needing(
            || has_valgrind().and(has(env!("CARGO"), &["nextest", "--version"])),
            simulating_cargo::nextest_tests(),
        )
        .tests_needing(
            || has_valgrind().and(has("chromium", &["--version"])),
            named![browser::a_simulated_page_has_instructions_in_place_of_time],
        )
        .tests_needing(
            || has_valgrind().and(Need::Architecture.check(cfg!(target_arch = "x86_64"), "x86-64")),
            named![simulating::an_instruction_that_valgrind_lacks_is_named],
        )
        .tests_on_machines(x86::tests())
        .tests_needing(hardware::vm, hardware::tests())
        .run()
}
