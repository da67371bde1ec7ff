//! The HTML report in headless Chromium. `browser.js` uses the page, and leaves what it saw.

use std::fs;

use perfscope::__private::report::format;
use perfscope::__private::report::text::printable;
use perfscope_tests::profile::{Histogram, Metric, ScopeRecord, TreeNode};
use perfscope_tests::{Child, Named, is_root, named};
use serde_json::{Value, json};

use crate::workloads::NAMES;
use crate::{exits, files_in, line, perfscope, saved_in, text, this, workload};

pub fn tests() -> Vec<Named> {
    named![
        awkward_names_stay_text_in_the_page,
        the_page_sorts_and_zooms_by_keyboard_and_has_two_themes,
        both_phases_are_in_the_time_series,
        a_comparison_shows_both_sides,
        controls_keep_their_state,
        a_slower_verdict_with_counters_has_one_value_for_each_figure,
        charts_write_numbers_as_the_text_reports_do,
        a_thousand_scopes_can_be_filtered,
        the_slowest_calls_are_listed_and_on_the_time_axis_as_text,
    ]
}

/// What the function `check` of `browser.js` returns on the page that the command writes.
fn in_browser(arguments: &[&str], check: &str) -> Value {
    let page = exits(0, perfscope(arguments).arg("--format=html"));
    let watch = "<script>const errors = []; onerror = message => errors.push(message);</script>";
    let checks =
        format!("<script>{}\nreport({check});</script></body>", include_str!("browser.js"));
    let file = page.folder().join("page.html");
    fs::write(
        &file,
        page.stdout.replacen("<body>", &format!("<body>{watch}"), 1).replace("</body>", &checks),
    )
    .unwrap();

    let mut flags = vec![
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--user-data-dir=browser",
        "--window-size=1300,900",
        "--virtual-time-budget=10000",
        "--dump-dom",
    ];
    // It refuses to start as root otherwise.
    flags.extend(is_root().then_some("--no-sandbox"));
    let browser = flags.into_iter().fold(Child::program("chromium"), Child::arg);
    let dom = exits(0, browser.arg(format!("file://{}", text(file)))).stdout;
    let seen = dom
        .rsplit_once("<script id=\"seen\" type=\"application/json\">")
        .expect("the check never ended")
        .1;
    let mut seen: Value = serde_json::from_str(seen.split("</script>").next().unwrap()).unwrap();
    assert_eq!([&seen["errors"], &seen["requests"]], [&json!([]), &json!(0)]);
    seen["result"].take()
}

fn awkward_names_stay_text_in_the_page() {
    let outcome = workload("names").env("PERFSCOPE_INTERVAL", "10ms").run().succeeded();
    let folder = saved_in(&outcome);
    for arguments in [vec!["report", &folder], vec!["diff", &folder, &folder]] {
        let seen = in_browser(&arguments, "names");
        for name in NAMES.iter().filter(|name| !name.contains(['\r', '\x07'])) {
            assert!(
                seen["names"].as_array().unwrap().contains(&json!(printable(name))),
                "{name} in {seen:#}"
            );
        }
        assert_eq!([&seen["foreignElements"], &seen["hasControls"]], [&json!(0), &json!(false)]);
        assert!(seen["title"].as_str().unwrap().ends_with("perfscope"));
    }
}

fn the_page_sorts_and_zooms_by_keyboard_and_has_two_themes() {
    let outcome = workload("allocates 2").run().succeeded();
    let seen = in_browser(&["report", &saved_in(&outcome)], "keyboard");
    assert_eq!(seen["byCalls"], json!(["Key::steady", "parse", "u8", "[u16; 4]", "outer"]));
    assert_eq!(seen["reversed"], json!(["outer", "parse", "[u16; 4]", "u8", "Key::steady"]));
    assert_eq!(seen["selected"], "app::parse");
    assert!(seen["bars"].as_u64() > Some(0), "{seen:#}");
    assert_eq!(seen["inAllocs"], "outer: 4,001 here with all below it, 100% of this graph");
    assert_eq!(seen["zoomed"], json!({"parse": "100%", "afterEscape": "less"}));
    assert_ne!(seen["backgrounds"][0], seen["backgrounds"][1]);
}

fn both_phases_are_in_the_time_series() {
    let outcome = exits(
        0,
        perfscope(["run", "-I", "20ms", "-o", "profiles", "--", &this(), "phases", "200"]),
    );
    let seen = in_browser(&["report", &saved_in(&outcome)], "phases");
    assert_eq!(seen, json!({"first": ["enforce"], "last": ["fetch"]}));
}

fn a_comparison_shows_both_sides() {
    let seen =
        in_browser(&["compare", "-r", "2", &line("allocates 1"), &line("allocates 5")], "sides");
    assert!(
        seen["changes"]
            .as_array()
            .unwrap()
            .contains(&json!("parse allocs/call 1.00 5.00 +400% exact arrowhead higher")),
        "{seen:#}"
    );
    assert_eq!(seen["allocs"], json!(["1.00", "5.00"]));
}

fn controls_keep_their_state() {
    let folder = workload("allocates 2").run().succeeded();
    let seen = in_browser(&["diff", &saved_in(&folder), &saved_in(&folder)], "keptChoices");
    assert_eq!(
        seen,
        json!({"names": ["Key::steady"], "filter": "Key::steady", "sortedBy": "total time", "zoomed": "100%"})
    );
}

