//! What trying the counters shows.

use perfscope::__private::counters::{self, Plan};
use perfscope::__private::events;

use crate::findings::Finding;
use crate::findings::Verdict::{Bad, Good, Neutral};
use crate::trial::{Trial, Tried};

/// More than any PMU has.
const MOST_COUNTERS: usize = 32;

pub fn of_event(Tried { record, refusal }: &Tried) -> Finding {
    let text = match (refusal, &record.meaning, record.source.as_deref()) {
        (Some(refusal), ..) => {
            return Bad.on(&record.name, format!("no: {}", refusal.cause));
        }
        (_, Some(meaning), _) => format!("yes: {meaning}"),
        (_, _, Some("getrusage")) => "yes, by getrusage".to_owned(),
        (_, _, Some("clock")) => "yes, by the thread's CPU clock".to_owned(),
        _ => "yes".to_owned(),
    };
    Good.on(&record.name, text)
}

/// Adds events to a group until it no longer gets scheduled. Counters that other users of the PMU
/// hold are thus not counted.
pub fn usable(trial: &Trial, tried: &[Tried]) -> Finding {
    let topic = "usable counters";
    let counts = |name: &&str| {
        tried.iter().any(|event| event.record.name == *name && event.refusal.is_none())
    };
    // The first needs a general counter on every CPU. Intel has a fixed one for the second.
    let Some(name) = ["branch-misses", "instructions"].into_iter().find(counts) else {
        return Bad.on(topic, "0");
    };
    let events = events::resolve(name, &trial.machine).events;
    let runs = |&size: &usize| {
        let encodings = events.iter().flat_map(|event| event.encodings());
        let parts: Vec<_> = encodings.map(|encoding| vec![encoding.clone(); size]).collect();
        counters::probe(&parts).is_ok()
    };
    let most = (1..=MOST_COUNTERS).take_while(runs).count();
    Good.on(topic, format!("{most} at once, tried with {name}; further events take turns"))
}

/// Each reading also takes the thread's CPU time.
pub fn read_costs(trial: &Trial, hardware: Option<&Plan>) -> Vec<Finding> {
    let others = ["page-faults", "context-switches"].map(|name| (name, trial.plan(name)));
    let others = others.iter().map(|(name, plan)| (*name, plan.as_ref()));
    let mut findings = Vec::new();
    for (events, plan) in [("cycles and instructions", hardware)].into_iter().chain(others) {
        let Some(plan) = plan else { continue };
        for (path, ns) in &plan.read_cost_ns {
            let is_chosen = plan.read_cost_ns.len() > 1 && path == plan.read_path();
            let mark = if is_chosen { ": the one that is used" } else { "" };
            let text = format!("{ns:.0} ns for {events}{mark}");
            findings.push(Neutral.on(&format!("cost of {path}"), text));
        }
    }
    findings
}
