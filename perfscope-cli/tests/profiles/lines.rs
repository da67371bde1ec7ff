//! `--lines`: the functions and source lines inside each scope.

use std::fs;
use std::path::{Path, PathBuf};

use perfscope::__private::counters::{Phase, Ring, RingRecord};
use perfscope::__private::events::resolve_for_sampling;
use perfscope::__private::machine::Machine;
use perfscope_tests::{Child, Lack, Met, Named, Need, Outcome, named};
use serde_json::{Value, json};

use crate::{
    assert_says, exits, files_in, line, perfscope, sampled_workloads, saved_in, text, this,
    workload,
};

pub fn tests() -> Vec<Named> {
    named![
        crate::lines::shares_of_time_hold_for_calls_of_a_microsecond,
        crate::lines::shares_of_time_hold_for_calls_of_a_second_which_outlast_the_ring,
        crate::lines::shares_of_page_faults_hold_for_short_and_long_calls,
        crate::lines::each_fault_is_a_sample_or_is_counted_as_lost,
        crate::lines::threads_that_last_about_one_period_are_sampled_evenly,
        crate::lines::an_unloaded_library_does_not_get_the_names_of_its_successor,
        crate::lines::lost_samples_are_shown,
        crate::lines::work_on_other_threads_counts_toward_its_parent_and_its_label,
        crate::lines::a_library_has_chains_and_split_debug_info_and_its_names_outlive_it,
        crate::lines::another_build_gives_no_names_and_no_debug_info_gives_functions,
        crate::lines::forked_children_run_on_without_their_parents_ring,
        crate::lines::compare_names_the_function_that_grew,
        crate::lines::damaged_samples_are_refused,
    ]
}

pub fn refusals() -> Vec<Named> {
    named![
        crate::lines::where_sampling_is_refused_one_line_says_why_and_scopes_are_recorded,
        a_wrong_event_costs_no_run
    ]
}

fn open_ring(event: &str, copies: usize) -> Result<Ring, String> {
    let choices =
        resolve_for_sampling(event, &Machine::this()).map_err(|why| why.to_string())?.choices;
    let encodings = vec![choices[0][0].clone(); copies];
    Ring::open(&encodings, Phase::settled(1))
        .map_err(|failure| format!("needs perf_event_open: {failure:?}"))
}

pub fn may_sample() -> Met {
    let is_shut_out = !perfscope_tests::is_root() && Machine::this().paranoid() >= Some(3);
    let need = if is_shut_out { Need::Paranoid } else { Need::Kernel };
    open_ring("page-faults", 1).map(drop).map_err(|reason| need.lacking(reason))
}

/// One run of a workload, whose profile is kept.
pub fn sampled(event: &str, words: &str) -> Outcome {
    let run = perfscope([
        "run",
        "-r1",
        "-w0",
        "-o",
        "profiles",
        &format!("--lines={event}"),
        "--",
        &this(),
    ]);
    exits(0, words.split(' ').fold(run, Child::arg))
}

fn reported(path: &str, format: &str) -> String {
    exits(0, perfscope(["report", path, "--format", format])).stdout
}

fn as_json(path: &str) -> Value {
    serde_json::from_str(&reported(path, "json")).unwrap()
}

#[track_caller]
fn named<'a>(list: &'a Value, end: &str) -> &'a Value {
    let found =
        list.as_array().unwrap().iter().find(|it| it["name"].as_str().unwrap().ends_with(end));
    found.unwrap_or_else(|| panic!("nothing is named `{end}` in {list:#}"))
}

fn samples_in(list: &Value) -> f64 {
    list.as_array().unwrap().iter().map(|it| it["samples"].as_f64().unwrap()).sum()
}

/// Of all of a scope's samples.
#[track_caller]
fn share(profile: &Value, scope: &str, function: &str) -> f64 {
    let functions = &named(&profile["scopes"], scope)["functions"];
    named(functions, function)["samples"].as_f64().unwrap() / samples_in(functions)
}

#[track_caller]
pub fn assert_four_to_one(outcome: &Outcome) -> Value {
    let profile = as_json(&saved_in(outcome));
    for (scope, expected) in [("mostly_first", [0.8, 0.2]), ("mostly second", [0.2, 0.8])] {
        let [first, second] =
            ["::first", "::second"].map(|function| share(&profile, scope, function));
        // The rest is the kernel's, of which a busy machine has more.
        let both = first + second;
        assert!(
            both > 0.8 && (first / both - expected[0]).abs() <= 0.05,
            "{scope}: {first} {second}\n{outcome}"
        );
    }
    profile
}

