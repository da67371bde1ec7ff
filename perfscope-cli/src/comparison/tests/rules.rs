use perfscope::__private::profile::{Data, Futures, Histogram, TreeNode};

use super::super::Rule;
use super::super::gate::Status::{self, Broken, NotJudged, Passed};
use super::{compare, runs, scope};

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
fn a_rule_passes_only_when_twice_its_limit_is_ruled_out() {
    let noisy = |factor: f64| -> Vec<Data> {
        let times = [0.7, 1.3, 1.0, 0.8, 1.25, 1.0].map(|noise| 300.0 * factor * noise);
        times.into_iter().flat_map(|time| runs(1, &[("time", time)])).collect()
    };
    let judged = |rule| compare(noisy(1.0), noisy(1.54), &[rule]);
    let rules = ["time>2% in enforce", "time>20% in enforce", "time>70% in enforce"];
    assert_eq!(rules.map(|rule| judged(rule).rules[0].status), [Broken, NotJudged, Passed]);
    assert_eq!(rules.map(|rule| judged(rule).needs_more_runs()), [false, true, false]);
    let line = judged(rules[1]).rules[0].line();
    assert!(line.contains("a rise above 40% is not ruled out. To decide it, use about "), "{line}");
    assert!(!compare(noisy(1.0), noisy(1.0), &["time>0%"]).needs_more_runs());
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
fn a_new_scope_passes_a_rule_on_all_scopes_only_within_another() {
    let with_parent = |parent| {
        let [before, mut after] = both_sides(1);
        after[0].scopes.push(scope("new", &[("instructions", 1e6)]));
        let node =
            |name: &str, parent| TreeNode { name: name.into(), parent, ..TreeNode::default() };
        after[0].tree = vec![node("app::enforce", None), node("new", parent)];
        status([before, after], "instructions>9%")
    };
    assert_eq!([Some(0), None].map(with_parent), [Passed, NotJudged]);
}

#[test]
fn a_rule_on_a_percentile_sees_a_tail_that_the_mean_hides() {
    let with_tail = |count: u64, tail: u64| {
        let mut runs = runs(count as u32, &[("latency", 1000.0)]);
        for (run, profile) in (0..).zip(&mut runs) {
            profile.scopes[0].futures = Some(Futures::default());
            let latency = profile.scopes[0].metrics.get_mut("latency").unwrap();
            latency.histogram = Histogram::from_counts([(900, 980), (tail + 20 * run, 20)]);
            (latency.min, latency.max) = (Some(900), Some(2 * tail));
        }
        runs
    };
    let cases = [
        (5, "latency>10% in enforce", Passed),
        (5, "latency.p50>10% in enforce", Passed),
        (5, " Latency.P99 > 10% in enforce", Broken),
        (5, "latency.p99>60%", Passed),
        (5, "latency.p99.99>60%", NotJudged),
        (1, "latency.p99>10%", NotJudged),
    ];
    for (count, rule, expected) in cases {
        assert_eq!(
            status([with_tail(count, 4000), with_tail(count, 6000)], rule),
            expected,
            "{rule}"
        );
    }
}

#[test]
fn rules_take_kept_bytes_and_peak_memory() {
    let with_memory = |count, bytes: u64| {
        let mut runs = runs(
            count,
            &[("time", 9.0), ("alloc-bytes", 5000.0), ("freed-bytes", 5000.0 - bytes as f64)],
        );
        for (run, profile) in (0..).zip(&mut runs) {
            profile.derive_kept_bytes();
            profile.run.peak_rss_bytes = Some(10_000 * bytes + 4096 * run);
        }
        runs
    };
    let cases = [
        (1, "kept-bytes>10% in enforce", Broken),
        (1, "alloc-bytes>0% in enforce", Passed),
        (4, "peak-memory>10%", Broken),
        (4, "peak-memory>60%", Passed),
        (1, "peak-memory>60%", NotJudged),
        (4, "peak-memory>60% in enforce", NotJudged),
    ];
    let threaded = [100, 104].map(|bytes| {
        let mut runs = with_memory(1, bytes);
        runs[0].run.threads = 2;
        runs
    });
    assert_eq!(status(threaded, "kept-bytes>1%"), NotJudged);
    for (count, rule, expected) in cases {
        assert_eq!(
            status([with_memory(count, 100), with_memory(count, 150)], rule),
            expected,
            "{rule}"
        );
    }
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
    assert_eq!([0.01, 0.02, 0.5].map(with_range), [Broken, NotJudged, NotJudged]);
}

#[test]
fn a_malformed_rule_names_its_fault() {
    let cases = [
        ("instructions", "no `>`"),
        ("instructions>2", "`%`"),
        ("instructions>two%", "`two` is not a number"),
        ("instructions>nan%", "not a number"),
        (">2%", "no metric"),
        ("latency.p100>2%", "p100 is no percentile"),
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
