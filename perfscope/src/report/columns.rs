//! The columns that the tables of scopes and of call paths share.

use super::figure::{self, Figures, format_of, short_name};
use super::format::{self, ABSENT};
use super::key::Term;
use super::rows::Row;
use super::table::{Column, Label};
use super::whole::Whole;
use crate::profile::{Data, Metric, Ratio, metric};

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

pub fn calls(rows: &[Row], format: fn(u64) -> String) -> Column {
    Column::new("calls", rows.iter().map(|row| row.calls.map(format).unwrap_or_default()))
}

/// The self cost, and its share.
pub fn own(whole: &Whole, rows: &[Row]) -> [Column; 2] {
    let cells = |at: usize| rows.iter().map(move |row| row.own[at].clone());
    [
        Column::new(&whole.header(), cells(0)).explained_by(Term::SelfCost),
        Column::new("share", cells(1)),
    ]
}

/// What a figure is divided by.
#[derive(Clone, Copy)]
pub enum Unit {
    Call,
    Item,
    /// Nothing.
    Total,
}

pub fn per(unit: Unit, name: &str, rows: &[Row]) -> Column {
    let (header, count): (_, fn(&Row) -> Option<u64>) = match unit {
        Unit::Call => (format!("{}/call", short_name(name)), |row| row.calls),
        Unit::Item => (format!("{}/item", short_name(name)), |row| Some(row.scope?.items)),
        Unit::Total => (format!("total {}", short_name(name)), |_| Some(1)),
    };
    column(&header, rows, |row, figures| Some(figures.get(name)?.per(count(row)?, format_of(name))))
}

/// `metric_of` names the metric for each row.
pub fn percentile<'n>(
    header: &str,
    rows: &[Row],
    metric_of: impl Fn(&Row) -> &'n str,
    pick: fn(&Metric) -> Option<u64>,
) -> Column {
    column(header, rows, |row, figures| {
        figure::percentile(row.scope?, figures, metric_of(row), pick)
    })
}

pub fn ratio(ratio: &Ratio, rows: &[Row]) -> Column {
    let column = column(&ratio.name, rows, |_, figures| figure::ratio(ratio, figures));
    if ratio.name == figure::IPC { column.explained_by(Term::Ipc) } else { column }
}

pub fn parallelism(data: &Data, rows: &[Row]) -> Column {
    let cell = |row: &Row, figures: &Figures| {
        // An async scope's time is only that of its polls, and a call path has no latency.
        let has_length = !row.is_async || figures.contains_key(metric::LATENCY);
        figure::parallelism(figures, data.run.threads).filter(|_| row.is_parallel && has_length)
    };
    column("parallelism", rows, cell).explained_by(Term::Parallelism)
}

pub fn allocations(unit: Unit, rows: &[Row]) -> Vec<Column> {
    with_figures(metric::ALLOCATED.map(|name| per(unit, name, rows)))
}

/// The events that have a column of the common kind: instructions, cycles, then as they were chosen.
pub fn event_names(data: &Data) -> Vec<&str> {
    let chosen = data.events.iter().map(|event| &*event.name);
    let measured = data.scopes.iter().flat_map(|scope| scope.metrics.keys().map(String::as_str));
    let mut names = vec![metric::INSTRUCTIONS, metric::CYCLES];
    for name in chosen.chain(measured) {
        if !metric::is_duration(name) && !metric::is_from_allocator(name) && !names.contains(&name)
        {
            names.push(name);
        }
    }
    names
}

/// Calls, and the self cost, total and mean.
pub fn leading(data: &Data, whole: &Whole, rows: &[Row]) -> Vec<Column> {
    let of_main = [Unit::Total, Unit::Call].map(|unit| per(unit, data.main_metric(), rows));
    [calls(rows, format::integer)].into_iter().chain(own(whole, rows)).chain(of_main).collect()
}

/// Time off the CPU first, as it decides what the rest means. Each ratio follows its last operand.
pub fn counters(data: &Data, rows: &[Row]) -> Vec<Vec<Column>> {
    let off_cpu = column("off-CPU", rows, |row, figures| {
        figure::off_cpu(figures).filter(|_| !row.is_parallel)
    });
    let waits = |row: &Row| row.figures.as_ref().is_some_and(figure::is_notably_off_cpu);
    let blocked =
        column("blocked", rows, |_, figures| figure::blocked(figures)).explained_by(Term::Blocked);
    let cpu = [
        per(Unit::Call, metric::CPU_TIME, rows),
        parallelism(data, rows),
        off_cpu.explained_by(Term::OffCpu),
    ];
    let mut groups =
        vec![with_figures(cpu.into_iter().chain(rows.iter().any(waits).then_some(blocked)))];
    let names = event_names(data);
    let place = |ratio: &Ratio| {
        let places =
            ratio.operands().filter_map(|operand| names.iter().position(|&n| n == operand));
        places.max().unwrap_or(names.len() - 1)
    };
    let mut group = Vec::new();
    for (index, &name) in names.iter().enumerate() {
        group.extend((name != data.main_metric()).then(|| per(Unit::Call, name, rows)));
        group.extend(data.ratios.iter().filter(|it| place(it) == index).map(|it| ratio(it, rows)));
        // Instructions stay with cycles and IPC.
        if name != metric::INSTRUCTIONS {
            groups.push(with_figures(std::mem::take(&mut group)));
        }
    }
    groups
}
