//! `perfscope report`: merges saved profiles, and shows or converts them.

use std::io::IsTerminal;
use std::path::PathBuf;

use crate::destination::Destination;
use crate::exit::{Error, Outcome};
use crate::formats::summary::{self, Rows};
use crate::formats::{csv, folded, html, json, pprof};
use crate::output::tell;
use crate::saved::{self, Choice, Runs};

#[derive(clap::Args)]
pub struct Args {
    /// Profiles, and folders of them. A file may be up to 512 MiB
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// [default: text]
    #[arg(short, long, value_enum, ignore_case = true)]
    format: Option<Format>,
    #[command(flatten)]
    destination: Destination,
    /// Which summary to give, in text and md
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    table: Rows,
    /// What folded stacks hold, and what pprof shows first [default: time; instructions if simulated;
    /// samples after --lines=EVENT]
    #[arg(long, value_name = "METRIC")]
    metric: Option<String>,
    #[command(flatten)]
    choice: Choice,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    /// The summary
    #[default]
    #[value(aliases = ["txt", "log"])]
    Text,
    /// The summary, for a pull request
    #[value(alias = "markdown")]
    Md,
    /// One file, for a browser
    #[value(alias = "htm")]
    Html,
    /// One profile, which `report` and `diff` read again
    Json,
    /// A row for each scope, metric and interval
    Csv,
    /// Stacks, for flame graphs
    Folded,
    /// For `go tool pprof` and the systems that take its format
    #[value(aliases = ["pb", "gz"])]
    Pprof,
}

pub fn run(args: &Args) -> Outcome {
    let format = args.destination.format(args.format)?;
    if format == Format::Pprof
        && args.destination.path().is_none()
        && std::io::stdout().is_terminal()
    {
        return Err(Error::BadInput("pprof is binary; give a file with -o".to_owned()));
    }
    let files = saved::find(&args.paths)?;
    args.destination.check(&files)?;
    let runs = Runs::load(&files, &args.choice)?;
    if matches!(format, Format::Json | Format::Csv | Format::Folded | Format::Pprof) {
        // Nobody reads these by eye, and a mix of programs must not pass in silence.
        runs.median().notes.iter().for_each(|note| tell(note));
    }
    let metric = args.metric.as_deref();
    let screen = args.destination.screen();
    let summary = || summary::document(&runs, args.table, screen.width);
    args.destination.write(|out| match format {
        Format::Text => Ok(out.write_all(summary()?.text(screen).as_bytes())?),
        Format::Md => Ok(out.write_all(summary()?.markdown().as_bytes())?),
        Format::Html => html::write(&[&runs], None, out),
        Format::Json => json::write(&runs, out),
        Format::Csv => csv::write(&runs, out),
        Format::Folded => folded::write(&runs.median(), metric, out),
        Format::Pprof => pprof::write(&runs.median(), metric, out),
    })
}
