//! Each format, read by its real consumer.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use perfscope::__private::report::text::printable;
use perfscope_tests::profile::Data;
use perfscope_tests::{Named, Outcome, named};
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::json;

use crate::workloads::NAMES;
use crate::{exits, merged, perfscope, saved_in, text, this, workload};

pub fn tests() -> Vec<Named> {
    named![
        csv_has_the_jsons_totals_and_intervals_that_add_up,
        inferno_gets_the_jsons_totals,
        per_cpu_rates_come_from_sums_and_shared_pmus_are_labelled,
        awkward_names_stay_text_in_csv,
        awkward_names_stay_single_frames,
        awkward_names_stay_text_in_markdown,
        awkward_names_cannot_steer_a_terminal,
    ]
}

fn report(path: &str, options: &[&str]) -> Outcome {
    exits(0, perfscope(["report", path].iter().chain(options)))
}

pub fn csv_rows(path: &str) -> Vec<BTreeMap<String, String>> {
    let csv = report(path, &["--format", "csv"]).stdout;
    csv::Reader::from_reader(csv.as_bytes()).deserialize().collect::<Result<_, _>>().unwrap()
}

fn three_runs() -> Outcome {
    exits(0, perfscope(["run", "-r", "3", "-o", "profiles", "--", &this(), "allocates", "2"]))
}

fn csv_has_the_jsons_totals_and_intervals_that_add_up() {
    let outcome = workload("phases 100").env("PERFSCOPE_INTERVAL", "20ms").run().succeeded();
    let rows = csv_rows(&saved_in(&outcome));
    for scope in &outcome.profile().scopes {
        for (name, metric) in &scope.metrics {
            let sum = |kind: &str, column: &str| -> u64 {
                let found = rows.iter().filter(|row| {
                    [&row["kind"], &row["scope"], &row["metric"]] == [kind, &scope.name, name]
                });
                found.map(|row| row[column].parse::<u64>().unwrap()).sum()
            };
            assert_eq!(
                ["total", "self", "low", "high"].map(|column| sum("total", column)),
                [metric.total, metric.own, metric.low, metric.high]
            );
            assert!(name != "time" || sum("interval", "calls") == scope.calls, "{}", scope.name);
        }
    }
    let runs = three_runs();
    let rows = csv_rows(&saved_in(&runs));
    let kinds = rows
        .iter()
        .filter(|row| row["scope"] == "outer" && row["metric"] == "time")
        .map(|row| &*row["kind"]);
    assert_eq!(kinds.collect::<Vec<_>>(), ["total", "run", "run", "run"]);
}

/// No machine that tests run on counts these, so the counts are made up.
fn per_cpu_rates_come_from_sums_and_shared_pmus_are_labelled() {
    let child =
        workload("phases 20").env("PERFSCOPE_INTERVAL", "1h").env("PERFSCOPE_RUN", "abc123");
    let outcome = child.run().succeeded();
    let rate = |name: &str, part: &str, whole: &str| {
        let [part, whole] = [part, whole].map(|metric| json!([{"metric": metric, "factor": 1.0}]));
        json!({"name": name, "numerator": part, "denominator": whole, "unit": "percent"})
    };
    let count = |event: &str, cpu: u32, count: f64| json!({"event": event, "cpu": cpu, "count": count, "coverage": 1.0});
    let line = json!({
        "start_ns": 0, "end_ns": outcome.profile().run.elapsed_ns, "started_unix_ms": outcome.profile().run.started_unix_ms,
        "ratios": [rate("backend-bound", "stalls", "cycles"), rate("miss-rate", "misses", "cycles")],
        "counts": [
            count("cycles", 0, 900.0), count("stalls", 0, 90.0), count("misses", 0, 9.0),
            count("cycles", 1, 100.0), count("stalls", 1, 80.0),
            {"event": "misses", "cpu": 1, "count": null, "coverage": 0.0},
            {"event": "l3", "cpu": 0, "shared": "amd_l3", "count": 5.0, "coverage": 0.5},
        ],
    });
    std::fs::write(outcome.folder().join("profiles/abc123.cpus.jsonl"), format!("{line}\n"))
        .unwrap();
    let summary = report(&saved_in(&outcome), &["--format", "md"]).stdout;
    assert!(
        summary.contains("machine backend-bound |\n") && summary.contains(" 17% |\n"),
        "{summary}"
    );
    assert!(!summary.contains("machine miss"), "one CPU lacks it\n{summary}");
    let rows = csv_rows(&saved_in(&outcome));
    let cells = |metric: &str, at: usize| {
        let row = rows.iter().filter(|row| row["metric"] == metric).nth(at).unwrap();
        [&*row["cpu"], &row["total"]]
    };
    assert_eq!(cells("l3", 0), ["amd_l3 at CPU 0 (machine-wide)", "5"]);
    assert_eq!(cells("misses", 1), ["CPU 1", ""]);
}

