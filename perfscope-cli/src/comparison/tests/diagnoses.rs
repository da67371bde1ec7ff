use super::super::diagnosis::Cause;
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
