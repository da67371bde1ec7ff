use perfscope::__private::events;
use perfscope::__private::machine::Machine;
use perfscope::__private::profile::Data;

use super::super::cause::Cause;
use super::{compare, profile, runs, scope};

const USUAL: [(&str, f64); 7] = [
    ("time", 300.0),
    ("task-clock", 300.0),
    ("instructions", 2000.0),
    ("cycles", 1000.0),
    ("cache-misses", 2.0),
    ("branch-misses", 1.0),
    ("allocs", 2.0),
];

/// The hypothesis and the next command, when these metrics are multiplied by `factor`.
#[track_caller]
fn diagnose(moved: &[&str], factor: f64, cause: Cause) -> String {
    let after =
        USUAL.map(|(name, cost)| (name, if moved.contains(&name) { cost * factor } else { cost }));
    let diagnosis = compare(runs(6, &USUAL), runs(6, &after), &[]).diagnosis.unwrap();
    assert_eq!(diagnosis.cause, cause, "{diagnosis:?}");
    format!("{} {}", diagnosis.hypothesis, diagnosis.next)
}

#[test]
fn time_without_cpu_is_waiting() {
    let text = diagnose(&["time"], 2.0, Cause::Waiting);
    assert!(text.starts_with("enforce waited more (time off the CPU 0 ns to 301 ns"), "{text}");
    let next = "PERFSCOPE_FILTER=enforce perfscope compare -e @sched './program --size 3' './program --size 3'";
    assert!(text.ends_with(next), "{text}");
}

#[test]
fn more_instructions_come_with_their_allocations() {
    let text = diagnose(
        &["time", "task-clock", "instructions", "cycles", "allocs"],
        1.5,
        Cause::Instructions,
    );
    assert!(
        text.contains(
            "ran more instructions (instructions/call 2,000 to 3,000, +50%) and allocated more"
        ),
        "{text}"
    );
}

#[test]
fn a_few_more_allocations_do_not_explain_a_large_slowdown() {
    let diagnose = |allocs| {
        let side =
            |time, allocs| runs(6, &[("time", time), ("task-clock", time), ("allocs", allocs)]);
        compare(side(300.0, 0.5), side(490.0, allocs), &[]).diagnosis.unwrap().cause
    };
    assert_eq!([0.501, 2.5].map(diagnose), [Cause::CpuTime, Cause::Allocations]);
}

#[test]
fn lower_ipc_points_to_the_counter_that_moved() {
    let text = diagnose(&["time", "task-clock", "cycles", "branch-misses"], 2.0, Cause::Ipc);
    assert!(text.contains("the same instructions at lower IPC (IPC 1.99 to 1.00"), "{text}");
    assert!(text.contains("points to branches") && !text.contains("caches"), "{text}");
    let text = diagnose(&["time", "task-clock", "cycles", "cache-misses"], 0.5, Cause::Ipc);
    assert!(text.contains("higher IPC") && text.contains("points to caches"), "{text}");
}

#[test]
fn cpu_time_without_cycles_is_the_kernel_or_the_clock() {
    assert!(diagnose(&["time", "task-clock"], 1.3, Cause::KernelOrClock).contains("cycles:k"));
}

#[test]
fn the_callee_is_named_and_not_the_caller_that_contains_it() {
    let side = |leaf: f64| {
        let run = |number: u32| {
            let leaf = leaf + f64::from(number);
            let mut caller = scope("caller", &[("time", 9000.0 + leaf)]);
            caller.metrics.get_mut("time").unwrap().own = 9_000_000;
            profile(vec![caller, scope("leaf", &[("time", leaf)])])
        };
        (0..6).map(run).collect()
    };
    assert_eq!(compare(side(300.0), side(600.0), &[]).diagnosis.unwrap().scope.unwrap(), "leaf");
}

