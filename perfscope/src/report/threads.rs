//! The table of threads, each with its costliest scopes.

use std::cmp::Reverse;

use super::columns;
use super::figure::{format_of, marked, short_name};
use super::format::{self, ABSENT};
use super::key::Term;
use super::names::ShortNames;
use super::table::{Column, Label, TextTable};
use crate::profile::{Data, Ratio, Status, ThreadRecord, ThreadScope, metric};

const MOST_THREADS: usize = 32;
const MOST_SCOPES: usize = 8;

enum Row<'a> {
    Thread(&'a ThreadRecord),
    Scope(&'a str, &'a ThreadScope),
    Remark,
}

pub fn table(data: &Data, names: &ShortNames) -> TextTable {
    let (labels, rows): (Vec<Label>, Vec<Row>) = rows(data, names).into_iter().unzip();
    let of_scopes = |header, cell: &dyn Fn(&str, &ThreadScope) -> String| {
        let cells = rows.iter().map(|row| match row {
            Row::Scope(name, scope) => cell(name, scope),
            _ => String::new(),
        });
        Column::new(header, cells)
    };
    let of_threads = |header: &str, cell: &dyn Fn(&ThreadRecord) -> Option<String>| {
        let cells = rows.iter().map(|row| match row {
            Row::Thread(thread) => cell(thread).unwrap_or(ABSENT.into()),
            _ => String::new(),
        });
        columns::with_figures([Column::new(header, cells)])
    };
    let leading = vec![
        of_scopes("calls", &|_, scope| format::integer(scope.calls)),
        of_scopes(
            if data.is_simulated() { "scope instr" } else { "total time" },
            &|name, scope| {
                let all = data.scope(name).and_then(|scope| scope.metrics.get(data.main_metric()));
                let text = scope.total().map(|total| format_of(data.main_metric())(total as f64));
                marked(all.is_some_and(|all| all.low != all.high), text.unwrap_or(ABSENT.into()))
            },
        ),
    ];
    let metrics = [metric::CPU_TIME].into_iter().chain(columns::event_names(data));
    let totals = metrics
        .chain([metric::ALLOCS, metric::ALLOC_BYTES])
        .map(|name| of_threads(short_name(name), &|thread| total(data, thread, name)));
    let ratios = data.ratios.iter().map(|r| of_threads(&r.name, &|thread| ratio(data, thread, r)));
    TextTable {
        heading: "thread".into(),
        labels,
        leading,
        groups: totals.chain(ratios).collect(),
        terms: vec![Term::ThreadCounts],
    }
}

fn rows<'a>(data: &'a Data, names: &ShortNames) -> Vec<(Label, Row<'a>)> {
    let mut threads: Vec<_> = data.threads.iter().collect();
    threads.sort_by_key(|thread| {
        let longest = thread.scopes.values().map(ThreadScope::total).max();
        (Reverse((thread.totals.get(metric::CPU_TIME), longest)), &thread.name)
    });
    let more = |indent, count: usize| {
        let label = Label::new(indent, format!("({} more)", format::integer(count as u64)));
        (count > 0).then_some((label, Row::Remark))
    };
    let mut rows = Vec::new();
    for &thread in threads.iter().take(MOST_THREADS) {
        let name = match (thread.tid, thread.count) {
            (Some(tid), _) => format!("{} (tid {tid})", thread.name),
            (None, count) => {
                format!("{} ({})", thread.name, format::counted(count, "thread", "threads"))
            }
        };
        rows.push((Label::new(0, name), Row::Thread(thread)));
        let mut scopes: Vec<_> = thread.scopes.iter().collect();
        // A `by` row would count its calls twice.
        scopes.retain(|(name, _)| data.scope(name).is_none_or(|scope| scope.part_of.is_none()));
        scopes.sort_by_key(|(_, scope)| Reverse(scope.total()));
        for (name, scope) in scopes.iter().take(MOST_SCOPES) {
            rows.push((Label::new(2, names.get(name)), Row::Scope(name, scope)));
        }
        rows.extend(more(2, scopes.len().saturating_sub(MOST_SCOPES)));
    }
    rows.extend(more(0, threads.len().saturating_sub(MOST_THREADS)));
    rows
}

fn is_scaled(data: &Data, name: &str) -> bool {
    data.event(name).is_some_and(|event| event.status == Status::Scaled)
}

fn total(data: &Data, thread: &ThreadRecord, name: &str) -> Option<String> {
    let text = match *thread.totals.get(name)? {
        ns if metric::is_duration(name) => format::duration(ns as f64),
        bytes if name == metric::ALLOC_BYTES => format::bytes(bytes as f64),
        count @ ..100 => format::integer(count),
        count => format::quantity(count as f64),
    };
    Some(marked(is_scaled(data, name), text))
}

fn ratio(data: &Data, thread: &ThreadRecord, ratio: &Ratio) -> Option<String> {
    let value = ratio.evaluate(|name| Some(*thread.totals.get(name)? as f64))?;
    let text = format::ratio(value, ratio.unit);
    Some(marked(ratio.operands().any(|name| is_scaled(data, name)), text))
}
