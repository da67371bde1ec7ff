//! What was not counted, and what else qualifies the figures.

use super::format::{counted, integer, percent};
use crate::profile::{AddressSamples, Data, EventRecord, Status, metric};

/// For the default summary: what was not counted, or only in part, and how to get it.
pub fn in_one_line(data: &Data) -> Option<String> {
    let lacks_pmu = data.machine.os == "linux" && data.machine.core_pmus.is_empty();
    let mut parts = match offer_of_simulation(data) {
        Some(_) if lacks_pmu && !data.has_chosen_events() => vec![NO_COUNTERS.to_owned()],
        offer => unavailable(data).into_iter().chain(offer).collect(),
    };
    parts.extend(partly_counted(data));
    Some(parts.join(" ")).filter(|line| !line.is_empty())
}

const NO_COUNTERS: &str =
    "No hardware counters here: `perfscope run --simulate` gives instructions and cache misses.";

/// A line for each thing that qualifies the figures.
pub fn all(data: &Data) -> Vec<String> {
    let mut lines = unavailable(data);
    lines.extend(offer_of_simulation(data));
    lines.extend(partly_counted(data));
    lines.extend(sampling(data));
    lines.extend(simulation(data));
    lines.extend(data.events.iter().filter_map(hybrid_split));
    lines.extend(meanings(data));
    lines
}

fn partly_counted(data: &Data) -> Vec<String> {
    let mut lines = scaling(data);
    lines.extend(thread_share(data));
    lines.extend(data.address_samples.iter().flat_map(missing_samples));
    lines.extend(data.address_samples.iter().filter_map(unnamed_samples));
    lines
}

fn unnamed_samples(samples: &AddressSamples) -> Option<String> {
    let is_unnamed = samples.modules.iter().all(|module| module.symbols.is_none());
    (is_unnamed && !samples.stacks.is_empty()).then(|| {
        let count = counted(samples.count(), "sample", "samples");
        format!(
            "`perfscope report` on the saved profile names the functions and lines of its {count}."
        )
    })
}

fn sampling(data: &Data) -> Option<String> {
    let metrics = data.whole_scopes().flat_map(|scope| {
        let shown = scope.metrics.iter().filter(|(name, _)| *name != metric::BLOCKED);
        shown.map(move |(_, metric)| (scope.calls, metric))
    });
    let ranged = metrics.filter(|(_, metric)| metric.low != metric.high);
    let sparsest = ranged
        .map(|(calls, metric)| calls / metric.samples.max(1))
        .max()
        .filter(|&calls| calls > 1)?;
    Some(format!(
        "Estimates are from as few as 1 call in {}. PERFSCOPE_SAMPLE=all measures every call.",
        integer(sparsest)
    ))
}

/// Each distinct value, with the names of the events that have it.
fn grouped<K: PartialEq>(data: &Data, key: impl Fn(&EventRecord) -> Option<K>) -> Vec<(K, String)> {
    let mut groups: Vec<(K, String)> = Vec::new();
    for (event, key) in data.events.iter().filter_map(|event| Some((event, key(event)?))) {
        match groups.iter_mut().find(|(other, _)| *other == key) {
            Some((_, names)) => *names += &format!(", {}", event.name),
            None => groups.push((key, event.name.clone())),
        }
    }
    groups
}

fn scaling(data: &Data) -> Vec<String> {
    let coverage = |event: &EventRecord| {
        (event.status == Status::Scaled).then(|| event.coverage().map_or("part".into(), percent))
    };
    let line = |(share, names)| format!("{names}: counted for {share} of the time, and scaled up.");
    grouped(data, coverage).into_iter().map(line).collect()
}

fn hybrid_split(event: &EventRecord) -> Option<String> {
    let sum: f64 = event.by_pmu.iter().map(|share| share.count as f64).sum();
    let shares =
        event.by_pmu.iter().map(|s| format!("{} on {}", percent(s.count as f64 / sum), s.pmu));
    let shares: Vec<_> = shares.collect();
    (shares.len() > 1 && sum > 0.0).then(|| format!("{}: {}.", event.name, shares.join(", ")))
}

