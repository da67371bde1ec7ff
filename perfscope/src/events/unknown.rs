//! Why a name is not known, and what was probably meant.

use super::cpu::Vendor;
use super::encode::{Encoder, sysfs_events};
use super::syntax::Modifiers;
use super::{PRESETS, failure, generic, pitfalls, tables, terms};
use crate::machine::Pmu;
use crate::spelling::{excerpt, nearest};

/// A bare name that no PMU has.
pub fn name(encoder: &Encoder<'_>, name: &str) -> String {
    if let Some(cause) = with_known_cause(encoder, name) {
        return cause;
    }
    let Some(searches_left) = encoder.searches_left.get().checked_sub(1) else {
        return "no such event".to_owned();
    };
    encoder.searches_left.set(searches_left);
    let known = known_names(encoder);
    let prefix = format!("{name}.");
    let parts: Vec<_> = known.iter().filter_map(|known| known.strip_prefix(&prefix)).collect();
    if let Some(first) = parts.first() {
        return format!(
            "this event needs one of its {} sub-events, as in `{prefix}{first}`; \
             `perfscope list {name}` shows them",
            parts.len()
        );
    }
    let near = nearest(name, known.iter().map(String::as_str));
    let hint = near.map(|near| format!("did you mean `{near}`?"));
    let hint = hint.unwrap_or("`perfscope list` shows the names".to_owned());
    let (models, cpu) = (tables::models_with(name), encoder.cpu);
    let looks_like_a_vendors = near.is_none() && name.contains(['.', '_']);
    let by_number = "use a generic event, or a code such as `cpu/event=0xc0,umask=0/`";
    match (cpu.model, cpu.vendor) {
        (_, Vendor::Arm) if looks_like_a_vendors && models.is_empty() => {
            if encoder.machine.cores.is_empty() {
                return failure::no_pmu(encoder.machine);
            }
            format!("the kernel exports no such event for this CPU; give its code as rNNN; {hint}")
        }
        (Some(_), _) if looks_like_a_vendors && !cfg!(feature = "vendor-events") => format!(
            "this build has no vendor names; turn on perfscope's `vendor-events` feature, or \
             {by_number}"
        ),
        (None, vendor) if vendor != Vendor::Arm && (looks_like_a_vendors || !models.is_empty()) => {
            let cpuid = excerpt(encoder.machine.cpuid.as_deref().unwrap_or("not identified"));
            format!("perfscope has no vendor names for this CPU ({cpuid}); {by_number}")
        }
        _ if !models.is_empty() => {
            let more = if models.len() > 3 { " and others" } else { "" };
            let (others, this) = (models[..models.len().min(3)].join(", "), cpu.model);
            format!("an event of {others}{more}, not of {}; {hint}", this.unwrap_or("this CPU"))
        }
        _ => format!("no such event; {hint}"),
    }
}

fn with_known_cause(encoder: &Encoder<'_>, name: &str) -> Option<String> {
    if let Some(row) = encoder.rows_named(name).next() {
        return Some(match (row.is_core(), encoder.machine.cores.is_empty()) {
            (true, true) => failure::no_pmu(encoder.machine),
            (true, false) => format!("an event of `{}`, and this CPU has no such cores", row.pmu),
            (false, _) => pitfalls::missing_uncore(encoder, row.pmu),
        });
    }
    if let Some(cause) = pitfalls::of_unknown_name(encoder, name) {
        return Some(cause);
    }
    if PRESETS.iter().any(|(preset, _)| *preset == name) {
        return Some(format!("no such event; the preset is written `@{name}`"));
    }
    if generic::cache_parts(name).is_some() {
        return Some("that cache has no such operation; ask for its loads".to_owned());
    }
    if ["duration_time", "user_time", "system_time"].contains(&name) {
        return Some("perf's own clock, not an event; every profile has `time`".to_owned());
    }
    let is_hex = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_hexdigit());
    let hex = name.strip_prefix("r0x").or(name.strip_prefix("0x")).filter(|hex| is_hex(hex));
    if let Some(hex) = hex {
        return Some(format!("a raw code is written `r{}`", excerpt(hex)));
    }
    if name.strip_prefix('r').is_some_and(is_hex) {
        return Some("a raw code has at most 16 hex digits".to_owned());
    }
    let metric = "a metric of perf's (a formula for `perf stat -M`), not an event; the presets \
                  @cache, @branch, @tlb and @stalls bring such figures";
    tables::is_metric(encoder.cpu.vendor, name).then(|| metric.to_owned())
}