fn a_slower_verdict_with_counters_has_one_value_for_each_figure() {
    let outcome = workload("spins 1000").run().succeeded();
    let ipc = json!({"name": "IPC", "unit": "plain", "numerator": [{"metric": "instructions", "factor": 1}], "denominator": [{"metric": "cycles", "factor": 1}]});
    // The runs are skewed, so that their median is not their mean.
    let sides = [("a", 300), ("b", 900)].map(|(side, ns)| {
        let folder = outcome.folder().join(side);
        fs::create_dir(&folder).unwrap();
        for (run, percent) in [100, 101, 102, 125, 130].into_iter().enumerate() {
            let mut profile = outcome.profile().clone();
            (profile.run.id, profile.ratios) =
                (run.to_string(), vec![serde_json::from_value(ipc.clone()).unwrap()]);
            let (scope, ns) = (&mut profile.scopes[0], ns * percent / 100);
            scope.too_short = false;
            for (name, each) in
                [("time", ns), ("task-clock", ns), ("cycles", 3 * ns), ("instructions", 1000)]
            {
                let total = each * scope.calls;
                let histogram = Histogram::from_counts([(each, scope.calls)]);
                let mut metric = Metric {
                    total,
                    own: total,
                    low: total,
                    high: total,
                    min: Some(each),
                    max: Some(each),
                    histogram,
                    ..Metric::default()
                };
                metric.derive();
                scope.metrics.insert(name.into(), metric);
            }
            fs::write(folder.join(format!("{run}.json")), serde_json::to_vec(&profile).unwrap())
                .unwrap();
        }
        text(folder)
    });
    let seen = in_browser(&["diff", &sides[0], &sides[1]], "agreement");
    let pairs = seen["pairs"].as_array().unwrap();
    assert!(pairs.len() == 6 && pairs.iter().all(|pair| pair[0] == pair[1]), "{seen:#}");
    assert_eq!([&seen["title"], &pairs[0][0]], ["B is slower", "333 ns"]);
    assert!(
        seen["status"].as_str().unwrap().ends_with("its CPU/call measured +200%: higher"),
        "{seen:#}"
    );
    assert_eq!(seen["percentiles"], json!(["A p50", "A p99", "B p50", "B p99"]));
    assert_eq!(
        [&seen["keyStays"], &seen["nameStays"], &seen["unexplained"]],
        [&json!(true), &json!(true), &json!(0)]
    );
}

fn charts_write_numbers_as_the_text_reports_do() {
    let outcome = workload("spins 100").run().succeeded();
    let rows: Vec<(f64, String, String, String, String)> =
        serde_json::from_value(in_browser(&["report", &saved_in(&outcome)], "numbers")).unwrap();
    assert_eq!(rows.len(), 15);
    for (value, duration, bytes, quantity, percent) in rows {
        let formats = [format::duration, format::bytes, format::quantity, format::percent];
        assert_eq!([duration, bytes, quantity, percent], formats.map(|format| format(value)));
    }
}

fn a_thousand_scopes_can_be_filtered() {
    let outcome = workload("spins 100").run().succeeded();
    let mut profile = outcome.profile().clone();
    let name = |number| format!("app::part{number}");
    profile.scopes =
        (0..1000).map(|n| ScopeRecord { name: name(n), ..profile.scopes[0].clone() }).collect();
    let node = |n: usize| TreeNode {
        name: name(n),
        parent: n.checked_sub(1).map(|n| n / 4),
        ..profile.tree[0].clone()
    };
    profile.tree = (0..1000).map(node).collect();
    fs::write(&files_in(saved_in(&outcome), ".json")[0], serde_json::to_vec(&profile).unwrap())
        .unwrap();
    assert_eq!(in_browser(&["report", &saved_in(&outcome)], "filtering"), json!([1000, 11, false]));
}

pub fn a_simulated_page_has_instructions_in_place_of_time() {
    let outcome = crate::simulating::simulated("shapes");
    let folder = saved_in(&outcome);
    for arguments in [vec!["report", &folder], vec!["diff", &folder, &folder]] {
        let seen = in_browser(&arguments, "simulated");
        assert_eq!([&seen["costliest"], &seen["flame"]], ["handler", "instructions"]);
        assert_eq!([&seen["isLabelled"], &seen["hasDuration"]], [true, false], "{seen:#}");
        assert!(seen["bars"].as_u64().unwrap() > 0);
    }
}

fn the_slowest_calls_are_listed_and_on_the_time_axis_as_text() {
    for interval in ["0", "10ms"] {
        let outcome = workload("requests").env("PERFSCOPE_INTERVAL", interval).run().succeeded();
        let seen = in_browser(&["report", &saved_in(&outcome)], "slowest");
        for name in NAMES.iter().filter(|name| !name.contains(['\r', '\x07'])) {
            assert!(
                seen["notes"].as_array().unwrap().contains(&json!(printable(name))),
                "{name} in {seen:#}"
            );
        }
        assert_eq!([&seen["marks"], &seen["foreignElements"]], [5, 0]);
        assert!(seen["title"].as_str().unwrap().ends_with("perfscope"));
    }
}

pub fn a_scope_opens_into_functions_and_source_that_stays_text() {
    let outcome = crate::lines::sampled("1", "markup");
    let folder = saved_in(&outcome);
    let seen = in_browser(&["report", &folder], "inside");
    assert_eq!(seen["functions"][1], "with_markup", "{seen:#}");
    let source = seen["source"][0].as_str().unwrap();
    assert!(
        source.ends_with("// </script><img src=x onerror=\"document.title='taken'\">"),
        "{seen:#}"
    );
    assert_eq!([&seen["outside"], &seen["flame"]], ["busy_outside", "with_markup"]);
    assert_eq!(seen["foreignElements"], 0);
    assert!(seen["title"].as_str().unwrap().ends_with("perfscope"));
}
