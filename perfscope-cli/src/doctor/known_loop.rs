//! Checks the instruction counter against a loop of known length: a virtual PMU can open, and
//! count nonsense.

use perfscope::__private::counters::Plan;

use crate::findings::Finding;
use crate::findings::Verdict::{Bad, Doubtful, Good, Neutral};
use crate::known_code::count_spin;

const TOPIC: &str = "known loop";
const TURNS: u64 = 500_000;
const INSTRUCTIONS: u64 = 2 * TURNS;

pub fn check(plan: Option<&Plan>) -> Finding {
    let Some(plan) = plan else {
        return Neutral.on(TOPIC, "not run: instructions are not counted");
    };
    match count_spin(plan, plan.access, TURNS) {
        Some(counted) => judge(counted),
        None => {
            Doubtful.on(TOPIC, "not checked: the counter never stayed on the PMU for all of it")
        }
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
