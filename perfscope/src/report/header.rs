//! The lines above the table: what ran, for how long, and under which conditions.

use super::format::{bytes, counted, duration, integer, percent, range};
use crate::profile::{Data, Run};

const MOST_TESTS: usize = 3;

/// `perfscope: app used 2.52 s of CPU in 1.31 s on 2 threads, from its first scope to its exit.`
pub fn title(data: &Data) -> String {
    let run = &data.run;
    let name = Some(data.program.full_name()).filter(|name| !name.is_empty());
    let [cpu, elapsed] = [run.cpu_ns(), Some(run.elapsed_ns).filter(|&ns| ns > 0)]
        .map(|ns| Some(duration(ns? as f64)));
    let mut title = format!("perfscope: {}", name.as_deref().unwrap_or("the program"));
    title += &match (cpu, elapsed) {
        (Some(cpu), Some(elapsed)) => format!(" used {cpu} of CPU in {elapsed}"),
        (None, Some(elapsed)) => format!(" ran for {elapsed}"),
        (_, None) => " ran".to_owned(),
    };
    if run.threads > 0 {
        title += &format!(" on {}", counted(run.threads, "thread", "threads"));
    }
    if run.pids.len() > 1 {
        title += &format!(" of {}", counted(run.pids.len() as u64, "process", "processes"));
    }
    format!("{title}, {}.", span(run))
}

/// Which part of the process's life the figures cover.
pub fn span(run: &Run) -> String {
    let end = match &*run.ended_by {
        "" | "exit" => "to its exit".to_owned(),
        "snapshot" => "until now; it is still running".to_owned(),
        "interval" => "to its last save; it was killed or is still running".to_owned(),
        "panic" => "until it was ended by a panic".to_owned(),
        signal => format!("until it was ended by {signal}"),
    };
    format!("from its first scope {end}")
}

/// What every reader must know of the run.
pub fn conditions(data: &Data) -> Vec<String> {
    let simulator =
        data.machine.simulator.as_ref().map(|simulator| format!("Simulated by {simulator}."));
    let debug = data
        .program
        .is_debug()
        .then(|| "This is a debug build, so its figures say little of a release build.".to_owned());
    [simulator, tests(&data.run.tests), debug].into_iter().flatten().collect()
}

/// The rest of the run's own figures.
pub fn details(data: &Data) -> Vec<String> {
    let run = &data.run;
    let cpu = run.user_ns.zip(run.system_ns).map(|(user, system)| {
        format!(
            "CPU time: {} in user space, {} in the kernel.",
            duration(user as f64),
            duration(system as f64)
        )
    });
    let memory = run.peak_rss_bytes.map(|peak| format!("Peak memory: {}.", bytes(peak as f64)));
    let overhead = overhead(data).map(|cost| format!("Recording cost {cost}."));
    let sentences: Vec<String> =
        [cpu, memory, scheduling(run), overhead].into_iter().flatten().collect();
    Some(sentences.join(" ")).filter(|line| !line.is_empty()).into_iter().collect()
}

fn scheduling(run: &Run) -> Option<String> {
    let switches = run.context_switches().map(|count| {
        let all = counted(count, "context switch", "context switches");
        match run.involuntary_switches {
            Some(forced @ 1..) => format!("{all} ({} involuntary)", integer(forced)),
            _ => all,
        }
    });
    let migrations = run.migrations.map(|count| counted(count, "migration", "migrations"));
    Some(
        switches
            .into_iter()
            .chain(migrations)
            .reduce(|first, second| format!("{first}, {second}"))?
            + ".",
    )
}

/// `2.5–3.7% of the CPU time`: from what was measured, to that plus the counting of calls and
/// allocations.
fn overhead(data: &Data) -> Option<String> {
    let (low, high) = data.overhead.range_ns()?;
    let share = |ns: u64| Some(ns as f64 / data.run.cpu_ns()? as f64);
    // "<0.1%" would say too little, and a share above 100% is from a CPU time too short to measure.
    let shares = share(low)
        .zip(share(high.unwrap_or(low)))
        .filter(|&(low, high)| low >= 0.001 && high <= 1.0);
    let (ends, unit) = match shares {
        Some((low, high)) => ([low, high].map(percent), " of the CPU time"),
        None => ([low, high.unwrap_or(low)].map(|ns| duration(ns as f64)), ""),
    };
    Some(match ends {
        [low, _] if high.is_none() => format!("at least {low}{unit}"),
        [low, high] => format!("{}{unit}", range(&low, &high)),
    })
}

fn tests(tests: &[String]) -> Option<String> {
    match tests.len() {
        0 => None,
        1 => Some(format!("It ran the test {}.", tests[0])),
        2..=MOST_TESTS => Some(format!("It ran the tests {}.", tests.join(", "))),
        count => Some(format!("It ran {}.", counted(count as u64, "test", "tests"))),
    }
}