/// The names that could count for a thread.
fn known_names(encoder: &Encoder<'_>) -> Vec<String> {
    let spellings = generic::HARDWARE.iter().chain(generic::SOFTWARE).copied().flatten().copied();
    let vendor = encoder.rows().iter().filter(|row| row.is_core()).map(|row| row.name);
    let mut names: Vec<_> = spellings.chain(vendor).map(str::to_owned).collect();
    names.dedup();
    names.extend(generic::cache_names().chain(encoder.cores.iter().flat_map(sysfs_events)));
    names
}

/// A word between the slashes of `pmu` that is neither a term nor an event of it.
pub fn word(encoder: &Encoder<'_>, pmu: &Pmu, word: &str) -> String {
    let (formats, shown) = (pmu.list("format"), excerpt(word));
    if let Some(other) = encoder.pmus().find(|other| encoder.alias(other, word).is_some()) {
        return format!("`{shown}` is an event of `{}`, not of `{}`", other.name, pmu.name);
    }
    match nearest(word, formats.iter().map(String::as_str)) {
        Some(near) => format!("`{}` has no term `{shown}`; did you mean `{near}`?", pmu.name),
        None if encoder.is_event(word) => format!("`{shown}` is no event of `{}`", pmu.name),
        None => name(encoder, word),
    }
}

/// A word that follows an event's name between slashes, and is no term.
pub fn second_event(encoder: &Encoder<'_>, pmu: &Pmu, word: &str) -> String {
    if encoder.is_event(word) && !terms::exists(pmu, word) {
        return "one pair of slashes holds one event; give each its own".to_owned();
    }
    let known = pmu.list("format").join(", ");
    format!("the PMU `{}` has no term `{}`; it has {known}", pmu.name, excerpt(word))
}

/// What stands before a slash, and is neither a PMU nor an event.
pub fn pmu(encoder: &Encoder<'_>, head: &str) -> String {
    let is_for_cores = head.starts_with("cpu") || head.starts_with("armv");
    let cores: Vec<_> = encoder.cores.iter().map(|pmu| format!("`{}/.../`", pmu.name)).collect();
    if is_for_cores && encoder.machine.cores.is_empty() {
        failure::no_pmu(encoder.machine)
    } else if is_for_cores {
        format!("this CPU has no PMU `{}`; write {}", excerpt(head), cores.join(" or "))
    } else if encoder.rows().iter().any(|row| row.pmu == head) {
        pitfalls::missing_uncore(encoder, head)
    } else if head.contains('.') {
        name(encoder, head)
    } else {
        let near = nearest(head, encoder.pmus().map(|pmu| &*pmu.name));
        let hint = near.map(|near| format!("did you mean `{near}`?"));
        let hint = hint.unwrap_or_else(|| format!("core events take {}", cores.join(" or ")));
        format!("this machine has no PMU or event `{}`; {hint}", excerpt(head))
    }
}

/// Other things that are written `a:b`.
pub fn not_a_tracepoint(encoder: &Encoder<'_>, first: &str, second: &str) -> Option<String> {
    let dotted = format!("{first}.{second}");
    if encoder.rows_named(&dotted).next().is_some() {
        return Some(format!("a colon is libpfm's spelling; write `{dotted}`"));
    }
    if first == "mem" && second.starts_with(|c: char| c.is_ascii_digit()) {
        return Some("breakpoints are not supported".to_owned());
    }
    if encoder.is_event(first) {
        return Modifiers::parse(second).err();
    }
    let is_metric = encoder.cpu.vendor == Vendor::Zen && pitfalls::is_l3_metric(second)
        || tables::is_metric(encoder.cpu.vendor, second);
    let is_vendors = encoder.rows_named(second).next().is_some();
    (is_metric || is_vendors).then(|| {
        let rest = if is_metric { name(encoder, second) } else { "an event by itself".to_owned() };
        let first = excerpt(first);
        format!("`{first}:` is a heading in `perf list`, and no tracepoint; `{second}` is {rest}")
    })
}