#[test]
fn a_callee_whose_time_is_too_noisy_is_named_by_its_cpu_time() {
    // The leaf's waits differ between runs. The caller's own waits make up for them.
    let side = |leaf_cpu: f64, caller_cpu: f64| {
        let run = |number: u32| {
            let (leaf_cpu, waits) = (leaf_cpu + f64::from(number), 400.0 * f64::from(number));
            let cpu = caller_cpu + leaf_cpu;
            let mut caller = scope("caller", &[("time", cpu + 2000.0), ("task-clock", cpu)]);
            let leaf = scope("leaf", &[("time", leaf_cpu + waits), ("task-clock", leaf_cpu)]);
            for (name, metric) in &mut caller.metrics {
                metric.own -= leaf.metrics[name].total;
            }
            let mut profile = profile(vec![caller, leaf]);
            profile.run.elapsed_ns = profile.scopes[0].metrics["time"].total;
            profile
        };
        (0..6).map(run).collect()
    };
    let diagnose = |leaf_cpu, caller_cpu| {
        compare(side(300.0, 900.0), side(leaf_cpu, caller_cpu), &[]).diagnosis.unwrap().hypothesis
    };
    let (by_leaf, by_caller) = (diagnose(600.0, 910.0), diagnose(400.0, 1500.0));
    assert!(by_leaf.starts_with("leaf used more CPU (CPU/call 302 ns to 602 ns"), "{by_leaf}");
    assert!(by_caller.starts_with("caller used more CPU"), "{by_caller}");
}

#[test]
fn waiting_for_a_cpu_is_told_apart_from_blocking() {
    let costs =
        |time, blocked| runs(6, &[("time", time), ("task-clock", 300.0), ("blocked", blocked)]);
    let diagnose =
        |blocked| compare(costs(300.0, 0.0), costs(900.0, blocked), &[]).diagnosis.unwrap();
    let (crowded, asleep) = (diagnose(0.0), diagnose(600.0));
    assert_eq!((crowded.cause, asleep.cause), (Cause::CpuContention, Cause::Waiting));
    assert!(
        crowded.hypothesis.starts_with("enforce was ready to run but had no CPU for longer"),
        "{crowded:?}"
    );
    assert!(asleep.hypothesis.contains("blocked 0 ns to 603 ns"), "{asleep:?}");
}

/// On Zen 4, with the watchdog on and so with no cycles, and with them.
#[test]
fn top_down_names_the_part_that_has_the_added_slots() {
    let sys = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/data/machines/zen4");
    let machine = Machine::at(&sys, &sys.join("proc"), Some("AuthenticAMD-25-11-1".into()));
    let ratios = events::resolve("@stalls", &machine).ratios;
    for has_cycles in [false, true] {
        let side = |time: f64, issued: f64, backend: f64| {
            let mut costs = vec![("time", time), ("task-clock", time), ("instructions", 2000.0)];
            costs.extend([("retired-slots", 2000.0), ("frontend-slots", 1000.0)]);
            costs.extend([("issued-slots", issued), ("backend-slots", backend)]);
            costs.extend(has_cycles.then_some(("cycles", 3.0 * time)));
            runs(6, &costs).into_iter().map(|run| Data { ratios: ratios.clone(), ..run }).collect()
        };
        for (issued, backend, part) in [
            (2000.0, 6000.0, "backend-bound (25% to 67%"),
            (7000.0, 1000.0, "bad-speculation (0% to 56%"),
        ] {
            let comparison =
                compare(side(400.0, 2000.0, 1000.0), side(900.0, issued, backend), &[]);
            let diagnosis = comparison.diagnosis.unwrap();
            assert!(
                diagnosis.cause == Cause::Ipc && diagnosis.hypothesis.contains(part),
                "{diagnosis:?}"
            );
        }
    }
}

#[test]
fn a_scope_whose_instructions_account_for_a_slower_run_is_named() {
    let side = |instructions: f64, elapsed_ms: u64| {
        let run = |number: u32| {
            let noisy_time = 1e5 * (0.9 + 0.1 * f64::from(number % 3));
            let costs = [("time", noisy_time), ("instructions", instructions)];
            let mut run = profile(vec![scope("enforce", &costs)]);
            run.run.elapsed_ns = elapsed_ms * 1_000_000 + u64::from(number) * 1000;
            run
        };
        (0..6).map(run).collect()
    };
    let diagnose = |elapsed_ms| {
        let found = compare(side(5000.0, 100), side(5100.0, elapsed_ms), &[]).diagnosis.unwrap();
        (found.scope, found.cause)
    };
    assert_eq!(diagnose(102), (Some("enforce".into()), Cause::Instructions));
    assert_eq!(diagnose(130), (None, Cause::CpuTime));
}
