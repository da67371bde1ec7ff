//! `perfscope compare` and `diff`.

use std::collections::BTreeSet;
use std::fs;

use perfscope_tests::{Child, Named, named};
use serde_json::Value;

use crate::{assert_says, exits, line, perfscope, saved_in, text, workload};

pub fn tests() -> Vec<Named> {
    named![
        one_added_allocation_is_found_and_named,
        a_longer_sleep_is_slower_for_waiting,
        lookups_that_cannot_overlap_cost_more,
        the_commands_alternate_in_random_order,
        rules_set_the_exit_status,
        runs_are_added_only_while_they_can_decide_a_rule,
    ]
}

/// With one run a side, time is not judged, so noise in it cannot change the rows or the hypothesis.
fn one_added_allocation_is_found_and_named() {
    let outcome = exits(
        0,
        perfscope([
            "compare",
            "-r",
            "1",
            "--save",
            "kept",
            &line("allocates 1"),
            &line("allocates 2"),
        ]),
    );
    assert_says(&outcome.stdout, "The work is equal");
    assert_says(&outcome.stdout, "parse allocs/call 1.00 2.00 +100% exact higher");
    assert_says(&outcome.stdout, "allocated more (allocs/call 1.00 to 2.00");
    assert!(
        outcome
            .stdout
            .lines()
            .all(|line| line.chars().count() <= 100 || line.contains("perfscope compare")),
        "{outcome}"
    );

    let [a, b] = ["a", "b"].map(|side| text(outcome.folder().join("kept").join(side)));
    assert_says(
        &exits(0, perfscope(["diff", &b, &a, "--format", "md"])).stdout,
        "| allocs/call | 2.00 | 1.00 | -50% |",
    );
}

fn a_longer_sleep_is_slower_for_waiting() {
    let child = perfscope(["compare", "--format", "json", &line("sleeps 1"), &line("sleeps 60")]);
    let found: Value = serde_json::from_str(&exits(0, child).stdout).unwrap();
    assert_eq!(found["verdict"], "slower", "{found:#}");
    assert_eq!([&found["diagnosis"]["scope"], &found["diagnosis"]["cause"]], ["fetch", "waiting"]);
}

/// Timing each call would make the two alike. CPU time is judged, as other tests share the machine.
fn lookups_that_cannot_overlap_cost_more() {
    let sides = ["independent", "dependent"].map(|kind| line(&format!("looks-up {kind}")));
    let child = perfscope(["compare", "--format", "json", &sides[0], &sides[1]]);
    let found: Value = serde_json::from_str(&exits(0, child).stdout).unwrap();
    let mut changes = found["changes"].as_array().unwrap().iter();
    let cpu =
        changes.find(|change| change["scope"] == "lookup" && change["metric"] == "task-clock");
    assert_eq!(cpu.unwrap()["direction"], "higher", "{found:#}");
}

fn the_commands_alternate_in_random_order() {
    let outcome =
        exits(0, perfscope(["compare", "-r", "24", "-w", "0", &line("logs A"), &line("logs B")]));
    let log = fs::read(outcome.folder().join("log")).unwrap();
    assert_eq!(log.len(), 48);
    assert_eq!(log.chunks(2).collect::<BTreeSet<_>>(), [&b"AB"[..], b"BA"].into());
}

fn rules_set_the_exit_status() {
    let sides = ["allocates 2", "allocates 3"]
        .map(|words| workload(words).env("PERFSCOPE_EVENTS", "none").run().succeeded());
    let diff = |status, rules: &[&str]| {
        let child =
            perfscope(["diff", &saved_in(&sides[0]), &saved_in(&sides[1]), "--format", "json"]);
        exits(status, rules.iter().fold(child, |child, rule| child.arg("--fail-on").arg(rule)))
    };
    assert_eq!(serde_json::from_str::<Value>(&diff(0, &[]).stdout).unwrap()["verdict"], "unknown");
    diff(0, &["allocs>50% in parse", "allocs>0% in steady"]);
    assert_says(
        &diff(1, &["allocs>0% in steady", "allocs>49% in parse"]).stderr,
        "app::parse went from 2.00 to 3.00",
    );
    assert_says(&diff(2, &["time>900% in parse"]).stderr, "needs more runs");
    assert_says(&diff(2, &["instructions>2% in parse"]).stderr, "was not counted");
    assert_says(&diff(2, &["allocs>900% in prase"]).stderr, "the nearest is `app::parse");
    assert_says(&diff(2, &["allocs"]).stderr, "there is no `>`");
}

fn runs_are_added_only_while_they_can_decide_a_rule() {
    let runs = |status, options: &[&str]| {
        let child =
            perfscope(["compare", "-w", "0", "--format", "json", &line("varies"), &line("varies")]);
        let outcome = exits(status, options.iter().fold(child, Child::arg));
        let found: Value = serde_json::from_str(&outcome.stdout).unwrap();
        found["after"]["runs"].as_u64().unwrap()
    };
    let rule = "allocs>15% in varies";
    assert!((20..=160).contains(&runs(0, &["--fail-on", rule, "--max-time", "1h"])));
    assert_eq!(runs(2, &["--fail-on", rule, "--max-time", "1ms"]), 10);
    assert_eq!(runs(2, &["--fail-on", rule, "-r", "4"]), 4);
    assert_eq!(runs(2, &["--fail-on", rule, "--fail-on", "allocs>1% in gone"]), 10);
    assert_eq!(runs(0, &["--fail-on", "allocs>900%"]), 10);
}
