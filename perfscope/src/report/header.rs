//! The lines above the table: how long the run took, and how far to trust it.

use super::format::{counted, duration, integer, percent};
use crate::profile::{Data, Run};

const MOST_TESTS: usize = 3;

pub fn lines(data: &Data) -> Vec<String> {
    let noise = [scheduling(&data.run), overhead(data)];
    let mut lines = vec![run(data), noise.into_iter().flatten().collect::<Vec<_>>().join("; ")];
    lines.extend(tests(&data.run.tests));
    if data.program.is_debug() {
        lines
            .push("This is a debug build: build with --release for figures that mean much.".into());
    }
    lines
}

fn run(data: &Data) -> String {
    let run = &data.run;
    let time = |ns: u64| duration(ns as f64);
    let mut parts = vec![data.program.name.clone()];
    parts.extend((run.elapsed_ns > 0).then(|| format!("{} elapsed", time(run.elapsed_ns))));
    if let (Some(cpu), Some(user), Some(system)) = (run.cpu_ns(), run.user_ns, run.system_ns) {
        parts.push(format!("{} CPU ({} user, {} system)", time(cpu), time(user), time(system)));
    }
    if run.pids.len() > 1 {
        parts.push(counted(run.pids.len() as u64, "process", "processes"));
    }
    if run.threads > 0 {
        parts.push(counted(run.threads, "thread", "threads"));
    }
    match &*run.ended_by {
        "" | "exit" => {}
        "snapshot" => parts.push("still running".into()),
        "interval" => parts.push("killed or still running".into()),
        "panic" => parts.push("ended by a panic".into()),
        signal => parts.push(format!("ended by {signal}")),
    }
    parts.retain(|part| !part.is_empty());
    if parts.is_empty() {
        parts.push("a profile".into());
    }
    format!("perfscope: {}", parts.join(", "))
}

fn scheduling(run: &Run) -> Option<String> {
    let switches = run.context_switches().map(|count| {
        let all = counted(count, "context switch", "context switches");
        match run.involuntary_switches {
            Some(forced @ 1..) => format!("{all} ({} forced)", integer(forced)),
            _ => all,
        }
    });
    let migrations = run.migrations.map(|count| counted(count, "migration", "migrations"));
    switches.into_iter().chain(migrations).reduce(|first, second| format!("{first}, {second}"))
}

fn overhead(data: &Data) -> Option<String> {
    let ns = Some(data.overhead.total_ns).filter(|&ns| ns > 0)? as f64;
    let share = data.run.cpu_ns().map(|cpu| ns / cpu as f64);
    // "At least <0.1%" would say nothing.
    let amount = share
        .filter(|share| (0.001..=1.0).contains(share))
        .map_or(duration(ns), |share| format!("{} of CPU", percent(share)));
    Some(format!("our overhead, at least {amount}, is subtracted"))
}

fn tests(tests: &[String]) -> Option<String> {
    match tests.len() {
        0 => None,
        1 => Some(format!("test {}", tests[0])),
        2..=MOST_TESTS => Some(format!("tests {}", tests.join(", "))),
        count => Some(counted(count as u64, "test", "tests")),
    }
}
