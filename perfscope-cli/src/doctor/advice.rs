//! What would help, from what needs no grant to what changes the whole host.

use perfscope::__private::counters::Plan;
use perfscope::__private::machine::Machine;
use perfscope::__private::profile::EventRecord;

use crate::output::cause_and_fix;

pub fn narrowest_first(
    machine: &Machine,
    records: &[EventRecord],
    hardware: Option<&Plan>,
) -> Vec<String> {
    let mut advice = vec![match hardware {
        Some(_) => "Cycles and instructions count as things are: run a program with PERFSCOPE=1.",
        None => "PERFSCOPE=1 works as things are, for calls, time, CPU time, faults and allocations.",
    }
    .to_owned()];
    let mut fixes: Vec<(&str, Vec<&str>)> = Vec::new();
    for record in records {
        let Some(fix) = record.reason.as_deref().and_then(|why| cause_and_fix(why).1) else {
            continue;
        };
        match fixes.iter_mut().find(|(known, _)| *known == fix) {
            Some((_, names)) => names.push(&record.name),
            None => fixes.push((fix, vec![&record.name])),
        }
    }
    // One program's capability, then one container's profile, a host's setting, another machine.
    let reach = |fix: &str| {
        ["CAP_PERFMON", "profile", "set ", "bare metal"].iter().rposition(|mark| fix.contains(mark))
    };
    fixes.sort_by_key(|(fix, _)| reach(fix));
    advice.extend(fixes.iter().map(|(fix, names)| format!("For {}: {fix}.", names.join(", "))));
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
