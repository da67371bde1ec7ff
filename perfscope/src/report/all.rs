//! `PERFSCOPE_TABLE=all`: every scope with every figure, and tables for items, futures and memory.

use super::columns::{self, Unit};
use super::format;
use super::kept;
use super::names::ShortNames;
use super::rows::{self, Row};
use super::table::{Column, TextTable};
use super::whole::Whole;
use crate::profile::{Data, ScopeRecord, metric};

pub fn tables(data: &Data, names: &ShortNames) -> Vec<TextTable> {
    let whole = Whole::of(data);
    let rows = rows::of_scopes(data, &whole, names, &|scopes, _| vec![true; scopes.len()]);
    let only = |wanted: fn(&ScopeRecord) -> bool| -> Vec<Row> {
        rows.iter().filter(|row| row.scope.is_some_and(wanted)).cloned().collect()
    };
    vec![
        per_call(data, &whole, &rows),
        per_item(data, &only(|scope| scope.items > 0)),
        futures(data, &only(|scope| scope.futures.is_some())),
        kept::table(data, names),
    ]
}

fn percentiles(name: &str, rows: &[Row]) -> Vec<Column> {
    let header = |percentile| format!("{} {percentile}", super::figure::short_name(name));
    vec![
        columns::percentile(&header("p50"), rows, |_| name, |metric| metric.p50),
        columns::percentile(&header("p99"), rows, |_| name, |metric| metric.p99),
        columns::percentile(&header("max"), rows, |_| name, |metric| metric.max),
    ]
}

fn per_call(data: &Data, whole: &Whole, rows: &[Row]) -> TextTable {
    let first = [
        columns::with_figures(percentiles(data.main_metric(), rows)),
        columns::allocations(Unit::Call, rows),
    ];
    TextTable {
        heading: "scope".into(),
        labels: columns::labels(rows),
        leading: columns::leading(data, whole, rows),
        groups: first.into_iter().chain(columns::counters(data, rows)).collect(),
        terms: rows::terms(rows),
    }
}

fn per_item(data: &Data, rows: &[Row]) -> TextTable {
    let items = columns::column("items", rows, |row, _| Some(format::integer(row.scope?.items)));
    let events = columns::event_names(data).into_iter().filter(|&name| name != data.main_metric());
    let events = events.map(|name| columns::with_figures([columns::per(Unit::Item, name, rows)]));
    TextTable {
        heading: "per item".into(),
        labels: columns::labels(rows),
        leading: vec![items, columns::per(Unit::Item, data.main_metric(), rows)],
        groups: [columns::allocations(Unit::Item, rows)].into_iter().chain(events).collect(),
        terms: Vec::new(),
    }
}

fn futures(data: &Data, rows: &[Row]) -> TextTable {
    let mut leading = vec![
        columns::column("polls", rows, |row, _| Some(format::integer(row.scope?.futures?.polls))),
        columns::column("cancelled", rows, |row, _| {
            Some(format::integer(row.scope?.futures?.cancelled))
        }),
    ];
    if !data.is_simulated() {
        leading.push(columns::column("mean latency", rows, |row, figures| {
            Some(figures.get(metric::LATENCY)?.per(row.scope?.completed(), format::duration))
        }));
        leading.extend(percentiles(metric::LATENCY, rows));
    }
    TextTable {
        heading: "async".into(),
        labels: columns::labels(rows),
        leading,
        ..TextTable::default()
    }
}
