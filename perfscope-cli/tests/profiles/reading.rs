//! Merging files and folders, and refusing bad ones.

use std::fs;
use std::path::Path;

use perfscope_tests::profile::Data;
use perfscope_tests::{Named, named};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::workloads::CALLS;
use crate::{assert_says, exits, files_in, merged, perfscope, saved_in, text, workload};

pub fn tests() -> Vec<Named> {
    named![
        the_processes_of_a_run_add_up_and_none_counts_twice,
        repeated_runs_give_a_median_and_survive_being_saved,
        builds_are_never_mixed_in_silence,
        a_bad_file_is_named_with_its_cause,
        the_fixed_fields_are_enough_for_every_format,
        an_output_never_replaces_an_input,
        what_a_killed_program_left_is_read,
    ]
}

fn run_into(folder: &Path, run: &str, words: &str) {
    workload(words).env("PERFSCOPE_OUT", folder).env("PERFSCOPE_RUN", run).run().succeeded();
}

fn allocs_of_parse(profile: &Data) -> u64 {
    profile.scope("app::parse").unwrap().total("allocs").unwrap()
}

fn the_processes_of_a_run_add_up_and_none_counts_twice() {
    let folder = TempDir::new().unwrap();
    run_into(folder.path(), "one", "allocates 1");
    run_into(&folder.path().join("other host"), "one", "allocates 2");
    let sum = merged(&text(&folder));
    let time = &sum.scope("app::parse").unwrap().metrics["time"];
    let in_histogram: u64 = time.histogram.buckets().iter().map(|&(_, calls)| calls).sum();
    assert_eq!((allocs_of_parse(&sum), in_histogram), (3 * CALLS, 2 * (CALLS + 1)));

    fs::copy(&files_in(&folder, ".json")[0], folder.path().join("copy.json")).unwrap();
    perfscope(["report", &text(&folder), "-o", &text(folder.path().join("sum.json"))])
        .run()
        .succeeded();
    assert_eq!(merged(&text(&folder)), sum);
    assert_says(
        &perfscope(["report", &text(&folder), &text(&folder)]).run().stderr,
        "counted once",
    );
}

fn repeated_runs_give_a_median_and_survive_being_saved() {
    let (folder, elsewhere) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    for allocations in [1, 9, 2] {
        run_into(folder.path(), &format!("run {allocations}"), &format!("allocates {allocations}"));
    }
    assert_eq!(allocs_of_parse(&merged(&text(&folder))), 2 * CALLS);
    let summary = exits(0, perfscope(["report", &text(&folder), "--table", "all"])).stdout;
    assert_says(&summary, "the median of 3 runs");
    assert_says(&summary, "1.00–9.00");

    let file = text(elsewhere.path().join("all.json"));
    perfscope(["report", &text(&folder), "-o", &file]).run().succeeded();
    assert_eq!(exits(0, perfscope(["report", &file, "--table", "all"])).stdout, summary);

    perfscope(["report", &text(&folder), "--sum", "-o", &file]).run().succeeded();
    let again = exits(0, perfscope(["report", &file, &text(&folder), "--sum", "-f", "json"]));
    assert_eq!(allocs_of_parse(&serde_json::from_str(&again.stdout).unwrap()), 12 * CALLS);
    assert_says(&exits(2, perfscope(["report", &file, "-o", "graph.svg"])).stderr, "give --format");
}

fn builds_are_never_mixed_in_silence() {
    let outcome = workload("allocates 1").run().succeeded();
    let folder = saved_in(&outcome);
    let add_other = |change: fn(&mut Data)| {
        let mut other = outcome.profile().clone();
        other.run.processes = vec!["other".into()];
        change(&mut other);
        fs::write(Path::new(&folder).join("other.json"), serde_json::to_vec(&other).unwrap())
            .unwrap();
    };
    add_other(|other| {
        (other.run.id, other.program.build_id) = ("later".into(), Some("beef".into()))
    });
    assert_says(&exits(2, perfscope(["report", &folder])).stderr, "(build beef) in");
    exits(2, perfscope(["diff", &folder, &folder]));
    let sum = exits(0, perfscope(["report", &folder, "--sum", "--format", "folded"]));
    assert_says(&sum.stderr, "Different builds of one program are added up");

    add_other(|other| other.program.name = "helper".into());
    assert_says(
        &exits(0, perfscope(["report", &folder])).stdout,
        "Different programs are added up",
    );
    assert_says(
        &exits(0, perfscope(["report", &folder, "--program", "HELP"])).stdout,
        "perfscope: helper used",
    );
}