fn meanings(data: &Data) -> Vec<String> {
    // CPU time and allocations have no modes: the kernel's work for a thread is in its clock.
    let has_modes = |event: &&EventRecord| {
        let is_counter = matches!(event.source.as_deref(), None | Some("hardware" | "software"));
        event.is_available() && is_counter && event.name != metric::CPU_TIME
    };
    let in_user_space =
        grouped(data, |event| (has_modes(&event) && event.modifiers == "u").then_some(()));
    let modes = in_user_space.into_iter().map(|((), names)| format!("{names}: user space only."));
    let meanings = grouped(data, |event| event.meaning.clone().filter(|_| event.is_available()));
    let meanings = meanings.into_iter().map(|(meaning, names)| sentence(&names, &meaning));
    modes.chain(meanings).collect()
}

fn unavailable(data: &Data) -> Vec<String> {
    let reason = |event: &EventRecord| {
        let reason = event.reason.as_deref().unwrap_or("no reason was recorded");
        (!event.is_available()).then(|| reason.to_owned())
    };
    let line = |(reason, names): (String, _)| sentence(&format!("{names} not counted"), &reason);
    grouped(data, reason).into_iter().map(line).collect()
}

/// The line that tells why addresses were not sampled, if they were not.
pub fn refusal_of_sampling(samples: &AddressSamples) -> Option<String> {
    Some(sentence(
        &format!("Lines were not sampled on {}", samples.event),
        samples.reason.as_ref()?,
    ))
}

/// A line for each reason that address samples are missing.
pub fn missing_samples(samples: &AddressSamples) -> Vec<String> {
    let longer = format!(
        "A longer period avoids that, as in --lines='{}/period={}/'.",
        samples.event,
        samples.period.saturating_mul(10).saturating_add(1)
    );
    let all = samples.count().saturating_add(samples.lost);
    let lost = match (samples.lost, samples.gaps) {
        (0, 0) => None,
        (0, _) => Some(format!("Some samples may be missing, as they came too fast. {longer}")),
        (lost, gaps) => Some(format!(
            "{}{} of {} samples ({}) were lost, as a ring buffer was full. {longer}",
            if gaps > 0 { "At least " } else { "" },
            integer(lost),
            integer(all),
            percent(lost as f64 / all as f64)
        )),
    };
    let threads = (samples.unsampled_threads > 0).then(|| {
        let threads = counted(samples.unsampled_threads, "thread", "threads");
        format!(
            "{threads} had no samples, for lack of locked memory or descriptors, or past the limit on ring buffers."
        )
    });
    [refusal_of_sampling(samples), lost, threads].into_iter().flatten().collect()
}

fn simulation(data: &Data) -> Option<String> {
    let general = "The counts are simulated, and of user space only, so there is no time and there are no \
        cycles. Totals and means are exact, and a percentile marked ~ is from a sample of the calls.";
    let caches = " The caches start empty at the first scope, and have no prefetcher. l1d-misses are \
        first-level data misses, and cache-misses are last-level misses.";
    let has_caches =
        [metric::L1D_MISSES, metric::CACHE_MISSES].iter().any(|name| data.event(name).is_some());
    data.is_simulated().then(|| format!("{general}{}", if has_caches { caches } else { "" }))
}

fn offer_of_simulation(data: &Data) -> Option<String> {
    let is_lacking =
        |event: &EventRecord| !event.is_available() && metric::SIMULABLE.contains(&&*event.name);
    (data.machine.os == "linux" && !data.is_simulated() && data.events.iter().any(is_lacking)).then(|| {
        "`perfscope run --simulate -- PROGRAM` gives instructions, cache misses and branch misses with no hardware counters."
            .to_owned()
    })
}

fn sentence(subject: &str, text: &str) -> String {
    format!("{subject}: {text}{}", if text.ends_with(['.', '?']) { "" } else { "." })
}

fn thread_share(data: &Data) -> Option<String> {
    let (with, all) = (data.run.threads_with_counters, data.run.threads);
    // With none at all, each event already gives its reason.
    (1..all).contains(&with).then(|| {
        let share = percent(with as f64 / all as f64);
        let (with, all) = (integer(with), integer(all));
        format!(
            "{with} of {all} threads ({share}) had counters. The rest had no descriptors to spare (raise the \
             hard limit with `ulimit -n`), or lost their counters to the program or to another profiler."
        )
    })
}
