//! Checks the instruction counter against a loop of known length: a virtual PMU can open, and
//! count nonsense.

use perfscope::__private::counters::{Counters, Plan, Source};

use super::Finding;
use super::Verdict::{Bad, Doubtful, Good, Neutral};

const TOPIC: &str = "known loop";
const TURNS: u64 = 500_000;
const INSTRUCTIONS: u64 = 2 * TURNS;

/// Two instructions for each turn. `turns` is not 0.
#[inline(never)]
fn spin(turns: u64) {
    // SAFETY: it counts a register of its own down to 0, and touches no memory.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("2: dec {0}", "jnz 2b", inout(reg) turns => _, options(nostack));
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("2: subs {0}, {0}, 1", "b.ne 2b", inout(reg) turns => _, options(nostack));
    }
    // SAFETY: as above.
    #[cfg(target_arch = "riscv64")]
    unsafe {
        std::arch::asm!("2: addi {0}, {0}, -1", "bnez {0}, 2b", inout(reg) turns => _, options(nostack));
    }
    // No counter opens on the other architectures.
    _ = turns;
}

pub fn check(plan: Option<&Plan>) -> Finding {
    let Some(plan) = plan else {
        return Neutral.on(TOPIC, "not run: instructions are not counted");
    };
    let counters = Counters::open(plan, plan.access);
    let lane = plan.layout.lanes.iter().find(|lane| lane.name == "instructions");
    let (mut before, mut after) = (plan.layout.reading(), plan.layout.reading());
    let mut count = |turns| {
        counters.read_before(&mut before);
        spin(turns);
        counters.read_after(&mut after);
        let delta = plan.layout.between(lane?, &before, &after)?;
        (delta.missed_ns == 0).then_some(delta.count)
    };
    // The difference between two lengths leaves out the reads. An interrupt can only add.
    let mut least = |turns| (0..5).filter_map(|_| count(turns)).min();
    match (least(1), least(1 + TURNS)) {
        (Some(short), Some(long)) => judge(long.saturating_sub(short)),
        _ => Doubtful.on(TOPIC, "not checked: the counter never stayed on the PMU for all of it"),
    }
}

fn judge(counted: u64) -> Finding {
    let text = format!("{INSTRUCTIONS} instructions were counted as {counted}");
    match counted.abs_diff(INSTRUCTIONS) as f64 / INSTRUCTIONS as f64 {
        ..=0.001 => Good.on(TOPIC, format!("right: {text}")),
        ..=0.02 => Doubtful.on(TOPIC, format!("nearly right: {text}")),
        _ => Bad.on(TOPIC, format!("wrong: {text}, so do not trust these counters")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_judged_by_its_error_either_way() {
        let verdicts = [1_000_003, 999_500, 1_010_000, 0, 2_000_000].map(|n| judge(n).verdict);
        assert_eq!(verdicts, [Good, Good, Doubtful, Bad, Bad]);
    }
}
