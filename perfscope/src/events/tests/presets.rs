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
                idle.iter().all(|e| ["from-memory", "l3-hits", "instructions"].contains(&&*e.name)),
                "{cpu} {preset}: {idle:?}"
            );
        }
    }

    #[test]
    fn each_resolves_fits_and_brings_figures_on_every_cpu() {
        for id in [
            "23-1-1", "23-50-0", "23-31-0", "25-1-1", "25-11-1", "26-2-1", "26-D0-0", "26-50-0",
            "26-D8-0",
        ] {
            check(&with_cpuid("zen4", &format!("AuthenticAMD-{id}")), 5, &[]);
        }
        let intel = |tree, id| with_cpuid(tree, &format!("GenuineIntel-6-{id}"));
        // The watchdog has the fixed counter for cycles.
        for id in ["5E-3", "55-4", "55-7"] {
            check(&intel("sapphire-rapids", id), 4, &["instructions"]);
        }
        for id in ["7E-5", "6A-6", "8C-1", "8F-8", "CF-2", "AD-1", "97-2"] {
            check(&intel("sapphire-rapids", id), 8, &["instructions"]);
        }
        for id in ["97-2", "AA-4"] {
            check(&intel("alder-lake", id), 6, &["instructions"]);
        }
        check(&machine("neoverse-n1"), 6, &["cycles"]);
    }

    #[test]
    fn the_codes_are_the_documented_ones() {
        let codes = |preset, name| -> Vec<_> {
            resolve(preset, &machine(name)).events.iter().flat_map(configs).collect()
        };
        assert_eq!(codes("@cache", "zen4"), [1, 0xff43, 0x143, 0x243, 0x4843]);
        assert_eq!(codes("@stalls", "zen4"), [1, 0x1_0000_01a0, 0x1_0000_1ea0, 0xc1, 0x7aa]);
        assert_eq!(codes("@cache", "skylake-x"), [1, 0x8d1, 0x2d1, 0x4d1, 0x20d1]);
        assert_eq!(codes("@stalls", "sapphire-rapids"), [0, 1, 0x1a4, 0x19c, 0x2a4, 0x2c2, 0x10ad]);
        assert_eq!(codes("@cache", "alder-lake")[8..], [0x20d1, 0x80d1]);
    }

    #[test]
    fn zen4s_figures_follow_from_its_counts() {
        let count = |name: &str| {
            let counts = [
                ("instructions", 10_000.0),
                ("l1d-misses", 400.0),
                ("l2-hits", 300.0),
                ("l3-hits", 90.0),
                ("frontend-slots", 3000.0),
                ("backend-slots", 15_000.0),
                ("retired-slots", 7500.0),
                ("issued-slots", 12_000.0),
            ];
            Some(counts.iter().find(|(known, _)| *known == name)?.1)
        };
        let ratios = resolve("@cache,@stalls", &machine("zen4")).ratios;
        let figures =
            ratios.iter().map(|r| format!("{} {:.0}", r.name, r.evaluate(count).unwrap()));
        assert_eq!(
            figures.collect::<Vec<_>>().join(", "),
            "L2-miss-rate 25, L3-miss-rate 10, L1D-MPKI 40, L2-MPKI 10, L3-MPKI 1, \
             retiring 25, bad-speculation 15, frontend-bound 10, backend-bound 50"
        );
    }

    /// Each formula is perf's own metric, from its `TopdownL1` and `PipelineL1` groups.
    #[test]
    fn top_down_agrees_with_perfs_metrics() {
        let (cycles, retired, issued, frontend, backend) = (1000.0, 1500.0, 1900.0, 700.0, 1100.0);
        let (slots, recovery, dropped, clears) = (5000.0, 50.0, 60.0, 8.0);
        let count = |name: &str| {
            Some(match name {
                "cycles" => cycles,
                "issue-slots" => slots,
                "retired-slots" => retired,
                "issued-slots" => issued,
                "frontend-slots" => frontend,
                "backend-slots" => backend,
                "recovery-cycles" => recovery,
                "dropped-slots" => dropped,
                "flushes" => clears,
                _ => return None,
            })
        };
        let skylake = {
            let slots = 4.0 * cycles;
            let backend = 1.0 - frontend / slots - (issued + 4.0 * recovery) / slots;
            [
                retired / slots,
                (issued - retired + 4.0 * recovery) / slots,
                frontend / slots,
                backend,
            ]
        };
        let from_ice_lake_on = |backend: f64| {
            let [retiring, frontend, backend] =
                [retired, frontend - dropped, backend].map(|part| part / slots);
            [retiring, 1.0 - (frontend + backend + retiring), frontend, backend]
        };
        // What is left of six slots a cycle is perf's `smt_contention`, which we leave out of the whole.
        let zen = {
            let perfs =
                [retired, issued - retired, frontend, backend].map(|part| part / (6.0 * cycles));
            perfs.map(|share| share / perfs.iter().sum::<f64>())
        };
        for (tree, cpuid, expected) in [
            ("skylake-x", "GenuineIntel-6-55-4", skylake),
            ("sapphire-rapids", "GenuineIntel-6-6A-6", from_ice_lake_on(backend + 5.0 * clears)),
            ("sapphire-rapids", "GenuineIntel-6-8F-8", from_ice_lake_on(backend)),
            ("alder-lake", "GenuineIntel-6-97-2", from_ice_lake_on(backend)),
            ("zen4", "AuthenticAMD-25-11-1", zen),
        ] {
            let ratios = resolve("@stalls", &without_watchdog(tree, cpuid)).ratios;
            for (name, expected) in crate::profile::top_down::SHARES.into_iter().zip(expected) {
                let ratio = ratios.iter().find(|ratio| ratio.name == name).expect(cpuid);
                let found = ratio.evaluate(count).unwrap();
                assert!((found - 100.0 * expected).abs() < 1e-9, "{cpuid} {name}: {found}");
            }
        }
    }

    fn without_watchdog(tree: &str, cpuid: &str) -> Machine {
        let data = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/data");
        Machine::at(
            &data.join("machines").join(tree),
            &data.join("proc-without-watchdog"),
            Some(cpuid.into()),
        )
    }
}

#[test]
fn a_cpu_with_no_table_is_not_sent_back_to_the_preset() {
    let machine = with_cpuid("skylake-x", "GenuineIntel-6-FE-0");
    let stalled = resolve("@stalls", &machine).events.pop().unwrap();
    let reason =
        crate::events::explain_failure(&stalled, crate::events::Failure::Open(2), &machine)
            .to_string();
    assert!(reason.contains("raw code") && !reason.contains("@stalls"), "{reason}");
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
