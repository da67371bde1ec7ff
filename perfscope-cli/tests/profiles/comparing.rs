//! `perfscope compare` and `diff`.

use std::collections::BTreeSet;
use std::fs;

use perfscope_tests::{Named, named};
use serde_json::Value;

use crate::{assert_says, exits, line, perfscope, saved_in, text, workload};

pub fn tests() -> Vec<Named> {
    named![
        one_added_allocation_is_found_and_named,
        a_longer_sleep_is_slower_for_waiting,
        the_commands_alternate_in_random_order,
        rules_set_the_exit_status,
    ]
}

fn one_added_allocation_is_found_and_named() {
    let outcome = exits(
        0,
        perfscope([
            "compare",
            "-r",
            "3",
            "--save",
            "kept",
            &line("allocates 1"),
            &line("allocates 2"),
        ]),
    );
    assert_says(&outcome.stdout, "The work is equal");
    assert_says(&outcome.stdout, "Counts that repeat exactly");
    assert_says(&outcome.stdout, "parse allocs/call 1.00 2.00 +100% higher");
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
