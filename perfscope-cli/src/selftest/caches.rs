//! Pointer chases that are sized for each level of this machine's caches.

use perfscope::__private::machine::Machine;

use super::checks::trace;
use super::judging::{judge, not_run};
use super::workloads::Workload;
use crate::findings::Finding;
use crate::trial::Trial;

const L1_MISSES: (&str, &[&str]) = ("L1 misses", &["l1d-misses", "L1-dcache-load-misses"]);
const L2_HITS: (&str, &[&str]) = ("L2 hits", &["l2-hits"]);
const FROM_MEMORY: (&str, &[&str]) = ("loads from memory", &["from-memory"]);
/// Filling a larger chain would take too long.
const LARGEST: usize = 512 << 20;

/// In bytes, from the first level on.
fn data_cache_sizes(machine: &Machine) -> Vec<usize> {
    let file = |index: u32, name: &str| {
        machine.sys(&format!("devices/system/cpu/cpu0/cache/index{index}/{name}"))
    };
    let data =
        (0..8).filter(|&index| file(index, "type").is_some_and(|kind| kind != "Instruction"));
    let sizes =
        data.filter_map(|index| file(index, "size")?.strip_suffix('K')?.parse::<usize>().ok());
    sizes.map(|kib| kib << 10).collect()
}

pub fn check(trial: &Trial) -> Vec<Finding> {
    let sizes = data_cache_sizes(&trial.machine);
    let (Some(&first), Some(&last)) = (sizes.first(), sizes.last()) else {
        return vec![not_run("pointer chases", "the system does not tell the caches' sizes")];
    };
    let small = trace(trial, Workload::Chase { bytes: first / 4 }, "@cache", "all");
    let in_first = small.per_item("chase", L1_MISSES.1);
    let is_counted = in_first.is_ok();
    let mut findings = vec![judge("L1 misses for each load, in L1", 0.0, 0.05, in_first)];
    if !is_counted {
        return findings;
    }
    // A size that is well above one cache level, and at most half of the next.
    let between = |level: usize| {
        let (below, above) = (*sizes.get(level - 2)?, *sizes.get(level - 1)?);
        Some((4 * below).min(above / 2)).filter(|&bytes| bytes >= 2 * below)
    };
    let beyond = Some((4 * last).min(LARGEST)).filter(|&bytes| bytes >= 3 * last);
    for (place, bytes, expectations) in [
        ("L2", between(2), [(L1_MISSES, 1.0), (L2_HITS, 1.0)]),
        ("L3", between(3), [(L2_HITS, 0.0), (FROM_MEMORY, 0.0)]),
        ("memory", beyond, [(L1_MISSES, 1.0), (FROM_MEMORY, 1.0)]),
    ] {
        let Some(bytes) = bytes else {
            findings.push(not_run(
                &format!("a chase in {place}"),
                "no size fits this machine's caches",
            ));
            continue;
        };
        let trace = trace(trial, Workload::Chase { bytes }, "@cache", "all");
        // Real caches keep a part of a chain that is too large for them, and lose some of one that fits.
        findings.extend(expectations.map(|((name, events), expected)| {
            judge(
                &format!("{name} for each load, in {place}"),
                expected,
                0.35,
                trace.per_item("chase", events),
            )
        }));
    }
    findings
}
