//! `perfscope run`: repeats a program, and shows the median and spread.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use perfscope::__private::config::{SHORTEST_INTERVAL, parse_duration};
use perfscope::__private::report::format::{duration, percent};

use crate::comparison::signed;
use crate::document::{Block, Document};
use crate::exit::{Error, Outcome};
use crate::formats::summary::{self, Rows};
use crate::launch::{self, Folder, Launcher, Program, Recording, Usage};
use crate::output::{Stdout, tell};
use crate::per_cpu::{self, CpuCounters};
use crate::saved::Choice;
use crate::statistics::{relative, shift};

const RUNS: u32 = 5;
const RUNS_FOR_OVERHEAD: u32 = 10;
const PER_CPU_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// Runs to count [default: 5; 10 with --overhead; with -I or --per-cpu, 1 and no warm-up]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    runs: Option<u32>,
    #[command(flatten)]
    launch: launch::Options,
    /// Keep the profiles in this folder, for `report` and `diff`
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Also run with recording off, and show how much recording slows the program
    #[arg(long)]
    overhead: bool,
    /// Also record a time series, with intervals of this length, such as 3s
    #[arg(short = 'I', long, value_name = "LENGTH", value_parser = interval)]
    interval: Option<Duration>,
    /// Also count these events on each CPU of the whole machine. `default` gives IPC, the
    /// cache-miss rate and stall rates
    #[arg(long, value_name = "EVENTS", num_args = 0..=1, default_missing_value = "default")]
    per_cpu: Option<String>,
    /// What the summary's rows are
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    table: Rows,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

fn interval(text: &str) -> Result<Duration, String> {
    let length = parse_duration(text)?;
    if length < SHORTEST_INTERVAL {
        Err(format!("the shortest is {SHORTEST_INTERVAL:?}"))
    } else {
        Ok(length)
    }
}

/// What the command took with recording off, and on.
type Usages = [Vec<Usage>; 2];

pub fn run(args: &Args, out: &mut Stdout) -> Outcome {
    let mut folder = Folder::new(args.output.as_deref())?;
    let mut usages = Usages::default();
    match repeat(args, &mut folder, &mut usages) {
        Err(Error::Interrupted(_)) if !folder.is_empty() => tell("showing the runs that had ended"),
        outcome => outcome?,
    }
    let runs = folder.runs(&Choice::default())?;
    let mut document = summary::document(&runs, args.table)?;
    if args.overhead {
        add_overhead(&mut document, &usages, runs.median().overhead.total_ns);
    }
    out.write_all(document.text().as_bytes())?;
    launch::interruption()
}

fn repeat(args: &Args, folder: &mut Folder, usages: &mut Usages) -> Outcome {
    let interval = args.interval.or(args.per_cpu.as_ref().map(|_| PER_CPU_INTERVAL));
    let is_one_long_run = interval.is_some() && !args.overhead && args.runs.unwrap_or(1) == 1;
    let usual_runs = if args.overhead { RUNS_FOR_OVERHEAD } else { RUNS };
    let runs = args.runs.unwrap_or(if is_one_long_run { 1 } else { usual_runs });
    let warm_ups = args.launch.warmup.unwrap_or(u32::from(!is_one_long_run));
    let mut round = if args.overhead { vec![false, true] } else { vec![true] };

    let cpus = args.per_cpu.as_deref().map(CpuCounters::open).transpose()?.flatten();
    let program = Program::from_words(&args.command);
    let launches = u64::from(warm_ups) + u64::from(runs) * round.len() as u64;
    let mut launcher = Launcher::new(&args.launch, launches)?;
    launcher.warm_up(&program, warm_ups)?;
    for _ in 0..runs {
        fastrand::shuffle(&mut round);
        for &records in &round {
            let recording =
                Recording { interval, may_be_interrupted: runs == 1, ..Recording::to(folder) };
            let file = per_cpu::file_in(&recording.folder.path, &recording.id);
            let launch = || launcher.launch(&program, records.then_some(recording));
            let usage = match (&cpus, interval) {
                (Some(cpus), Some(interval)) if records => cpus.during(&file, interval, launch),
                _ => launch(),
            };
            usages[usize::from(records)].push(usage?);
        }
    }
    Ok(())
}

fn add_overhead(document: &mut Document, usages: &Usages, subtracted_ns: u64) {
    type Measure = fn(&Usage) -> Option<Duration>;
    let measures: [(&str, Measure); 2] =
        [("CPU time", |usage| usage.cpu), ("Elapsed time", |usage| Some(usage.elapsed))];
    let mut lines = Vec::new();
    for (name, of) in measures {
        let [off, on] = usages.each_ref().map(|side| {
            side.iter().filter_map(of).map(|time| time.as_nanos() as f64).collect::<Vec<_>>()
        });
        if off.len().min(on.len()) < 2 {
            continue;
        }
        let found = shift(&off, &on, 0.05);
        let (low, high) = (signed(found.low), signed(found.high));
        lines.push(format!(
            "{name}: {} off, {} on: {} (95% interval {low} to {high}).",
            duration(found.before),
            duration(found.after),
            signed(relative(found.before, found.after)),
        ));
        if name == "CPU time" {
            lines.push(format!(
                "The profile's own estimate, which it subtracts, is {}. That leaves out start-up, \
                 saving, and how timing disturbs the code around it.",
                percent(subtracted_ns as f64 / found.before)
            ));
        }
    }
    if lines.is_empty() {
        lines.push("It takes two runs or more to tell overhead from noise.".to_owned());
    }
    let heading = format!(
        "Overhead of recording, over {} runs off and {} on",
        usages[0].len(),
        usages[1].len()
    );
    document.section(heading, Block::Lines(lines));
}
