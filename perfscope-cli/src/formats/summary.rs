//! The library's summary, with what only the command knows: the spread of runs, and time series.

use std::collections::BTreeSet;

use perfscope::__private::profile::{Data, metric};
use perfscope::__private::report::figure::{format_of, marked, short_name};
use perfscope::__private::report::format::{self, ABSENT, counted};
use perfscope::__private::report::names::ShortNames;
use perfscope::__private::report::table::{Column, Label, TextTable};
use perfscope::__private::report::{NO_SCOPES, Summary, Table};

use crate::document::{Block, Document};
use crate::exit::Error;
use crate::lines;
use crate::metrics::{in_reading_order, metrics_of};
use crate::per_cpu::BUSY;
use crate::saved::{Run, Runs, Spread, costliest};
use crate::timeline::{CALLS, Cell, Timeline};

const MOST_SPREAD_ROWS: usize = 20;
const MOST_STEPS: usize = 30;
const MOST_SERIES: usize = 3;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Rows {
    /// One table, of the scopes that matter
    #[default]
    Flat,
    /// Every scope and every figure
    All,
    /// Call paths
    Tree,
    /// Threads, each with its scopes
    Threads,
}

/// The default table takes as many columns as fit in `width`.
pub fn document(runs: &Runs, rows: Rows, width: usize) -> Result<Document, Error> {
    let table = match rows {
        Rows::Flat => Table::Flat,
        Rows::All => Table::All,
        Rows::Tree => Table::Tree,
        Rows::Threads => Table::Threads,
    };
    let (median, has_medians) = (runs.median(), matches!(table, Table::Flat | Table::All));
    let shown = if has_medians { &median } else { runs.typical() };
    let Summary { title, mut header, key, tables, findings, caveats } =
        Summary::new(shown, table, width);
    header.extend(repeats(runs).map(|line| match has_medians {
        true => line,
        false if runs.is_simulated() => format!("This is one run out of {}.", runs.len()),
        false => format!("This is the run of middling length, out of {}.", runs.len()),
    }));
    let mut document = Document(vec![Block::Headline(title)]);
    document.push(Block::Lines(header));
    document.push(Block::Key(key));
    if tables.is_empty() {
        document.push(Block::Lines(vec![NO_SCOPES.to_owned()]));
    }
    tables.into_iter().for_each(|table| document.push(Block::Table(table)));
    let names = ShortNames::new(median.whole_scopes().map(|scope| &*scope.name));
    if runs.len() > 1 && table == Table::All {
        let heading = format!("Spread of {} runs, from the least to the most per call", runs.len());
        document.section(heading, spread_table(runs, &median, &names));
    }
    document.push(Block::Findings(findings));
    document.push(Block::Lines(caveats));
    lines::add_section(&mut document, &median);
    if let Some(run) = run_with_series(runs) {
        add_timeline(&mut document, run, runs.len(), &names)?;
    }
    Ok(document)
}

/// Only one run's series is shown: the latest.
pub fn run_with_series(runs: &Runs) -> Option<&Run> {
    runs.0.iter().rfind(|run| !run.series.is_empty())
}

fn between(spread: Spread, format: fn(f64) -> String) -> String {
    format::range(&format(spread.min), &format(spread.max))
}

/// A line that says that the figures are medians.
pub fn repeats(runs: &Runs) -> Option<String> {
    let elapsed = Spread::of(runs.profiles().map(|profile| profile.run.elapsed_ns as f64))?;
    let took = match runs.is_simulated() {
        true => String::new(),
        false => format!(", which took {}", between(elapsed, format::duration)),
    };
    (runs.len() > 1).then(|| format!("Figures are the median of {} runs{took}.", runs.len()))
}

fn spread_table(runs: &Runs, median: &Data, names: &ShortNames) -> Block {
    let scopes = costliest(median, MOST_SPREAD_ROWS);
    let spreads = runs.spreads();
    let column = |name: &str| {
        let cells = scopes.iter().map(|scope| {
            let is_estimate =
                scope.metrics.get(name).is_some_and(|metric| metric.low != metric.high);
            let is_quotable = scope.metrics.get(name).is_some_and(|metric| !metric.uncertain);
            let spread = spreads[&*scope.name].get(name).filter(|_| is_quotable);
            spread.map_or(ABSENT.into(), |&spread| {
                marked(is_estimate, between(spread, format_of(name)))
            })
        });
        vec![Column::new(short_name(name), cells)]
    };
    Block::Table(TextTable {
        heading: "scope".into(),
        labels: scopes.iter().map(|scope| Label::new(0, names.get(&scope.name))).collect(),
        leading: Vec::new(),
        terms: Vec::new(),
        groups: metrics_of(median)
            .into_iter()
            .map(column)
            .filter(|group| group[0].has_figures())
            .collect(),
    })
}