fn shares_of_time_hold_for_calls_of_a_microsecond() {
    let outcome = sampled("task-clock/period=200003/", "shares 130 500000");
    assert_four_to_one(&outcome);
    assert_says(&outcome.stdout, "Hottest functions of each scope");
}

fn shares_of_time_hold_for_calls_of_a_second_which_outlast_the_ring() {
    // A ring holds under 2,000 samples, and each call gives 5,000.
    let profile = assert_four_to_one(&sampled("task-clock/period=200003/", "shares-for 200"));
    let samples = samples_in(&named(&profile["scopes"], "mostly_first")["functions"]);
    assert!(samples > 3_000.0, "{samples}");
}

fn shares_of_page_faults_hold_for_short_and_long_calls() {
    for workload in ["shares-of-faults 1 6000", "shares-of-faults 6000 1"] {
        let outcome = sampled(" Page-Faults ", workload);
        assert_four_to_one(&outcome);
        // Its 24,000 faults in `first` give a sample for each 61.
        let folded = reported(&saved_in(&outcome), "folded");
        let stack = folded
            .lines()
            .find(|stack| stack.contains("mostly_first;") && stack.contains("::first "));
        let samples: u64 = stack.unwrap().rsplit_once(' ').unwrap().1.parse().unwrap();
        assert!((370..420).contains(&samples), "{folded}");
    }
}

/// Two events in one ring stand in for the two core types of a hybrid CPU.
fn each_fault_is_a_sample_or_is_counted_as_lost() {
    let (ring, mut samples, mut lost) = (open_ring("page-faults", 2).unwrap(), 0, 0);
    for (pages, is_full) in [(5_000, true), (10, false)] {
        sampled_workloads::fault(pages);
        assert_eq!(ring.is_full(), is_full);
        ring.drain(|record| match record {
            RingRecord::Sample(_) => samples += 1,
            RingRecord::Lost(count) => lost += count,
            RingRecord::Throttled | RingRecord::Mapped(_) => panic!("there are only faults"),
        });
    }
    assert!(lost > samples && (10_020..10_200).contains(&(samples + lost)), "{samples} {lost}");
}

fn threads_that_last_about_one_period_are_sampled_evenly() {
    // Each thread has 45 faults in one function and then 45 in the other, and the period is 61.
    let profile = as_json(&saved_in(&sampled("page-faults", "short-threads 45")));
    let [first, second] = ["::first", "::second"].map(|function| share(&profile, "job", function));
    assert!((first / (first + second) - 0.5).abs() < 0.08, "{first} {second}");
}

fn an_unloaded_library_does_not_get_the_names_of_its_successor() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let unloaded = build_library(folders[0].path(), "-DFLAVOUR=1", "true");
    let successor = build_library(folders[1].path(), "-DFLAVOUR=2 -Dinner=never_ran", "true");
    let profile = as_json(&saved_in(&sampled("1", &format!("replaces-c {unloaded} {successor}"))));
    assert!(share(&profile, "calls_c", "[unknown]") > 0.7, "{profile:#}");
}

/// Changes the samples of a saved profile, and gives its path.
fn edited(outcome: &Outcome, edit: impl FnOnce(&mut Value)) -> String {
    let path = &files_in(saved_in(outcome), ".json")[0];
    let mut profile: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    edit(&mut profile["address_samples"]);
    fs::write(path, profile.to_string()).unwrap();
    text(path)
}

fn lost_samples_are_shown() {
    let outcome = sampled("1", "markup");
    let path =
        edited(&outcome, |samples| samples["lost"] = json!(samples_in(&samples["stacks"]) as u64));
    assert_says(&reported(&path, "text"), "samples (50%) were lost, as a ring buffer was full");
}

fn damaged_samples_are_refused() {
    let outcome = sampled("1", "markup");
    let path = edited(&outcome, |samples| samples["stacks"][0]["locations"] = json!([1 << 30]));
    assert_says(
        &exits(2, perfscope(["report", &path])).stderr,
        "a damaged profile: its address samples",
    );
}

fn work_on_other_threads_counts_toward_its_parent_and_its_label() {
    let profile = as_json(&saved_in(&sampled("1", "hands-on")));
    for scope in ["hands_on", "hands_on [left]"] {
        let samples =
            named(&named(&profile["scopes"], scope)["functions"], "::first")["samples"].as_u64();
        assert!(samples > Some(90), "{profile:#}");
    }
}

