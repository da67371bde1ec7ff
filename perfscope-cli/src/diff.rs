//! `perfscope diff`: what changed between two sets of saved profiles.

use std::path::PathBuf;
use std::slice;

use crate::comparison::{Comparison, Look, Rule, Side};
use crate::destination::Destination;
use crate::exit::Outcome;
use crate::formats::{html, write_json};
use crate::saved::{self, Choice, Runs};

#[derive(clap::Args)]
pub struct Args {
    /// A profile or a folder of them, from before the change
    #[arg(value_name = "A")]
    before: PathBuf,
    /// The same from after the change
    #[arg(value_name = "B")]
    after: PathBuf,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    choice: Choice,
}

#[derive(clap::Args)]
pub struct Judging {
    /// Exit with 1 if a cost per call surely rose by more than this, as in
    /// 'instructions>2% in enforce'. Exit with 2 unless that holds, or twice as much is ruled out. Repeatable
    #[arg(long, value_name = "RULE", value_parser = Rule::parse)]
    pub fail_on: Vec<Rule>,
    /// [default: text]
    #[arg(short, long, value_enum, ignore_case = true)]
    format: Option<Format>,
    #[command(flatten)]
    destination: Destination,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    #[value(aliases = ["txt", "log"])]
    Text,
    /// For a pull request
    #[value(alias = "markdown")]
    Md,
    /// With a top-level `verdict`
    Json,
    /// One file, for a browser
    #[value(alias = "htm")]
    Html,
}

pub fn run(args: &Args) -> Outcome {
    let side = |path: &PathBuf| {
        let files = saved::find(slice::from_ref(path))?;
        args.judging.check(&files)?;
        let runs = Runs::load(&files, &args.choice);
        runs.map(|runs| Side { runs, source: path.display().to_string(), is_command: false })
    };
    let sides = [side(&args.before)?, side(&args.after)?];
    args.judging.conclude(&Comparison::new(&sides, &args.judging.fail_on, Look::Only)?, &sides)
}

impl Judging {
    /// Before any work is done that a wrong option would waste.
    pub fn check(&self, inputs: &[PathBuf]) -> Outcome {
        self.destination.format(self.format)?;
        self.destination.check(inputs)
    }

    /// Writes the comparison, and gives the status that its rules call for.
    pub fn conclude(&self, comparison: &Comparison, sides: &[Side; 2]) -> Outcome {
        self.write(comparison, sides)?;
        comparison.gate()
    }

    pub fn write(&self, comparison: &Comparison, sides: &[Side; 2]) -> Outcome {
        self.destination.write(|out| match self.destination.format(self.format)? {
            Format::Text => {
                Ok(out
                    .write_all(comparison.document().text(self.destination.screen()).as_bytes())?)
            }
            Format::Md => Ok(out.write_all(comparison.document().markdown().as_bytes())?),
            Format::Json => write_json(comparison, out),
            Format::Html => {
                html::write(&sides.each_ref().map(|side| &side.runs), Some(comparison), out)
            }
        })
    }
}
