//! Presets, on every CPU that has a table and on some that have none.

use super::{machine, names, ratio_names, with_cpuid};
use crate::events::{Counting, resolve};

#[cfg(feature = "vendor-events")]
mod with_tables {
    use super::super::configs;
    use super::*;
    use crate::machine::Machine;

    const HARDWARE: [&str; 4] = ["@cache", "@branch", "@tlb", "@stalls"];

    /// `general` is how many counters are free for events other than `fixed`.
    fn check(machine: &Machine, general: usize, fixed: &[&str]) {
        for preset in HARDWARE {
            let (selection, cpu) = (resolve(preset, machine), machine.cpuid.as_deref().unwrap());
            let (counted, refused): (Vec<_>, Vec<_>) =
                selection.events.iter().partition(|event| event.counting.is_ok());
            let is_zen_2_or_3 = cpu.contains("-23-31-") || cpu.contains("-25-1-");
            let missing = usize::from(is_zen_2_or_3 && preset == "@stalls");
            assert_eq!(refused.len(), missing, "{cpu} {preset}: {refused:?}");
            let needed = counted.iter().filter(|event| !fixed.contains(&&*event.name)).count();
            assert!(needed <= general, "{cpu} {preset}");
            let operands: Vec<_> = selection.ratios.iter().flat_map(|r| r.operands()).collect();
            let idle: Vec<_> = counted.iter().filter(|e| !operands.contains(&&*e.name)).collect();
            assert!(
                idle.iter().all(|e| ["from-memory", "l2-hits"].contains(&&*e.name)),
                "{cpu} {preset}: {idle:?}"
            );
        }
    }

    #[test]
    fn each_resolves_fits_and_brings_figures_on_every_cpu() {
        for id in ["23-1-1", "23-31-0", "25-1-1", "25-11-1", "26-2-1", "26-50-0"] {
            check(&with_cpuid("zen4", &format!("AuthenticAMD-{id}")), 5, &[]);
        }
        let intel = |tree, id| with_cpuid(tree, &format!("GenuineIntel-6-{id}"));
        for id in ["5E-3", "55-4", "55-7", "7E-5", "6A-6", "8C-1", "8F-8", "CF-2", "AD-1", "97-2"] {
            check(&intel("sapphire-rapids", id), 4, &["cycles", "instructions"]);
        }
        for id in ["97-2", "AA-4"] {
            check(&intel("alder-lake", id), 4, &["cycles", "instructions"]);
        }
        check(&machine("neoverse-n1"), 6, &["cycles"]);
    }

    #[test]
    fn the_codes_are_the_documented_ones() {
        let codes = |preset, name| -> Vec<_> {
            resolve(preset, &machine(name)).events.iter().flat_map(configs).collect()
        };
        assert_eq!(codes("@cache", "zen4"), [1, 0xff43, 0x143, 0x243, 0x4843]);
        assert_eq!(codes("@stalls", "zen4"), [0, 1, 0x1_0000_01a0, 0x1_0000_1ea0, 0xc1]);
        assert_eq!(codes("@cache", "skylake-x"), [1, 0x8d1, 0x2d1, 0x4d1, 0x20d1]);
        assert_eq!(codes("@stalls", "sapphire-rapids"), [0, 1, 0x1a4, 0x19c, 0x2a4, 0x2c2]);
        assert_eq!(codes("@cache", "alder-lake")[8..], [0x20d1, 0x80d1]);
    }

    #[test]
    fn zen4s_figures_follow_from_its_counts() {
        let count = |name: &str| {
            let counts = [
                ("instructions", 10_000.0),
                ("cycles", 5000.0),
                ("l1d-misses", 400.0),
                ("l2-hits", 300.0),
                ("l3-hits", 90.0),
                ("frontend-slots", 3000.0),
                ("backend-slots", 15_000.0),
                ("retired-slots", 7500.0),
            ];
            Some(counts.iter().find(|(known, _)| *known == name)?.1)
        };
        let ratios = resolve("@cache,@stalls", &machine("zen4")).ratios;
        let figures =
            ratios.iter().map(|r| format!("{} {:.0}", r.name, r.evaluate(count).unwrap()));
        assert_eq!(
            figures.collect::<Vec<_>>().join(", "),
            "IPC 2, L2-miss-rate 25, L3-miss-rate 10, L1D-MPKI 40, L2-MPKI 10, L3-MPKI 1, \
             frontend-bound 10, backend-bound 50, retiring 25"
        );
    }
}

#[test]
fn an_unknown_cpu_gets_generic_events_and_a_note() {
    let selection = resolve("@Cache:k", &with_cpuid("skylake-x", "GenuineIntel-6-FE-0"));
    assert!(selection.events.iter().all(|event| [0, 3].contains(&event.encodings()[0].type_id)));
    assert!(ratio_names(&selection).contains(&"cache-MPKI:k"));
    assert!(selection.notes[0].starts_with("@cache uses generic events"));
}

#[test]
fn sched_needs_no_pmu() {
    let selection = resolve("@sched:u", &machine("zen4-vm-no-pmu"));
    assert_eq!(
        names(&selection),
        ["task-clock", "context-switches", "cpu-migrations", "page-faults", "major-faults"]
    );
    let needs_pmu = |counting: &_| matches!(counting, Ok(Counting::Hardware(_)) | Err(_));
    assert!(!selection.events.iter().any(|event| needs_pmu(&event.counting)));
    assert_eq!(ratio_names(&selection), ["switches/CPU-s"]);
}
