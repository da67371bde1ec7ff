use perfscope::__private::profile::{Data, EventRecord, Status};

use super::super::Verdict;
use super::{compare, runs, scope, words};

fn changed(mut runs: Vec<Data>, change: impl Fn(&mut Data)) -> Vec<Data> {
    runs.iter_mut().for_each(change);
    runs
}

#[test]
fn the_verdict_follows_the_time() {
    let verdict =
        |time| compare(runs(6, &[("time", 300.0)]), runs(6, &[("time", time)]), &[]).verdict;
    assert_eq!(
        [330.0, 270.0, 300.5].map(verdict),
        [Verdict::Slower, Verdict::Faster, Verdict::NoChange]
    );
}

#[test]
fn no_change_says_what_could_have_been_seen() {
    let same = || runs(6, &[("time", 300.0)]);
    assert!(
        words(&compare(same(), same(), &[]))
            .contains("the whole run measured 0% (301 µs to 301 µs), which is within the noise. The true change may be anything from -0.7% to +0.7%")
    );
}

#[test]
fn one_run_gives_counts_and_no_verdict_on_time() {
    let [before, after] = [(300.0, 2.0), (900.0, 3.0)]
        .map(|(time, allocs)| runs(1, &[("time", time), ("allocs", allocs)]));
    let comparison = compare(before, after, &[]);
    assert_eq!(comparison.verdict, Verdict::Unknown);
    let text = words(&comparison);
    assert!(
        text.contains("allocs/call 2.00 3.00 +50% exact higher")
            && text.contains("+200% not judged"),
        "{text}"
    );
}

#[test]
fn no_change_is_hidden_while_an_unchanged_scope_has_a_row() {
    let side = |changed: usize, factor: f64| {
        let with_scopes = |(number, run): (usize, Data)| {
            let time = |at: usize| {
                (9000.0 - at as f64 + number as f64) * if at >= 50 - changed { factor } else { 1.0 }
            };
            Data {
                scopes: (0..50).map(|at| scope(&format!("f{at}"), &[("time", time(at))])).collect(),
                ..run
            }
        };
        runs(6, &[("time", 1.0)]).into_iter().enumerate().map(with_scopes).collect()
    };
    let text = |changed| words(&compare(side(changed, 1.0), side(changed, 0.5), &[]));
    let (some, many) = (text(20), text(40));
    assert!(
        (30..50).all(|at| some.contains(&format!(" f{at} time/call")))
            && some.contains("No clear change"),
        "{some}"
    );
    assert!(many.contains("10 more scopes changed") && !many.contains("within noise"), "{many}");
}

#[test]
fn more_work_is_not_slowness() {
    let with_items =
        |time, items| changed(runs(6, &[("time", time)]), |run| run.scopes[0].items = items);
    let comparison = compare(with_items(300.0, 5000), with_items(600.0, 10_000), &[]);
    assert_eq!(comparison.verdict, Verdict::NoChange);
    assert!(
        words(&comparison).contains("5,000 items in A and 10,000 in B, so it is compared per item")
    );

    let twice_the_calls = changed(runs(6, &[("time", 600.0)]), |run| run.scopes[0].calls *= 2);
    let comparison = compare(runs(6, &[("time", 300.0)]), twice_the_calls, &[]);
    assert_eq!(comparison.verdict, Verdict::NoChange);
    assert!(
        words(&comparison).contains("1,000 calls in A and 2,000 in B, so it is compared per call")
    );
}

#[test]
fn scopes_on_one_side_are_listed() {
    let with = |name: &'static str| {
        changed(runs(3, &[("time", 300.0)]), |run| run.scopes.push(scope(name, &[("time", 1.0)])))
    };
    assert!(
        words(&compare(with("app::old"), with("app::new"), &[]))
            .contains("Only in A: old. Only in B: new.")
    );
}

#[test]
fn a_scope_that_is_too_short_decides_nothing() {
    let short = |time| {
        changed(runs(6, &[("time", time)]), |run| {
            (run.scopes[0].too_short, run.run.elapsed_ns) = (true, 0)
        })
    };
    assert_eq!(compare(short(2.0), short(4.0), &[]).verdict, Verdict::Unknown);
}

#[test]
fn each_unlike_condition_is_a_warning() {
    fn event(status: Status) -> Vec<EventRecord> {
        vec![EventRecord { name: "cycles".into(), status, ..EventRecord::default() }]
    }
    type Case = (fn(&mut Data), &'static str);
    let cases: [Case; 8] = [
        (
            |run| run.machine.cpu_model = Some("Zen 4".into()),
            "Different CPU: none in A, Zen 4 in B",
        ),
        (|run| run.machine.kernel = Some("6.1".into()), "Different kernel"),
        (|run| run.machine.governor = Some("powersave".into()), "Different governor"),
        (|run| run.machine.cgroup_cpu_quota = Some(0.5), "Different CPU quota"),
        (|run| run.program.profile = "debug".into(), "Different build profile"),
        (|run| run.events = event(Status::Counted), "Different event set"),
        (|run| run.events = event(Status::Scaled), "Different scaling"),
        (
            |run| {
                (run.run.involuntary_switches, run.run.user_ns, run.run.system_ns) =
                    (Some(900), Some(1_000_000_000), Some(0))
            },
            "B: The machine was busy: 900 involuntary",
        ),
    ];
    let plain = || runs(3, &[("time", 300.0)]);
    assert_eq!(compare(plain(), plain(), &[]).warnings, [""; 0]);
    for (change, warning) in cases {
        let text = words(&compare(plain(), changed(plain(), change), &[]));
        assert!(text.contains(warning), "{warning} in {text}");
    }
}

#[test]
fn runs_that_were_not_interleaved_are_a_warning() {
    let started_at = |starts: [u64; 2]| {
        let mut runs = runs(2, &[("time", 300.0)]);
        runs.iter_mut().zip(starts).for_each(|(run, start)| run.run.started_unix_ms = start);
        runs
    };
    let warns = |before, after| {
        words(&compare(started_at(before), started_at(after), &[])).contains("one after the other")
    };
    assert!(warns([1, 2], [3, 4]) && !warns([1, 3], [2, 4]));
}

#[test]
fn a_new_scope_cannot_hide_a_slowdown() {
    let with_more = |more: fn(&mut Data)| {
        changed(runs(6, &[("time", 300.0)]), |run| {
            run.scopes.push(scope("app::extra", &[("time", 900.0)]));
            run.run.elapsed_ns += 900_000;
            more(run);
        })
    };
    let comparison = compare(runs(6, &[("time", 300.0)]), with_more(|_| ()), &["time>5%"]);
    assert!(comparison.verdict == Verdict::Slower && comparison.gate().is_err());

    let on_more_input = with_more(|run| {
        run.scopes[0].calls *= 2;
        run.scopes[0].metrics.get_mut("time").unwrap().total *= 2;
    });
    let comparison = compare(runs(6, &[("time", 300.0)]), on_more_input, &["time>5%"]);
    assert!(comparison.verdict == Verdict::Unknown && comparison.gate().is_err());
}

#[test]
fn the_median_keeps_costs_per_call_when_calls_vary() {
    let mut varied = runs(2, &[("allocs", 8.0)]);
    for (run, calls) in varied.iter_mut().zip([1, 2]) {
        run.scopes[0].calls = calls;
        run.scopes[0].metrics.get_mut("allocs").unwrap().total = 8 * calls;
    }
    assert_eq!(super::side(varied).runs.median().scopes[0].per_call("allocs"), Some(8.0));
}
