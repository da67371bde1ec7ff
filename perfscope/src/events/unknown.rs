//! Why a name is not known, and what was probably meant.

use super::cpu::Vendor;
use super::refusal::Refusal;
use super::syntax::Modifiers;
use super::vocabulary::{Vocabulary, sysfs_events};
use super::{PRESETS, generic, pitfalls, tables, terms};
use crate::machine::Pmu;
use crate::spelling::{excerpt, nearest};

/// A bare name that no PMU has.
pub fn name(known: &Vocabulary<'_>, name: &str) -> Refusal {
    if let Some(cause) = with_known_cause(known, name) {
        return cause;
    }
    let Some(searches_left) = known.searches_left.get().checked_sub(1) else {
        return Refusal::request("no such event");
    };
    known.searches_left.set(searches_left);
    let names = known_names(known);
    let prefix = format!("{name}.");
    let parts: Vec<_> = names.iter().filter_map(|other| other.strip_prefix(&prefix)).collect();
    if let Some(first) = parts.first() {
        return Refusal::request(format!(
            "this event needs one of its {} sub-events, as in `{prefix}{first}`",
            parts.len()
        ))
        .with_hint(format!("`perfscope list {name}` shows them"));
    }
    let near = nearest(name, names.iter().map(String::as_str));
    let hint = near.map(|near| format!("did you mean `{near}`?"));
    let hint = hint.unwrap_or("`perfscope list` shows the names".to_owned());
    let (models, cpu) = (tables::models_with(name), known.cpu);
    let looks_like_a_vendors = near.is_none() && name.contains(['.', '_']);
    let by_number = "use a generic event, or a code such as `cpu/event=0xc0,umask=0/`";
    match (cpu.model, cpu.vendor) {
        (_, Vendor::Arm) if looks_like_a_vendors && models.is_empty() => {
            if known.machine.cores.is_empty() {
                return Refusal::no_pmu(known.machine);
            }
            Refusal::request("the kernel exports no such event for this CPU")
                .with_hint(format!("give its code as rNNN; {hint}"))
        }
        (Some(_), _) if looks_like_a_vendors && !cfg!(feature = "vendor-events") => {
            Refusal::request("this build has no vendor names").with_hint(format!(
                "turn on perfscope's `vendor-events` feature, or \
             {by_number}"
            ))
        }
        (None, vendor) if vendor != Vendor::Arm && (looks_like_a_vendors || !models.is_empty()) => {
            let cpuid = excerpt(known.machine.cpuid.as_deref().unwrap_or("not identified"));
            Refusal::request(format!("perfscope has no vendor names for this CPU ({cpuid})"))
                .with_hint(by_number)
        }
        _ if !models.is_empty() => {
            let more = if models.len() > 3 { " and others" } else { "" };
            let (others, this) = (models[..models.len().min(3)].join(", "), cpu.model);
            Refusal::request(format!(
                "an event of {others}{more}, not of {}",
                this.unwrap_or("this CPU")
            ))
            .with_hint(hint)
        }
        _ => Refusal::request("no such event").with_hint(hint),
    }
}

fn with_known_cause(known: &Vocabulary<'_>, name: &str) -> Option<Refusal> {
    if let Some(row) = known.rows_named(name).next() {
        return Some(match (row.is_core(), known.machine.cores.is_empty()) {
            (true, true) => Refusal::no_pmu(known.machine),
            (true, false) => Refusal::request(format!(
                "an event of `{}`, and this CPU has no such cores",
                row.pmu
            )),
            (false, _) => pitfalls::missing_uncore(known, row.pmu),
        });
    }
    if let Some(cause) = pitfalls::of_unknown_name(known, name) {
        return Some(cause);
    }
    if PRESETS.iter().any(|(preset, _)| *preset == name) {
        return Some(
            Refusal::request("no such event").with_hint(format!("the preset is written `@{name}`")),
        );
    }
    if generic::cache_parts(name).is_some() {
        return Some(
            Refusal::request("that cache has no such operation").with_hint("ask for its loads"),
        );
    }
    if ["duration_time", "user_time", "system_time"].contains(&name) {
        return Some(
            Refusal::request("perf's own clock, not an event")
                .with_hint("every profile has `time`"),
        );
    }
    let is_hex = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_hexdigit());
    let hex = name.strip_prefix("r0x").or(name.strip_prefix("0x")).filter(|hex| is_hex(hex));
    if let Some(hex) = hex {
        return Some(Refusal::request(format!("a raw code is written `r{}`", excerpt(hex))));
    }
    if name.strip_prefix('r').is_some_and(is_hex) {
        return Some(Refusal::request("a raw code has at most 16 hex digits"));
    }
    let metric =
        Refusal::request("a metric of perf's (a formula for `perf stat -M`), not an event")
            .with_hint(
                "the presets \
                  @cache, @branch, @tlb and @stalls bring such figures",
            );
    tables::is_metric(known.cpu.vendor, name).then_some(metric)
}

