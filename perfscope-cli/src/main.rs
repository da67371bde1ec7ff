//! The `perfscope` command. Each subcommand is a module with `Args` and `run`.

mod compare;
mod comparison;
mod completions;
mod destination;
mod diff;
mod doctor;
mod document;
mod exit;
mod explain;
mod formats;
mod launch;
mod list;
mod output;
mod per_cpu;
mod report;
mod run;
mod sandbox;
mod saved;
mod statistics;
mod timeline;
mod trial;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Hardware counters for each function of a Rust program
#[derive(Parser)]
#[command(
    name = "perfscope",
    version,
    after_help = "Exit status: 0; 1 for a broken rule or a refused event; 2 for a wrong call, bad \
                  input or a failing command.\n\
                  NO_COLOR=1 turns colours off."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Repeat a program, and show the median and spread of its profiles
    Run(run::Args),
    /// Run two commands in turn, and say whether the second is slower and why
    Compare(compare::Args),
    /// Say what changed between two sets of saved profiles, and the likely reason
    Diff(diff::Args),
    /// Merge saved profiles, and show or convert them
    Report(report::Args),
    /// Show what this machine can count, why not the rest, and the narrowest fix
    Doctor,
    /// List event names, and try whether each counts for a thread here
    List(list::Args),
    /// Show how an event list is encoded, here or on another machine, or why it is refused
    Explain(explain::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

fn main() -> ExitCode {
    if sandbox::is_scout() {
        return sandbox::scout();
    }
    let out = &mut output::Stdout::new();
    let outcome = match Cli::parse().command {
        Command::Run(args) => run::run(&args, out),
        Command::Compare(args) => compare::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Doctor => doctor::run(out),
        Command::List(args) => list::run(&args, out),
        Command::Explain(args) => explain::run(&args, out),
        Command::Completions(args) => completions::run(&args, out),
    };
    exit::status(outcome.and(out.flush().map_err(exit::Error::Output)))
}
