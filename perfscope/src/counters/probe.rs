//! Tries a group for real, since one can open and then never get on the PMU, or count nothing.

use std::hint::black_box;

use super::{CPU_NS, Group, HEADER, Opening, Part};
use crate::events::{Encoding, Failure};

/// The turns of the loop that the probe counts. Each takes at least one instruction, and one branch.
pub const TURNS: u64 = 20_000;
/// Whether the probe also makes loads that miss every cache.
pub const MISSES_CACHES: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
/// On a hybrid CPU, a try fails if the thread changes its core type in the middle.
const TRIES: usize = 3;

/// Opens `parts` (the members for each core type) on this thread, and gives the counts of the
/// first part that runs for all of a short loop. They are pinned, so none has to wait for a turn.
pub fn probe(parts: &[Vec<Encoding>]) -> Result<Vec<u64>, Failure> {
    let opening = Opening { is_pinned: true, ..Opening::default() };
    let groups = parts.iter().map(|members| Group::open(members, opening));
    let groups = groups.collect::<Result<Vec<_>, _>>()?;
    let count = |(group, members): (&Group, &Vec<Encoding>)| {
        let read = || {
            let mut reading = vec![0; CPU_NS + 1 + HEADER + members.len()];
            group.read(&mut reading[1..]);
            reading
        };
        let before = read();
        (0..TURNS).for_each(|turn| _ = black_box(turn));
        if members[0].pmu != "software" {
            miss_caches();
        }
        let after = read();
        let count = |member| {
            let part = Part { pmu: String::new(), group: 1, count: Some(1 + HEADER + member) };
            let delta = part.between(&before, &after)?;
            (delta.missed_ns == 0 && delta.running_ns > 0).then_some(delta.count)
        };
        (0..members.len()).map(count).collect()
    };
    (0..TRIES).flat_map(|_| groups.iter().zip(parts)).find_map(count).ok_or(Failure::NeverScheduled)
}

/// Flushes lines and loads them again. They are a page apart, so they also share one set of the
/// first-level cache, and evict each other on an emulator that ignores the flush.
fn miss_caches() {
    const LINES: usize = 16;
    const APART: usize = 4096;
    // It is never written, but `mut` keeps it out of the program's file.
    static mut MEMORY: [u8; LINES * APART] = [0; LINES * APART];
    for line in (0..LINES).cycle().take(4 * LINES) {
        let address = (&raw const MEMORY).cast::<u8>().wrapping_add(line * APART);
        // SAFETY: the address is within the static, and flushing changes no value.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("clflush [{}]", "mfence", "lfence", in(reg) address, options(nostack));
            #[cfg(all(target_arch = "aarch64", target_os = "linux"))]
            std::arch::asm!("dc civac, {}", "dsb ish", in(reg) address, options(nostack));
            address.read_volatile();
        }
    }
}
