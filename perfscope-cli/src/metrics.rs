//! The names of metrics: their order, and what users type for them.

use std::collections::BTreeSet;

use perfscope::__private::profile::{Data, metric};

/// In a comparison, the name of the whole run's `peak_rss_bytes`.
pub const PEAK_MEMORY: &str = "peak-memory";

/// In the order in which they are read: time, then instructions and cycles, then the rest.
pub fn in_reading_order<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    use metric::{ALLOC_BYTES, ALLOCS, BLOCKED, CPU_TIME, CYCLES, INSTRUCTIONS, LATENCY, TIME};
    const FIRST: [&str; 11] = [
        TIME,
        LATENCY,
        CPU_TIME,
        BLOCKED,
        INSTRUCTIONS,
        CYCLES,
        "IPC",
        ALLOCS,
        ALLOC_BYTES,
        metric::FREED_BYTES,
        metric::KEPT_BYTES,
    ];
    let mut names: Vec<&str> = names.into_iter().collect::<BTreeSet<_>>().into_iter().collect();
    names.sort_by_key(|name| FIRST.iter().position(|first| first == name).unwrap_or(FIRST.len()));
    names
}

pub fn metrics_of(profile: &Data) -> Vec<&str> {
    in_reading_order(
        profile.scopes.iter().flat_map(|scope| scope.metrics.keys().map(String::as_str)),
    )
}

/// What a user typed for a metric, in lower case and with any alias resolved.
pub fn usual_name(typed: &str) -> String {
    let typed = typed.trim().to_lowercase();
    match &*typed.replace(['_', ' '], "-") {
        "instr" | "insn" | "instruction" => metric::INSTRUCTIONS,
        "cpu-cycles" => metric::CYCLES,
        "cpu" | "cpu-time" => metric::CPU_TIME,
        "faults" => metric::PAGE_FAULTS,
        "alloc" | "allocations" => metric::ALLOCS,
        "alloc-bytes" => metric::ALLOC_BYTES,
        "kept" => metric::KEPT_BYTES,
        "freed" => metric::FREED_BYTES,
        "peak-memory" | "peak-rss" | "rss" => PEAK_MEMORY,
        _ => typed.strip_suffix(":u").unwrap_or(&typed),
    }
    .to_owned()
}

/// The profile's name for what a user typed, or why it has no such metric.
pub fn find_metric<'a>(typed: &str, profile: &'a Data) -> Result<&'a str, String> {
    let wanted = &*usual_name(typed);
    let is_wanted =
        |name: &str| name.replace('_', "-").eq_ignore_ascii_case(&wanted.replace('_', "-"));
    let mut events = profile.events.iter();
    let event = events.find(|event| is_wanted(&event.name) || is_wanted(&event.requested));
    let names = metrics_of(profile);
    let is_found = |name: &&str| is_wanted(name) || event.is_some_and(|event| event.name == *name);
    names.iter().copied().find(is_found).ok_or_else(|| match event.and_then(|event| event.reason.as_ref()) {
        Some(reason) => format!("`{wanted}` was not counted: {reason}"),
        None if profile.is_simulated() && (metric::is_duration(wanted) || wanted == metric::CYCLES) => {
            format!("`{wanted}` was not counted: a simulated run has no time or cycles")
        }
        None if names.is_empty() => "no scope was recorded".to_owned(),
        None if metric::is_from_allocator(wanted) => {
            format!("`{wanted}` was not counted: that needs perfscope::Alloc as the global allocator")
        }
        None => format!("`{wanted}` was not counted; the metrics are {}", names.join(", ")),
    })
}
