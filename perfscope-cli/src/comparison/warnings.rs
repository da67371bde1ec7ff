//! Differences between the two sides that are not the change under test.

use std::collections::BTreeSet;

use perfscope::__private::profile::{Data, Status};
use perfscope::__private::report::format::{integer, quantity};

use super::Side;
use crate::saved::{Runs, listed};
use crate::statistics::median;

/// An idle machine takes a busy thread off its CPU far less often than this, per CPU second.
const BUSY_SWITCHES: f64 = 100.0;
const FEW_SWITCHES: u64 = 20;

type Condition = (&'static str, fn(&Data) -> String);

fn or_none(value: Option<impl ToString>) -> String {
    value.map_or("none".to_owned(), |value| value.to_string())
}

fn events(profile: &Data, is_wanted: fn(Status) -> bool) -> String {
    let names =
        profile.events.iter().filter(|event| is_wanted(event.status)).map(|event| &*event.name);
    let names: Vec<&str> = names.collect::<BTreeSet<_>>().into_iter().collect();
    or_none((!names.is_empty()).then(|| names.join(" ")))
}

const CONDITIONS: [Condition; 13] = [
    ("CPU", |p| or_none(p.machine.cpu_model.as_ref())),
    ("number of CPUs", |p| or_none(p.machine.cpus)),
    ("CPU affinity", |p| or_none(p.machine.affinity.as_ref())),
    ("CPU quota", |p| or_none(p.machine.cgroup_cpu_quota)),
    ("kernel", |p| or_none(p.machine.kernel.as_ref())),
    ("hypervisor", |p| or_none(p.machine.hypervisor.as_ref())),
    ("governor", |p| or_none(p.machine.governor.as_ref())),
    ("build profile", |p| format!("{} at opt-level {}", p.program.profile, p.program.opt_level)),
    ("target", |p| p.program.target.clone()),
    ("event set", |p| events(p, |status| status != Status::Unavailable)),
    ("scaling of events", |p| events(p, |status| status == Status::Scaled)),
    ("sampling", |p| p.run.sampling.clone()),
    ("scope filter", |p| or_none(p.run.settings.get("PERFSCOPE_FILTER"))),
];

fn values(runs: &Runs, of: fn(&Data) -> String) -> BTreeSet<String> {
    runs.profiles().map(of).collect()
}

/// A line for each condition that was not the same in all of these runs.
pub fn unlike_runs(runs: &Runs) -> Vec<String> {
    let line = |&(what, of): &Condition| {
        let values = values(runs, of);
        (values.len() > 1).then(|| format!("The runs differ in {what}: {}.", listed(values)))
    };
    CONDITIONS.iter().filter_map(line).collect()
}

pub fn of(sides: &[Side; 2], medians: &[Data; 2]) -> Vec<String> {
    let mut lines = Vec::new();
    for (what, of) in CONDITIONS {
        let [before, after] = sides.each_ref().map(|side| values(&side.runs, of));
        if before != after {
            lines.push(format!(
                "Different {what}: {} in A, {} in B.",
                listed(before),
                listed(after)
            ));
        }
    }
    for (label, (side, median)) in ["A", "B"].into_iter().zip(sides.iter().zip(medians)) {
        let mut own = median.notes.clone();
        own.extend(median.program.is_debug().then(|| "This is a debug build.".to_owned()));
        own.extend(scheduling_noise(&side.runs));
        let endings = values(&side.runs, |profile| profile.run.ended_by.clone());
        let early = listed(endings.into_iter().filter(|ending| !["", "exit"].contains(&&**ending)));
        own.extend(
            (!early.is_empty()).then(|| format!("Not every run reached its exit: {early}.")),
        );
        for line in own {
            match lines.iter_mut().find(|known| known.strip_prefix("A: ") == Some(&line)) {
                Some(known) => *known = format!("A and B: {line}"),
                None => lines.push(format!("{label}: {line}")),
            }
        }
    }
    lines.extend(one_after_the_other(sides));
    lines
}

fn scheduling_noise(runs: &Runs) -> Option<String> {
    let forced = median(runs.profiles().filter_map(|profile| {
        let forced = profile.run.involuntary_switches?;
        let seconds = profile.run.cpu_ns().filter(|&ns| ns > 0)? as f64 / 1e9;
        Some(if forced < FEW_SWITCHES { 0.0 } else { forced as f64 / seconds })
    }));
    let forced = forced.filter(|&rate| rate > BUSY_SWITCHES).map(|rate| {
        format!("{} forced context switches for each second of CPU", integer(rate as u64))
    });
    let cpus = runs.profiles().find_map(|profile| profile.machine.cpus).unwrap_or(u64::MAX);
    let load = median(runs.profiles().filter_map(|profile| profile.machine.load_average));
    let load = load.filter(|&load| load > 1.25 * cpus as f64);
    let load = load.map(|load| format!("a load average of {} on {cpus} CPUs", quantity(load)));
    let signs =
        forced.into_iter().chain(load).reduce(|first, second| format!("{first}, and {second}"))?;
    Some(format!("Scheduling noise: {signs}. Instructions and allocations do not feel it."))
}

fn one_after_the_other(sides: &[Side; 2]) -> Option<String> {
    let [before, after] = sides.each_ref().map(|side| {
        let starts = || side.runs.profiles().map(|profile| profile.run.started_unix_ms);
        starts().min().zip(starts().max()).filter(|(first, last)| first < last)
    });
    let ((a_first, a_last), (b_first, b_last)) = (before?, after?);
    (a_last < b_first || b_last < a_first).then(|| {
        "The sides ran one after the other, so drift in the machine's speed looks like a change in \
         time. `perfscope compare` interleaves them."
            .to_owned()
    })
}
