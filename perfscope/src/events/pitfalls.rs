//! Names that look right on a CPU and are not, with the event that answers the same question.

use super::cpu::{Cpu, Vendor};
use super::encoded::{Encoded, Kind};
use super::refusal::Refusal;
use super::vocabulary::{Vocabulary, sysfs_events};
use super::{Encoding, generic};
use crate::machine::Pmu;

/// What a thread can count of its traffic with the last-level cache.
fn for_last_level(cpu: Cpu, misses: bool) -> &'static str {
    match (cpu.vendor, cpu.zen_generation(), misses) {
        (_, Some(4..), true) => {
            "`ls_dmnd_fills_from_sys.dram_io_near` (demand fills from memory) or @cache"
        }
        (_, Some(4..), false) => {
            "`ls_dmnd_fills_from_sys.local_ccx` (demand fills from L3) or @cache"
        }
        (_, Some(3), true) => "`ls_dmnd_fills_from_sys.mem_io_local` or @cache",
        (_, Some(3), false) => "`ls_dmnd_fills_from_sys.int_cache` or @cache",
        (_, Some(2), true) => "`ls_refills_from_sys.ls_mabresp_lcl_dram` or @cache",
        (_, Some(2), false) => "`ls_refills_from_sys.ls_mabresp_lcl_cache` or @cache",
        (Vendor::Zen, ..) => "`cache-misses` (L2 misses, which go to L3)",
        (Vendor::Intel, _, true) => "`cache-misses` or @cache",
        (Vendor::Intel, _, false) => "`cache-references` or @cache",
        _ => "@cache",
    }
}

fn for_stalls(cpu: Cpu, name: &str) -> &'static str {
    match (cpu.zen_generation(), name) {
        (Some(4..), "stalled-cycles-backend") => {
            "`de_no_dispatch_per_slot.backend_stalls` or @stalls"
        }
        (Some(4..), _) => "`de_no_dispatch_per_slot.no_ops_from_frontend` or @stalls",
        (Some(_), _) => "the events of `perfscope list stall`",
        _ if cpu.model.is_none() => "a raw code from the vendor's manual",
        _ => "@stalls",
    }
}

/// What to count in place of a generic event that the kernel does not map on this CPU.
pub fn instead_of(cpu: Cpu, name: &str) -> Option<&'static str> {
    match cpu.vendor {
        Vendor::Zen | Vendor::Intel if name.starts_with("stalled-") => Some(for_stalls(cpu, name)),
        Vendor::Zen | Vendor::Intel if name.starts_with("LLC-") || name.starts_with("node-") => {
            Some(for_last_level(cpu, name.contains("miss")))
        }
        _ => None,
    }
}

pub fn is_l3_metric(name: &str) -> bool {
    ["l3_misses", "l3_cache_accesses", "l3_read_miss_latency"].contains(&name)
}

pub fn of_unknown_name(known: &Vocabulary<'_>, name: &str) -> Option<Refusal> {
    let cpu = known.cpu;
    if cpu.vendor == Vendor::Zen && name == "l2_cache_req_stat.dc_miss_in_l2" {
        let cause = "no Zen has this name: data cache misses that also miss L2 are \
                     `l2_cache_req_stat.ls_rd_blk_c` (`ic_dc_miss_in_l2` adds instruction misses)";
        return Some(Refusal::request(cause));
    }
    if cpu.zen_generation() >= Some(4) && is_l3_metric(name) {
        return Some(
            Refusal::request(
                "a metric of perf's, not an event, and made from the `amd_l3` PMU, which cannot \
             count a thread",
            )
            .with_hint(format!("use {}", for_last_level(cpu, name.contains("miss")))),
        );
    }
    let as_last_level = generic::hardware(&format!("llc{}", name.strip_prefix("l2")?))?;
    let for_l2 = match cpu.vendor {
        Vendor::Zen => "`l2_cache_req_stat.ls_rd_blk_c` or @cache",
        Vendor::Intel if cpu.model.is_some() => "`mem_load_retired.l2_miss` or @cache",
        Vendor::Arm => "`l2d_cache_refill` or @cache",
        _ => "a raw code",
    };
    Some(
        Refusal::request(format!(
            "perf takes this for `{}`, the last level and not L2",
            as_last_level.name
        ))
        .with_hint(format!("for L2 misses use {for_l2}")),
    )
}

fn shared_pmu(cpu: Cpu, pmu: &str, name: &str) -> Refusal {
    let refusal = Refusal::request(format!(
        "the `{pmu}` PMU is shared by many cores and cannot count a thread"
    ));
    if !["l3", "_df", "umc", "imc", "cha", "cbox", "dsu"].iter().any(|part| pmu.contains(part)) {
        return refusal;
    }
    let hits = name.contains("hit") || name.contains("access");
    refusal.with_hint(format!("use {}", for_last_level(cpu, !hits)))
}

