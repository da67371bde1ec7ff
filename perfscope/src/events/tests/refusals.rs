//! Each refusal names its true cause, and what it advises works.

use super::{machine, one, with_cpuid};
use crate::events::resolve;
use crate::machine::Machine;

#[track_caller]
fn refuses(machine: &Machine, text: &str, cause: &str, instead: &str) {
    let reason = one(text, machine).counting.unwrap_err().to_string();
    assert!(reason.contains(cause) && reason.contains(instead), "{text}: {reason}");
    let advised = resolve(instead, machine).events;
    assert!(advised.iter().all(|event| event.counting.is_ok()), "{advised:?}");
}

#[test]
fn the_usual_guesses_on_zen4() {
    let (memory, l3) = ("ls_dmnd_fills_from_sys.dram_io_near", "ls_dmnd_fills_from_sys.local_ccx");
    for zen in ["zen4", "zen4-linux6.1", "zen4-no-uncore"].map(machine) {
        let l2 = "l2_cache_req_stat.ls_rd_blk_c";
        refuses(&zen, "l2_cache_req_stat.dc_miss_in_l2", "no Zen has this name", l2);
        refuses(&zen, "l3_misses", "`amd_l3` PMU, which cannot count a thread", memory);
        refuses(&zen, "l3_cache_accesses", "a metric", l3);
        refuses(&zen, "l3_cache:l3_misses", "a heading", memory);
        refuses(&zen, "l3_lookup_state.l3_miss", "cannot count a thread", memory);
        refuses(&zen, "LLC-load-misses", "no last-level cache event on any Zen", memory);
        let backend = "de_no_dispatch_per_slot.backend_stalls";
        refuses(&zen, "stalled-cycles-backend", "a count that means nothing", backend);
        refuses(&zen, "L2-load-misses", "the last level and not L2", l2);
        refuses(&zen, "l2_cache_req_stat:ls_rd_blk_c", "libpfm", l2);
    }
    refuses(&machine("zen4-no-uncore"), "amd_l3/event=4/", "amd-uncore, is not loaded", memory);
}

#[test]
fn older_zens_are_advised_their_own_names() {
    let [zen1, zen2, zen3] =
        ["23-1-1", "23-31-0", "25-1-1"].map(|id| with_cpuid("zen4", &format!("AuthenticAMD-{id}")));
    refuses(&zen3, "l3_misses", "cannot count a thread", "ls_dmnd_fills_from_sys.mem_io_local");
    refuses(&zen3, "LLC-loads", "any Zen", "ls_dmnd_fills_from_sys.int_cache");
    refuses(&zen2, "LLC-misses", "any Zen", "ls_refills_from_sys.ls_mabresp_lcl_dram");
    assert!(one("stalled-cycles-backend", &zen1).counting.is_ok());
}

#[test]
fn a_valid_name_in_a_vm_blames_the_missing_pmu() {
    let vm = machine("zen4-vm-no-pmu");
    for text in ["l2_cache_req_stat.ls_rd_blk_c", "cpu/event=0xc0/", "@cache"] {
        refuses(&vm, text, "exposes no PMU", "");
    }
    refuses(&vm, "cylces", "no such event", "cycles");
}

#[test]
fn an_unknown_cpu_never_gets_another_models_codes() {
    for cpuid in ["AuthenticAMD-27-1-0", "AuthenticAMD-26-F0-0", "GenuineIntel-6-FE-0", "junk"] {
        let unknown = with_cpuid("zen4", cpuid);
        refuses(&unknown, "ls_dmnd_fills_from_sys.all", "no vendor names for this CPU", "");
        assert!(one("cycles", &unknown).counting.is_ok());
    }
}

#[test]
fn slips_get_the_nearest_name() {
    let (zen, hybrid) = (machine("zen4"), machine("alder-lake"));
    refuses(&zen, "instrucions", "did you mean", "instructions");
    refuses(&zen, "L1-dcache-load-mises", "did you mean", "L1-dcache-load-misses");
    refuses(&zen, "ex_ret_opps", "did you mean", "ex_ret_ops");
    refuses(&zen, "l2_cache_req_stat", "sub-events", "l2_cache_req_stat.all");
    refuses(&zen, "@cahce", "no such preset", "@cache");
    refuses(&zen, "Cache", "the preset is written", "@cache");
    refuses(&zen, "r0xc0", "a raw code", "rc0");
    refuses(&zen, "mem_load_retired.l3_miss", "not of zen4", "");
    refuses(&zen, "cpu/evnt=1/", "no term `evnt`; it has cmask, edge, event", "");
    refuses(&zen, "cpu/umask=0x100/", "the most is 0xff", "");
    refuses(&zen, "cycles:z", "`z` is not a modifier", "");
    refuses(&zen, "cycles instructions", "commas", "");
    refuses(&hybrid, "cpu/event=0xc0/", "`cpu_core/.../` or `cpu_atom/.../`", "");
    refuses(&hybrid, "cpu_atom/mem_load_retired.l3_miss/", "an event of `cpu_core`", "");
    refuses(&hybrid, "tma_backend_bound", "a metric", "@stalls");
}

#[test]
fn what_would_give_a_thread_a_false_count() {
    let (intel, arm) = (machine("sapphire-rapids"), machine("neoverse-n1"));
    refuses(&intel, "topdown-retiring", "not a counter", "@stalls");
    refuses(&intel, "r8300", "not a counter", "@stalls");
    refuses(&intel, "cpu-migrations:u", "would read 0", "");
    refuses(&intel, "sched:sched_switch:u", "would read 0", "");
    refuses(&intel, "uncore_imc/cas_count_read/", "cannot count a thread", "cache-misses");
    refuses(&intel, "intel_pt/config=1/", "gives no count", "");
    refuses(&intel, "sched:sched_swich", "did you mean `sched_switch`", "");
    refuses(&intel, "cycles/name=time/", "a metric of that name", "");
    refuses(&arm, "r06", "would open and read 0", "");
    refuses(&arm, "l1d_cache_refill_rd_x_y_z", "give its code", "");
    refuses(&arm, "sched:sched_switch", "tracefs is not mounted", "");
}
