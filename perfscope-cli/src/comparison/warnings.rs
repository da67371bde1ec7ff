//! Differences between the two sides that are not the change under test.

use perfscope::__private::profile::Data;
use perfscope::__private::report::caveats::missing_samples;
use perfscope::__private::report::format::{integer, quantity};

use super::Side;
use crate::lines;
use crate::saved::conditions::{CONDITIONS, values};
use crate::saved::{Runs, listed};
use crate::statistics::median;

/// An idle machine takes a busy thread off its CPU far less often than this, per CPU second.
const BUSY_SWITCHES: f64 = 100.0;
const FEW_SWITCHES: u64 = 20;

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
        own.extend(median.address_samples.iter().flat_map(missing_samples));
        own.extend(lines::advice(median));
        own.extend(median.program.is_debug().then(|| "This is a debug build.".to_owned()));
        own.extend(scheduling_noise(&side.runs).filter(|_| !median.is_simulated()));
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
    lines.extend(one_after_the_other(sides).filter(|_| !medians[1].is_simulated()));
    lines
}

fn scheduling_noise(runs: &Runs) -> Option<String> {
    let forced = median(runs.profiles().filter_map(|profile| {
        let forced = profile.run.involuntary_switches?;
        let seconds = profile.run.cpu_ns().filter(|&ns| ns > 0)? as f64 / 1e9;
        Some(if forced < FEW_SWITCHES { 0.0 } else { forced as f64 / seconds })
    }));
    let forced = forced.filter(|&rate| rate > BUSY_SWITCHES).map(|rate| {
        format!("{} involuntary context switches for each second of CPU", integer(rate as u64))
    });
    let cpus = runs.profiles().find_map(|profile| profile.machine.cpus).unwrap_or(u64::MAX);
    let load = median(runs.profiles().filter_map(|profile| profile.machine.load_average));
    let load = load.filter(|&load| load > 1.25 * cpus as f64);
    let load = load.map(|load| format!("a load average of {} on {cpus} CPUs", quantity(load)));
    let signs =
        forced.into_iter().chain(load).reduce(|first, second| format!("{first}, and {second}"))?;
    Some(format!(
        "The machine was busy: {signs}. Times may be inflated; instructions and allocations are not."
    ))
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
