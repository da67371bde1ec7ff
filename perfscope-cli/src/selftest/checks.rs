//! What each check expects of its workload.

use perfscope::__private::counters::Access;
use perfscope::__private::machine::cpu_list;
use perfscope::__private::profile::{Status, metric};

use super::child;
use super::judging::{Missing, Trace, judge, not_run};
use super::workloads::{CALLEES, LONG, SHORT, Workload};
use crate::findings::Finding;
use crate::known_code::count_spin;
use crate::sandbox;
use crate::trial::Trial;

/// The tolerance, in instructions per call. In an unoptimised build an annotation's own code
/// differs from place to place.
const INSTRUCTIONS_OFF: f64 = if cfg!(optimised) { 4.0 } else { 100.0 };

pub fn trace(trial: &Trial, workload: Workload, events: &str, sampling: &str) -> Trace {
    if !trial.may_open && events != "none" {
        return Trace(Err(Missing::CannotRun(sandbox::refusal().to_string())));
    }
    Trace(child::profile(workload, events, sampling).map_err(Missing::Broken))
}

/// With a suffix for the topics, a CPU of each core type. It is `None` if we may use none of them.
fn core_types(trial: &Trial) -> Vec<(String, Option<Option<u32>>)> {
    let machine = &trial.machine;
    if !machine.is_hybrid() {
        return vec![(String::new(), Some(None))];
    }
    let allowed: Vec<u32> = cpu_list(&machine.host().affinity.unwrap_or_default()).collect();
    let first_allowed =
        |cpus: &Option<String>| cpu_list(cpus.as_deref()?).find(|cpu| allowed.contains(cpu));
    machine
        .cores
        .iter()
        .map(|pmu| (format!(" on {}", pmu.name), first_allowed(&pmu.cpus).map(Some)))
        .collect()
}

pub fn instructions(trial: &Trial) -> Vec<Finding> {
    const EVENTS: &str = "cycles,instructions";
    let (mut findings, mut last) = (Vec::new(), None);
    let (short, long) = (SHORT as f64, LONG as f64);
    for (place, cpu) in core_types(trial) {
        let Some(cpu) = cpu else {
            findings
                .push(not_run(&format!("scopes{place}"), "this process may not use those CPUs"));
            continue;
        };
        let trace = trace(trial, Workload::Instructions { cpu }, EVENTS, "all");
        let of = |scope| trace.per_call(scope, metric::INSTRUCTIONS);
        let added = of("around scopes")
            .and_then(|all| Ok((all - of("around functions")?) / CALLEES as f64));
        findings.extend([
            judge(&format!("an empty scope{place}"), 0.0, INSTRUCTIONS_OFF, of("empty")),
            judge(&format!("a short scope{place}"), short, INSTRUCTIONS_OFF, of("short")),
            judge(&format!("a long scope{place}"), long, long / 1000.0, of("long")),
            judge(&format!("what a nested scope adds{place}"), 0.0, INSTRUCTIONS_OFF, added),
        ]);
        last = Some(trace);
    }
    let hot = trace(trial, Workload::HotInstructions, EVENTS, "auto");
    let median = hot
        .metric("short", &[metric::INSTRUCTIONS])
        .map(|(_, found)| found.p50.map_or(f64::NAN, |p50| p50 as f64));
    findings.push(judge("a short scope's median, sampled", short, INSTRUCTIONS_OFF, median));
    findings.extend(last.map(|trace| against_read(trial, &trace)));
    findings
}

fn against_read(trial: &Trial, trace: &Trace) -> Finding {
    const TOPIC: &str = "user-space reads, against read";
    let measured = trace.per_call("long", metric::INSTRUCTIONS);
    if measured.is_ok() && trace.data().is_ok_and(|data| data.run.read_path == "read") {
        return not_run(TOPIC, "counters are read only by system call here");
    }
    let by_read = || count_spin(&trial.plan(metric::INSTRUCTIONS)?, Access::SystemCall, LONG / 2);
    match measured.is_ok().then(by_read) {
        Some(None) => not_run(TOPIC, "the counter never stayed on the PMU"),
        by_read => {
            judge(TOPIC, by_read.flatten().unwrap_or(0) as f64, (LONG / 1000) as f64, measured)
        }
    }
}

