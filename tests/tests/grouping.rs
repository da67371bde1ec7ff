//! How events are grouped on machines that we lack, whose PMUs a script plays.

use std::path::Path;

use perfscope::__private::config::EventChoice;
use perfscope::__private::counters::Plan;
use perfscope::__private::events::{Encoding, Failure};
use perfscope::__private::machine::Machine;

/// The plan for a PMU on which a group of more than `counters` opens and never runs.
fn plan(machine: &str, events: &str, counters: usize) -> Plan {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("data/machines").join(machine);
    let cpuid = std::fs::read_to_string(root.join("cpuid")).unwrap().trim().to_owned();
    let machine = Machine::at(&root, &root.join("proc"), Some(cpuid));
    let mut probe = |parts: &[Vec<Encoding>]| {
        for members in parts {
            assert!(
                members.iter().all(|member| member.pmu == members[0].pmu),
                "a group spans PMUs"
            );
        }
        let size = parts.iter().map(Vec::len).max().unwrap();
        if size <= counters { Ok(vec![1_000_000; size]) } else { Err(Failure::NeverScheduled) }
    };
    Plan::arrange(&EventChoice::List(events.to_owned()), &machine, &mut probe)
}

/// Each counter's name, and the core types on which it counts.
fn cores(plan: &Plan) -> Vec<(&str, Vec<&str>)> {
    let counters = plan.layout.counters.iter().map(|counter| {
        let counting = counter.parts.iter().filter(|part| part.count.is_some());
        (&*counter.name, counting.map(|part| &*part.pmu).collect())
    });
    counters.collect()
}

#[test]
fn alder_lake_gets_a_group_for_each_core_type() {
    let plan = plan("alder-lake", "cycles,instructions,cpu_core/event=0xd1,umask=8,name=l1/", 6);
    let both = vec!["cpu_core", "cpu_atom"];
    assert_eq!(
        cores(&plan),
        [("cycles", both.clone()), ("instructions", both), ("l1", vec!["cpu_core"])]
    );
    let mut words: Vec<usize> = plan
        .layout
        .counters
        .iter()
        .flat_map(|counter| &counter.parts)
        .filter_map(|part| part.count)
        .collect();
    words.sort_unstable();
    assert_eq!((words, plan.layout.words), (vec![4, 5, 6, 10, 11], 12));
}

#[test]
fn an_event_of_one_core_type_still_learns_of_the_time_on_the_other() {
    let plan = plan("alder-lake", "cpu_core/event=0xd1,umask=8,name=l1/", 6);
    let parts: Vec<_> = plan.layout.counters[0]
        .parts
        .iter()
        .map(|part| (&*part.pmu, part.count.is_some()))
        .collect();
    assert_eq!(parts, [("cpu_core", true), ("cpu_atom", false)]);
}

#[test]
fn with_a_counter_held_by_the_watchdog_groups_shrink_and_keep_their_ratios() {
    let events =
        "cycles,branches,cache-misses,dTLB-loads,instructions,branch-misses,cache-references";
    let plan = plan("zen4", events, 5);
    let group = |name: &str| plan.events.iter().find(|event| event.name == name).unwrap().group;
    assert!(plan.events.iter().all(|event| event.is_available()));
    for number in 0..3 {
        assert!(plan.events.iter().filter(|event| event.group == Some(number)).count() <= 5);
    }
    assert_eq!(group("cycles"), group("instructions"));
    assert_eq!(group("branches"), group("branch-misses"));
    assert_eq!(group("cache-misses"), group("cache-references"));
}

#[test]
fn with_no_counter_free_the_events_say_so_and_others_stand_in() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("data/machines/zen4");
    let machine = Machine::at(&root, &root.join("proc"), None);
    let mut probe = |parts: &[Vec<Encoding>]| match &*parts[0][0].pmu {
        "cpu" => Err(Failure::NeverScheduled),
        _ => Ok(vec![0]),
    };
    let plan = Plan::arrange(&EventChoice::Default, &machine, &mut probe);
    let available: Vec<_> =
        plan.events.iter().filter(|event| event.is_available()).map(|event| &*event.name).collect();
    assert_eq!(available, ["task-clock", "page-faults"]);
    assert!(plan.events[0].reason.as_ref().unwrap().contains("never scheduled"));
}
