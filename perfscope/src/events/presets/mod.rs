//! Sets of events that answer one question on the CPU at hand.
//!
//! Each fits the counters that the NMI watchdog leaves: five on Zen, six on Arm, and on Skylake four
//! besides the one for instructions.

mod preset;
mod stalls;

pub use preset::Member;
use preset::Member::Plain;
use preset::{INSTRUCTIONS, Preset, named, preset};

use super::cpu::{Cpu, Vendor};
use super::ratios::Formula;
use super::refusal::Refusal;
use crate::machine::Machine;
use crate::spelling::nearest;

/// Each name, with its question.
pub const PRESETS: [(&str, &str); 5] = [
    ("cache", "where data comes from: L1, L2, L3 or memory"),
    ("branch", "mispredicted branches"),
    ("tlb", "TLB misses and page walks"),
    ("stalls", "top-down level 1: retiring, bad speculation, frontend and backend"),
    ("sched", "context switches, migrations and faults"),
];

fn mpki(name: &'static str, event: &'static str) -> Formula {
    Formula::per_thousand_instructions(name, &[(1.0, event)])
}

pub fn find(name: &str, mut cpu: Cpu, machine: &Machine) -> Result<Preset, Refusal> {
    cpu.model = cpu.model.filter(|_| cfg!(feature = "vendor-events"));
    let mut preset = match name {
        "cache" => cache(cpu),
        "branch" => return Ok(branch(cpu)),
        "tlb" => tlb(cpu),
        "stalls" => stalls::preset_for(cpu, machine.nmi_watchdog() != Some(false)),
        "sched" => return Ok(sched()),
        _ => {
            let names = PRESETS.map(|(name, _)| name);
            return Err(match nearest(name, names) {
                Some(near) => {
                    Refusal::request("no such preset").with_hint(format!("did you mean `@{near}`?"))
                }
                None => Refusal::request("no such preset")
                    .with_hint(format!("there are @{}", names.join(", @"))),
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
    // Not the sum of the other two, which cloud VMs let open and count nothing.
    let past_l2 = [(1.0, "l1d-misses"), (-1.0, "l2-hits")];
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

fn sched() -> Preset {
    let events =
        ["task-clock", "context-switches", "cpu-migrations", "page-faults", "major-faults"];
    preset(events.map(Plain), [Formula::per_cpu_second("switches/CPU-s", "context-switches")])
}
