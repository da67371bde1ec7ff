//! What would help, from what needs no grant to what changes the whole host.

use perfscope::__private::counters::Plan;
use perfscope::__private::events::Fix;
use perfscope::__private::machine::Machine;
use perfscope::__private::profile::metric;

use crate::simulation;
use crate::trial::Tried;

const SIMULATE: &str = "`perfscope run --simulate` gives instructions, cache misses and branch misses with no PMU or grant";

pub fn narrowest_first(machine: &Machine, tried: &[Tried], hardware: Option<&Plan>) -> Vec<String> {
    let mut advice = vec![match hardware {
        Some(_) => "Cycles and instructions count as things are: run a program with PERFSCOPE=1. `perfscope selftest` checks the counts.",
        None => "PERFSCOPE=1 works as things are, for calls, time, CPU time, faults and allocations.",
    }
    .to_owned()];
    let is_lacking = |Tried { record, .. }: &Tried| {
        !record.is_available() && metric::SIMULABLE.contains(&&*record.name)
    };
    advice.extend(tried.iter().any(is_lacking).then(|| match simulation::version() {
        Ok(version) => format!("{SIMULATE}, with the Valgrind {version} that is installed."),
        Err(cause) => format!("{SIMULATE}. {cause}."),
    }));
    let mut fixes: Vec<(&Fix, Vec<&str>)> = Vec::new();
    for Tried { record, refusal } in tried {
        let Some(fix) = refusal.as_ref().and_then(|refusal| refusal.fix.as_ref()) else {
            continue;
        };
        match fixes.iter_mut().find(|(known, _)| *known == fix) {
            Some((_, names)) => names.push(&record.name),
            None => fixes.push((fix, vec![&record.name])),
        }
    }
    fixes.sort_by_key(|(fix, _)| fix.reach);
    advice.extend(
        fixes.iter().map(|(fix, names)| format!("For {}: {}.", names.join(", "), fix.text)),
    );
    if hardware.is_some_and(|plan| plan.read_cost_ns.len() < 2) {
        advice.extend(for_user_reads(machine));
    }
    if !machine.perf_capabilities().is_empty() {
        let caveat =
            "This ran with capabilities; run it as the program's user to see what that gets.";
        advice.insert(1, caveat.to_owned());
    }
    advice
}

fn for_user_reads(machine: &Machine) -> Option<String> {
    let is_off = |value: Option<String>| value.as_deref() == Some("0");
    let setting = if is_off(machine.proc("sys/kernel/perf_user_access")) {
        "kernel.perf_user_access=1".to_owned()
    } else {
        let pmu = machine.cores.iter().find(|pmu| is_off(pmu.file("rdpmc")))?;
        format!("1 in /sys/bus/event_source/devices/{}/rdpmc", pmu.name)
    };
    Some(format!("Optional, and host-wide: {setting} lets counters be read with no system call."))
}
