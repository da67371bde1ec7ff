//! The command that would test a hypothesis.

use perfscope::__private::profile::{Data, metric};

use super::Side;
use super::cause::Cause;
use crate::shell::quote;

const ON_A_REAL_CPU: &str = "to see what that does to the time on a real CPU";

/// What it would show, and the command. `scope` is the short name of the one that changed.
pub fn next_step(
    cause: Cause,
    scope: Option<&str>,
    sides: &[Side; 2],
    after: &Data,
) -> (&'static str, String) {
    let [a, b] = [0, 1].map(|at| {
        if sides[at].is_command {
            quote(&sides[at].source)
        } else {
            quote(&format!("COMMAND {}", ["A", "B"][at]))
        }
    });
    let filter = scope.map(|name| format!("PERFSCOPE_FILTER={} ", quote(name))).unwrap_or_default();
    let compare_with = |options: &str| format!("{filter}perfscope compare {options}{a} {b}");
    let compare = |events: &str| compare_with(&format!("-e {events} "));
    // With no filter, which would give the samples of the scope's callees to the scope.
    let lines_of = |event: &str, purpose| {
        let option = if event == metric::CPU_TIME {
            "--lines".to_owned()
        } else {
            format!("--lines={event}")
        };
        match after.address_samples.as_ref().is_some_and(|samples| samples.event == event) {
            true => (
                "to read the source lines of both sides",
                format!("perfscope compare {option} -o changes.html {a} {b}"),
            ),
            false => (purpose, format!("perfscope compare {option} {a} {b}")),
        }
    };
    let was_asked = |event: &str| after.events.iter().any(|asked| asked.requested.contains(event));
    let is_counted = |event| after.event(event).is_some_and(|event| event.is_available());
    let lacks_pmu =
        after.event(metric::INSTRUCTIONS).is_some() && !is_counted(metric::INSTRUCTIONS);
    match cause {
        Cause::CacheMisses | Cause::BranchMisses => (ON_A_REAL_CPU, compare_with("")),
        _ if after.is_simulated() => (ON_A_REAL_CPU, compare_with("")),
        Cause::CpuContention => (
            "on a quiet machine, to tell other programs from the program's own threads",
            compare("@sched"),
        ),
        Cause::Waiting if was_asked("@sched") => {
            lines_of("context-switches", "to see where it blocks")
        }
        Cause::Waiting => ("to tell blocking from faults and migrations", compare("@sched")),
        Cause::Instructions => lines_of(metric::INSTRUCTIONS, "to see which functions run them"),
        Cause::Ipc if was_asked("@cache") => {
            lines_of(metric::CYCLES, "to see which functions take the cycles")
        }
        Cause::Ipc => (
            "to tell caches from branches and stalls",
            compare("cycles,instructions,@cache,@branch,@stalls"),
        ),
        Cause::KernelOrClock if lacks_pmu => {
            lines_of(metric::PAGE_FAULTS, "to see what touches new pages")
        }
        Cause::KernelOrClock => {
            ("to count the kernel's share", compare("cycles,cycles:k,instructions:k,page-faults"))
        }
        Cause::CpuTime if scope.is_none() => {
            lines_of(metric::CPU_TIME, "to find what is worth annotating")
        }
        Cause::Allocations | Cause::CpuTime if lacks_pmu => (
            "to count instructions, cache misses and branch misses by simulation",
            compare_with("--simulate "),
        ),
        Cause::Allocations | Cause::CpuTime => (
            "to count instructions and cycles",
            compare("cycles,instructions,cache-misses,branch-misses"),
        ),
    }
}
