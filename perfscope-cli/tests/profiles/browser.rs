//! The HTML report in headless Chromium. `browser.js` uses the page, and leaves what it saw.

use std::fs;

use perfscope::__private::report::text::printable;
use perfscope_tests::profile::{ScopeRecord, TreeNode};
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
        a_thousand_scopes_can_be_filtered,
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
    assert_eq!(seen["inAllocs"], "outer: 4,001, 100% of all; self 1");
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
        in_browser(&["compare", "-r", "2", &line("allocates 1"), &line("allocates 3")], "sides");
    assert!(
        seen["changes"]
            .as_array()
            .unwrap()
            .contains(&json!("parse allocs/call 1.00 3.00 +200% exact  higher")),
        "{seen:#}"
    );
    assert_eq!(seen["allocs"], json!(["1.00", "3.00"]));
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
    assert_eq!(in_browser(&["report", &saved_in(&outcome)], "filtering"), json!([1000, 11]));
}