/// The names that could count for a thread.
fn known_names(known: &Vocabulary<'_>) -> Vec<String> {
    let spellings = generic::HARDWARE.iter().chain(generic::SOFTWARE).copied().flatten().copied();
    let vendor = known.rows().iter().filter(|row| row.is_core()).map(|row| row.name);
    let mut names: Vec<_> = spellings.chain(vendor).map(str::to_owned).collect();
    names.dedup();
    names.extend(generic::cache_names().chain(known.cores.iter().flat_map(sysfs_events)));
    names
}

/// A word between the slashes of `pmu` that is neither a term nor an event of it.
pub fn word(known: &Vocabulary<'_>, pmu: &Pmu, word: &str) -> Refusal {
    let (formats, shown) = (pmu.list("format"), excerpt(word));
    if let Some(other) = known.pmus().find(|other| known.alias(other, word).is_some()) {
        return Refusal::request(format!(
            "`{shown}` is an event of `{}`, not of `{}`",
            other.name, pmu.name
        ));
    }
    match nearest(word, formats.iter().map(String::as_str)) {
        Some(near) => Refusal::request(format!("`{}` has no term `{shown}`", pmu.name))
            .with_hint(format!("did you mean `{near}`?")),
        None if known.is_event(word) => {
            Refusal::request(format!("`{shown}` is no event of `{}`", pmu.name))
        }
        None => name(known, word),
    }
}

/// A word that follows an event's name between slashes, and is no term.
pub fn second_event(known: &Vocabulary<'_>, pmu: &Pmu, word: &str) -> Refusal {
    if known.is_event(word) && !terms::exists(pmu, word) {
        return Refusal::request("one pair of slashes holds one event")
            .with_hint("give each its own");
    }
    let formats = pmu.list("format").join(", ");
    Refusal::request(format!("the PMU `{}` has no term `{}`", pmu.name, excerpt(word)))
        .with_hint(format!("it has {formats}"))
}

/// What stands before a slash, and is neither a PMU nor an event.
pub fn pmu(known: &Vocabulary<'_>, head: &str) -> Refusal {
    let is_for_cores = head.starts_with("cpu") || head.starts_with("armv");
    let cores: Vec<_> = known.cores.iter().map(|pmu| format!("`{}/.../`", pmu.name)).collect();
    if is_for_cores && known.machine.cores.is_empty() {
        Refusal::no_pmu(known.machine)
    } else if is_for_cores {
        Refusal::request(format!("this CPU has no PMU `{}`", excerpt(head)))
            .with_hint(format!("write {}", cores.join(" or ")))
    } else if known.rows().iter().any(|row| row.pmu == head) {
        pitfalls::missing_uncore(known, head)
    } else if head.contains('.') {
        name(known, head)
    } else {
        let near = nearest(head, known.pmus().map(|pmu| &*pmu.name));
        let hint = near.map(|near| format!("did you mean `{near}`?"));
        let hint = hint.unwrap_or_else(|| format!("core events take {}", cores.join(" or ")));
        Refusal::request(format!("this machine has no PMU or event `{}`", excerpt(head)))
            .with_hint(hint)
    }
}

/// Other things that are written `a:b`.
pub fn not_a_tracepoint(known: &Vocabulary<'_>, first: &str, second: &str) -> Option<Refusal> {
    let dotted = format!("{first}.{second}");
    if known.rows_named(&dotted).next().is_some() {
        return Some(
            Refusal::request("a colon is libpfm's spelling").with_hint(format!("write `{dotted}`")),
        );
    }
    if first == "mem" && second.starts_with(|c: char| c.is_ascii_digit()) {
        return Some(Refusal::request("breakpoints are not supported"));
    }
    if known.is_event(first) {
        return Modifiers::parse(second).err();
    }
    let is_metric = known.cpu.vendor == Vendor::Zen && pitfalls::is_l3_metric(second)
        || tables::is_metric(known.cpu.vendor, second);
    let is_vendors = known.rows_named(second).next().is_some();
    (is_metric || is_vendors).then(|| {
        let rest =
            if is_metric { name(known, second) } else { Refusal::request("an event by itself") };
        let first = excerpt(first);
        Refusal::request(format!("`{first}:` is a heading in `perf list`, and no tracepoint"))
            .with_hint(format!("`{second}` is {rest}"))
    })
}
