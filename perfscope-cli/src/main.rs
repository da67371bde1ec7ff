//! The `perfscope` command. Each subcommand is a module with `Args` and `run`.

mod compare;
mod comparison;
mod completions;
mod destination;
mod diff;
mod doctor;
mod document;
mod events;
mod exit;
mod explain;
mod facts;
mod findings;
mod formats;
mod known_code;
mod launch;
mod lines;
mod list;
mod metrics;
mod output;
mod paths;
mod per_cpu;
mod report;
mod run;
mod sandbox;
mod saved;
mod selftest;
mod shell;
mod simulation;
mod spreading;
mod statistics;
mod timeline;
mod trial;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Hardware counters for each function of a Rust program
#[derive(Parser)]
#[command(
    name = "perfscope",
    version,
    after_help = "Exit status: 0; 1 for a broken rule, a refused event or a failed check; 2 for a wrong call, bad \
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
    /// Run code with known counts, and show whether this machine's figures can be trusted
    Selftest(selftest::Args),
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
    if let Some(status) = selftest::serve().or_else(simulation::serve) {
        return status;
    }
    let out = &mut output::Stdout::new();
    let outcome = match Cli::parse().command {
        Command::Run(args) => run::run(&args, out),
        Command::Compare(args) => compare::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Doctor => doctor::run(out),
        Command::Selftest(args) => selftest::run(&args, out),
        Command::List(args) => list::run(&args, out),
        Command::Explain(args) => explain::run(&args, out),
        Command::Completions(args) => completions::run(&args, Cli::command(), out),
    };
    exit::status(outcome.and(out.flush().map_err(exit::Error::Output)))
}
