//! `--simulate`, with the Valgrind that is installed.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use perfscope_tests::profile::Data;
use perfscope_tests::{Child, Named, Outcome, SCENARIO_VARIABLE, assert_within, named};
use serde_json::Value;

use crate::formats::csv_rows;
use crate::simulated_workloads::{CALLS, LINES};
use crate::{assert_says, exits, line, merged, perfscope, saved_in, text, this, workload};

pub fn tests() -> Vec<Named> {
    named![
        known_code_is_counted_exactly_in_every_shape_of_scope,
        each_streamed_line_is_one_miss,
        counts_are_identical_in_every_run_also_on_a_busy_machine,
        each_thread_has_its_own_counts,
        one_run_a_side_decides_a_rule_of_one_percent,
        a_regression_in_one_call_of_ten_thousand_breaks_the_rule,
        the_hypothesis_names_the_misses,
        every_format_is_labelled_and_has_no_time,
        simulated_and_real_figures_never_meet,
        only_the_events_asked_for_are_simulated,
        reset_and_measure_leave_out_what_came_before,
        a_service_reports_when_it_is_interrupted,
        a_valgrind_that_keeps_its_counts_otherwise_is_refused,
    ]
}

/// Those that need no Valgrind.
pub fn refusals() -> Vec<Named> {
    named![
        without_valgrind_one_line_says_how_to_install_it,
        the_setting_does_nothing_outside_valgrind
    ]
}

fn with_known_code(child: Child) -> Child {
    child.env(SCENARIO_VARIABLE, "simulated_workloads::run")
}

pub fn simulated(words: &str) -> Outcome {
    let run = perfscope(["run", "--simulate", "-o", "profiles", "--show-output", "--", &this()]);
    exits(0, with_known_code(words.split(' ').fold(run, Child::arg)))
}

fn compare(status: i32, sides: [&str; 2], options: &[&str]) -> Outcome {
    let child = perfscope(["compare", "--simulate", &line(sides[0]), &line(sides[1])]);
    exits(status, with_known_code(options.iter().fold(child, Child::arg)))
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}

fn known_code_is_counted_exactly_in_every_shape_of_scope() {
    let outcome = simulated("shapes");
    let own = |name| {
        let scope = outcome.scope(name);
        scope.metrics["instructions"].own as f64 / scope.calls as f64
    };
    for (scope, instructions) in [("known", 200.0), ("empty", 0.0), ("keyed", 200.0)] {
        let (metric, per_call) = (&outcome.scope(scope).metrics["instructions"], own(scope));
        assert_near(per_call, instructions, 4.0);
        assert_eq!((metric.low, metric.high), (metric.total, metric.total), "{scope}");
        assert_eq!([metric.min, metric.max], [Some(per_call.round() as u64); 2], "{scope}");
    }
    assert_near(outcome.scope("known").per_call("branches").unwrap(), 100.0, 1.0);
    // These also hold the instructions of their own calls and saved registers, and a future those of its state machine.
    assert_near(own("caller"), 1000.0, 24.0);
    assert_near(own("even"), 2000.0, 24.0);
    assert_near(own("odd"), 6000.0, 24.0);
    assert_near(own("handler"), 4000.0, 60.0);
    let handler = outcome.scope("handler");
    assert_eq!(handler.futures.unwrap().polls, 2 * CALLS);
    assert_near(handler.metrics["instructions"].p50.unwrap() as f64, 4000.0, 80.0);

    assert_eq!(outcome.profile().threads[0].name, outcome.profile().program.name);
    let tree = &outcome.profile().tree;
    let known = tree.iter().find(|node| node.name == "known").unwrap();
    let caller = &tree[known.parent.unwrap()].metrics["instructions"];
    assert_eq!(caller.total - caller.own, known.metrics["instructions"].total);
}

fn each_streamed_line_is_one_miss() {
    for lines in [2000, LINES] {
        let outcome = simulated(&format!("streams {lines}"));
        for metric in ["l1d-misses", "cache-misses"] {
            assert_within(
                outcome.scope("stream").total(metric).unwrap(),
                lines as u64,
                0.05,
                &outcome,
            );
        }
    }
}

