//! Finds out, by opening them, which events count here and which fit the PMU together.

use std::collections::BTreeMap;

use super::packing::pack;
use super::probe::{MISSES_CACHES, TURNS};
use super::usage;
use crate::clock::thread_cpu_ns;
use crate::events::{self, Counting, Encoding, Event, Failure, Reach, Refusal};
use crate::machine::Machine;
use crate::profile::{Ratio, metric};

const NOT_ON_THIS_SYSTEM: &str = "this system does not count it for each thread";

/// Tries the members for each core type, as [`probe`](super::probe()) does.
pub type Probe<'a> = &'a mut dyn FnMut(&[Vec<Encoding>]) -> Result<Vec<u64>, Failure>;

pub struct Trials<'a, 'b> {
    pub machine: &'a Machine,
    pub probe: Probe<'b>,
    pub may_open: bool,
    pub notes: Vec<String>,
    /// The events that opened, and did not count what the probe did.
    pub dead: Vec<String>,
    /// Those that counted something.
    pub proven: Vec<String>,
}

/// The least that the event must count during a probe.
fn least_count(name: &str) -> u64 {
    const LOADS_THAT_MISS: [&str; 7] = [
        "cache-misses",
        "cache-references",
        "l1d-misses",
        "from-memory",
        "L1-dcache-load-misses",
        "LLC-loads",
        "LLC-load-misses",
    ];
    match name.strip_suffix(":uk").unwrap_or(name) {
        // No CPU retires 16 turns of the loop in a cycle.
        metric::CYCLES | metric::INSTRUCTIONS | "branches" => TURNS / 16,
        // No predictor knows when so long a loop ends.
        "branch-misses" => 1,
        name => u64::from(MISSES_CACHES && LOADS_THAT_MISS.contains(&name)),
    }
}

impl Trials<'_, '_> {
    fn refuse(&self, event: &mut Event, failure: Failure) {
        event.counting = Err(events::explain_failure(event, failure, self.machine));
    }

    /// KVM lets an event that the host forbids open, and count nothing.
    fn fault_in(&mut self, name: &str, count: u64) -> Option<Refusal> {
        let least = least_count(name);
        let is_virtual = self.machine.hypervisor.is_some();
        if count < least && least > 1 {
            Some(
                Refusal::system(format!(
                    "the counter opens but is wrong: it read {count} over a loop of {TURNS} turns"
                ))
                .with_hint("a hypervisor's virtual PMU is the likely cause"),
            )
        } else if count < least && is_virtual {
            Some(
                Refusal::system("the counter opens but reads 0 over code that must cause the event, as when the hypervisor \
                 withholds it").with_fix(Reach::Machine, "use bare metal for it"),
            )
        } else if count == 0 && is_virtual && least == 0 {
            // The probe may not cause this event, so a count of 0 proves nothing. Check whether the
            // PMU counts instructions at all.
            let instructions = events::resolve(metric::INSTRUCTIONS, self.machine).events.pop()?;
            let parts: Vec<_> =
                encodings(&instructions).iter().map(|encoding| vec![encoding.clone()]).collect();
            ((self.probe)(&parts).ok()?[0] == 0).then(|| {
                Refusal::system(
                    "the counter opens, but this PMU counts nothing, not even instructions",
                )
                .with_hint("a hypervisor's virtual PMU is the likely cause")
            })
        } else {
            None
        }
    }

    /// Tries one event alone, and leaves in it either a way that works or the reason.
    pub fn check(&mut self, event: &mut Event) {
        match &event.counting {
            Ok(Counting::Hardware(encodings)) => {
                let parts: Vec<_> =
                    encodings.iter().map(|encoding| vec![encoding.clone()]).collect();
                match (self.probe)(&parts) {
                    Ok(counts) => {
                        if let Some(reason) = self.fault_in(&event.name, counts[0]) {
                            event.counting = Err(reason);
                            self.dead.push(event.name.clone());
                        } else if counts[0] > 0 {
                            self.proven.push(event.name.clone());
                        }
                    }
                    // Perhaps the thread is on a core type that lacks the event.
                    Err(Failure::NeverScheduled) if parts.len() < self.machine.cores.len() => {}
                    Err(failure) => self.check_each_core(event, failure),
                }
            }
            Ok(Counting::Software(encoding)) => {
                let parts = [vec![encoding.clone()]];
                let tried = if self.may_open {
                    (self.probe)(&parts)
                } else {
                    Err(Failure::NoKernelSupport)
                };
                match (tried, events::usage_stand_in(event).filter(|_| usage::PER_THREAD)) {
                    (Ok(_), _) => {}
                    (Err(_), Some(usage)) => event.counting = Ok(Counting::Usage(usage)),
                    (Err(failure), None) => self.refuse(event, failure),
                }
            }
            Ok(Counting::Usage(_)) if !usage::PER_THREAD => {
                event.counting = Err(Refusal::system(NOT_ON_THIS_SYSTEM))
            }
            Ok(Counting::CpuTime) if thread_cpu_ns() == 0 => {
                event.counting = Err(Refusal::system(NOT_ON_THIS_SYSTEM))
            }
            _ => {}
        }
    }

