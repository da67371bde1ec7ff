//! What a good list resolves to.

use super::{configs, machine, names, one, ratio_names};
use crate::events::{Counting, DEFAULT, Modes, Usage, resolve, usage_stand_in};

#[test]
fn case_spaces_and_aliases_leave_one_canonical_name() {
    let zen = machine("zen4");
    let list = " CPU-Cycles , cycles:U, cpu/cpu-cycles/,Cycles : KU, l1d-read-miss, r00C0, FAULTS:k, \
                CPU/ Event = 192 /k, cpu-clock, task-clock, cycles/name=Clk/,";
    let expected = [
        "cycles",
        "cycles:uk",
        "L1-dcache-load-misses",
        "rc0",
        "page-faults:k",
        "cpu/event=0xc0/k",
        "task-clock",
        "Clk",
    ];
    let selection = resolve(list, &zen);
    assert_eq!(names(&selection), expected);
    assert_eq!(selection.events[0].requested, "CPU-Cycles");
    assert_eq!(names(&resolve(&expected[..7].join(","), &zen)), expected[..7]);
}

#[test]
fn each_event_fails_alone() {
    let list =
        "cycles,{nonsense,instructions:zz,branches}:k,cycles/name=x/,branches/name=x/,a b,cs";
    let events = resolve(list, &machine("zen4")).events;
    let counted: Vec<_> = events.iter().filter(|event| event.counting.is_ok()).collect();
    let counted: Vec<_> = counted.iter().map(|event| (&*event.name, event.group)).collect();
    assert_eq!(
        counted,
        [("cycles", None), ("branches:k", Some(0)), ("x", None), ("context-switches", None)]
    );
    assert_eq!(events.len(), 8);
}

#[test]
fn software_events_take_the_source_that_needs_least() {
    let vm = machine("zen4-vm-no-pmu");
    assert_eq!(one("cpu-clock", &vm).counting, Ok(Counting::CpuTime));
    assert_eq!(one("cs:u", &vm).counting, Ok(Counting::Usage(Usage::Switches)));
    assert_eq!(usage_stand_in(&one("software/config=2/", &vm)), Some(Usage::Faults));
    assert_eq!(usage_stand_in(&one("major-faults", &vm)), Some(Usage::MajorFaults));
    assert_eq!(usage_stand_in(&one("page-faults:k", &vm)), None);
    assert_eq!(usage_stand_in(&one("cache-references", &vm)), None);
    let migrations = one("{migrations}:u", &vm);
    assert_eq!((&*migrations.name, migrations.modes), ("cpu-migrations", Modes::Both));
    assert!(matches!(one("cycles", &vm).counting, Ok(Counting::Hardware(_))));
}

#[test]
fn cache_misses_says_what_it_counts() {
    let cases = [("zen4", "L2"), ("skylake-x", "last-level"), ("neoverse-n1", "L1D")];
    for (name, level) in cases {
        assert!(one("cache-misses:k", &machine(name)).meaning.unwrap().starts_with(level));
    }
}

#[test]
fn a_ratio_needs_its_operands_in_one_mode() {
    let zen = machine("zen4");
    assert_eq!(ratio_names(&resolve(DEFAULT, &zen)), ["IPC"]);
    assert_eq!(ratio_names(&resolve("cycles:k,instructions", &zen)), [""; 0]);
    assert_eq!(ratio_names(&resolve("LLC-loads,LLC-misses", &zen)), [""; 0]);
    let kernel = resolve("{branches,branch-misses}:k", &zen);
    assert_eq!(ratio_names(&kernel), ["branch-miss-rate:k"]);
    let value = |name: &str| Some(if name == "branches:k" { 200.0 } else { 10.0 });
    assert_eq!(kernel.ratios[0].evaluate(value), Some(5.0));
}

#[test]
fn hybrid_cpus_get_an_encoding_for_each_core_type() {
    assert_eq!(configs(&one("instructions", &machine("alder-lake"))), [4 << 32 | 1, 10 << 32 | 1]);
    let arm = machine("big-little");
    let cycles = one("cycles", &arm);
    let codes: Vec<_> = cycles.encodings().iter().map(|e| (e.type_id, e.config)).collect();
    assert_eq!(codes, [(8, 0x11), (9, 0x11)]);
    assert_eq!(configs(&one("r08", &arm)), [8, 8]);
    let partial = resolve("cpu_atom/cpu-cycles/", &machine("alder-lake"));
    assert_eq!(partial.notes, ["cpu_atom/cycles/ counts only while a thread runs on cpu_atom"]);
}

#[test]
fn sysfs_supplies_arms_names_tracepoints_and_registers() {
    let (arm, intel) = (machine("neoverse-n1"), machine("sapphire-rapids"));
    assert_eq!(configs(&one("L2D_CACHE_REFILL", &arm)), [0x17]);
    assert_eq!(one("armv8_pmuv3/inst_retired,long/", &arm).encodings()[0].config1, 1);
    let switch = one("Sched:Sched_Switch", &intel);
    assert_eq!((configs(&switch), switch.encodings()[0].exclude_kernel), (vec![316], false));
    let tsc = &one("msr/tsc/", &intel).encodings()[0].clone();
    assert_eq!((tsc.type_id, tsc.exclude_kernel, tsc.exclude_hv), (9, false, false));
    assert_eq!(configs(&one("cycles/cmask=1/", &intel)), [0x100_003c]);
}

#[cfg(not(feature = "vendor-events"))]
#[test]
fn without_the_tables_a_vendor_name_names_the_feature() {
    let reason = one("ex_ret_brn_misp", &machine("zen4")).counting.unwrap_err().to_string();
    assert!(reason.contains("`vendor-events`"), "{reason}");
}