/// An uncore PMU of this CPU that sysfs does not show.
pub fn missing_uncore(known: &Vocabulary<'_>, pmu: &str) -> Refusal {
    let why = if known.machine.cores.is_empty() || known.machine.hypervisor.is_some() {
        "this machine exposes no such PMU"
    } else {
        "its driver, amd-uncore, is not loaded"
    };
    let Refusal { cause, fix } = shared_pmu(known.cpu, pmu, "");
    Refusal { fix, ..Refusal::request(format!("{why}, and anyway {cause}")) }
}

/// Why an event that encodes would give a thread no count, or a false one.
pub fn for_a_thread(known: &Vocabulary<'_>, event: &Encoded) -> Option<Refusal> {
    match (event.kind, event.encodings.first()) {
        (Kind::Uncore, Some(first)) => Some(shared_pmu(known.cpu, &first.pmu, &event.name)),
        _ => for_anything(known, event),
    }
}

/// Why an event that encodes would give no count, or a false one.
pub fn for_anything(known: &Vocabulary<'_>, event: &Encoded) -> Option<Refusal> {
    let (cpu, name) = (known.cpu, event.base.as_deref().unwrap_or_default());
    if event.kind == Kind::Software && generic::is_placeholder(name) {
        return Some(Refusal::request("a placeholder that counts nothing"));
    }
    // Without a PMU, say nothing here. Opening the event will report the missing PMU, which is the
    // real cause.
    let core = known.machine.cores.first().filter(|_| event.kind == Kind::Core)?;
    let instead = instead_of(cpu, name).unwrap_or_default();
    // Kernels before 6.9 map both stall events to event 0x87, which only Zen 1 has.
    let has_old_map =
        || core.file(&format!("events/{name}")).is_some_and(|terms| terms.contains("event=0x87"));
    match cpu.vendor {
        Vendor::Zen if name.starts_with("LLC-") => Some(
            Refusal::request("the kernel maps no last-level cache event on any Zen")
                .with_hint(format!("use {instead}")),
        ),
        Vendor::Zen if name.starts_with("stalled-") && cpu.model != Some("zen1") => {
            (name == "stalled-cycles-backend" || has_old_map()).then(|| {
                Refusal::request(
                    "Zen 2 and later lack the event behind this name: new kernels refuse it, and \
                     old ones open it with a count that means nothing",
                )
                .with_hint(format!("use {instead}"))
            })
        }
        Vendor::Intel if event.encodings.iter().any(is_topdown_share) => Some(
            Refusal::request(
                "not a counter: it is a share of `slots` that is reset by each read, so the \
             difference over a scope means nothing",
            )
            .with_hint("use @stalls"),
        ),
        Vendor::Arm => event.encodings.iter().find_map(|encoding| {
            let pmu = known.cores.iter().find(|pmu| pmu.type_id == encoding.type_id)?;
            is_unimplemented(pmu, encoding.config).then(|| {
                Refusal::request(format!(
                    "`{}` does not implement this event: it would open and read 0",
                    pmu.name
                ))
            })
        }),
        _ => None,
    }
}

/// The pseudo-events over the PERF_METRICS register.
fn is_topdown_share(encoding: &Encoding) -> bool {
    let is_raw = ![generic::TYPE_HARDWARE, generic::TYPE_CACHE].contains(&encoding.type_id);
    is_raw && encoding.config & 0xf0ff == 0x8000
}

/// The kernel lists each of Arm's common events that the CPU says it has.
fn is_unimplemented(pmu: &Pmu, code: u64) -> bool {
    const NAMED_BY_EVERY_KERNEL: std::ops::RangeInclusive<u64> = 0x01..=0x30;
    let code_of = |name: &String| {
        let terms = pmu.file(&format!("events/{name}"))?;
        u64::from_str_radix(terms.strip_prefix("event=0x")?, 16).ok()
    };
    NAMED_BY_EVERY_KERNEL.contains(&code) && {
        let listed: Vec<_> = sysfs_events(pmu).iter().filter_map(code_of).collect();
        !listed.is_empty() && !listed.contains(&code)
    }
}

/// What the reader should know of an event that does count.
pub fn caveat(known: &Vocabulary<'_>, event: &Encoded) -> Option<String> {
    const ANY_THREAD: u64 = 1 << 21;
    const LOAD_LATENCY: u64 = 0x1cd;
    let first = event.encodings.first().filter(|_| event.kind == Kind::Core)?;
    let pmu = known.cores.iter().find(|pmu| pmu.name == first.pmu)?;
    let is_intel_code = known.cpu.vendor == Vendor::Intel && first.type_id == pmu.type_id;
    if is_intel_code && first.config & 0xffff == LOAD_LATENCY {
        Some("is made for sampling, and may read 0 when it is only counted".to_owned())
    } else if is_intel_code && first.config & ANY_THREAD != 0 {
        Some("also counts the other thread of the core".to_owned())
    } else if event.encodings.len() < known.cores.len() {
        let pmus: Vec<_> = event.encodings.iter().map(|encoding| &*encoding.pmu).collect();
        Some(format!("counts only while a thread runs on {}", pmus.join(" or ")))
    } else {
        None
    }
}
