//! `explain`, on stand-in machines.

use serde_json::json;

use crate::{Ran, run};

fn sysfs(machine: &str) -> String {
    format!("{}/../tests/data/machines/{machine}", env!("CARGO_MANIFEST_DIR"))
}

fn on(machine: &str, arguments: &[&str]) -> Ran {
    run(&[&["explain", "--sysfs", &sysfs(machine)], arguments].concat())
}

#[test]
fn json_has_numbers_and_booleans() {
    let name = "de_no_dispatch_per_slot.backend_stalls:k";
    let ran = on("zen4", &["--cpuid", "AuthenticAMD-25-11-1", "--json", name]).exits(0);
    let expected = json!([{
        "name": name, "pmu": "cpu", "type": 4, "config": 0x1_0000_1ea0_u64, "config1": 0,
        "config2": 0, "exclude_user": true, "exclude_kernel": false, "exclude_hv": true,
    }]);
    assert_eq!((ran.json(), &*ran.stderr), (expected, ""));
}

#[test]
fn a_hybrid_cpu_gets_an_object_for_each_core_type() {
    let rows = on("alder-lake", &["--json", "Cycles, "]).exits(0).json();
    assert_eq!([&rows[0]["pmu"], &rows[1]["pmu"]], ["cpu_core", "cpu_atom"]);
    assert_eq!(rows[1]["config"], 10_u64 << 32);
}

#[test]
fn the_table_is_followed_by_formulas_and_meanings() {
    let ran = on("zen4", &["@stalls", "cache-misses"]).exits(0);
    let cells: Vec<_> = ran.line("retired-slots").split_whitespace().collect();
    assert_eq!(cells, ["cpu", "4", "0xc1", "user"]);
    assert_eq!(
        ran.line("backend-bound"),
        "= 100% x backend-slots / (frontend-slots + backend-slots + issued-slots)"
    );
    assert_eq!(ran.line("on this CPU cache-misses"), "counts L2 misses");
}

#[test]
fn a_refusal_exits_1_with_its_reason_and_spares_the_rest() {
    let cases = [
        ("zen4", "l2_cache_req_stat.dc_miss_in_l2", "ls_rd_blk_c"),
        ("zen4", "l3_misses", "amd_l3"),
        ("zen4", "l3_cache_accesses", "ls_dmnd_fills_from_sys"),
        ("zen4", "l3_cache:l3_misses", "heading"),
        ("zen4", "LLC-load-misses", "ls_dmnd_fills_from_sys"),
        ("zen4-linux6.1", "stalled-cycles-backend", "backend_stalls"),
        ("zen4-vm-no-pmu", "ex_ret_ops", "no PMU"),
    ];
    for (machine, event, hint) in cases {
        let ran = on(machine, &["--json", event, "page-faults"]).exits(1);
        assert!(ran.stderr.starts_with(&format!("perfscope: `{event}`: ")), "{ran:?}");
        assert!(ran.stderr.contains(hint) && ran.stderr.lines().count() == 1, "{ran:?}");
        assert_eq!(ran.json()[0]["name"], "page-faults");
    }
    assert!(run(&["explain", &"cycles,".repeat(10_000)]).exits(1).stderr.contains("64 KiB"));
}

#[test]
fn a_shared_pmu_encodes_only_for_whole_cpus() {
    on("zen4", &["l3_lookup_state.l3_miss"]).exits(1);
    let rows = on("zen4", &["--per-cpu", "--json", "l3_lookup_state.l3_miss"]).exits(0).json();
    assert_eq!((&rows[0]["config"], &rows[0]["cpus"]), (&json!(0x104), &json!([0, 8])));
}

#[test]
fn a_wrong_call_exits_2() {
    assert!(on("no-such-machine", &["cycles"]).exits(2).stderr.contains("a copy of /sys"));
    assert!(on("zen4", &["--cpuid", "zen4", "cycles"]).exits(2).stderr.contains("is no CPU id"));
    assert!(on("zen4", &[" , "]).exits(2).stderr.contains("names no event"));
    assert!(run(&["explain", "--cpuid", "0x1", "cycles"]).exits(2).stderr.contains("--sysfs"));
}
