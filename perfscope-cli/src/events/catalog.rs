//! Every name that a machine knows.

use std::collections::HashSet;

use perfscope::__private::events::{Refusal, Vocabulary, generic, sysfs_events, tracepoint};
use perfscope::__private::machine::Machine;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    /// As an event list takes it.
    pub name: String,
    /// `hardware`, `software`, `cache`, `vendor`, `pmu` (from sysfs) or `tracepoint`.
    pub kind: &'static str,
}

/// Without the tracepoints. A name that is listed may still be refused.
pub fn catalog(machine: &Machine) -> Vec<Listed> {
    let known = Vocabulary::new(machine);
    let (mut listed, mut seen) = (Vec::new(), HashSet::new());
    let mut add = |name: String, kind| {
        if seen.insert(name.clone()) {
            listed.push(Listed { name, kind });
        }
    };
    for (names, kind) in [(generic::HARDWARE, "hardware"), (generic::SOFTWARE, "software")] {
        let names = names.iter().map(|spellings| spellings[0]);
        names.filter(|name| !generic::is_placeholder(name)).for_each(|name| add(name.into(), kind));
    }
    generic::cache_names().for_each(|name| add(name, "cache"));
    known.rows().iter().for_each(|row| add(row.name.to_owned(), "vendor"));
    for pmu in known.pmus() {
        for name in sysfs_events(pmu) {
            match pmu.is_core() {
                true if generic::hardware(&name).is_some() => {}
                true => add(name, "pmu"),
                false => add(format!("{}/{name}/", pmu.name), "pmu"),
            }
        }
    }
    listed
}

/// Or why they cannot be read.
pub fn tracepoints(machine: &Machine) -> Result<Vec<Listed>, Refusal> {
    let (folder, systems) = tracepoint::systems(machine)?;
    let of_system = |system: &String| {
        let events = machine.sys_folder(&format!("{folder}/{system}")).unwrap_or_default();
        let events = events.into_iter().filter(|name| name != "enable" && name != "filter");
        let listed = |event| Listed { name: format!("{system}:{event}"), kind: "tracepoint" };
        events.map(listed).collect::<Vec<_>>()
    };
    Ok(systems.iter().flat_map(of_system).collect())
}