fn add_timeline(
    document: &mut Document,
    run: &Run,
    runs: usize,
    names: &ShortNames,
) -> Result<(), Error> {
    let Some(timeline) = Timeline::of(run, MOST_STEPS, MOST_SERIES)? else { return Ok(()) };
    let seconds: Vec<f64> =
        timeline.edges.windows(2).map(|step| (step[1] - step[0]) / 1e9).collect();
    let column = |header: &str, cells: &[Cell], figure: &dyn Fn(&Cell, f64) -> Option<String>| {
        let cells = cells.iter().zip(&seconds).map(|(cell, &seconds)| figure(cell, seconds));
        Column::new(header, cells.map(|text| text.unwrap_or(ABSENT.into())))
    };
    let mut groups: Vec<Vec<Column>> = Vec::new();
    for (name, cells) in &timeline.scopes {
        let calls = |cell: &Cell| cell.sums.get(CALLS).copied().unwrap_or(0.0);
        let rate = |cell: &Cell, seconds| Some(format::quantity(calls(cell) / seconds));
        let mean = |cell: &Cell, _| {
            let text = format::duration(cell.sums.get(metric::TIME)? / calls(cell));
            cell.has_mean.then(|| marked(cell.ranges.contains_key(metric::TIME), text))
        };
        let header = format!("{} calls/s", names.get(name));
        groups.push(vec![column(&header, cells, &rate), column("time/call", cells, &mean)]);
    }
    if let Some((_, cells)) = timeline.cpus.first() {
        let is_scaled = |name: &str| timeline.cpu_coverage.contains_key(name);
        let events: BTreeSet<&str> =
            cells.iter().flat_map(|cell| cell.sums.keys().map(|k| &**k)).collect();
        let busy = |cell: &Cell, seconds: f64| {
            Some(format!("{:.1}", cell.sums.get(BUSY)? / seconds / 1e9))
        };
        groups.push(vec![column("busy CPUs", cells, &busy)]);
        for event in in_reading_order(events).into_iter().filter(|&event| event != BUSY) {
            let unit = timeline.cpu_units.get(event).map_or("", String::as_str);
            let rate = |cell: &Cell, seconds: f64| {
                let rate = cell.sums.get(event)? / seconds;
                let text = if unit == "ns" {
                    format::duration(rate)
                } else {
                    format!("{} {unit}", format::quantity(rate))
                };
                Some(marked(is_scaled(event), text.trim_end().to_owned()))
            };
            groups.push(vec![column(&format!("machine {event}/s"), cells, &rate)]);
        }
        for ratio in &timeline.cpu_ratios {
            let value = |cell: &Cell, _| {
                let value = ratio.evaluate(|name| cell.sums.get(name).copied())?;
                Some(marked(ratio.operands().any(is_scaled), format::ratio(value, ratio.unit)))
            };
            groups.push(vec![column(&format!("machine {}", ratio.name), cells, &value)]);
        }
    }
    groups.retain(|group| group[0].has_figures());
    let labels =
        timeline.edges[1..].iter().map(|&end| Label::new(0, format::duration(end))).collect();
    let mut heading = if runs > 1 { "Over time, in the last run" } else { "Over time" }.to_owned();
    if timeline.intervals_in_step > 1 {
        heading += &format!(
            ", {} to a row",
            counted(timeline.intervals_in_step as u64, "interval", "intervals")
        );
    }
    document.section(
        heading,
        Block::Table(TextTable { heading: "until".into(), labels, groups, ..TextTable::default() }),
    );
    let mut notes = Vec::new();
    if !timeline.cpus.is_empty() {
        notes.push(
            "`machine` figures are machine-wide: they count every program on every CPU, and by default the kernel too.".to_owned(),
        );
    }
    if !timeline.cpu_coverage.is_empty() {
        notes.push("Those marked ~ are scaled from turns on the hardware counters. They get fewer turns while the program's own events hold counters, so they are too low for a CPU that the program used only part of the time. Their ratios are affected far less.".into());
    }
    notes.push("`perfscope report --format html` or `csv` on the saved profiles has each scope, thread and CPU.".into());
    document.push(Block::Lines(notes));
    Ok(())
}