const C_SOURCE: &str = "\
__attribute__((noinline)) static unsigned long inner(volatile unsigned long turns) {
    while (turns) turns--;
    return turns;
}
unsigned long outer(unsigned long turns) { return inner(turns) + FLAVOUR; }
";

/// Builds `libwork.so` in `folder`, with frame pointers, and then runs `afterwards` there.
fn build_library(folder: &Path, options: &str, afterwards: &str) -> String {
    fs::write(folder.join("work.c"), C_SOURCE).unwrap();
    let build =
        format!("cc -shared -fPIC -Wl,--build-id {options} work.c -o libwork.so && {afterwards}");
    exits(
        0,
        Child::program("sh")
            .arg("-c")
            .arg(build)
            .configure(|command| _ = command.current_dir(folder)),
    );
    text(folder.join("libwork.so"))
}

fn a_library_has_chains_and_split_debug_info_and_its_names_outlive_it() {
    let folder = tempfile::tempdir().unwrap();
    let split = "objcopy --only-keep-debug libwork.so work.debug && \
                 objcopy --strip-all --add-gnu-debuglink=work.debug libwork.so";
    let outcome =
        sampled("1", &format!("calls-c {}", build_library(folder.path(), "-g -DFLAVOUR=1", split)));
    drop(folder);
    let profile = as_json(&saved_in(&outcome));
    let hottest = &named(&profile["scopes"], "calls_c")["lines"][0];
    assert!(hottest["file"].as_str().unwrap().ends_with("/work.c"), "{hottest}");
    assert_eq!([&hottest["line"], &hottest["text"]], [&json!(2), &json!("while (turns) turns--;")]);
    assert_says(&reported(&saved_in(&outcome), "folded"), "::calls_c;outer;inner ");
}

fn another_build_gives_no_names_and_no_debug_info_gives_functions() {
    let folder = tempfile::tempdir().unwrap();
    let library = build_library(folder.path(), "-DFLAVOUR=1", "true");
    let outcome =
        workload(&format!("calls-c {library}")).env("PERFSCOPE_LINES", "1").run().succeeded();
    assert_says(&outcome.stderr, "`perfscope report` on the saved profile names the functions");
    assert_eq!(outcome.profile().address_samples.as_ref().unwrap().frames, []);
    let saved = saved_in(&outcome);
    assert!(share(&as_json(&saved), "calls_c", "inner") > 0.7);

    let path = edited(&outcome, |_| ());
    let as_the_program = fs::read_to_string(&path).unwrap().replace(
        &format!("\"name\":\"{}\"", outcome.profile().program.name),
        "\"name\":\"libwork.so\"",
    );
    fs::write(&path, as_the_program).unwrap();
    assert_says(
        &reported(&saved, "text"),
        "has no debug info. For source lines and inlined functions, build with",
    );

    build_library(folder.path(), "-g -DFLAVOUR=2", "true");
    assert!(share(&as_json(&saved), "calls_c", "[libwork.so]") > 0.7);
    assert_says(&reported(&saved, "text"), "libwork.so is another build than the one that ran");
}

fn forked_children_run_on_without_their_parents_ring() {
    let outcome = workload("forks")
        .env("PERFSCOPE_LINES", "1")
        .env("PERFSCOPE_SIGNALS", "0")
        .run()
        .succeeded();
    let sampled =
        outcome.profiles.iter().filter(|it| it.address_samples.as_ref().unwrap().count() > 0);
    assert_eq!(sampled.count(), 2, "{outcome}");
}

fn compare_names_the_function_that_grew() {
    let [before, after] =
        ["1000", "4000"].map(|pages| line(&format!("shares-of-faults {pages} 1")));
    let outcome = exits(
        0,
        perfscope(["compare", "-r6", "-w0", "--lines=page-faults", "-f", "json", &before, &after]),
    );
    let comparison: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let diagnosis = &comparison["diagnosis"];
    let grew = if diagnosis["scope"] == "mostly second" { "second" } else { "first" };
    assert_says(
        diagnosis["hypothesis"].as_str().unwrap(),
        &format!("The main rise in page-faults is in {grew} (+1"),
    );
    let interval = &diagnosis["inside"]["functions"][0]["interval"];
    assert!(
        interval[0].as_f64() < Some(12_000.0) && interval[1].as_f64() > Some(12_000.0),
        "{diagnosis:#}"
    );
}

