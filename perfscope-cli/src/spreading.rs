//! More events than the PMU holds: they take turns within a run, or `--spread` gives each set its own runs.

use std::collections::BTreeSet;

use perfscope::__private::config::EventChoice;
use perfscope::__private::counters::{self, Plan};
use perfscope::__private::machine::Machine;
use perfscope::__private::profile::Data;

/// The names of hardware events that are counted together.
pub type Set = Vec<String>;

/// Sets that each fit the PMU. Every ratio has all its operands in one, so an event such as
/// `instructions` can be in several. There are none if the whole list fits.
pub fn sets(list: &str, machine: &Machine) -> Vec<Set> {
    let plan = |choice| Plan::arrange(&choice, machine, &mut counters::probe);
    let whole = plan(EventChoice::List(list.to_owned()));
    if whole.hardware_groups() <= 1 {
        return Vec::new();
    }
    let hardware = whole.events.iter().filter(|event| event.group.is_some());
    let hardware: Set = hardware.map(|event| event.name.clone()).collect();
    let operands = whole.ratios.iter().map(|ratio| {
        hardware
            .iter()
            .filter(|name| ratio.operands().any(|operand| operand == *name))
            .cloned()
            .collect()
    });
    let bonds = operands.chain(hardware.iter().map(|name| vec![name.clone()])).collect();
    first_fit(bonds, |set| {
        plan(EventChoice::Subset(list.to_owned(), set.clone())).hardware_groups() <= 1
    })
}

/// First-fit packing. A *bond* is a list of events that must be counted together, such as a ratio's
/// operands. The largest go first, each into the set that has room and needs the fewest new events.
/// A bond that does not fit even alone gets its own set, which the kernel multiplexes.
fn first_fit(mut bonds: Vec<Set>, mut fits: impl FnMut(&Set) -> bool) -> Vec<Set> {
    bonds.sort_by_key(|bond| std::cmp::Reverse(bond.len()));
    // Bonds whose events all occur in earlier bonds go last, so that they take no room from new
    // events.
    let mut seen = BTreeSet::new();
    let (new, repeated): (Vec<Set>, _) = bonds.into_iter().partition(|bond| {
        let before = seen.len();
        seen.extend(bond.iter().cloned());
        seen.len() > before
    });
    let mut sets: Vec<Set> = Vec::new();
    for bond in new.into_iter().chain(repeated) {
        let lacking =
            |set: &Set| bond.iter().filter(|name| !set.contains(name)).cloned().collect::<Set>();
        let mut choices: Vec<(Set, &mut Set)> =
            sets.iter_mut().map(|set| (lacking(set), set)).collect();
        choices.sort_by_key(|(lacking, _)| lacking.len());
        let has_room = |(lacking, set): &(Set, &mut Set)| {
            lacking.is_empty() || fits(&[&set[..], lacking].concat())
        };
        match choices.into_iter().find(has_room) {
            Some((lacking, set)) => set.extend(lacking),
            None => sets.push(bond),
        }
    }
    sets
}

/// Lines that tell the user whether the events were multiplexed or spread over runs.
pub fn account(sets: &[Set], was_asked: bool, profile: &Data) -> Vec<String> {
    let groups =
        profile.events.iter().filter_map(|event| event.group).max().map_or(0, |last| last + 1);
    if !sets.is_empty() {
        let heading = format!(
            "The events were spread over {} sets of runs, as the PMU cannot hold them all:",
            sets.len()
        );
        return [heading]
            .into_iter()
            .chain(sets.iter().map(|set| format!("  {}", set.join(", "))))
            .collect();
    }
    match groups {
        2.. => vec![format!(
            "The events were multiplexed: {groups} groups took turns on the PMU within each run. With -e and \
             --spread, each gets runs of its own instead."
        )],
        _ if was_asked => {
            vec!["The events were not spread, as all that count here fit in one run.".to_owned()]
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(bonds: &[&str], room: usize) -> Vec<String> {
        let bonds = bonds.iter().map(|bond| bond.chars().map(String::from).collect()).collect();
        first_fit(bonds, |set| set.len() <= room).iter().map(|set| set.concat()).collect()
    }

    #[test]
    fn a_shared_operand_is_in_each_set_that_needs_it() {
        assert_eq!(packed(&["ia", "ib", "ic", "i", "a", "z"], 3), ["iab", "icz"]);
    }

    #[test]
    fn a_ratio_that_cannot_fit_keeps_its_operands_and_takes_no_others() {
        assert_eq!(packed(&["z", "abcd", "a"], 3), ["abcd", "z"]);
    }
}
