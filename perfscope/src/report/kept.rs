//! The table of the scopes that kept most memory.

use std::cmp::Reverse;

use super::format::bytes;
use super::key::Term;
use super::names::ShortNames;
use super::table::{Column, Label, TextTable};
use crate::profile::{Data, Metric, ScopeRecord, metric};

/// Buffers and caches of less than this are in most programs, and tell nothing.
const NOTABLE_BYTES: u64 = 1 << 20;

/// The scopes that themselves kept much, the most first. A scope's labels stand in its place, so
/// that the first is the very label that leaks.
pub fn keepers(data: &Data) -> Vec<(&ScopeRecord, &Metric)> {
    let mut rows: Vec<_> = data
        .scopes
        .iter()
        .filter_map(|scope| Some((scope, scope.metrics.get(metric::KEPT_BYTES)?)))
        .collect();
    rows.retain(|(_, kept)| kept.own >= NOTABLE_BYTES);
    let with_parts: Vec<&str> =
        rows.iter().filter_map(|(scope, _)| scope.part_of.as_deref()).collect();
    rows.retain(|(scope, _)| !with_parts.contains(&&*scope.name));
    rows.sort_by_key(|(_, kept)| Reverse(kept.own));
    rows
}

pub fn table(data: &Data, names: &ShortNames) -> TextTable {
    let rows = keepers(data);
    let column = |header, cell: fn(&ScopeRecord, &Metric) -> f64| {
        Column::new(header, rows.iter().map(|(scope, kept)| bytes(cell(scope, kept))))
    };
    TextTable {
        heading: "memory kept".into(),
        labels: rows.iter().map(|(scope, _)| Label::new(0, names.with_label(scope))).collect(),
        leading: vec![
            column("self", |_, kept| kept.own as f64),
            column("self/call", |scope, kept| kept.own as f64 / scope.calls as f64),
            column("with nested scopes", |_, kept| kept.total as f64),
        ],
        groups: Vec::new(),
        terms: vec![Term::MemoryKept],
    }
}
