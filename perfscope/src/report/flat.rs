//! The default table, a row for each scope, with its companions for items and futures.

use std::cmp::Reverse;

use super::WIDTH;
use super::columns::{self, Row, Unit, Whole};
use super::figure::{Figure, Figures, marked};
use super::format::{self, ABSENT};
use super::names::{ShortNames, by_label};
use super::table::{Column, Label, TextTable};
use crate::profile::{Data, Metric, ScopeRecord, metric};

const MOST_SCOPES: usize = 50;
const MOST_PARTS: usize = 12;
/// Percentiles make way for allocations before names are cut below this.
const READABLE_NAMES: usize = 32;

pub fn tables(data: &Data, names: &ShortNames) -> Vec<TextTable> {
    let rows = rows(data, names);
    let only = |wanted: fn(&ScopeRecord) -> bool| -> Vec<Row> {
        rows.iter().filter(|row| row.scope.is_some_and(wanted)).cloned().collect()
    };
    vec![
        per_call(data, &rows),
        per_item(data, &only(|scope| scope.items > 0)),
        futures(&only(|scope| scope.futures.is_some())),
    ]
}

fn own_ns(scope: &ScopeRecord) -> u64 {
    scope.metrics.get(metric::TIME).map_or(0, |time| time.own)
}

fn costliest_first<'a>(scopes: impl Iterator<Item = &'a ScopeRecord>) -> Vec<&'a ScopeRecord> {
    let mut scopes: Vec<_> = scopes.collect();
    scopes.sort_by_key(|scope| (Reverse(own_ns(scope)), Reverse(scope.calls), &scope.name));
    scopes
}

/// A remark in place of a single row would save nothing.
fn cap<T>(all: &[T], most: usize) -> (&[T], &[T]) {
    all.split_at(if all.len() > most + 1 { most } else { all.len() })
}

fn rows<'a>(data: &'a Data, names: &ShortNames) -> Vec<Row<'a>> {
    let whole = Whole::of(data);
    let scopes = costliest_first(data.whole_scopes());
    let (shown, hidden) = cap(&scopes, MOST_SCOPES);
    let mut rows = Vec::new();
    for scope in shown {
        rows.push(row(data, &whole, scope, Label::new(0, names.get(&scope.name))));
        let is_part = |part: &&ScopeRecord| part.part_of.as_ref() == Some(&scope.name);
        let parts = costliest_first(data.scopes.iter().filter(is_part));
        let labels = ShortNames::new(parts.iter().map(|part| by_label(&part.name, &scope.name)));
        let (shown, hidden) = cap(&parts, MOST_PARTS);
        for part in shown {
            let label = Label::new(2, labels.get(by_label(&part.name, &scope.name)));
            rows.push(row(data, &whole, part, label));
        }
        rows.extend(more(&whole, 2, hidden));
    }
    rows.extend(more(&whole, 0, hidden));
    rows.push(whole.outside_row());
    rows
}

fn row<'a>(data: &Data, whole: &Whole, scope: &'a ScopeRecord, label: Label) -> Row<'a> {
    let figure = |(name, metric): (&'a String, _)| (&**name, Figure::of_metric(data, name, metric));
    let figures: Figures = scope.metrics.iter().map(figure).collect();
    let own = |time: &Metric| {
        if time.uncertain {
            format::range(&whole.share(time.self_low as f64), &whole.share(time.self_high as f64))
        } else {
            marked(time.self_low != time.self_high, whole.share(time.own as f64))
        }
    };
    Row {
        label: Label { marks: columns::marks(scope), ..label },
        calls: Some(scope.calls),
        total: columns::total_time(&figures),
        own: scope.metrics.get(metric::TIME).map_or(ABSENT.into(), own),
        figures: Some(figures),
        scope: Some(scope),
    }
}

/// Totals may overlap, so only calls and self time are summed.
fn more<'a>(whole: &Whole, indent: usize, hidden: &[&ScopeRecord]) -> Option<Row<'a>> {
    (!hidden.is_empty()).then(|| Row {
        label: Label::new(indent, format!("({} more)", format::integer(hidden.len() as u64))),
        calls: Some(hidden.iter().fold(0, |sum, scope| scope.calls.saturating_add(sum))),
        own: whole.share(hidden.iter().map(|scope| own_ns(scope) as f64).sum()),
        ..Row::default()
    })
}

fn percentiles(name: &str, rows: &[Row]) -> Vec<Column> {
    let column = |header, pick: fn(&Metric) -> Option<u64>| {
        columns::column(header, rows, |row, figures| {
            let value = pick(row.scope?.metrics.get(name)?)?;
            Some(marked(figures.get(name)?.is_estimate, format::duration(value as f64)))
        })
    };
    vec![column("p50", |metric| metric.p50), column("p99", |metric| metric.p99)]
}

fn per_call(data: &Data, rows: &[Row]) -> TextTable {
    let mut table = TextTable {
        heading: "scope".into(),
        labels: columns::labels(rows),
        leading: columns::times(rows),
        groups: columns::counters(data, rows),
    };
    let percentiles = percentiles(metric::TIME, rows);
    let allocations = columns::allocations(Unit::Call, rows);
    let all = table.leading.iter().chain(&percentiles).chain(&allocations);
    if all.map(Column::width).sum::<usize>() + table.label_width().min(READABLE_NAMES) <= WIDTH {
        table.leading.extend(percentiles);
    } else {
        table.groups.insert(0, percentiles);
    }
    table.leading.extend(allocations);
    table
}

fn per_item(data: &Data, rows: &[Row]) -> TextTable {
    let items = columns::column("items", rows, |row, _| Some(format::integer(row.scope?.items)));
    let events = columns::event_names(data).into_iter();
    let events = events.map(|name| columns::with_figures([columns::per(Unit::Item, name, rows)]));
    TextTable {
        heading: "per item".into(),
        labels: columns::labels(rows),
        leading: vec![items, columns::per(Unit::Item, metric::TIME, rows)],
        groups: [columns::allocations(Unit::Item, rows)].into_iter().chain(events).collect(),
    }
}

fn futures(rows: &[Row]) -> TextTable {
    let mut leading = vec![
        columns::column("polls", rows, |row, _| Some(format::integer(row.scope?.futures?.polls))),
        columns::column("cancelled", rows, |row, _| {
            Some(format::integer(row.scope?.futures?.cancelled))
        }),
        // A future that is still pending has no latency yet, so calls would be the wrong divisor.
        columns::column("mean latency", rows, |row, figures| {
            let (scope, latency) = (row.scope?, figures.get(metric::LATENCY)?);
            let samples = scope.metrics.get(metric::LATENCY)?.samples;
            let ended = if latency.is_estimate { scope.calls } else { samples };
            Some(latency.per(ended, format::duration))
        }),
    ];
    leading.extend(percentiles(metric::LATENCY, rows));
    TextTable { heading: "async".into(), labels: columns::labels(rows), leading, groups: vec![] }
}
