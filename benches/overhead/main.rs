//! What a call costs under perfscope, beside the floors and its peers. Linux only.
//!
//! ```sh
//! cargo bench -p perfscope-benches --features peers -- [--rounds N] [FILTER...]
//! ```
//!
//! Each sample is a fresh process, and costs the CPU time of all its threads. A round takes one
//! sample of every row, and rows are compared within a round, so that drift in the machine's speed
//! cancels. A filter is a part of a row's name, and brings in the rows that it is compared with.

mod bodies;
mod comparisons;
mod floors;
#[cfg(feature = "peers")]
mod peers;
mod programs;
mod report;
mod rows;
mod scopes;
#[path = "../../tests/tests/host_counters/thousand_scopes.rs"]
mod thousand_scopes;
mod tool;
mod worker;

use std::process::ExitCode;

use report::Samples;
use rows::Row;

const DEFAULT_ROUNDS: usize = 21;

struct Options {
    rounds: usize,
    filters: Vec<String>,
}

fn parse_options() -> Result<Options, String> {
    let mut options = Options { rounds: DEFAULT_ROUNDS, filters: Vec::new() };
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--bench" => {} // Cargo adds this.
            "--rounds" => {
                let rounds = arguments.next().and_then(|text| text.parse().ok());
                options.rounds = rounds.filter(|&n| n > 0).ok_or("--rounds needs a count")?;
            }
            flag if flag.starts_with('-') => return Err(format!("unknown option {flag}")),
            _ => options.filters.push(argument),
        }
    }
    Ok(options)
}

fn select(mut rows: Vec<Row>, filters: &[String]) -> Result<Vec<Row>, String> {
    if filters.is_empty() {
        return Ok(rows);
    }
    if let Some(filter) = filters.iter().find(|f| rows.iter().all(|row| !row.name.contains(*f))) {
        let names: Vec<_> = rows.iter().map(|row| row.name).collect();
        return Err(format!("no row matches `{filter}`; the rows are\n  {}", names.join("\n  ")));
    }
    let matches = |name: &str| filters.iter().any(|filter| name.contains(filter));
    let is_baseline = |name| comparisons::ALL.iter().any(|c| c.baseline == name && matches(c.row));
    rows.retain(|row| matches(row.name) || is_baseline(row.name));
    Ok(rows)
}

fn interleave(rows: &[Row], rounds: usize) -> Result<Samples, String> {
    let mut samples = Samples::new();
    for round in 0..rounds {
        eprint!("\rround {} of {rounds}", round + 1);
        let mut order: Vec<_> = rows.iter().filter(|row| round < row.most_rounds()).collect();
        // Back and forth, so that no row always runs before its baseline.
        if round % 2 == 1 {
            order.reverse();
        }
        for row in order {
            samples.entry(row.name).or_default().push(worker::sample(row)?);
        }
    }
    eprintln!();
    Ok(samples)
}

fn drive() -> Result<(), String> {
    if cfg!(debug_assertions) {
        return Err("this is a debug build; use `cargo bench`".into());
    }
    let options = parse_options()?;
    let rows = select(rows::all(), &options.filters)?;
    let samples = interleave(&rows, options.rounds)?;
    report::print(&rows, &samples);
    Ok(())
}

fn main() -> ExitCode {
    if worker::serve(&rows::all()) {
        return ExitCode::SUCCESS;
    }
    match drive() {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("overhead: {message}");
            ExitCode::FAILURE
        }
    }
}
