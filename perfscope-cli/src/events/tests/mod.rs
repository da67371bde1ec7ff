//! Tests against the stand-in machines of the repository's `tests/data/machines`.

mod oracle;

use std::path::{Path, PathBuf};

use perfscope::__private::events::{resolve, syntax};
use perfscope::__private::machine::Machine;

use super::{catalog, ratios_for_cpus, resolve_for_cpus};

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/data/machines").join(name)
}

fn machine(name: &str) -> Machine {
    let cpuid = std::fs::read_to_string(folder(name).join("cpuid")).unwrap();
    Machine::at(&folder(name), &folder(name).join("proc"), Some(cpuid.trim().to_owned()))
}

#[test]
fn whole_cpus_can_count_every_instance_of_a_shared_pmu() {
    let list = "imc/cas_count_read/,cycles,uncore_imc_0/cas_count_read/u";
    let [memory, cycles, in_user_space] =
        resolve_for_cpus(list, &machine("sapphire-rapids")).try_into().unwrap();
    let [first, second] = memory.counters.unwrap().try_into().unwrap();
    assert_eq!([first.encoding.type_id, second.encoding.type_id], [20, 21]);
    assert_eq!((first.cpus, first.unit.as_deref()), (vec![0, 8], Some("MiB")));
    assert_eq!(first.scale, 64.0 / 1024.0 / 1024.0);
    let cycles = &cycles.counters.unwrap()[0];
    assert_eq!((cycles.cpus.len(), cycles.encoding.exclude_kernel), (16, false));
    assert!(in_user_space.counters.unwrap_err().to_string().contains("drop the modifier"));
}

#[test]
fn every_listed_name_of_arm_resolves() {
    let arm = machine("neoverse-n1");
    let listed = catalog(&arm);
    assert!(listed.iter().any(|listed| listed.name == "dtlb_walk"));
    assert!(listed.iter().all(|listed| resolve(&listed.name, &arm).events[0].counting.is_ok()));
}

#[test]
fn whole_cpus_get_presets_and_ratios_and_tell_shared_pmus_apart() {
    let (zen4, list) =
        (machine("zen4"), "cycles,@stalls,branches:u,branch-misses:u,amd_l3/event=4,umask=1/");
    let events = resolve_for_cpus(list, &zen4);
    let (l3, others) = events.split_last().unwrap();
    assert!(l3.counters.as_ref().unwrap()[0].is_shared);
    for event in others {
        let counter = &event.counters.as_ref().unwrap()[0];
        assert_eq!(
            (counter.is_shared, counter.encoding.exclude_kernel),
            (false, event.name.ends_with(":u"))
        );
    }
    let ratios = ratios_for_cpus(list, &zen4);
    let names: Vec<_> = ratios.iter().map(|ratio| &*ratio.name).collect();
    for name in ["IPC", "frontend-bound", "backend-bound", "branch-miss-rate:u"] {
        assert!(names.contains(&name), "{names:?}");
    }
}

#[test]
fn whole_cpus_answer_every_entry_of_a_damaged_list() {
    let list = "{cycles,r1a8:k}:u,@cache:u,cpu/event=0x3c,name=x/,sched:sched_switch,imc/event=1/";
    let random = &mut fastrand::Rng::with_seed(2);
    let machines = ["zen4", "alder-lake", "zen4-vm-no-pmu", "neoverse-n1"].map(machine);
    for machine in machines.iter().cycle().take(300) {
        let text: String = list.chars().filter(|_| random.u8(..20) > 0).collect();
        // A preset stands for several events.
        assert!(resolve_for_cpus(&text, machine).len() >= syntax::parse(&text).len(), "{text}");
    }
}
