//! `perfscope compare`: runs two commands in turn, and then does what `diff` does.

use std::path::PathBuf;

use crate::comparison::Side;
use crate::diff::Judging;
use crate::exit::Outcome;
use crate::launch::{self, Folder, Launcher, Program, Recording};
use crate::saved::Choice;

#[derive(clap::Args)]
pub struct Args {
    /// Runs of each command
    #[arg(short, long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    #[command(flatten)]
    launch: launch::Options,
    /// Keep the profiles in DIR/a and DIR/b, for `diff` and `report`
    #[arg(long, value_name = "DIR")]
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
    let programs = [&args.before, &args.after].map(|line| Program::in_shell(line));
    let folder = |name| Folder::new(args.save.as_ref().map(|folder| folder.join(name)).as_deref());
    let mut folders = [folder("a")?, folder("b")?];

    let warm_ups = args.launch.warmup.unwrap_or(1);
    let mut launcher =
        Launcher::new(&args.launch, 2 * (u64::from(warm_ups) + u64::from(args.runs)))?;
    programs.iter().try_for_each(|program| launcher.warm_up(program, warm_ups))?;
    let mut round = [0, 1];
    for _ in 0..args.runs {
        // In pairs, so that drift hits both alike. At random, so that no rhythm favours one.
        fastrand::shuffle(&mut round);
        for side in round {
            launcher.launch(&programs[side], Some(Recording::to(&mut folders[side])))?;
        }
    }
    drop(launcher);

    let side = |at: usize| {
        let runs = folders[at].runs(&Choice::default());
        runs.map(|runs| Side { runs, source: programs[at].shown.clone(), is_command: true })
    };
    args.judging.judge([side(0)?, side(1)?])
}
