//! The lines below the table: what its signs mean, and what was not counted.

use super::Table;
use super::columns::{CUT_SHORT, OPEN, TOO_SHORT};
use super::format::{counted, integer, percent};
use crate::profile::{Data, EventRecord, ScopeRecord, Status, metric};

/// `tables` is the text above, so that only the signs in use are explained.
pub fn lines(data: &Data, table: Table, tables: &str) -> Vec<String> {
    let mut lines = Vec::new();
    if table == Table::Threads {
        let note = "A thread's counts run from its first scope on, with our overhead included.";
        lines.extend((!tables.is_empty()).then(|| note.to_owned()));
    } else {
        lines.extend(estimates(data));
        lines.extend(marks(data));
    }
    if tables.contains("off-CPU") {
        lines.push("CPU is task-clock. off-CPU is the share of the total spent waiting.".into());
    }
    if tables.contains("mean latency") {
        let note = "For async scopes, times add up the polls. Latency is from first poll to end.";
        lines.push(note.into());
    }
    if tables.contains(" more)") {
        lines.push("A saved profile has every row; see PERFSCOPE_OUT.".into());
    }
    lines.extend(caveats(data));
    lines
}

/// What qualifies the figures, however they are shown.
pub fn caveats(data: &Data) -> Vec<String> {
    let mut lines = scaling(data);
    lines.extend(data.events.iter().filter_map(hybrid_split));
    lines.extend(meanings(data));
    lines.extend(unavailable(data));
    lines.extend(thread_share(data));
    lines.extend(data.notes.iter().cloned());
    lines
}

fn estimates(data: &Data) -> Vec<String> {
    let metrics = || {
        data.whole_scopes().flat_map(|scope| scope.metrics.values().map(move |m| (scope.calls, m)))
    };
    let ranged = metrics().filter(|(_, metric)| metric.low != metric.high);
    let sparsest = ranged.map(|(calls, metric)| calls / metric.samples.max(1)).max();
    let estimate = sparsest.map(|calls| match calls {
        ..2 => "~ Estimated; ± is the 95% range.".to_owned(),
        _ => {
            format!("~ Estimated from as few as 1 call in {}; ± is the 95% range.", integer(calls))
        }
    });
    let uncertain = metrics().any(|(_, metric)| metric.uncertain).then_some("A range stands where it is too wide for one figure. PERFSCOPE_SAMPLE=all reads every call.");
    estimate.into_iter().chain(uncertain.map(String::from)).collect()
}

fn marks(data: &Data) -> Vec<String> {
    let calls = |count: fn(&ScopeRecord) -> u64| {
        let sum = data.whole_scopes().map(count).fold(0, u64::saturating_add);
        (sum > 0).then(|| counted(sum, "call", "calls"))
    };
    let open = calls(|scope| scope.open)
        .map(|calls| format!("{OPEN} {calls} still open, and counted up to now."));
    let cut_short = calls(|scope| scope.cut_short).map(|calls| {
        format!("{CUT_SHORT} {calls} cut short: the guard outlived the scope around it.")
    });
    let too_short = data.scopes.iter().any(|scope| scope.too_short).then(|| {
        format!("{TOO_SHORT} Too short to resolve: put the scope on the loop around it instead.")
    });
    [open, cut_short, too_short].into_iter().flatten().collect()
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
    let line = |(share, names)| format!("~ {names}: scaled, as counted for {share} of the time.");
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
    let (user, other): (Vec<_>, Vec<_>) =
        data.events.iter().filter(has_modes).partition(|event| event.modifiers == "u");
    let names: Vec<&str> = user.iter().map(|event| &*event.name).collect();
    let modes = match (names.is_empty(), other.is_empty()) {
        (true, _) => None,
        (false, true) => Some("Events count user space only.".to_owned()),
        (false, false) => Some(format!("{}: user space only.", names.join(", "))),
    };
    let meanings = grouped(data, |event| event.meaning.clone().filter(|_| event.is_available()));
    let meanings = meanings.into_iter().map(|(meaning, names)| sentence(&names, &meaning));
    modes.into_iter().chain(meanings).collect()
}

fn unavailable(data: &Data) -> Vec<String> {
    let reason = |event: &EventRecord| {
        let reason = event.reason.as_deref().unwrap_or("no reason was recorded");
        (!event.is_available()).then(|| reason.to_owned())
    };
    let line = |(reason, names): (String, _)| sentence(&format!("{names} unavailable"), &reason);
    grouped(data, reason).into_iter().map(line).collect()
}

fn sentence(subject: &str, text: &str) -> String {
    format!("{subject}: {text}{}", if text.ends_with(['.', '?']) { "" } else { "." })
}

fn thread_share(data: &Data) -> Option<String> {
    let (with, all) = (data.run.threads_with_counters, data.run.threads);
    // With none at all, each event already gives its reason.
    (1..all).contains(&with).then(|| {
        let share = percent(with as f64 / all as f64);
        format!("{} of {} threads ({share}) had counters.", integer(with), integer(all))
    })
}
