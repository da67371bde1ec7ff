//! `perfscope run`.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use perfscope_tests::profile::INTERVALS_SUFFIX;
use perfscope_tests::{Met, Named, Need, assert_within, is_root, named};

use crate::formats::csv_rows;
use crate::{assert_says, exits, files_in, perfscope, saved_in, this};

pub fn tests() -> Vec<Named> {
    named![
        a_program_is_warmed_up_and_repeated,
        overhead_comes_from_interleaved_runs_with_recording_off,
        a_failing_command_stops_it_and_is_shown,
        mistakes_are_caught_before_the_runs,
        the_programs_own_files_are_left_alone,
        a_program_that_wants_the_terminal_is_ended,
        a_signal_ends_a_service_and_its_profile_is_shown,
        a_signal_reaches_a_program_behind_a_shell,
        an_interrupted_comparison_shows_the_runs_that_had_ended,
        a_process_that_outlives_the_command_is_part_of_its_run,
    ]
}

pub fn wait_for_intervals(folder: &Path, count: usize) -> PathBuf {
    for _ in 0..20_000 {
        let mut series = files_in(folder, INTERVALS_SUFFIX).into_iter();
        if let Some(path) =
            series.find(|path| fs::read(path).unwrap().split(|&b| b == b'\n').count() > count)
        {
            return path;
        }
        thread::sleep(Duration::from_millis(10));
    }
    panic!("no series appeared");
}

fn a_program_is_warmed_up_and_repeated() {
    let child = perfscope([
        "run",
        "-r",
        "3",
        "-o",
        "profiles",
        "-e",
        "Faults, ",
        "--",
        &this(),
        "logs",
        "A",
    ]);
    let outcome = exits(0, child.env("PERFSCOPE_SAMPEL", "all"));
    assert_eq!(fs::read_to_string(outcome.folder().join("log")).unwrap(), "AAAA");
    assert_eq!(outcome.profiles.len(), 3, "the warm-up is not kept");
    assert_eq!(outcome.profiles[0].run.settings["PERFSCOPE_EVENTS"], "Faults, ");
    assert_says(&outcome.stdout, "the median of 3 runs");
    assert_eq!(outcome.stderr.matches("did you mean PERFSCOPE_SAMPLE").count(), 1, "{outcome}");
}

fn overhead_comes_from_interleaved_runs_with_recording_off() {
    let outcome = exits(
        0,
        perfscope(["run", "-r", "4", "-w", "0", "--overhead", "--", &this(), "logs", "A"]),
    );
    let log = fs::read_to_string(outcome.folder().join("log")).unwrap();
    assert!(log.len() == 8 && log.as_bytes().chunks(2).all(|pair| pair[0] != pair[1]), "{log}");
    assert_says(&outcome.stdout, "over 4 runs off and 4 on: CPU time:");
    assert_says(&outcome.stdout, "(95% confidence");
}

fn a_failing_command_stops_it_and_is_shown() {
    let outcome = exits(2, perfscope(["run", "-w", "0", "-o", "profiles", "--", &this(), "fails"]));
    assert_says(&outcome.stderr, r"some output the \u{1b}[2Jdisk is gone");
    assert_says(&outcome.stderr, "failed with exit status: 7");
    assert_eq!(files_in(outcome.folder().join("profiles/failed-runs"), ".json").len(), 1);
    exits(2, perfscope(["report", &saved_in(&outcome)]));
}

fn the_programs_own_files_are_left_alone() {
    for (status, workload) in [(0, "allocates 1"), (2, "fails")] {
        let command = format!("echo 1 > results.json; {}", crate::line(workload));
        let outcome = exits(
            status,
            perfscope(["run", "-r", "1", "-w", "0", "-o", ".", "--", "sh", "-c", &command]),
        );
        assert!(outcome.folder().join("results.json").exists(), "{outcome}");
    }
}

/// The signal is what a terminal sends to a background group that reads it.
fn a_program_that_wants_the_terminal_is_ended() {
    let outcome = exits(2, perfscope(["run", "--", "sh", "-c", "kill -TTIN 0; sleep 600"]));
    assert_says(&outcome.stderr, "it needs the terminal");
}

fn mistakes_are_caught_before_the_runs() {
    let outcome =
        exits(1, perfscope(["run", "-e", "cycles,instrutions", "--", &this(), "logs", "A"]));
    assert_says(&outcome.stderr, "instructions");
    assert!(!outcome.folder().join("log").exists());
    exits(1, perfscope(["run", "--per-cpu", "nonsense", "--", "true"]));
    assert_says(&exits(2, perfscope(["run", "-I", "3", "--", "true"])).stderr, "needs a unit");
    assert_says(&exits(2, perfscope(["run", "--", "true"])).stderr, "saved no profile");
    assert_says(&exits(2, perfscope(["run", "--", "./missing"])).stderr, "cannot run `./missing`");
    assert_says(
        &exits(2, perfscope(["run", "-o", "stdout/x", "--", "true"])).stderr,
        "cannot save",
    );
}

