//! `@stalls`: top-down level 1 where the CPU has events for it, and otherwise stalled cycles.
//!
//! The four shares are of the thread's own issue slots, and add up to 100%.

use super::preset::Member::{self, Missing, Plain};
use super::preset::{INSTRUCTIONS, Preset, named, preset};
use crate::events::cpu::{Cpu, Vendor};
use crate::events::ratios::Formula;
use crate::profile::top_down;

/// A weighted sum of events.
type Sum = Vec<(f64, &'static str)>;

const CYCLES: Member = Plain("cycles");
const FRONTEND: &str = "frontend-slots";
const BACKEND: &str = "backend-slots";
const RETIRED: &str = "retired-slots";
const ISSUED: &str = "issued-slots";

fn frontend(terms: &'static [&'static str]) -> Member {
    named(FRONTEND, terms, "slots that the frontend left empty")
}

fn backend(terms: &'static [&'static str]) -> Member {
    named(BACKEND, terms, "slots lost to a stalled backend")
}

fn retired(terms: &'static [&'static str]) -> Member {
    named(RETIRED, terms, "retired micro-operations")
}

fn issued(terms: &'static [&'static str]) -> Member {
    named(ISSUED, terms, "issued micro-operations")
}

/// The parts are in the order of [`top_down::SHARES`]. The one that is `None` has the rest.
fn shares(slots: &Sum, parts: [Option<Sum>; 4]) -> Vec<Formula> {
    let mut rest = slots.clone();
    for &(factor, event) in parts.iter().flatten().flatten() {
        match rest.iter_mut().find(|term| term.1 == event) {
            Some(term) => term.0 -= factor,
            None => rest.push((-factor, event)),
        }
    }
    rest.retain(|term| term.0 != 0.0);
    let share = |(name, part): (_, &Option<Sum>)| {
        Formula::percent(name, part.as_ref().unwrap_or(&rest), slots)
    };
    top_down::SHARES.into_iter().zip(&parts).map(share).collect()
}

fn only(event: &'static str) -> Option<Sum> {
    Some(vec![(1.0, event)])
}

pub fn preset_for(cpu: Cpu, has_watchdog: bool) -> Preset {
    match (cpu.zen_generation(), cpu.vendor, cpu.model) {
        (Some(4..), ..) => on_zen(has_watchdog),
        (Some(2 | 3), ..) => preset(
            [
                CYCLES,
                INSTRUCTIONS,
                // By its code, since old kernels map the generic name wrongly.
                named("frontend-stalls", &["event=0xa9"], "cycles with an empty op queue"),
                Missing {
                    name: "backend-stalls",
                    cause: "Zen 2 and 3 have no event for all backend stalls",
                    hint: "`perfscope list stall` shows single causes",
                },
            ],
            [Formula::rate("frontend-stalled", "frontend-stalls", "cycles")],
        ),
        (_, _, Some("skylake" | "skylake-x" | "cascadelake-x")) => on_skylake(has_watchdog),
        (_, Vendor::Intel, Some(model)) => {
            from_ice_lake_on(["icelake", "icelake-x", "tigerlake"].contains(&model))
        }
        _ => {
            let stalled = ["stalled-cycles-frontend", "stalled-cycles-backend"].map(Plain);
            preset([CYCLES, INSTRUCTIONS, stalled[0], stalled[1]], [])
        }
    }
}

/// perf divides by all slots, and has a fifth share for those that the core's other thread took.
fn on_zen(has_watchdog: bool) -> Preset {
    let mut members = vec![
        INSTRUCTIONS,
        frontend(&["de_no_dispatch_per_slot.no_ops_from_frontend"]),
        backend(&["de_no_dispatch_per_slot.backend_stalls"]),
        retired(&["ex_ret_ops"]),
        issued(&["de_src_op_disp.all"]),
    ];
    members.extend((!has_watchdog).then_some(CYCLES));
    let slots = vec![(1.0, FRONTEND), (1.0, BACKEND), (1.0, ISSUED)];
    Preset {
        members,
        formulas: shares(&slots, [only(RETIRED), None, only(FRONTEND), only(BACKEND)]),
        note: None,
    }
}

/// The watchdog has the fixed counter for cycles, so ours takes one of the four general ones.
fn on_skylake(has_watchdog: bool) -> Preset {
    let mut members = vec![
        CYCLES,
        INSTRUCTIONS,
        frontend(&["idq_uops_not_delivered.core"]),
        retired(&["uops_retired.retire_slots"]),
        issued(&["uops_issued.any"]),
    ];
    let mut wasted = vec![(1.0, ISSUED), (-1.0, RETIRED)];
    let mut note = "overstates backend-bound while the core's other thread is busy, and by the recovery \
                    from bad speculation, for which the NMI watchdog leaves no counter";
    if !has_watchdog {
        members.push(named(
            "recovery-cycles",
            &["int_misc.recovery_cycles"],
            "cycles after a flush",
        ));
        wasted.push((4.0, "recovery-cycles"));
        note = "overstates backend-bound while the core's other thread is busy";
    }
    let formulas =
        shares(&vec![(4.0, "cycles")], [only(RETIRED), Some(wasted), only(FRONTEND), None]);
    Preset { members, formulas, note: Some(note) }
}

/// With ordinary counters: the `topdown-*` events cannot be read around a scope.
fn from_ice_lake_on(is_ice_lake: bool) -> Preset {
    let mut members = vec![
        CYCLES,
        INSTRUCTIONS,
        named("issue-slots", &["topdown.slots_p"], "the thread's issue slots"),
        frontend(&["idq_uops_not_delivered.core"]),
        backend(&["topdown.backend_bound_slots"]),
        retired(&["uops_retired.slots"]),
        named(
            "dropped-slots",
            &["int_misc.uop_dropping"],
            "micro-operations dropped after a flush",
        ),
    ];
    let (front, mut back) = (vec![(1.0, FRONTEND), (-1.0, "dropped-slots")], vec![(1.0, BACKEND)]);
    if is_ice_lake {
        members.push(named("flushes", &["int_misc.clears_count"], "pipeline flushes"));
        back.push((5.0, "flushes"));
    }
    let formulas =
        shares(&vec![(1.0, "issue-slots")], [only(RETIRED), None, Some(front), Some(back)]);
    Preset { members, formulas, note: None }
}