pub fn go_tool_pprof_lists_our_lines() {
    let outcome = sampled("1", "markup");
    let file = text(outcome.folder().join("profile.pb.gz"));
    exits(0, perfscope(["report", &saved_in(&outcome), "-o", &file]));
    let list = ["tool", "pprof", "-list", "with_markup", &file]
        .into_iter()
        .fold(Child::program("go"), Child::arg);
    let listing = exits(0, list).stdout;
    let hot = listing.lines().find(|line| line.contains("while turns > 0 {")).unwrap_or_default();
    assert!(hot.split_whitespace().next().is_some_and(|time| time.ends_with("ms")), "{listing}");
}

/// `cargo test --workspace` builds it.
pub fn terms_example() -> Result<PathBuf, Lack> {
    let path = Path::new(env!("CARGO_BIN_EXE_perfscope")).with_file_name("examples/terms");
    Some(path)
        .filter(|path| path.is_file())
        .ok_or(Need::Tool.lacking("needs the example `terms` to be built"))
}

pub fn memmove_is_named_in_the_smallvec_experiment_and_perf_record_agrees() {
    let terms = text(terms_example().unwrap());
    let [before, after] = ["vec", "smallvec"]
        .map(|variant| format!("{} {variant}", shlex::try_quote(&terms).unwrap()));
    // With one run a side, the exact change in allocations picks the scope, and noise in time cannot.
    let outcome = exits(0, perfscope(["compare", "-r1", "-w0", "--lines", &before, &after]));
    let table = outcome
        .stdout
        .split_once("Inside enforce_xor, CPU time")
        .unwrap_or_else(|| panic!("{outcome}"))
        .1;
    assert!(table.lines().nth(2).unwrap().starts_with("memmove "), "{outcome}");

    // Both sample the same run, so that only their own error parts them.
    let record =
        ["record", "-q", "-N", "-e", "task-clock:u", "-c", "150001", "--", &terms, "smallvec"];
    let record = record.into_iter().fold(Child::program("perf").profiled(), Child::arg);
    let recorded = exits(0, record.env("PERFSCOPE_LINES", "task-clock/period=170003/u"));
    let data = text(recorded.folder().join("perf.data"));
    let report = ["report", "--stdio", "--sort", "symbol", "-i", &data]
        .into_iter()
        .fold(Child::program("perf"), Child::arg);
    let report = exits(0, report.env("DEBUGINFOD_URLS", "")).stdout;
    let rows = report.lines().filter(|row| row.contains("_memmove_") || row.contains("_memcpy_"));
    let perfs: f64 =
        rows.map(|row| row.split('%').next().unwrap().trim().parse::<f64>().unwrap()).sum();

    let profile = as_json(&saved_in(&recorded));
    let in_memmove =
        named(&named(&profile["scopes"], "enforce_xor")["functions"], "memmove")["samples"]
            .as_f64();
    let ours = 100.0 * in_memmove.unwrap() / samples_in(&profile["address_samples"]["stacks"]);
    println!("memmove: {ours:.1}% by perfscope, {perfs:.1}% by perf record");
    assert!(ours > 5.0 && (ours - perfs).abs() <= 5.0, "{ours}\n{report}");
}

fn where_sampling_is_refused_one_line_says_why_and_scopes_are_recorded() {
    const CAUSE: &str =
        "Lines were not sampled on task-clock: PERFSCOPE_EVENTS=none forbids perf_event_open.";
    let outcome = exits(
        0,
        perfscope(["run", "-r1", "-w0", "-e", "none", "--lines", "--", &this(), "allocates", "1"]),
    );
    assert_eq!(outcome.stdout.matches("Lines were not").count(), 1, "{outcome}");
    assert_says(&outcome.stdout, CAUSE);
    assert_says(&outcome.stdout, "Key::steady 4,001");

    let quiet = workload("allocates 1").env("PERFSCOPE_LINES", "on").env("PERFSCOPE_TABLE", "0");
    assert_eq!(
        quiet.env("PERFSCOPE_EVENTS", "none").run().succeeded().stderr,
        format!("perfscope: {CAUSE}\n")
    );
}

fn a_wrong_event_costs_no_run() {
    for (event, cause) in [
        ("page-falts", "page-faults"),
        ("cycles,instructions", "give one event"),
        ("@cache", "a set of events"),
        ("allocs", "no event of the kernel's"),
        ("task-clock/period=5/", "from 50000 to"),
        ("page-faults/freq=99/", "use `period`"),
    ] {
        let outcome =
            exits(1, perfscope(["run", &format!("--lines={event}"), "--", "no-such-program"]));
        assert_says(&outcome.stderr, cause);
    }
}
