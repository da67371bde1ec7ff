//! The default table: one row for each scope that matters, with the columns that a reader came for.

use super::columns::{self, Unit};
use super::figure::{self, IPC, format_of};
use super::format;
use super::key::Term;
use super::names::ShortNames;
use super::rows::{self, Row};
use super::table::{Column, NARROWEST_NAMES, TextTable};
use super::whole::Whole;
use crate::profile::{Data, ScopeRecord, metric};

/// The costliest few scopes are always shown, and others if they matter, up to a limit.
const FIRST_SCOPES: usize = 8;
const MOST_SCOPES: usize = 20;
const MOST_PARTS: usize = 4;
/// In a profile with no more rows than this, each one matters.
const FEW_ROWS: usize = 12;
/// A scope matters if, with its callees, it has this share of the CPU time or of the run's length.
const NOTABLE_SHARE_OF_COST: f64 = 0.01;
const NOTABLE_SHARE_OF_RUN: f64 = 0.1;
/// No optional column is added at the cost of names up to this long.
const READABLE_NAMES: usize = 32;
const P99: &str = "p99";

pub fn table(data: &Data, names: &ShortNames, width: usize) -> TextTable {
    let whole = Whole::of(data);
    let rows = rows::of_scopes(data, &whole, names, &|scopes, are_parts| {
        choose(data, &whole, scopes, are_parts)
    });
    let mut terms = rows::terms(&rows);
    // This table shows no time of polls, so the key need not explain it.
    terms.retain(|&term| term != Term::Polls);
    terms.extend(rows.iter().any(has_mean_above_p99).then_some(Term::MeanAboveP99));
    terms.push(Term::MoreFigures);
    let mut table = TextTable {
        heading: "scope".into(),
        labels: columns::labels(&rows),
        terms,
        ..TextTable::default()
    };
    let room = |table: &TextTable, names: usize| {
        let used =
            table.label_width().min(names) + table.leading.iter().map(Column::width).sum::<usize>();
        width.checked_sub(used)
    };

    let counters = counters(data, &rows);
    let [allocs, bytes] =
        [metric::ALLOCS, metric::ALLOC_BYTES].map(|name| columns::per(Unit::Call, name, &rows));
    let mut optional = informative([columns::parallelism(data, &rows), allocs, bytes]);
    // With no counter to show, the first two optional columns get the room, even if names are cut.
    let needed = if counters.is_empty() {
        optional.drain(..optional.len().min(2)).collect()
    } else {
        counters
    };
    table.leading.push(columns::calls(&rows, format::integer));
    table
        .leading
        .extend(columns::own(&whole, &rows).into_iter().chain(length(data, &rows)).chain(needed));
    if room(&table, READABLE_NAMES).is_none() {
        table.leading[0] = columns::calls(&rows, |calls| {
            if calls < 1_000_000 { format::integer(calls) } else { format::quantity(calls as f64) }
        });
    }
    // With wide ranges or in a narrow terminal, other columns go before a counter does. The amount
    // of CPU time goes first, since it follows from the share and the title.
    let amount = table.leading.iter().position(|column| column.header == whole.header());
    if let Some(at) = amount.filter(|_| room(&table, NARROWEST_NAMES).is_none()) {
        table.leading.remove(at);
        table.leading[at].rename(&whole.header(), Term::SelfCost);
    }
    if room(&table, NARROWEST_NAMES).is_none() {
        table.leading.retain(|column| column.header != P99);
    }
    while room(&table, NARROWEST_NAMES).is_none() && table.leading.len() > 3 {
        table.leading.pop();
    }

    // Events that the user named are never left out. Those that do not fit go to a further block.
    let is_new = |column: &Column| table.leading.iter().all(|shown| shown.header != column.header);
    let asked_for: Vec<Column> = asked_for(data, &rows).into_iter().filter(is_new).collect();
    let optional = optional.into_iter().chain(extras(data, &whole, &rows));
    for column in optional.filter(|_| asked_for.is_empty()) {
        if room(&table, READABLE_NAMES) >= Some(column.width()) {
            table.leading.push(column);
        }
    }
    table.groups = vec![asked_for];
    table
}

fn choose(data: &Data, whole: &Whole, scopes: &[&ScopeRecord], are_parts: bool) -> Vec<bool> {
    let share_of_run = |scope: &ScopeRecord| {
        scope.length().map_or(0.0, |length| length.total as f64 / data.run.elapsed_ns.max(1) as f64)
    };
    let share_of_cost =
        |scope: &ScopeRecord| whole.share(scope.total(whole.metric).unwrap_or(0) as f64);
    // 1 is just enough to matter. A scope that mostly waits can matter with no CPU time at all.
    let weight = |scope| {
        let by_length =
            if data.run.elapsed_ns > 0 { share_of_run(scope) / NOTABLE_SHARE_OF_RUN } else { 0.0 };
        (share_of_cost(scope) / NOTABLE_SHARE_OF_COST).max(by_length)
    };
    let has_few_rows = data.scopes.len() <= FEW_ROWS;
    let (first, most) = if are_parts { (0, MOST_PARTS) } else { (FIRST_SCOPES, MOST_SCOPES) };
    let mut others: Vec<usize> =
        (first..scopes.len()).filter(|&at| has_few_rows || weight(scopes[at]) >= 1.0).collect();
    others.sort_by(|&a, &b| weight(scopes[b]).total_cmp(&weight(scopes[a])));
    others.truncate(most - first);
    (0..scopes.len()).map(|at| at < first || others.contains(&at)).collect()
}

