//! Sets of events that answer one question on the CPU at hand.
//!
//! Each fits the counters that the NMI watchdog leaves: five on Zen, four general ones on Intel
//! (cycles and instructions have their own), six on Arm.

use super::cpu::{Cpu, Vendor};
use super::ratios::Formula;
use crate::spelling::nearest;

/// Each name, with its question.
pub const PRESETS: [(&str, &str); 5] = [
    ("cache", "where data comes from: L1, L2, L3 or memory"),
    ("branch", "mispredicted branches"),
    ("tlb", "TLB misses and page walks"),
    ("stalls", "frontend and backend stalls"),
    ("sched", "context switches, migrations and faults"),
];

#[derive(Clone, Debug, Default)]
pub struct Preset {
    pub members: Vec<Member>,
    pub formulas: Vec<Formula>,
    pub note: Option<&'static str>,
}

#[derive(Clone, Copy, Debug)]
pub enum Member {
    /// A generic or software event.
    Plain(&'static str),
    /// A vendor's event under a short name. Each core type takes the first of `terms` that it has.
    Named {
        name: &'static str,
        terms: &'static [&'static str],
        meaning: &'static str,
    },
    Missing {
        name: &'static str,
        reason: &'static str,
    },
}

use Member::{Missing, Plain};

const INSTRUCTIONS: Member = Plain("instructions");

