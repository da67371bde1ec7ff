//! Finds out, by opening them, which events count here and which fit the PMU together.

use super::packing::pack;
use super::probe::TURNS;
use super::usage;
use crate::events::{self, Counting, Encoding, Event, Failure};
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
}

impl Trials<'_, '_> {
    fn refuse(&self, event: &mut Event, failure: Failure) {
        event.counting = Err(events::explain_failure(event, failure, self.machine));
    }

    /// Tries one event alone, and leaves in it either a way that works or the reason.
    pub fn check(&mut self, event: &mut Event) {
        match &event.counting {
            Ok(Counting::Hardware(encodings)) => {
                let parts: Vec<_> =
                    encodings.iter().map(|encoding| vec![encoding.clone()]).collect();
                let must_count = [metric::CYCLES, metric::INSTRUCTIONS].contains(&&*event.name);
                match (self.probe)(&parts) {
                    // No CPU retires 16 turns of the loop in a cycle.
                    Ok(counts) if must_count && counts[0] < TURNS / 16 => {
                        event.counting = Err(format!(
                            "the counter opens but is wrong: it read {} over a loop of {TURNS} turns; \
                             a hypervisor's virtual PMU is the likely cause",
                            counts[0]
                        ));
                    }
                    Ok(_) => {}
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
                event.counting = Err(NOT_ON_THIS_SYSTEM.into())
            }
            Ok(Counting::CpuTime) if usage::cpu_ns() == 0 => {
                event.counting = Err(NOT_ON_THIS_SYSTEM.into())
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
        // Finding that a group never runs takes long, so no group as large is tried again.
        let mut too_many = usize::MAX;
        let groups = pack(hardware.len(), &bonds, |set| {
            if set.len() >= too_many {
                return false;
            }
            let outcome = (self.probe)(&members_by_core(chosen, &indices(set), self.machine));
            if outcome == Err(Failure::NeverScheduled) && set.len() > 1 {
                too_many = set.len();
            }
            outcome.is_ok()
        });
        let groups: Vec<Vec<usize>> = groups.iter().map(|set| indices(set)).collect();
        for &index in
            hardware.iter().filter(|index| groups.iter().all(|group| !group.contains(index)))
        {
            self.refuse(&mut chosen[index], Failure::NeverScheduled);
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