pub fn cycles(trial: &Trial) -> Vec<Finding> {
    let trace = trace(trial, Workload::Chain, metric::CYCLES, "all");
    // Use the fastest call, since the core's other hardware thread can only slow the chain down.
    let least = trace.metric("chain", &[metric::CYCLES]).map(|(record, cycles)| {
        cycles.min.map_or(cycles.total, |min| min * record.calls) as f64 / record.items as f64
    });
    vec![judge("for each dependent addition", 1.0, 0.15, least)]
}

pub fn branches(trial: &Trial) -> Vec<Finding> {
    const MISSES: [&str; 2] = ["branch-misses", "mispredicts"];
    let trace = trace(trial, Workload::Branches, "@branch", "all");
    vec![
        judge(
            "branches in a turn",
            2.0,
            0.01,
            trace.per_item("random", &["branches", "retired-branches"]),
        ),
        judge("misses of a fixed branch", 0.0, 0.01, trace.per_item("predictable", &MISSES)),
        judge("misses of a random branch", 0.5, 0.1, trace.per_item("random", &MISSES)),
    ]
}

/// With no counter if a sandbox forbids them.
fn any_events(trial: &Trial) -> &'static str {
    if trial.may_open { metric::PAGE_FAULTS } else { "none" }
}

pub fn faults(trial: &Trial) -> Vec<Finding> {
    let trace = trace(trial, Workload::Faults, any_events(trial), "auto");
    let of = |scope| trace.per_item(scope, &[metric::PAGE_FAULTS]);
    vec![
        judge("for each new page", 1.0, 0.01, of("new pages")),
        judge("for each page again", 0.0, 0.01, of("new pages").and_then(|_| of("the same pages"))),
    ]
}

pub fn multiplexing(trial: &Trial) -> Vec<Finding> {
    /// More than any PMU has counters.
    const COPIES: usize = 33;
    const TOPIC: &str = "instructions, scaled over true";
    let plain = trace(trial, Workload::Chain, metric::INSTRUCTIONS, "all");
    if let Err(missing) = plain.metric("chain", &[metric::INSTRUCTIONS]) {
        return vec![judge(TOPIC, 1.0, 0.0, Err(missing))];
    }
    let names: Vec<String> = (0..COPIES).map(|copy| format!("copy{copy}")).collect();
    let events: Vec<String> =
        names.iter().map(|name| format!("instructions/name={name}/")).collect();
    let trace = trace(trial, Workload::LongLoops, &events.join(","), "auto");
    if trace.data().is_ok_and(|data| data.events.iter().all(|event| event.status != Status::Scaled))
    {
        return vec![not_run(TOPIC, "no event had to take turns")];
    }
    let ratios: Result<Vec<f64>, _> =
        names.iter().map(|name| trace.per_item("long loops", &[name])).collect();
    let furthest = |ratios: Vec<f64>| {
        ratios.into_iter().max_by(|a, b| (a - 1.0).abs().total_cmp(&(b - 1.0).abs()))
    };
    vec![judge(
        &format!("{TOPIC}: the worst of {COPIES}"),
        1.0,
        0.15,
        ratios.map(|all| furthest(all).unwrap_or(f64::NAN)),
    )]
}

pub fn clock(trial: &Trial) -> Vec<Finding> {
    let trace = trace(trial, Workload::Clock, any_events(trial), "auto");
    // Ticks and samples give the hot scope's time, and its caller's leaves our own cost out.
    let hot = trace.metric("hot", &[metric::TIME]).and_then(|(_, hot)| {
        Ok(hot.total as f64 / trace.metric("busy", &[metric::TIME])?.1.total as f64)
    });
    vec![
        judge(
            "a sleep's time, over std's clock",
            1.0,
            0.02,
            trace.per_item("nap", &[metric::TIME]),
        ),
        judge("its CPU time, over the same", 0.0, 0.05, trace.per_item("nap", &[metric::CPU_TIME])),
        judge(
            "a busy loop's time, over the same",
            1.0,
            0.1,
            trace.per_item("busy", &[metric::TIME]),
        ),
        judge("its sampled callee's share of that", 1.0, 0.25, hot),
    ]
}