fn a_bad_file_is_named_with_its_cause() {
    let outcome = workload("allocates 1").run().succeeded();
    let good = serde_json::to_string(outcome.profile()).unwrap();
    let edited = |change: fn(&mut Value)| {
        let mut profile: Value = serde_json::from_str(&good).unwrap();
        change(&mut profile);
        profile.to_string().into_bytes()
    };
    let cases = [
        (good.as_bytes()[..good.len() / 2].to_vec(), "truncated"),
        (Vec::new(), "empty"),
        (b"PERFILE2\xff\0".to_vec(), "not a perfscope profile"),
        (b"{\"name\": \"package\"}".to_vec(), "not a perfscope profile"),
        (b"[1, 2, 3]".to_vec(), "not a perfscope profile"),
        (b"{\"format\": 2, \"scopes\": 7}".to_vec(), "format 2, which is newer"),
        (edited(|profile| profile["scopes"][0]["calls"] = json!(-1)), "damaged"),
        (edited(|profile| profile["tree"][0]["parent"] = json!(0)), "before its parent"),
    ];
    let (folder, file) = (saved_in(&outcome), outcome.folder().join("profiles/bad.json"));
    let assert_refused = |cause| {
        for arguments in [vec!["report", &folder], vec!["diff", &folder, &text(&file)]] {
            let refusal = exits(2, perfscope(arguments)).stderr;
            assert!(refusal.contains("bad.json: ") && refusal.contains(cause), "{refusal}");
        }
    };
    for (bytes, cause) in cases {
        fs::write(&file, bytes).unwrap();
        assert_refused(cause);
    }
    // Sparse, and far too large to read in the test's time.
    fs::File::create(&file).unwrap().set_len(1 << 40).unwrap();
    assert_refused("the limit for a profile is 512 MiB");
    assert_says(&exits(2, perfscope(["report", "nowhere"])).stderr, "nowhere: No such file");
    assert_says(&exits(2, perfscope(["report", "profiles"])).stderr, "holds no profiles");
}

/// The first released format, with nothing but what is promised, as Windows might save it.
fn the_fixed_fields_are_enough_for_every_format() {
    let time = json!({"total": 5000, "self": 4000, "low": 5000, "high": 5000, "uncertain": false,
        "samples": 10, "min": 400, "p50": 450, "p99": 900, "max": 900});
    let profile = json!({"format": 1, "run": {"id": ""}, "events": [],
        "scopes": [{"name": "app::parse", "calls": 10, "items": 0, "metrics": {"time": time}}]});
    let folder = TempDir::new().unwrap();
    let file = text(folder.path().join("old.JSON"));
    let saved = format!("\u{feff}{profile:#}").replace('\n', "\r\n");
    fs::write(&file, saved.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    let report =
        |format| exits(0, perfscope(["report", &text(&folder), "--format", format])).stdout;
    assert_says(&report("text"), "parse 10 4.00 µs 100% 500 ns 900 ns");
    assert_eq!(report("FOLDED"), "app::parse 4000\n");
    assert!(
        ["md", "csv", "json", "html"].into_iter().all(|format| report(format).contains("parse"))
    );
    assert_says(&exits(0, perfscope(["diff", &file, &file])).stdout, "No verdict on time");
}

fn an_output_never_replaces_an_input() {
    let outcome = workload("allocates 1").run().succeeded();
    let file = text(&files_in(saved_in(&outcome), ".json")[0]);
    let before = fs::read(&file).unwrap();
    assert_says(
        &exits(2, perfscope(["report", &saved_in(&outcome), "-f", "csv", "-o", &file])).stderr,
        "an input too",
    );
    assert_eq!(fs::read(&file).unwrap(), before);
    let full = fs::File::create("/dev/full").unwrap();
    exits(2, perfscope(["report", &file]).configure(|command| _ = command.stdout(full)));
    let closed = std::io::pipe().unwrap().1;
    exits(
        0,
        perfscope(["report", &file, "-f", "csv"]).configure(|command| _ = command.stdout(closed)),
    );
}

fn what_a_killed_program_left_is_read() {
    let child = workload("serves").env("PERFSCOPE_INTERVAL", "20ms");
    let folder = child.folder().join("profiles");
    let running = child.spawn();
    let series = crate::running::wait_for_intervals(&folder, 4);
    running.signal(libc::SIGKILL);
    let _outcome = running.wait();
    let mut lines = fs::read_to_string(&series).unwrap();
    lines.truncate(lines.rfind('\n').unwrap() + 1);
    let calls = |line: &str| {
        let interval: perfscope_tests::profile::Interval = serde_json::from_str(line).unwrap();
        interval.scopes.iter().find(|scope| scope.name == "outer").map_or(0, |scope| scope.calls)
    };
    let in_lines: u64 = lines.lines().map(calls).sum();
    fs::write(&series, format!("{lines}{}", &lines[..40])).unwrap();

    let summary = exits(0, perfscope(["report", &text(&folder)])).stdout;
    assert_says(&summary, "killed or is still running");
    assert_says(&summary, "Over time");
    fs::remove_file(&files_in(&folder, ".json")[0]).unwrap();
    assert_eq!(merged(&text(&series)).scope("outer").unwrap().calls, in_lines);

    fs::write(&series, format!("{lines}{{\"end_ns\": 1,}}\n")).unwrap();
    assert_says(&exits(2, perfscope(["report", &text(&folder)])).stderr, "is not an interval");
    fs::write(&series, format!("{}\n{lines}", &lines[..40])).unwrap();
    assert_says(
        &exits(2, perfscope(["report", &text(&folder)])).stderr,
        "line 1 is not an interval",
    );
}
