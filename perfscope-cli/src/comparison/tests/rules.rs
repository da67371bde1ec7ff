use perfscope::__private::profile::Data;

use super::super::Rule;
use super::super::gate::Status::{self, Broken, NotJudged, Passed};
use super::{compare, runs};

fn both_sides(count: u32) -> [Vec<Data>; 2] {
    [1.0, 1.025].map(|factor| {
        let costs = [("time", 300.0), ("cycles", 1000.0), ("instructions", 2000.0)];
        let mut costs = costs.map(|(name, cost)| (name, cost * factor)).to_vec();
        costs.push(("allocs", if factor > 1.0 { 1.0 } else { 0.0 }));
        runs(count, &costs)
    })
}

fn status([before, after]: [Vec<Data>; 2], rule: &str) -> Status {
    compare(before, after, &[rule]).rules[0].status
}

#[test]
fn one_run_is_enough_for_instructions_and_allocations_only() {
    let cases = [
        ("instructions>2% in enforce", Broken),
        (" Instructions > 2.4 %  IN  *::ENFORCE ", Broken),
        ("instructions>2.5%", Passed),
        ("instr/call>3% in enforce, -other*", NotJudged),
        ("allocations>1000%", Broken),
        ("time>1% in enforce", NotJudged),
        ("cycles>50%", NotJudged),
        ("cache-misses>1%", NotJudged),
        ("instructions>3% in enfroce", NotJudged),
        ("instructions>3% in enforce,gone", NotJudged),
        ("instructions>3% in -enforce", NotJudged),
    ];
    for (rule, expected) in cases {
        assert_eq!(status(both_sides(1), rule), expected, "{rule}");
    }
}

#[test]
fn a_noisy_rule_breaks_only_when_its_whole_interval_is_above_the_limit() {
    assert_eq!(
        ["time>1%", "time>2.3%", "time>5%"].map(|rule| status(both_sides(6), rule)),
        [Broken, Passed, Passed]
    );
}

#[test]
fn a_scope_or_a_counter_on_one_side_never_passes() {
    let [before, mut after] = both_sides(1);
    after[0].scopes[0].name = "app::enforce_all".into();
    assert_eq!(status([before, after], "instructions>9% in enforce"), NotJudged);
    let [before, mut after] = both_sides(1);
    after[0].scopes[0].metrics.remove("instructions");
    assert_eq!(status([before, after], "instructions>9%"), NotJudged);
}

#[test]
fn a_sampled_count_brings_its_range() {
    let with_range = |share: f64| {
        let mut sides = both_sides(1);
        let metric = sides[1][0].scopes[0].metrics.get_mut("instructions").unwrap();
        let error = (metric.total as f64 * share) as u64;
        (metric.low, metric.high) = (metric.total - error, metric.total + error);
        metric.derive();
        status(sides, "instructions>1%")
    };
    assert_eq!([0.01, 0.02, 0.5].map(with_range), [Broken, Passed, NotJudged]);
}

#[test]
fn a_malformed_rule_names_its_fault() {
    let cases = [
        ("instructions", "no `>`"),
        ("instructions>2", "`%`"),
        ("instructions>two%", "`two` is not a number"),
        ("instructions>nan%", "not a number"),
        (">2%", "no metric"),
        ("time>2% enforce", "only `in`"),
        ("time>2% in ,", "only `in`"),
    ];
    for (rule, cause) in cases {
        assert!(Rule::parse(rule).unwrap_err().contains(cause), "{rule}");
    }
}

#[test]
fn unequal_items_are_judged_per_item() {
    let with_items = |allocs: f64, items| {
        let mut runs = runs(1, &[("allocs", allocs)]);
        runs[0].scopes[0].items = items;
        runs
    };
    assert_eq!(status([with_items(4.0, 2000), with_items(4.0, 1000)], "allocs>0%"), Broken);
    assert_eq!(status([with_items(4.0, 1000), with_items(8.0, 2000)], "allocs/item>0%"), Passed);
}

#[test]
fn a_few_switches_that_repeat_twice_may_be_chance() {
    let sides = |count| [0.0, 0.001].map(|switches| runs(count, &[("context-switches", switches)]));
    assert_eq!(
        [2, 6].map(|count| status(sides(count), "context-switches>5%")),
        [NotJudged, Broken]
    );
}
