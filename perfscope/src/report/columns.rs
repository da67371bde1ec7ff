//! The rows and columns that the flat table and the tree share.

use super::figure::{self, Figure, Figures};
use super::format::{self, ABSENT};
use super::table::{Column, Label};
use crate::profile::{Data, Ratio, ScopeRecord, metric};

pub const OPEN: char = '*';
pub const CUT_SHORT: char = '^';
pub const TOO_SHORT: char = '!';

pub const OUTSIDE: &str = "(CPU outside scopes)";

#[derive(Clone, Default)]
pub struct Row<'a> {
    pub label: Label,
    pub calls: Option<u64>,
    /// `None` for a remark, such as "3 more", whose other cells stay empty.
    pub figures: Option<Figures<'a>>,
    pub scope: Option<&'a ScopeRecord>,
    pub total: String,
    /// The share of all time.
    pub own: String,
}

pub fn total_time(figures: &Figures) -> String {
    figures.get(metric::TIME).map_or(ABSENT.into(), |time| time.per(1, format::duration))
}

pub fn marks(scope: &ScopeRecord) -> String {
    let marks =
        [(scope.open > 0, OPEN), (scope.cut_short > 0, CUT_SHORT), (scope.too_short, TOO_SHORT)];
    marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect()
}

/// What the `self` column divides up: the scopes' self time, and the CPU time outside them.
pub struct Whole {
    outside_ns: Option<f64>,
    pub ns: f64,
}

impl Whole {
    pub fn of(data: &Data) -> Self {
        let own = |scope: &ScopeRecord, name| Some(scope.metrics.get(name)?.own as f64);
        let time: f64 = data.whole_scopes().filter_map(|scope| own(scope, metric::TIME)).sum();
        let cpu_of = |scope| own(scope, metric::CPU_TIME).or_else(|| own(scope, metric::TIME));
        let inside: f64 = data.whole_scopes().filter_map(cpu_of).sum();
        let all_have_cpu = data.whole_scopes().all(|scope| own(scope, metric::CPU_TIME).is_some());
        // Time stands in for a scope's missing CPU time, unless that shows that it slept.
        let outside_ns = data.run.cpu_ns().map(|ns| ns as f64 - inside);
        let outside_ns = outside_ns.filter(|&ns| all_have_cpu || ns >= 0.0);
        let outside_ns = outside_ns.map(|ns| (ns - data.overhead.total_ns as f64).max(0.0));
        Self { outside_ns, ns: time + outside_ns.unwrap_or(0.0) }
    }

    pub fn share(&self, ns: f64) -> String {
        // The upper end of a range can pass the estimate of the whole.
        format::percent(ns.min(self.ns) / self.ns)
    }

    pub fn outside_row<'a>(&self) -> Row<'a> {
        Row {
            label: Label::new(0, OUTSIDE),
            total: self.outside_ns.map_or(ABSENT.into(), format::duration),
            own: self.outside_ns.map_or(ABSENT.into(), |ns| self.share(ns)),
            ..Row::default()
        }
    }
}

pub fn labels(rows: &[Row]) -> Vec<Label> {
    rows.iter().map(|row| row.label.clone()).collect()
}

pub fn column<'a>(
    header: &str,
    rows: &[Row<'a>],
    cell: impl Fn(&Row<'a>, &Figures) -> Option<String>,
) -> Column {
    let cell = |row: &Row<'a>| Some(cell(row, row.figures.as_ref()?).unwrap_or(ABSENT.into()));
    Column::new(header, rows.iter().map(|row| cell(row).unwrap_or_default()))
}

pub fn with_figures(columns: impl IntoIterator<Item = Column>) -> Vec<Column> {
    columns.into_iter().filter(Column::has_figures).collect()
}

/// Calls, total, self and mean.
pub fn times(rows: &[Row]) -> Vec<Column> {
    let calls = rows.iter().map(|row| row.calls.map(format::integer).unwrap_or_default());
    vec![
        Column::new("calls", calls),
        Column::new("total", rows.iter().map(|row| row.total.clone())),
        Column::new("self", rows.iter().map(|row| row.own.clone())),
        column("mean", rows, |row, figures| {
            Some(figures.get(metric::TIME)?.briefly_per(row.calls?, format::duration))
        }),
    ]
}

/// What a figure is divided by.
#[derive(Clone, Copy)]
pub enum Unit {
    Call,
    Item,
}

pub fn header(name: &str) -> &str {
    match name {
        metric::INSTRUCTIONS => "instr",
        metric::CPU_TIME => "CPU",
        _ => name,
    }
}

pub fn per(unit: Unit, name: &str, rows: &[Row]) -> Column {
    let (unit, count): (_, fn(&Row) -> Option<u64>) = match unit {
        Unit::Call => ("call", |row| row.calls),
        Unit::Item => ("item", |row| Some(row.scope?.items)),
    };
    column(&format!("{}/{unit}", header(name)), rows, |row, figures| {
        Some(Figure::per(*figures.get(name)?, count(row)?, figure::format_of(name)))
    })
}

pub fn allocations(unit: Unit, rows: &[Row]) -> Vec<Column> {
    with_figures([metric::ALLOCS, metric::ALLOC_BYTES].map(|name| per(unit, name, rows)))
}

/// The events that have a column of the common kind: instructions, cycles, then as they were chosen.
pub fn event_names(data: &Data) -> Vec<&str> {
    const SHOWN_APART: [&str; 5] =
        [metric::TIME, metric::CPU_TIME, metric::LATENCY, metric::ALLOCS, metric::ALLOC_BYTES];
    let chosen = data.events.iter().map(|event| &*event.name);
    let measured = data.scopes.iter().flat_map(|scope| scope.metrics.keys().map(String::as_str));
    let mut names = vec![metric::INSTRUCTIONS, metric::CYCLES];
    for name in chosen.chain(measured) {
        if !SHOWN_APART.contains(&name) && !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

/// Time off the CPU first, as it decides what the rest means. Each ratio follows its last operand.
pub fn counters(data: &Data, rows: &[Row]) -> Vec<Vec<Column>> {
    let off_cpu = column("off-CPU", rows, |_, figures| figure::off_cpu(figures));
    let mut groups = vec![with_figures([per(Unit::Call, metric::CPU_TIME, rows), off_cpu])];
    let names = event_names(data);
    let place = |ratio: &Ratio| {
        let places =
            ratio.operands().filter_map(|operand| names.iter().position(|&n| n == operand));
        places.max().unwrap_or(names.len() - 1)
    };
    let mut group = Vec::new();
    for (index, &name) in names.iter().enumerate() {
        group.push(per(Unit::Call, name, rows));
        let ratios = data.ratios.iter().filter(|ratio| place(ratio) == index);
        group.extend(ratios.map(|r| column(&r.name, rows, |_, figures| figure::ratio(r, figures))));
        // Instructions stay with cycles and IPC.
        if name != metric::INSTRUCTIONS {
            groups.push(with_figures(std::mem::take(&mut group)));
        }
    }
    groups
}