fn counts_are_identical_in_every_run_also_on_a_busy_machine() {
    let counts = || {
        let profile = simulated("mixed").profile().clone();
        (profile.scopes, profile.tree)
    };
    let (first, is_over) = (counts(), AtomicBool::new(false));
    assert!(first.0.iter().all(|scope| scope.total("branch-misses").unwrap() > 1000));
    let others = std::thread::scope(|threads| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            threads.spawn(|| {
                while !is_over.load(Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        let others = threads.spawn(|| [counts(), counts()]).join();
        is_over.store(true, Relaxed);
        others.unwrap()
    });
    others.iter().for_each(|other| assert_eq!(*other, first));
}

fn each_thread_has_its_own_counts() {
    let outcome = simulated("threads");
    assert_eq!(outcome.call_paths(), ["spawner", "spawner > known"]);
    assert!(outcome.metric("spawner", "instructions").total > 4 * CALLS * 200, "{outcome}");
    for (name, calls) in [("one", CALLS), ("three", 3 * CALLS)] {
        let thread = outcome.profile().threads.iter().find(|thread| thread.name == name).unwrap();
        let known = thread.scopes["known"];
        assert_eq!((known.calls, known.time), (calls, None));
        assert_near(known.instructions.unwrap() as f64 / calls as f64, 200.0, 4.0);
    }
}

fn one_run_a_side_decides_a_rule_of_one_percent() {
    for (status, after, change) in [(1, "spins 10150", "(+1.5%)"), (0, "spins 10050", "(+0.5%)")] {
        let rule = ["--fail-on", "instructions>1% in enforce", "-e", "instructions"];
        let child = perfscope(["compare", "--simulate", &line("spins 10000"), &line(after)]);
        let outcome = exits(status, rule.iter().fold(child, Child::arg));
        assert_says(&outcome.stdout, "1 run)");
        assert_says(&outcome.stdout, change);
    }
}

/// Five calls of 50,000 take 60,000 more instructions each, which is 3% of the total.
fn a_regression_in_one_call_of_ten_thousand_breaks_the_rule() {
    let outcome =
        compare(1, ["rarely 100", "rarely 30100"], &["--fail-on", "instructions>1% in known"]);
    assert_says(&outcome.stderr, "(+3.0%)");
}

fn the_hypothesis_names_the_misses() {
    let sides = ["streams 4000", "streams 8000"];
    let found: Value =
        serde_json::from_str(&compare(0, sides, &["--format", "json"]).stdout).unwrap();
    assert_eq!([&found["verdict"], &found["diagnosis"]["cause"]], ["unknown", "cache-misses"]);
    assert_says(found["simulator"].as_str().unwrap(), "Valgrind");
    assert_says(found["diagnosis"]["hypothesis"].as_str().unwrap(), "more last-level cache misses");
}

fn every_format_is_labelled_and_has_no_time() {
    let outcome = simulated("shapes");
    let folder = saved_in(&outcome);
    let report = |options: &[&str]| exits(0, perfscope(["report", &folder].iter().chain(options)));
    for options in
        [&["--table", "flat"], &["--table", "tree"], &["--table", "threads"], &["-f", "md"]]
    {
        let text = report(options).stdout;
        assert_says(&text, "Simulated by Valgrind");
        assert!(
            ![" ns", " µs", " ms", "CPU", "elapsed"].iter().any(|unit| text.contains(unit)),
            "{text}"
        );
    }
    let json: Value = serde_json::from_str(&report(&["-f", "json"]).stdout).unwrap();
    assert_eq!([&json["run"]["elapsed_ns"], &json["run"]["user_ns"]], [&Value::Null; 2]);
    let profile: Data = merged(&folder);
    assert_eq!(profile.event("cache-misses").unwrap().source.as_deref(), Some("simulated"));
    let names = "alloc-bytes allocs branch-misses branches cache-misses freed-bytes instructions kept-bytes l1d-misses";
    assert!(profile.scopes.iter().all(|scope| scope.metrics.keys().eq(names.split(' '))));
    assert!(csv_rows(&folder).iter().all(|row| row["simulated"] == "true"));
    let folded = report(&["-f", "folded"]);
    assert_says(
        &folded.stdout,
        &format!("caller;known {}", outcome.scope("known").total("instructions").unwrap()),
    );
    assert_says(&folded.stderr, "simulated");
    report(&["-f", "pprof", "-o", "profile.pb.gz"]);
}

fn simulated_and_real_figures_never_meet() {
    let outcomes = [simulated("streams 10"), workload("allocates 1").run().succeeded()];
    let [simulated, real] = outcomes.each_ref().map(saved_in);
    for arguments in [vec!["diff"], vec!["report"], vec!["report", "--sum"]] {
        assert_says(
            &exits(2, perfscope(arguments).arg(&simulated).arg(&real)).stderr,
            "is simulated and",
        );
    }
    let rule =
        |folder, rule| exits(2, perfscope(["diff", folder, folder, "--fail-on", rule])).stderr;
    assert_says(&rule(&simulated, "time>5%"), "a simulated run has no time");
    assert_says(&rule(&real, "l1d-misses>5%"), "`perfscope compare --simulate` counts it");
}

fn only_the_events_asked_for_are_simulated() {
    let run = |status, events| {
        let arguments =
            ["run", "--simulate", "-e", events, "-o", "profiles", "--", &this(), "spins", "200"];
        exits(status, perfscope(arguments))
    };
    for (events, expected) in
        [("Instructions", vec![]), (" @branch,", vec!["branches", "branch-misses"])]
    {
        let outcome = run(0, events);
        let names = outcome.profile().events.iter().map(|event| &*event.name);
        assert!(
            names.eq([&["instructions"][..], &expected, &["allocs", "alloc-bytes", "freed-bytes"]]
                .concat()),
            "{outcome}"
        );
        assert_near(outcome.scope("enforce").per_call("instructions").unwrap(), 200.0, 4.0);
    }
    assert_says(&run(1, "instructions,cycles").stderr, "cycles: it cannot be simulated");
}

fn reset_and_measure_leave_out_what_came_before() {
    let outcome = simulated("resets");
    assert_says(&outcome.stderr, "Some(100000) None");
    assert_eq!(outcome.scope("open").open, 1);
    assert_within(outcome.scope("open").total("instructions").unwrap(), 10_000_000, 0.05, &outcome);
}

fn a_service_reports_when_it_is_interrupted() {
    let child = perfscope([
        "run",
        "--simulate",
        "-e",
        "instructions",
        "-o",
        "profiles",
        "--",
        &this(),
        "serves",
    ]);
    let (ready, mut running) = (child.folder().join("ready"), child.spawn());
    running.wait_for_file(&ready);
    running.signal(libc::SIGINT);
    let outcome = running.wait();
    assert_eq!(outcome.profile().run.ended_by, "SIGINT", "{outcome}");
    assert!(outcome.scope("outer").total("instructions").unwrap() > 4_000_000, "{outcome}");
}

pub fn an_instruction_that_valgrind_lacks_is_named() {
    let outcome = exits(2, with_known_code(perfscope(["run", "--simulate", &this(), "avx-512"])));
    assert_says(&outcome.stderr, "an AVX-512 instruction that Valgrind lacks (0x62 0xF1");
    let pipeline = format!("{} | {}", line("avx-512"), line("streams 10"));
    let outcome =
        exits(2, with_known_code(perfscope(["run", "--simulate", "--", "sh", "-c", &pipeline])));
    assert_says(&outcome.stderr, "did not run whole: a process has an AVX-512 instruction");
}

/// `--cacheuse` puts four more counts before those that we know.
fn a_valgrind_that_keeps_its_counts_otherwise_is_refused() {
    let child = perfscope(["run", "--simulate", &this(), "spins", "2"]);
    let (path, script) = (std::env::var("PATH").unwrap(), child.folder().join("valgrind"));
    let source = script.with_extension("sh");
    fs::write(&source, "#!/bin/sh\nPATH=${PATH#*:} exec valgrind --cacheuse=yes \"$@\"\n").unwrap();
    // Another process writes it: our own descriptor could leak into a fork, and make it "busy".
    exits(0, Child::program("install").arg(text(source)).arg(text(script)));
    let path = format!("{}:{path}", text(child.folder()));
    assert_says(
        &exits(2, child.env("PATH", path)).stderr,
        "does not keep its counts in the layout",
    );
}

fn without_valgrind_one_line_says_how_to_install_it() {
    let outcome =
        exits(2, perfscope(["run", "--simulate", &this(), "spins", "2"]).env("PATH", "/nowhere"));
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
    assert_says(&outcome.stderr, "apt-get install valgrind");
}

fn the_setting_does_nothing_outside_valgrind() {
    let run = |value| workload("spins 2").env("PERFSCOPE_SIMULATE", value).run().succeeded();
    let outcome = run("8 instructions=0; a machine");
    assert_says(&outcome.stderr, "ran outside Valgrind");
    assert!(crate::files_in(saved_in(&outcome), ".json").is_empty());
    assert_says(&run("1").stderr, "use `perfscope run --simulate");
}