fn has_mean_above_p99(row: &Row) -> bool {
    let is_above = |scope: &ScopeRecord| {
        let length = scope.length()?;
        // A percentile is the low end of its bucket, so a mean can pass it by 1% with no slow call.
        Some(length.total as f64 / scope.calls.max(1) as f64 > 1.01 * length.p99? as f64)
    };
    row.scope.and_then(is_above).unwrap_or(false)
}

fn informative(columns: impl IntoIterator<Item = Column>) -> Vec<Column> {
    columns.into_iter().filter(Column::has_nonzero_figures).collect()
}

/// The mean and p99 of a call's time. An async scope has its latency there.
fn length(data: &Data, rows: &[Row]) -> Vec<Column> {
    let has_latency = |row: &Row| row.is_async && !data.is_simulated();
    let metric_of = |row: &Row| if has_latency(row) { metric::LATENCY } else { data.main_metric() };
    let mut scopes = rows.iter().filter(|row| row.scope.is_some());
    let (name, term) = match scopes.clone().any(has_latency) {
        true => (metric::LATENCY, Some(Term::Latency)),
        false => (data.main_metric(), None),
    };
    let mean =
        columns::column(&format!("{}/call", figure::short_name(name)), rows, |row, figures| {
            let (scope, name) = (row.scope?, metric_of(row));
            Some(figures.get(name)?.per(figure::calls_with(scope, name), format_of(name)))
        });
    let p99 = columns::percentile(P99, rows, metric_of, |metric| metric.p99)
        .explained_by(Term::Percentile);
    let has_many_calls = scopes.any(|row| row.calls > Some(1));
    columns::with_figures(
        [term.into_iter().fold(mean, Column::explained_by)]
            .into_iter()
            .chain(has_many_calls.then_some(p99)),
    )
}

/// Instructions, IPC and cache misses, as far as they were counted.
fn counters(data: &Data, rows: &[Row]) -> Vec<Column> {
    let per_call = |name| columns::per(Unit::Call, name, rows);
    let instructions = (!data.is_simulated()).then(|| per_call(metric::INSTRUCTIONS));
    let ipc =
        data.ratios.iter().find(|ratio| ratio.name == IPC).map(|ipc| columns::ratio(ipc, rows));
    let misses = [per_call(metric::CACHE_MISSES), per_call(metric::L1D_MISSES)]
        .into_iter()
        .find(Column::has_figures);
    let mut columns = columns::with_figures(instructions.into_iter().chain(ipc).chain(misses));
    if data.is_simulated() {
        columns.extend(informative([per_call(metric::BRANCH_MISSES)]));
    }
    if !has_own_events(data) && !data.is_simulated() {
        let of_cache = columns
            .iter_mut()
            .find(|column| column.header == per_call(metric::CACHE_MISSES).header);
        of_cache.into_iter().for_each(|column| column.rename("misses/call", Term::Misses));
    }
    columns
}

fn has_own_events(data: &Data) -> bool {
    data.has_chosen_events() && !data.is_simulated()
}

/// With `PERFSCOPE_EVENTS`, its ratios and then its events.
fn asked_for(data: &Data, rows: &[Row]) -> Vec<Column> {
    if !has_own_events(data) {
        return Vec::new();
    }
    let ratios = data.ratios.iter().map(|ratio| columns::ratio(ratio, rows));
    let events =
        columns::event_names(data).into_iter().map(|name| columns::per(Unit::Call, name, rows));
    columns::with_figures(ratios.chain(events))
}

/// What is worth showing where there is room.
fn extras(data: &Data, whole: &Whole, rows: &[Row]) -> Vec<Column> {
    let is_common = |name| {
        let has_many = |row: &Row| {
            let metric = row.scope.and_then(|scope| scope.metrics.get(name));
            metric.is_some_and(|metric| !metric.uncertain && Some(metric.total) >= row.calls)
        };
        rows.iter().any(has_many).then(|| columns::per(Unit::Call, name, rows))
    };
    let per_item = columns::per(Unit::Item, data.main_metric(), rows);
    let l1d_misses = is_common(metric::L1D_MISSES).filter(|_| data.is_simulated());
    let has_costly_callees = |row: &Row| {
        let cost = row.scope.and_then(|scope| scope.metrics.get(whole.metric));
        cost.is_some_and(|cost| {
            whole.share(cost.total.saturating_sub(cost.own) as f64) >= NOTABLE_SHARE_OF_RUN
        })
    };
    let total =
        rows.iter().any(has_costly_callees).then(|| columns::per(Unit::Total, whole.metric, rows));
    informative(
        l1d_misses.into_iter().chain(total).chain([per_item]).chain(is_common(metric::PAGE_FAULTS)),
    )
}
