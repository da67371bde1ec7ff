//! Tries a group for real, since one can open and then never get on the PMU.

use std::hint::black_box;

use super::{CPU_NS, Group, HEADER, Part, usage};
use crate::events::{Encoding, Failure};

/// The turns of the loop that the probe counts. Each takes at least one instruction.
pub const TURNS: u64 = 20_000;
/// The kernel rotates groups on its tick, so one may have to wait this much CPU time for its turn.
const PATIENCE_NS: u64 = 25_000_000;

/// Opens `parts` (the members for each core type) on this thread, and gives the counts of the
/// first part that runs for all of a short loop.
pub fn probe(parts: &[Vec<Encoding>]) -> Result<Vec<u64>, Failure> {
    let groups = parts.iter().map(|members| Group::open(members, false));
    let groups = groups.collect::<Result<Vec<_>, _>>()?;
    let start = usage::cpu_ns();
    loop {
        for (group, members) in groups.iter().zip(parts) {
            let read = || {
                let mut reading = vec![0; CPU_NS + 1 + HEADER + members.len()];
                group.read(&mut reading[1..]);
                reading
            };
            let before = read();
            (0..TURNS).for_each(|turn| _ = black_box(turn));
            let after = read();
            let count = |member| {
                let part = Part { pmu: String::new(), group: 1, count: Some(1 + HEADER + member) };
                let delta = part.between(&before, &after)?;
                (delta.missed_ns == 0 && delta.running_ns > 0).then_some(delta.count)
            };
            if let Some(counts) = (0..members.len()).map(count).collect() {
                return Ok(counts);
            }
        }
        if start == 0 || usage::cpu_ns() - start > PATIENCE_NS {
            return Err(Failure::NeverScheduled);
        }
    }
}
