//! The `perfscope` command. Each subcommand is a module with `Args` and `run`.

mod completions;
mod doctor;
mod exit;
mod explain;
mod list;
mod output;
mod sandbox;
mod trial;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Hardware counters for each function of a Rust program
#[derive(Parser)]
#[command(
    name = "perfscope",
    version,
    after_help = "Exit status: 0; 1 for a refused event; 2 for a wrong call or bad input.\n\
                  NO_COLOR=1 turns colours off."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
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
        Command::Doctor => doctor::run(out),
        Command::List(args) => list::run(&args, out),
        Command::Explain(args) => explain::run(&args, out),
        Command::Completions(args) => completions::run(&args, out),
    };
    exit::status(outcome.and(out.flush().map_err(exit::Error::Output)))
}
