//! The page's data on scopes: the cells of their table, and each one's details.

use std::collections::{BTreeMap, HashMap};

use perfscope::__private::profile::{Data, Futures, Metric, ScopeRecord, SlowCall, metric};
use perfscope::__private::report::figure::{
    self, Figures, calls_with, format_of, marked, short_name,
};
use perfscope::__private::report::format::{self, ABSENT, integer};
use perfscope::__private::report::key::{self, Term};
use perfscope::__private::report::names::ShortNames;
use perfscope::__private::report::rows::{figures, marks};
use perfscope::__private::report::whole::Whole;
use serde::Serialize;

use super::distribution::{Distribution, distribution};
use super::sampling::BreakdownView;
use crate::comparison::Comparison;
use crate::lines::Breakdowns;
use crate::metrics::{in_reading_order, metrics_of};
use crate::saved::{Runs, Spread};

#[derive(Serialize)]
pub struct ScopesView<'a> {
    scopes: Vec<ScopeView<'a>>,
    /// For costs per `call`, per `item`, and in `total`.
    columns: BTreeMap<&'static str, Vec<ColumnView>>,
    key: String,
}

#[derive(Serialize)]
struct ColumnView {
    /// The same whatever the costs are divided by, so that the order of the rows can stay.
    id: String,
    title: String,
    /// For each scope: its text, and what it sorts by.
    cells: Vec<(String, Option<f64>)>,
}

#[derive(Serialize)]
struct ScopeView<'a> {
    name: &'a str,
    /// For a row by label or type, that alone.
    short: String,
    /// For such a row, with its scope's name.
    standalone: String,
    marks: Vec<&'static str>,
    part_of: Option<&'a str>,
    futures: Option<Futures>,
    slowest: &'a [SlowCall],
    metrics: BTreeMap<&'a str, MetricView>,
    inside: Option<BreakdownView<'a>>,
}

#[derive(Serialize)]
struct MetricView {
    /// Each is a name and a figure.
    facts: Vec<(String, String)>,
    percentiles: [Option<u64>; 2],
    #[serde(flatten)]
    distribution: Distribution,
    is_estimate: bool,
    /// The confidence interval of the scope's self cost or total, if that is too wide to draw.
    doubt: Option<String>,
}

type Cell = Option<(String, f64)>;

impl<'a> ScopesView<'a> {
    /// `compared` is the comparison, and which of its sides this is.
    pub fn of(
        runs: &'a Runs,
        profile: &'a Data,
        breakdowns: &Breakdowns<'a>,
        compared: Option<(&Comparison, usize)>,
    ) -> Self {
        let (names, spreads) = (
            ShortNames::of(profile),
            if runs.len() > 1 { runs.spreads() } else { BTreeMap::new() },
        );
        let rows: Vec<_> =
            profile.scopes.iter().map(|scope| (scope, figures(profile, scope))).collect();
        let view = |(scope, figures): &(&'a ScopeRecord, Figures<'a>)| {
            let spread = |name: &str| spreads.get(&*scope.name)?.get(name).copied();
            let metrics = scope.metrics.iter().map(|(name, metric)| {
                (&**name, metric_view(scope, figures, name, metric, spread(name)))
            });
            ScopeView {
                name: &scope.name,
                short: names.of_row(scope).unwrap_or(names.get(&scope.name)).to_owned(),
                standalone: names.with_label(scope),
                marks: marks(scope).into_iter().map(|(word, _)| word).collect(),
                part_of: scope.part_of.as_deref(),
                futures: scope.futures,
                slowest: &scope.slowest,
                metrics: metrics.collect(),
                inside: breakdowns.get(Some(&scope.name)).map(BreakdownView::of),
            }
        };
        let ratios = compared.iter().flat_map(|&(comparison, side)| {
            comparison.changes.iter().filter_map(move |it| {
                Some(((it.scope.as_deref()?, &*it.metric), [it.before, it.after][side]))
            })
        });
        let table = Table { profile, rows: &rows, compared: ratios.collect() };
        let has_items = profile.scopes.iter().any(|scope| scope.items > 0);
        let units = ["call", "total"].into_iter().chain(has_items.then_some("item"));
        Self {
            scopes: rows.iter().map(view).collect(),
            columns: units.map(|unit| (unit, table.columns(unit))).collect(),
            key: key::sentences(terms(profile)),
        }
    }
}

fn terms(profile: &Data) -> Vec<Term> {
    let any = |is: &dyn Fn(&ScopeRecord) -> bool| profile.scopes.iter().any(is);
    let used = [
        (Term::SelfCost, true),
        (Term::Percentile, true),
        (Term::Parts, any(&|scope| scope.part_of.is_some())),
        (Term::Ipc, profile.ratios.iter().any(|ratio| ratio.name == figure::IPC)),
        (Term::MemoryKept, any(&|scope| scope.total(metric::KEPT_BYTES) > Some(0))),
        (Term::Parallelism, any(&|scope| scope.parallel)),
        (
            Term::Estimate,
            any(&|scope| {
                scope.metrics.values().any(|it| it.low != it.high || it.samples < scope.calls)
            }),
        ),
    ];
    let of_marks = profile.scopes.iter().flat_map(marks).map(|(_, term)| term);
    used.into_iter().filter_map(|(term, is_used)| is_used.then_some(term)).chain(of_marks).collect()
}