fn named(name: &'static str, terms: &'static [&'static str], meaning: &'static str) -> Member {
    Member::Named { name, terms, meaning }
}

fn preset<const M: usize, const F: usize>(members: [Member; M], formulas: [Formula; F]) -> Preset {
    Preset { members: members.into(), formulas: formulas.into(), note: None }
}

fn mpki(name: &'static str, event: &'static str) -> Formula {
    Formula::per_thousand_instructions(name, &[(1.0, event)])
}

pub fn find(name: &str, mut cpu: Cpu) -> Result<Preset, String> {
    cpu.model = cpu.model.filter(|_| cfg!(feature = "vendor-events"));
    let mut preset = match name {
        "cache" => cache(cpu),
        "branch" => return Ok(branch(cpu)),
        "tlb" => tlb(cpu),
        "stalls" => stalls(cpu),
        "sched" => return Ok(sched()),
        _ => {
            let names = PRESETS.map(|(name, _)| name);
            return Err(match nearest(name, names) {
                Some(near) => format!("no such preset; did you mean `@{near}`?"),
                None => format!("no such preset; there are @{}", names.join(", @")),
            });
        }
    };
    if cpu.model.is_none() && cpu.vendor != Vendor::Arm {
        preset.note = Some("uses generic events, as perfscope has no vendor names for this CPU");
    }
    Ok(preset)
}

fn cache(cpu: Cpu) -> Preset {
    match (cpu.vendor, cpu.model) {
        (Vendor::Zen, Some(model)) if model != "zen1" => cache_on_zen(),
        (Vendor::Intel, Some(_)) => cache_on_intel(),
        (Vendor::Arm, _) => cache_on_arm(),
        _ => preset(
            [
                INSTRUCTIONS,
                Plain("L1-dcache-loads"),
                Plain("L1-dcache-load-misses"),
                Plain("cache-references"),
                Plain("cache-misses"),
            ],
            [mpki("L1D-MPKI", "L1-dcache-load-misses"), mpki("cache-MPKI", "cache-misses")],
        ),
    }
}

/// Zen 2 to 6 agree on event 0x43 and its mask bits, though not on their names.
fn cache_on_zen() -> Preset {
    let all = &["ls_dmnd_fills_from_sys.all", "event=0x43,umask=0x5f"];
    let past_l2 = [(1.0, "l1d-misses"), (-1.0, "l2-hits")];
    let past_l3 = [(1.0, "l1d-misses"), (-1.0, "l2-hits"), (-1.0, "l3-hits")];
    preset(
        [
            INSTRUCTIONS,
            named("l1d-misses", all, "demand fills of L1D"),
            named("l2-hits", &["event=0x43,umask=0x01"], "demand fills from L2"),
            named("l3-hits", &["event=0x43,umask=0x02"], "demand fills from L3 or a nearby L2"),
            named("from-memory", &["event=0x43,umask=0x48"], "demand fills from DRAM or I/O"),
        ],
        [
            Formula::percent("L2-miss-rate", &past_l2, &[(1.0, "l1d-misses")]),
            Formula::percent("L3-miss-rate", &past_l3, &past_l2),
            mpki("L1D-MPKI", "l1d-misses"),
            Formula::per_thousand_instructions("L2-MPKI", &past_l2),
            Formula::per_thousand_instructions("L3-MPKI", &past_l3),
        ],
    )
}

fn cache_on_intel() -> Preset {
    let l1 = &["mem_load_retired.l1_miss", "mem_load_uops_retired.l1_miss"];
    let l2 = &["mem_load_retired.l2_hit", "mem_load_uops_retired.l2_hit"];
    let l3 = &["mem_load_retired.l3_hit", "mem_load_uops_retired.l3_hit"];
    let memory = &[
        "mem_load_retired.l3_miss",
        "mem_load_uops_retired.dram_hit",
        "mem_load_uops_misc_retired.local_dram",
    ];
    let past_l2 = [(1.0, "l3-hits"), (1.0, "from-memory")];
    preset(
        [
            INSTRUCTIONS,
            named("l1d-misses", l1, "retired loads that missed L1D"),
            named("l2-hits", l2, "retired loads served by L2"),
            named("l3-hits", l3, "retired loads served by L3"),
            named("from-memory", memory, "retired loads that missed L3"),
        ],
        [
            Formula::percent("L2-miss-rate", &past_l2, &[(1.0, "l1d-misses")]),
            Formula::percent("L3-miss-rate", &[(1.0, "from-memory")], &past_l2),
            mpki("L1D-MPKI", "l1d-misses"),
            Formula::per_thousand_instructions("L2-MPKI", &past_l2),
            mpki("L3-MPKI", "from-memory"),
        ],
    )
}

fn cache_on_arm() -> Preset {
    let last_level = &["ll_cache_miss_rd", "l3d_cache_refill"];
    preset(
        [
            INSTRUCTIONS,
            named("l1d-accesses", &["l1d_cache"], "L1D accesses"),
            named("l1d-misses", &["l1d_cache_refill"], "L1D refills"),
            named("l2-accesses", &["l2d_cache"], "L2 accesses"),
            named("l2-misses", &["l2d_cache_refill"], "L2 refills"),
            named("from-memory", last_level, "misses of what the chip calls its last level"),
        ],
        [
            Formula::rate("L1D-miss-rate", "l1d-misses", "l1d-accesses"),
            Formula::rate("L2-miss-rate", "l2-misses", "l2-accesses"),
            mpki("L1D-MPKI", "l1d-misses"),
            mpki("L2-MPKI", "l2-misses"),
            mpki("L3-MPKI", "from-memory"),
        ],
    )
}

fn branch(cpu: Cpu) -> Preset {
    if cpu.vendor != Vendor::Arm {
        let members = [INSTRUCTIONS, Plain("branches"), Plain("branch-misses")];
        return preset(members, [mpki("branch-MPKI", "branch-misses")]);
    }
    // Arm's generic `branch-misses` also counts branches that never retire.
    preset(
        [
            INSTRUCTIONS,
            named("retired-branches", &["br_retired"], "retired branches"),
            named("mispredicts", &["br_mis_pred_retired"], "retired, mispredicted branches"),
        ],
        [
            Formula::rate("branch-miss-rate", "mispredicts", "retired-branches"),
            mpki("branch-MPKI", "mispredicts"),
        ],
    )
}

fn tlb(cpu: Cpu) -> Preset {
    let data = |terms| named("dtlb-walks", terms, "page walks for data");
    let code = |terms| named("itlb-walks", terms, "page walks for code");
    let misses = |terms| named("dtlb-misses", terms, "L1 dTLB misses");
    let formulas = [
        Formula::rate("dTLB-walk-rate", "dtlb-walks", "dtlb-misses"),
        Formula::rate("load-walk-rate", "load-walks", "loads"),
        mpki("dTLB-MPKI", "dtlb-walks"),
        Formula::per_thousand_instructions(
            "dTLB-MPKI",
            &[(1.0, "load-walks"), (1.0, "store-walks")],
        ),
        mpki("iTLB-MPKI", "itlb-walks"),
    ];
    match (cpu.vendor, cpu.model) {
        (Vendor::Zen, Some(_)) => {
            let for_code = &[
                "bp_l1_tlb_miss_l2_tlb_miss.all",
                "bp_l1_tlb_miss_l2_tlb_miss",
                "bp_l1_tlb_miss_l2_miss",
            ];
            let (all, walks) = (&["ls_l1_d_tlb_miss.all"], &["event=0x45,umask=0xf0"]);
            preset([INSTRUCTIONS, misses(all), data(walks), code(for_code)], formulas)
        }
        (Vendor::Intel, Some(_)) => {
            let loads = &["mem_inst_retired.all_loads", "mem_uops_retired.all_loads"];
            let members = [
                INSTRUCTIONS,
                named("loads", loads, "retired loads"),
                named("load-walks", &["dtlb_load_misses.walk_completed"], "page walks for loads"),
                named(
                    "store-walks",
                    &["dtlb_store_misses.walk_completed"],
                    "page walks for stores",
                ),
                code(&["itlb_misses.walk_completed"]),
            ];
            preset(members, formulas)
        }
        (Vendor::Arm, _) => preset(
            [INSTRUCTIONS, misses(&["l1d_tlb_refill"]), data(&["dtlb_walk"]), code(&["itlb_walk"])],
            formulas,
        ),
        _ => preset(
            [
                INSTRUCTIONS,
                Plain("dTLB-loads"),
                Plain("dTLB-load-misses"),
                Plain("iTLB-load-misses"),
            ],
            [mpki("dTLB-MPKI", "dTLB-load-misses"), mpki("iTLB-MPKI", "iTLB-load-misses")],
        ),
    }
}

fn stalls(cpu: Cpu) -> Preset {
    let cycles = Plain("cycles");
    let front = |terms| named("frontend-slots", terms, "slots that the frontend left empty");
    let back = |terms| named("backend-slots", terms, "slots lost to a stalled backend");
    let retired = |terms| named("retired-slots", terms, "retired micro-operations");
    let shares = |slots: (f64, &'static str)| {
        let share = |name, event| Formula::percent(name, &[(1.0, event)], &[slots]);
        [
            share("frontend-bound", "frontend-slots"),
            share("backend-bound", "backend-slots"),
            share("retiring", "retired-slots"),
        ]
    };
    let undelivered = front(&["idq_uops_not_delivered.core"]);
    match (cpu.zen_generation(), cpu.vendor, cpu.model) {
        (Some(generation @ 4..), ..) => preset(
            [
                cycles,
                INSTRUCTIONS,
                front(&["de_no_dispatch_per_slot.no_ops_from_frontend"]),
                back(&["de_no_dispatch_per_slot.backend_stalls"]),
                retired(&["ex_ret_ops"]),
            ],
            shares((if generation == 4 { 6.0 } else { 8.0 }, "cycles")),
        ),
        (Some(2 | 3), ..) => preset(
            [
                cycles,
                INSTRUCTIONS,
                // By its code, since old kernels map the generic name wrongly.
                named("frontend-stalls", &["event=0xa9"], "cycles with an empty op queue"),
                Missing {
                    name: "backend-stalls",
                    reason: "Zen 2 and 3 have no event for all backend stalls; `perfscope list \
                             stall` shows single causes",
                },
            ],
            [Formula::rate("frontend-stalled", "frontend-stalls", "cycles")],
        ),
        (_, _, Some("skylake" | "skylake-x" | "cascadelake-x")) => {
            let members = [
                cycles,
                INSTRUCTIONS,
                undelivered,
                retired(&["uops_retired.retire_slots"]),
                named("issued-slots", &["uops_issued.any"], "issued micro-operations"),
                named("recovery-cycles", &["int_misc.recovery_cycles"], "cycles after a flush"),
            ];
            let slots = (4.0, "cycles");
            let rest = [
                slots,
                (-1.0, "frontend-slots"),
                (-1.0, "issued-slots"),
                (-4.0, "recovery-cycles"),
            ];
            let [frontend, _, retiring] = shares(slots);
            let backend = Formula::percent("backend-bound", &rest, &[slots]);
            let note = Some("overstates backend-bound while the core's other thread is busy");
            Preset { note, ..preset(members, [frontend, backend, retiring]) }
        }
        // Ordinary counters: the `topdown-*` events cannot be read around a scope.
        (_, Vendor::Intel, Some(_)) => preset(
            [
                cycles,
                INSTRUCTIONS,
                named("issue-slots", &["topdown.slots_p"], "the thread's issue slots"),
                undelivered,
                back(&["topdown.backend_bound_slots"]),
                retired(&["uops_retired.slots"]),
            ],
            shares((1.0, "issue-slots")),
        ),
        _ => {
            let stalled = ["stalled-cycles-frontend", "stalled-cycles-backend"].map(Plain);
            preset([cycles, INSTRUCTIONS, stalled[0], stalled[1]], [])
        }
    }
}

fn sched() -> Preset {
    let events =
        ["task-clock", "context-switches", "cpu-migrations", "page-faults", "major-faults"];
    preset(events.map(Plain), [Formula::per_cpu_second("switches/CPU-s", "context-switches")])
}