    /// Keeps the core types on which the event opens, if it failed on another.
    fn check_each_core(&mut self, event: &mut Event, failure: Failure) {
        let mut kept = encodings(event).to_vec();
        let may_differ = kept.len() > 1 && matches!(failure, Failure::Open(_));
        kept.retain(|encoding| {
            may_differ
                && matches!(
                    (self.probe)(&[vec![encoding.clone()]]),
                    Ok(_) | Err(Failure::NeverScheduled)
                )
        });
        if kept.is_empty() {
            self.refuse(event, failure);
        } else {
            let cores: Vec<&str> = kept.iter().map(|encoding| &*encoding.pmu).collect();
            self.notes.push(format!(
                "{} counts only while a thread runs on {}.",
                event.name,
                cores.join(" or ")
            ));
            event.counting = Ok(Counting::Hardware(kept));
        }
    }

    /// Groups of indices into `chosen`.
    pub fn group_hardware(&mut self, chosen: &mut [Event], ratios: &[Ratio]) -> Vec<Vec<usize>> {
        let hardware: Vec<usize> =
            (0..chosen.len()).filter(|&index| !encodings(&chosen[index]).is_empty()).collect();
        let bond = |belongs: &dyn Fn(&Event) -> bool| -> Vec<usize> {
            (0..hardware.len()).filter(|&position| belongs(&chosen[hardware[position]])).collect()
        };
        let braces = chosen.iter().filter_map(|event| event.group);
        let mut bonds: Vec<_> =
            braces.map(|group| bond(&|event| event.group == Some(group))).collect();
        bonds.extend(
            ratios
                .iter()
                .map(|ratio| bond(&|event| ratio.operands().any(|name| name == event.name))),
        );
        bonds.dedup();

        let indices =
            |set: &[usize]| set.iter().map(|&position| hardware[position]).collect::<Vec<_>>();
        let mut failures_alone = BTreeMap::new();
        let groups = pack(hardware.len(), &bonds, |set| {
            let outcome = (self.probe)(&members_by_core(chosen, &indices(set), self.machine));
            if let (&[position], Err(failure)) = (set, &outcome) {
                failures_alone.insert(hardware[position], *failure);
            }
            outcome.is_ok()
        });
        let groups: Vec<Vec<usize>> = groups.iter().map(|set| indices(set)).collect();
        for (index, failure) in failures_alone {
            if groups.iter().all(|group| !group.contains(&index)) {
                self.refuse(&mut chosen[index], failure);
            }
        }
        groups
    }
}

pub fn encodings(event: &Event) -> &[Encoding] {
    match &event.counting {
        Ok(Counting::Hardware(encodings)) => encodings,
        _ => &[],
    }
}

/// One group for each core type. A type that has none of the events gets `cycles`, whose running
/// time tells time on that type from time off the PMU.
pub fn members_by_core(
    chosen: &[Event],
    indices: &[usize],
    machine: &Machine,
) -> Vec<Vec<Encoding>> {
    let all = || indices.iter().flat_map(|&index| encodings(&chosen[index]));
    if !machine.is_hybrid() {
        return vec![all().cloned().collect()];
    }
    let cycles = events::resolve(metric::CYCLES, machine).events;
    let on_core = |core: &crate::machine::Pmu| {
        let is_here = |encoding: &&Encoding| encoding.pmu == core.name;
        let members: Vec<Encoding> = all().filter(is_here).cloned().collect();
        if members.is_empty() {
            cycles.iter().flat_map(encodings).filter(is_here).cloned().collect()
        } else {
            members
        }
    };
    machine.cores.iter().map(on_core).filter(|members: &Vec<_>| !members.is_empty()).collect()
}
