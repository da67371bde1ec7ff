//! Adds up the address samples of several profiles.

use std::collections::{BTreeMap, BTreeSet};

use perfscope::__private::profile::{AddressSamples, Data, Interner, Location, ScopePath, Stack};

/// The samples of one run's processes, and a note for each part that had to be left out.
pub fn of_processes(parts: &[Data]) -> (Option<AddressSamples>, Vec<String>) {
    let (mut pooled, mut notes) = pool(parts.iter());
    // Each copy of the library samples the same threads, and takes the other's scopes for none.
    let copies: BTreeSet<_> = parts
        .iter()
        .filter_map(|part| part.run.os_process.as_ref().zip(part.run.copy.as_ref()))
        .collect();
    let processes: BTreeSet<_> = copies.iter().map(|(process, _)| process).collect();
    if let Some(pooled) = &mut pooled {
        pooled.runs = 1;
        if copies.len() > processes.len() {
            pooled.stacks.retain(|stack| stack.path.is_some());
            notes.push("Samples outside scopes are left out, as a process held several copies of perfscope.".into());
        }
    }
    (pooled, notes)
}

/// The same for repeated runs.
pub fn of_runs<'a>(runs: impl Iterator<Item = &'a Data>) -> (Option<AddressSamples>, Vec<String>) {
    pool(runs)
}

fn pool<'a>(profiles: impl Iterator<Item = &'a Data>) -> (Option<AddressSamples>, Vec<String>) {
    let all: Vec<&AddressSamples> = profiles.filter_map(|it| it.address_samples.as_ref()).collect();
    let Some(&first) = all.iter().find(|samples| samples.reason.is_none()).or(all.first()) else {
        return (None, Vec::new());
    };
    let kind = |samples: &'a AddressSamples| {
        (&samples.event, &samples.modifiers, samples.period, &samples.reason)
    };
    let (alike, others): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|&it| kind(it) == kind(first));
    let note = format!(
        "Only the samples of {} at a period of {} are shown; some profiles have others, or none.",
        first.event, first.period
    );
    (Some(sum(&alike)), others.first().map(|_| note).into_iter().collect())
}

fn sum(parts: &[&AddressSamples]) -> AddressSamples {
    let (mut modules, mut paths) = (Interner::default(), Interner::default());
    let (mut frames, mut locations) = (Interner::default(), Interner::default());
    let mut stacks: BTreeMap<_, u64> = BTreeMap::new();
    for part in parts {
        let renumber = |old: &[usize], new: &[usize]| -> Vec<usize> {
            old.iter().map(|&at| new[at]).collect()
        };
        let new_modules: Vec<usize> =
            part.modules.iter().map(|it| modules.place(it.clone())).collect();
        let new_frames: Vec<usize> =
            part.frames.iter().map(|it| frames.place(it.clone())).collect();
        let location = |old: &Location| {
            let frames = renumber(&old.frames, &new_frames);
            locations.place(Location {
                module: new_modules[old.module],
                address: old.address,
                frames,
            })
        };
        let new_locations: Vec<usize> = part.locations.iter().map(location).collect();
        let mut new_paths: Vec<usize> = Vec::new();
        for path in &part.paths {
            let parent = path.parent.map(|parent| new_paths[parent]);
            new_paths.push(paths.place(ScopePath { parent, ..path.clone() }));
        }
        for stack in &part.stacks {
            let key = (
                stack.path.map(|path| new_paths[path]),
                renumber(&stack.locations, &new_locations),
            );
            *stacks.entry(key).or_default() += stack.samples;
        }
    }
    let total = |of: fn(&AddressSamples) -> u64| {
        parts.iter().map(|part| of(part)).fold(0, u64::saturating_add)
    };
    let stack = |((path, locations), samples)| Stack { path, locations, samples };
    AddressSamples {
        event: parts[0].event.clone(),
        reason: parts[0].reason.clone(),
        modifiers: parts[0].modifiers.clone(),
        period: parts[0].period,
        runs: total(|part| part.runs),
        lost: total(|part| part.lost),
        gaps: total(|part| part.gaps),
        overhead: total(|part| part.overhead),
        unsampled_threads: total(|part| part.unsampled_threads),
        modules: modules.into_list(),
        paths: paths.into_list(),
        locations: locations.into_list(),
        frames: frames.into_list(),
        stacks: stacks.into_iter().map(stack).collect(),
    }
}