/// The title and the samples of each frame that inferno draws.
fn flame_graph(folded: &str) -> Vec<(String, u64)> {
    let mut options = inferno::flamegraph::Options::default();
    options.min_width = 0.0;
    let mut svg = Vec::new();
    inferno::flamegraph::from_reader(&mut options, folded.as_bytes(), &mut svg).unwrap();
    let frame = |part: &str| {
        let (name, figures) = part.split_once("</title>")?.0.rsplit_once(" (")?;
        let name =
            [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")]
                .into_iter()
                .fold(name.to_owned(), |name, (entity, letter)| name.replace(entity, letter));
        Some((name, figures.split(' ').next()?.replace(',', "").parse().ok()?))
    };
    String::from_utf8(svg)
        .unwrap()
        .split("<title>")
        .skip(1)
        .map(|part| frame(part).unwrap())
        .collect()
}

fn all_of(profile: &Data, metric: &str) -> u64 {
    profile.whole_scopes().map(|scope| scope.metrics[metric].own).sum()
}

fn inferno_gets_the_jsons_totals() {
    let outcome = workload("allocates 2").run().succeeded();
    for metric in ["time", "allocs", "alloc-bytes"] {
        let frames = flame_graph(
            &report(&saved_in(&outcome), &["--format", "folded", "--metric", metric]).stdout,
        );
        let drawn = |name: &str| {
            frames.iter().filter(|frame| frame.0 == name).map(|frame| frame.1).sum::<u64>()
        };
        assert_eq!(drawn("all"), all_of(outcome.profile(), metric), "{metric}");
        // Where a time is below our own cost, its self is 0 and not negative.
        let is_exact = metric != "time"
            || outcome.profile().tree.iter().all(|node| node.metrics[metric].own > 0);
        for scope in outcome.profile().whole_scopes().filter(|_| is_exact) {
            assert_eq!(
                drawn(&scope.name),
                scope.metrics[metric].total,
                "{metric} of {}",
                scope.name
            );
        }
    }
    let refusal =
        exits(2, perfscope(["report", &saved_in(&outcome), "-f", "folded", "--metric", "joy"]));
    assert!(refusal.stderr.contains("the metrics are time, "), "{refusal}");
}

/// Each function's flat and cumulative value.
fn pprof_top(folder: &str, metric: &str) -> BTreeMap<String, [u64; 2]> {
    let made = report(folder, &["-o", "profile.pb.gz"]);
    let unit = BTreeMap::from([
        ("time", "-unit=ns"),
        ("task-clock", "-unit=ns"),
        ("alloc-bytes", "-unit=B"),
    ]);
    let mut go = Command::new("go");
    go.args(["tool", "pprof", "-top", "-nodefraction=0", &format!("-sample_index={metric}")])
        .args(unit.get(metric));
    let output = go.arg(text(made.folder().join("profile.pb.gz"))).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    let top = String::from_utf8(output.stdout).unwrap();
    let row = |line: &str| {
        let cells: Vec<&str> = line.split_whitespace().collect();
        let number = |cell: &str| cell.trim_end_matches(['n', 's', 'B']).parse().unwrap();
        (cells[5..].join(" "), [number(cells[0]), number(cells[3])])
    };
    top.lines().skip_while(|line| !line.contains("flat%")).skip(1).map(row).collect()
}

pub fn go_tool_pprof_gets_the_jsons_totals() {
    for outcome in [
        workload("allocates 2").run().succeeded(),
        three_runs(),
        workload("names").run().succeeded(),
    ] {
        let profile = merged(&saved_in(&outcome));
        for metric in ["time", "task-clock", "page-faults", "allocs", "alloc-bytes"] {
            let top = pprof_top(&saved_in(&outcome), metric);
            let is_summed = |name: &String| {
                profile.scopes.iter().any(|part| part.part_of.as_ref() == Some(name))
            };
            for scope in profile.scopes.iter().filter(|scope| !is_summed(&scope.name)) {
                let [flat, cumulative] =
                    top.get(&printable(&scope.name)).copied().unwrap_or_default();
                assert_eq!(flat, scope.metrics[metric].own, "{metric} of {}: {top:#?}", scope.name);
                assert!(!metric.starts_with("alloc") || cumulative == scope.metrics[metric].total);
            }
        }
    }
}

fn awkward_names_stay_text_in_csv() {
    let outcome = workload("names").run().succeeded();
    let names: BTreeSet<String> =
        csv_rows(&saved_in(&outcome)).into_iter().map(|row| row["scope"].clone()).collect();
    assert_eq!(names.len(), NAMES.len() + 1);
    for expected in ["'=HYPERLINK(\"x\")", "two\nlines\\r", NAMES[0], NAMES[2], NAMES[3], NAMES[8]]
    {
        assert!(names.contains(expected), "{expected} in {names:#?}");
    }
    assert!(names.iter().all(|name| !name.starts_with(['=', '@']) && !name.contains('\x1b')));
}

fn awkward_names_stay_single_frames() {
    let outcome = workload("names").run().succeeded();
    let folded = report(&saved_in(&outcome), &["--format", "folded"]).stdout;
    let frames = flame_graph(&folded);
    assert_eq!(frames.len(), NAMES.len() + 2, "{frames:#?}");
    for (name, drawn) in [
        (NAMES[3], "a,b, [u8, 4]"),
        (NAMES[4], r"two\nlines\r"),
        (NAMES[8], NAMES[8]),
        (NAMES[9], "_# phase_2"),
    ] {
        let time = outcome.profile().scope(name).unwrap().total("time").unwrap();
        assert!(frames.contains(&(drawn.to_owned(), time)), "{drawn} in {frames:#?}");
    }
}

fn awkward_names_stay_text_in_markdown() {
    let outcome = workload("names").run().succeeded();
    let folder = saved_in(&outcome);
    for arguments in [vec!["report", &folder, "--table=all"], vec!["diff", &folder, &folder]] {
        let markdown = exits(0, perfscope(arguments).arg("--format=md")).stdout;
        let mut cells = vec![String::new()];
        for event in Parser::new_ext(&markdown, Options::all() - Options::ENABLE_SMART_PUNCTUATION)
        {
            match event {
                Event::Text(text) => *cells.last_mut().unwrap() += &text,
                Event::Start(
                    Tag::Table(_)
                    | Tag::TableHead
                    | Tag::TableRow
                    | Tag::TableCell
                    | Tag::Paragraph,
                )
                | Event::Start(Tag::List(None) | Tag::Item | Tag::Heading { .. })
                | Event::End(_) => cells.push(String::new()),
                Event::Start(Tag::Strong) => {
                    assert_eq!(cells.last().unwrap(), "", "only headings are bold")
                }
                other => panic!("a name became {other:?} in\n{markdown}"),
            }
        }
        for name in NAMES {
            assert!(cells.contains(&printable(name)), "{name} in\n{markdown}");
        }
    }
}

fn awkward_names_cannot_steer_a_terminal() {
    let outcome = workload("names").run().succeeded();
    let folder = saved_in(&outcome);
    let mut outputs: Vec<_> =
        ["text", "md", "csv", "folded"].map(|format| report(&folder, &["-f", format])).into();
    outputs.push(exits(
        2,
        perfscope(["diff", &folder, &folder, "--fail-on", "time>1% in red, nothing"]),
    ));
    for Outcome { stdout, stderr, .. } in outputs {
        assert!(
            stdout.contains("解析")
                && !(stdout + &stderr).contains(['\x1b', '\x07', '\r', '\u{202e}'])
        );
    }
    assert_eq!(merged(&folder).scopes, outcome.profile().scopes);
}