fn a_signal_ends_a_service_and_its_profile_is_shown() {
    let child = perfscope(["run", "-I", "20ms", "-o", "profiles", "--", &this(), "serves"]);
    let folder = child.folder().join("profiles");
    let running = child.spawn();
    wait_for_intervals(&folder, 2);
    running.signal(libc::SIGTERM);
    let outcome = running.wait();
    assert_eq!(outcome.status.code(), Some(128 + libc::SIGTERM), "{outcome}");
    assert_says(&outcome.stdout, "ended by SIGTERM");
}

fn a_signal_reaches_a_program_behind_a_shell() {
    let command = format!("{}; true", crate::line("serves"));
    let child = perfscope(["compare", "-w", "0", "--save", "kept", &command, &command]);
    let (folder, mut running) = (child.folder().to_owned(), child.spawn());
    running.wait_for_file(&folder.join("ready"));
    running.signal(libc::SIGTERM);
    let outcome = running.wait();
    let sides = ["a", "b"].map(|side| folder.join("kept").join(side).join("failed-runs"));
    let saved = sides.iter().find(|side| side.exists()).expect("the program never reported");
    assert_eq!(crate::merged(&crate::text(saved)).run.ended_by, "SIGTERM", "{outcome}");
}

fn an_interrupted_comparison_shows_the_runs_that_had_ended() {
    // The seventh run, which is the first of the fourth pair, waits for the signal.
    let wait = "echo >> started; [ $(wc -l < started) -lt 7 ] || { touch ready; exec sleep 60; }";
    let [a, b] = [1, 2].map(|n| format!("{wait}; {}", crate::line(&format!("allocates {n}"))));
    let child = perfscope(["compare", "-w", "0", &a, &b]);
    let (folder, mut running) = (child.folder().to_owned(), child.spawn());
    running.wait_for_file(&folder.join("ready"));
    running.signal(libc::SIGTERM);
    let outcome = running.wait();
    assert_eq!(outcome.status.code(), Some(128 + libc::SIGTERM), "{outcome}");
    assert_says(&outcome.stdout, "3 runs)");
    // The scope's name is on the row of its time instead, if that has changed too.
    assert_says(&outcome.stdout, "allocs/call 1.00 2.00 +100% exact higher");
}

fn a_process_that_outlives_the_command_is_part_of_its_run() {
    let command = format!("{} & {}", crate::line("sleeps 40"), crate::line("allocates 1"));
    let outcome = exits(0, perfscope(["run", "-r", "1", "-w", "0", "--", "sh", "-c", &command]));
    assert_says(&outcome.stdout, "2 processes");
}

pub fn may_count_cpus() -> Met {
    let mut builder = perf_event::Builder::new(perf_event::events::Software::CPU_CLOCK);
    let counter = builder.any_pid().one_cpu(0).include_kernel().build();
    counter
        .map(drop)
        .map_err(|error| Need::Root.lacking(format!("cannot count a whole CPU: {error}")))
}

pub fn cpus_are_restricted() -> Met {
    let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or_default();
    let is_restricted = level.trim().parse().is_ok_and(|level: i32| level > 0)
        && (is_root() || may_count_cpus().is_err());
    Need::Paranoid.check(is_restricted, "a machine on which not everyone may count whole CPUs")
}

pub fn cpus_share_the_scopes_axis() {
    let arguments = ["run", "-I", "50ms", "--per-cpu", "cpu-clock,CS", "-o", "profiles", "--"];
    let outcome = exits(0, perfscope(arguments).arg(this()).arg("phases").arg(200));
    assert_says(&outcome.stdout, "machine context-switches/s");
    assert_says(&outcome.stdout, "busy CPUs");
    let rows = csv_rows(&saved_in(&outcome));
    let of_first_cpu =
        rows.iter().filter(|row| row["cpu"] == "CPU 0" && row["metric"] == "cpu-clock");
    let number = |text: &String| text.parse::<f64>().unwrap();
    let (start, end) = (
        number(&of_first_cpu.clone().next().unwrap()["start_ns"]),
        number(&of_first_cpu.clone().next_back().unwrap()["end_ns"]),
    );
    // Starts are known to the millisecond.
    assert!(
        start <= 1e6 && end + 1e6 >= outcome.profile().run.elapsed_ns as f64,
        "{start} to {end}"
    );
    // This clock runs whether the CPU is busy or idle.
    let counted: f64 = of_first_cpu.map(|row| number(&row["total"])).sum();
    assert_within(counted as u64, (end - start) as u64, 0.05, &outcome);
}

pub fn without_the_privilege_scopes_still_work() {
    let child =
        perfscope(["run", "--per-cpu", "cpu-clock,faults", "--", "./program", "allocates", "1"]);
    // The build folder may be closed to that user.
    let copy =
        std::process::Command::new("cp").arg(this()).arg(child.folder().join("program")).status();
    assert!(copy.unwrap().success());
    let outcome = exits(0, child.ordinary_user());
    assert!(
        outcome.stderr.lines().count() == 1 && outcome.stderr.contains("CAP_PERFMON"),
        "{outcome}"
    );
    assert_says(&outcome.stdout, "outer 1 ");
}
