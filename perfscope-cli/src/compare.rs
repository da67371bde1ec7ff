//! `perfscope compare`: runs two commands in turn, and then does what `diff` does.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use perfscope::__private::report::format::counted;

use crate::comparison::{Comparison, Look, Side};
use crate::diff::Judging;
use crate::exit::{Error, Outcome};
use crate::launch::{self, Folder, Launcher, Program, Recording};
use crate::saved::Choice;

const RUNS: u32 = 10;
/// With two runs a side, Student's t is so large that an interval decides next to nothing.
const FEWEST_FOR_AN_INTERVAL: u32 = 4;
/// Of those that are added. All their profiles are held in memory.
const MOST_RUNS: u32 = 640;

#[derive(clap::Args)]
pub struct Args {
    /// Runs of each command [default: 10, or 1 with --simulate, and more while a rule is undecided]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    runs: Option<u32>,
    /// Add no more runs for an undecided rule once this time has passed
    #[arg(long, value_name = "LENGTH", default_value = "2m", value_parser = launch::length_of_time, conflicts_with = "runs")]
    max_time: Duration,
    #[command(flatten)]
    launch: launch::Options,
    /// Keep the profiles in DIR/a and DIR/b, for `diff` and `report`
    #[arg(long, value_name = "DIR", value_parser = crate::paths::folder())]
    save: Option<PathBuf>,
    #[command(flatten)]
    judging: Judging,
    /// The command from before the change. A shell runs it
    #[arg(value_name = "COMMAND A")]
    before: String,
    /// The command from after the change
    #[arg(value_name = "COMMAND B")]
    after: String,
}

pub fn run(args: &Args) -> Outcome {
    args.judging.check(&[])?;
    let programs =
        args.launch.prepared([&args.before, &args.after].map(|line| Program::in_shell(line)))?;
    let folder = |name| Folder::new(args.save.as_ref().map(|folder| folder.join(name)).as_deref());
    let mut folders = [folder("a")?, folder("b")?];

    let (start, rules) = (Instant::now(), &args.judging.fail_on);
    let (warm_ups, usual_runs) =
        (args.launch.warm_ups(true), if args.launch.simulate { 1 } else { RUNS });
    let first_runs = args.runs.unwrap_or(usual_runs);
    let mut launcher =
        Launcher::new(&args.launch, 2 * (u64::from(warm_ups) + u64::from(first_runs)))?;
    programs.iter().try_for_each(|program| launcher.warm_up(program, warm_ups))?;

    let may_add_runs = args.runs.is_none() && !rules.is_empty();
    let is_over =
        |runs| runs >= first_runs && (runs >= MOST_RUNS || start.elapsed() >= args.max_time);
    let (mut runs, mut planned, mut looks) = (0, first_runs, 0);
    let (comparison, sides) = loop {
        while runs < planned && !is_over(runs) {
            match run_pair(&mut launcher, &programs, &mut folders) {
                Err(Error::Interrupted(_)) if runs > 0 => {
                    launcher.tell_once("showing the runs that had ended");
                    break;
                }
                outcome => outcome?,
            }
            runs += 1;
        }
        looks += 1;
        let side = |at: usize| {
            let runs = folders[at].runs(&Choice::default());
            runs.map(|runs| Side { runs, source: programs[at].shown.clone(), is_command: true })
        };
        let sides = [side(0)?, side(1)?];
        let look = if may_add_runs { Look::Numbered(looks) } else { Look::Only };
        let comparison = Comparison::new(&sides, rules, look)?;
        if !may_add_runs || launch::interruption().is_err() || !comparison.needs_more_runs() {
            break (comparison, sides);
        }
        if is_over(runs) {
            let limit =
                if runs >= MOST_RUNS { "give -r for more" } else { "--max-time allows more" };
            launcher.tell_once(&format!(
                "stopping at {} a side with a rule undecided; {limit}",
                counted(runs.into(), "run", "runs")
            ));
            break (comparison, sides);
        }
        planned = (2 * runs).max(FEWEST_FOR_AN_INTERVAL);
        launcher.expect_more(2 * u64::from(planned - runs));
        launcher.tell_once(&format!("a rule is undecided, so going on to {planned} runs a side"));
    };
    drop(launcher);
    args.judging.write(&comparison, &sides)?;
    launch::interruption().and_then(|()| comparison.gate())
}

/// In pairs, so that drift hits both alike. At random, so that no rhythm favours one.
fn run_pair(
    launcher: &mut Launcher,
    programs: &[Program; 2],
    folders: &mut [Folder; 2],
) -> Outcome {
    let first = fastrand::usize(..2);
    for side in [first, 1 - first] {
        launcher.prepare(&programs[side])?;
        launcher.launch(&programs[side], Some(Recording::to(&mut folders[side])))?;
    }
    Ok(())
}