fn metric_view(
    scope: &ScopeRecord,
    figures: &Figures,
    name: &str,
    metric: &Metric,
    spread: Option<Spread>,
) -> MetricView {
    let (format, calls) = (format_of(name), calls_with(scope, name));
    let percentile = |pick| figure::percentile(scope, figures, name, pick);
    let measured = if metric.samples >= calls {
        "all".to_owned()
    } else {
        format!("{} of {}", integer(metric.samples), integer(calls))
    };
    let spread = spread.filter(|_| !metric.uncertain);
    let facts = [
        ("mean", Some(figures[name].per(calls, format))),
        ("minimum", percentile(|metric| metric.min)),
        ("median (p50)", percentile(|metric| metric.p50)),
        ("p99", percentile(|metric| metric.p99)),
        ("maximum", percentile(|metric| metric.max)),
        ("calls measured", (metric.samples > 0).then_some(measured)),
        (
            "range of the runs' means",
            spread.map(|spread| format::range(&format(spread.min), &format(spread.max))),
        ),
    ];
    let between = |low: u64, high: u64| figure::interval(low as f64, high as f64, format);
    MetricView {
        facts: facts
            .into_iter()
            .filter_map(|(name, figure)| Some((name.to_owned(), figure?)))
            .collect(),
        percentiles: [metric.p50, metric.p99],
        distribution: distribution(metric),
        is_estimate: metric.low != metric.high || metric.self_low != metric.self_high,
        doubt: match metric {
            _ if metric.uncertain => {
                Some(format!("its total is {}", between(metric.low, metric.high)))
            }
            _ if metric.is_self_uncertain() => {
                Some(format!("its self cost is {}", between(metric.self_low, metric.self_high)))
            }
            _ => None,
        },
    }
}

struct Table<'a> {
    profile: &'a Data,
    rows: &'a [(&'a ScopeRecord, Figures<'a>)],
    /// By scope and metric, the figure that a comparison has for this side.
    compared: HashMap<(&'a str, &'a str), f64>,
}

impl Table<'_> {
    /// `None` if it would tell nothing.
    fn column(
        &self,
        id: &str,
        title: String,
        cell: impl Fn(&ScopeRecord, &Figures) -> Cell,
    ) -> Option<ColumnView> {
        let cells = self.rows.iter().map(|(scope, figures)| cell(scope, figures));
        let cells: Vec<_> = cells
            .map(|cell| cell.map_or((ABSENT.to_owned(), None), |(text, value)| (text, Some(value))))
            .collect();
        let is_needed = ["calls", "self", "share"].contains(&id);
        (is_needed || cells.iter().any(|cell| cell.1 > Some(0.0))).then(|| ColumnView {
            id: id.to_owned(),
            title,
            cells,
        })
    }

    fn columns(&self, unit: &str) -> Vec<ColumnView> {
        let whole = Whole::of(self.profile);
        let count = |value: u64| Some((integer(value), value as f64));
        let own = |at: usize, scope: &ScopeRecord| {
            let cost = scope.metrics.get(whole.metric)?;
            Some((whole.cells(Some(cost))[at].clone(), whole.share(cost.own as f64)))
        };
        let mut columns = vec![
            self.column("calls", "calls".into(), |scope, _| count(scope.calls)),
            self.column("items", "items".into(), |scope, _| {
                count(scope.items).filter(|_| unit == "item" && scope.items > 0)
            }),
            self.column("self", whole.header(), |scope, _| own(0, scope)),
            self.column("share", "share".into(), |scope, _| own(1, scope)),
        ];
        let ratios = self.profile.ratios.iter().map(|ratio| &*ratio.name);
        let mut names = in_reading_order(metrics_of(self.profile).into_iter().chain(ratios));
        // Latency leads, as in the summary. Counters stand before the details of time, as they are
        // what a reader came for.
        names.sort_by_key(|&name| {
            let is_detail = [metric::CPU_TIME, metric::BLOCKED].contains(&name);
            (name != metric::LATENCY, is_detail || metric::is_from_allocator(name))
        });
        for name in names {
            columns.push(self.ratio(name).or_else(|| self.cost(name, unit)));
            if unit == "call" && [self.profile.main_metric(), metric::LATENCY].contains(&name) {
                columns.push(self.column(
                    &format!("{name} p99"),
                    format!("{} p99", short_name(name)),
                    |scope, figures| {
                        Some((
                            figure::percentile(scope, figures, name, |metric| metric.p99)?,
                            scope.metrics[name].p99? as f64,
                        ))
                    },
                ));
            }
            if name == metric::TIME {
                columns.push(self.column("parallelism", "parallelism".into(), |scope, figures| {
                    let text = figure::parallelism(figures, self.profile.run.threads)
                        .filter(|_| scope.parallel)?;
                    Some((
                        text,
                        scope.total(metric::CPU_TIME)? as f64 / scope.length()?.total as f64,
                    ))
                }));
            }
        }
        columns.into_iter().flatten().collect()
    }

    fn cost(&self, name: &str, unit: &str) -> Option<ColumnView> {
        let title = if unit == "total" {
            format!("total {}", short_name(name))
        } else {
            format!("{}/{unit}", short_name(name))
        };
        self.column(name, title, |scope, figures| {
            let count = match unit {
                "call" => calls_with(scope, name),
                "item" => scope.items,
                _ => 1,
            };
            let figure = figures.get(name).filter(|_| count > 0)?;
            Some((figure.per(count, format_of(name)), figure.total / count as f64))
        })
    }

    fn ratio(&self, name: &str) -> Option<ColumnView> {
        let ratio = self.profile.ratios.iter().find(|ratio| ratio.name == name)?;
        self.column(name, name.to_owned(), |scope, figures| {
            match self.compared.get(&(&*scope.name, name)) {
                Some(&value) => {
                    let is_estimate = ratio
                        .operands()
                        .any(|name| figures.get(name).is_some_and(|it| it.is_estimate));
                    Some((marked(is_estimate, format::ratio(value, ratio.unit)), value))
                }
                None => figure::ratio(ratio, figures).zip(ratio.of(scope)),
            }
        })
    }
}
