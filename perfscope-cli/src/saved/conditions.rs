//! The conditions that should be the same in runs whose figures are set side by side.

use std::collections::BTreeSet;

use perfscope::__private::profile::{Data, Status};

use super::runs::{Runs, listed};
use crate::lines;

type Condition = (&'static str, fn(&Data) -> String);

fn or_none(value: Option<impl ToString>) -> String {
    value.map_or("none".to_owned(), |value| value.to_string())
}

/// A condition that no simulated count depends on.
fn of_real_runs(profile: &Data, value: &Option<String>) -> String {
    or_none(value.as_ref().filter(|_| !profile.is_simulated()))
}

fn events(profile: &Data, is_wanted: fn(Status) -> bool) -> String {
    let names =
        profile.events.iter().filter(|event| is_wanted(event.status)).map(|event| &*event.name);
    let names: Vec<&str> = names.collect::<BTreeSet<_>>().into_iter().collect();
    or_none((!names.is_empty()).then(|| names.join(" ")))
}

pub const CONDITIONS: [Condition; 15] = [
    ("simulator", |p| or_none(p.machine.simulator.as_ref())),
    ("CPU", |p| of_real_runs(p, &p.machine.cpu_model)),
    ("number of CPUs", |p| or_none(p.machine.cpus)),
    ("CPU affinity", |p| or_none(p.machine.affinity.as_ref())),
    ("CPU quota", |p| or_none(p.machine.cgroup_cpu_quota)),
    ("kernel", |p| of_real_runs(p, &p.machine.kernel)),
    ("hypervisor", |p| of_real_runs(p, &p.machine.hypervisor)),
    ("governor", |p| of_real_runs(p, &p.machine.governor)),
    ("build profile", |p| format!("{} at opt-level {}", p.program.profile, p.program.opt_level)),
    ("target", |p| p.program.target.clone()),
    // The runs of `run --spread` each count a part of one list.
    ("event set", |p| match p.run.settings.contains_key("PERFSCOPE_SUBSET") {
        true => or_none(p.run.settings.get("PERFSCOPE_EVENTS")),
        false => events(p, |status| status != Status::Unavailable),
    }),
    ("scaling of events", |p| events(p, |status| status == Status::Scaled)),
    ("sampling", |p| p.run.sampling.clone()),
    ("sampling of lines", |p| {
        or_none(
            p.address_samples
                .as_ref()
                .map(|samples| format!("{} every {}", lines::subject(samples), samples.period)),
        )
    }),
    ("scope filter", |p| or_none(p.run.settings.get("PERFSCOPE_FILTER"))),
];

pub fn values(runs: &Runs, of: fn(&Data) -> String) -> BTreeSet<String> {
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
