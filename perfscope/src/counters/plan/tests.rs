//! What a plan makes of a PMU that refuses events, or lets them open and count nothing.

use std::path::Path;

use super::*;
use crate::events::Failure;

const CACHE_MISSES: u64 = 3;

fn cloud_vm() -> Machine {
    let sys = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/data/machines/sapphire-rapids");
    let mut machine = Machine::at(&sys, &sys.join("proc"), Some("GenuineIntel-6-8F-8".into()));
    machine.hypervisor = Some("KVM".into());
    machine
}

fn plan(list: &str, count: impl Fn(&Encoding) -> u64) -> Plan {
    plan_for(&EventChoice::List(list.into()), count)
}

fn plan_for(choice: &EventChoice, count: impl Fn(&Encoding) -> u64) -> Plan {
    let mut probe = |parts: &[Vec<Encoding>]| Ok(parts[0].iter().map(&count).collect());
    Plan::arrange(choice, &cloud_vm(), &mut probe)
}

fn available(plan: &Plan) -> Vec<&str> {
    plan.events.iter().filter(|event| event.is_available()).map(|event| &*event.name).collect()
}

#[test]
fn a_counter_that_is_far_too_low_is_refused_with_its_count() {
    let plan =
        plan("cycles,instructions", |encoding| if encoding.config == 0 { 7 } else { 50_000 });
    assert_eq!(available(&plan), ["instructions"]);
    assert!(plan.events[0].reason.as_ref().unwrap().contains("is wrong: it read 7 "));
}

#[test]
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
fn on_a_pmu_that_counts_nothing_faults_stand_in() {
    for list in [events::DEFAULT, "branch-misses", "@tlb"] {
        assert_eq!(available(&plan(list, |_| 0)), ["task-clock", "page-faults"], "{list}");
    }
}

#[test]
#[cfg(all(feature = "vendor-events", any(target_arch = "x86_64", target_arch = "aarch64")))]
fn nearer_caches_stand_in_for_a_last_level_that_is_withheld() {
    let plan =
        plan(events::DEFAULT, |encoding| if encoding.config == CACHE_MISSES { 0 } else { 50_000 });
    assert_eq!(available(&plan), ["cycles", "instructions", "l1d-misses", "l2-hits"]);
    assert!(plan.ratios.iter().any(|ratio| ratio.name == "L2-MPKI"));
}

#[test]
#[cfg(all(feature = "vendor-events", any(target_arch = "x86_64", target_arch = "aarch64")))]
fn a_subset_can_name_a_stand_in_and_still_reports_what_is_withheld() {
    let subset = EventChoice::Subset(events::DEFAULT.into(), vec!["l2-hits".into()]);
    let plan =
        plan_for(&subset, |encoding| if encoding.config == CACHE_MISSES { 0 } else { 50_000 });
    assert_eq!(available(&plan), ["l2-hits"]);
    assert!(plan.events[0].name == "cache-misses" && plan.events[0].reason.is_some());
}

#[test]
fn the_rates_of_the_fastest_cpus_are_believed() {
    const SECOND: u64 = 1_000_000_000;
    for (event, per_ns) in [("instructions", 48), ("cycles", 7), ("L1-dcache-load-misses", 6)] {
        let layout = plan(event, |_| 50_000).layout;
        let readings = [[0, 1, 0, 0, 0], [SECOND, 1, SECOND, SECOND, per_ns * SECOND]];
        let delta = layout.between(&layout.counters[0], &readings[0], &readings[1]);
        assert_eq!(delta.map(|delta| delta.count), Some(per_ns * SECOND), "{event}");
    }
}

#[test]
fn an_event_that_is_refused_only_later_keeps_the_kernels_cause() {
    let mut answers = [Ok(vec![50_000])].into_iter();
    let mut probe = |_: &[Vec<Encoding>]| answers.next().unwrap_or(Err(Failure::Open(12)));
    let plan = Plan::arrange(&EventChoice::List("cycles".into()), &cloud_vm(), &mut probe);
    assert!(plan.events[0].reason.as_ref().unwrap().contains("ENOMEM"), "{:?}", plan.events[0]);
}
