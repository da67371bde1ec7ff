//! `perfscope run`: repeats a program, and shows the median and spread.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use perfscope::__private::config::{SHORTEST_INTERVAL, parse_duration};
use perfscope::__private::events;
use perfscope::__private::machine::Machine;
use perfscope::__private::profile::Overhead;
use perfscope::__private::report::format::duration;

use perfscope::__private::report::screen::Screen;

use crate::comparison::signed;
use crate::document::{Block, Document};
use crate::exit::{Error, Outcome};
use crate::formats::summary::{self, Rows};
use crate::launch::{self, Folder, Launcher, Program, Recording, Usage};
use crate::output::{Stdout, tell};
use crate::per_cpu::CpuCounters;
use crate::saved::Choice;
use crate::spreading::{self, Set};
use crate::statistics::{relative, shift};
use crate::trial::Trial;

const RUNS: u32 = 5;
const RUNS_FOR_OVERHEAD: u32 = 10;
const PER_CPU_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// Runs to count [default: 5; 10 with --overhead; with --simulate, -I or --per-cpu, 1 and no warm-up]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    runs: Option<u32>,
    #[command(flatten)]
    launch: launch::Options,
    /// Keep the profiles in this folder, for `report` and `diff`
    #[arg(short, long, value_name = "DIR", value_parser = crate::paths::folder())]
    output: Option<PathBuf>,
    /// Also run with recording off, and show how much recording slows the program
    #[arg(long, conflicts_with = "simulate")]
    overhead: bool,
    /// If the PMU cannot hold all the events of -e, give each set that it can hold N runs of its own.
    /// Otherwise they take turns within each run, and are scaled
    #[arg(long, requires = "events", conflicts_with = "simulate")]
    spread: bool,
    /// Also record a time series, with intervals of this length, such as 3s
    #[arg(short = 'I', long, value_name = "LENGTH", value_parser = interval, conflicts_with = "simulate")]
    interval: Option<Duration>,
    /// Also count these events on each CPU of the whole machine. `default` gives IPC, the
    /// cache-miss rate and stall rates
    #[arg(long, value_name = "EVENTS", num_args = 0..=1, default_missing_value = "default", conflicts_with = "simulate")]
    per_cpu: Option<String>,
    /// Which summary to give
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
    if let (Some(_), [event, dashes, ..]) = (&args.launch.lines, &args.command[..])
        && dashes == "--"
        && events::resolve_for_sampling(&event.to_string_lossy(), &Machine::this()).is_ok()
    {
        return Err(Error::BadInput(format!("write the event as --lines={}", event.display())));
    }
    let mut folder = Folder::new(args.output.as_deref())?;
    let mut usages = Usages::default();
    let events = args.launch.events.as_deref().filter(|_| args.spread);
    let trial = events.map(|events| (events, Trial::here())).filter(|(_, trial)| trial.may_open);
    let sets = trial.map_or(Vec::new(), |(events, trial)| spreading::sets(events, &trial.machine));
    match repeat(args, &sets, &mut folder, &mut usages) {
        Err(Error::Interrupted(_)) if !folder.is_empty() => tell("showing the runs that had ended"),
        outcome => outcome?,
    }
    let runs = folder.runs(&Choice::default())?;
    let screen = Screen::of_stdout();
    let mut document = summary::document(&runs, args.table, screen.width)?;
    let account = spreading::account(&sets, args.spread, runs.typical());
    if !account.is_empty() {
        document.push(Block::Lines(account));
    }
    if args.overhead {
        add_overhead(&mut document, &usages, &runs.median().overhead);
    }
    out.write_all(document.text(screen).as_bytes())?;
    launch::interruption()
}

fn repeat(args: &Args, sets: &[Set], folder: &mut Folder, usages: &mut Usages) -> Outcome {
    let interval = args.interval.or(args.per_cpu.as_ref().map(|_| PER_CPU_INTERVAL));
    let is_one_long_run = interval.is_some() && !args.overhead && args.runs.unwrap_or(1) == 1;
    let usual_runs = if args.overhead { RUNS_FOR_OVERHEAD } else { RUNS };
    let runs =
        args.runs.unwrap_or(if is_one_long_run || args.launch.simulate { 1 } else { usual_runs });
    let warm_ups = args.launch.warm_ups(!is_one_long_run);
    // Whether each launch of a round records, and which events.
    let mut round: Vec<(bool, Option<&[String]>)> =
        sets.iter().map(|set| (true, Some(&set[..]))).collect();
    round.extend(sets.is_empty().then_some((true, None)));
    round.extend(args.overhead.then_some((false, None)));

    let cpus = args.per_cpu.as_deref().map(CpuCounters::open).transpose()?.flatten();
    let [program] = args.launch.prepared([Program::from_words(&args.command)])?;
    let launches = u64::from(warm_ups) + u64::from(runs) * round.len() as u64;
    let mut launcher = Launcher::new(&args.launch, launches)?;
    launcher.warm_up(&program, warm_ups)?;
    for _ in 0..runs {
        fastrand::shuffle(&mut round);
        for &(records, subset) in &round {
            launcher.prepare(&program)?;
            let recording = Recording {
                interval,
                subset,
                may_be_interrupted: runs == 1,
                ..Recording::to(folder)
            };
            let file = crate::saved::cpus_in(&recording.folder.path, &recording.id);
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

fn add_overhead(document: &mut Document, usages: &Usages, stated: &Overhead) {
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
            "{name}: {} off, {} on: {} (95% confidence: {low} to {high}).",
            duration(found.before),
            duration(found.after),
            signed(relative(found.before, found.after)),
        ));
        if let Some((low, high)) = stated.range_ns().filter(|_| name == "CPU time") {
            let [low, high] = [low, high.unwrap_or(low)].map(|ns| signed(ns as f64 / found.before));
            lines.push(format!(
                "The profile's own estimate is {low} to {high}. That leaves out start-up, the \
                 report, and the effect on the program's caches."
            ));
        }
    }
    if lines.is_empty() {
        lines.push("It takes two runs or more to tell overhead from noise.".to_owned());
    }
    let heading = format!(
        "Overhead of recording, for the whole command from start to exit, over {} runs off and {} on",
        usages[0].len(),
        usages[1].len()
    );
    document.section(heading, Block::Lines(lines));
}
