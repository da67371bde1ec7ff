//! Long form: a row for each scope and metric, and again for each run, interval, thread and CPU.

use std::io::{self, Write};

use perfscope::__private::profile::{ScopeRecord, ThreadRecord};
use perfscope::__private::report::text::printable;
use serde::Serialize;

use crate::exit::Outcome;
use crate::per_cpu::CpuInterval;
use crate::saved::{Run, Runs, series};

/// What is not known is empty.
#[derive(Clone, Default, Serialize)]
struct Row {
    kind: &'static str,
    run: String,
    start_ns: Option<i64>,
    end_ns: Option<i64>,
    scope: String,
    part_of: String,
    thread: String,
    tid: Option<u64>,
    cpu: String,
    metric: String,
    calls: Option<u64>,
    items: Option<u64>,
    total: String,
    #[serde(rename = "self")]
    own: Option<u64>,
    low: Option<u64>,
    high: Option<u64>,
    uncertain: Option<bool>,
    samples: Option<u64>,
    min: Option<u64>,
    p50: Option<u64>,
    p99: Option<u64>,
    max: Option<u64>,
    coverage: Option<f64>,
    self_low: Option<u64>,
    self_high: Option<u64>,
    self_uncertain: Option<bool>,
    simulated: bool,
}

/// A spreadsheet runs a cell that starts like a formula, and a terminal obeys escapes.
fn cell(text: &str) -> String {
    let text = text.split('\n').map(printable).collect::<Vec<_>>().join("\n");
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}

struct Sheet<'a>(csv::Writer<&'a mut dyn Write>);

pub fn write(runs: &Runs, out: &mut dyn Write) -> Outcome {
    let mut sheet = Sheet(csv::Writer::from_writer(out));
    let median = runs.median();
    let run = if runs.len() == 1 { cell(&median.run.id) } else { String::new() };
    let base = Row { simulated: runs.is_simulated(), ..Row::default() };
    sheet.scopes(&Row { kind: "total", run, ..base.clone() }, &median.scopes)?;
    for run in &runs.0 {
        let base = Row { run: cell(&run.profile.run.id), ..base.clone() };
        if runs.len() > 1 {
            sheet.scopes(&Row { kind: "run", ..base.clone() }, &run.profile.scopes)?;
        }
        sheet.series(&base, run)?;
    }
    Ok(sheet.0.flush()?)
}

impl Sheet<'_> {
    fn add(&mut self, row: Row) -> Outcome {
        self.0.serialize(row).map_err(|error| match error.into_kind() {
            // As it was, so that a closed pipe is known for one.
            csv::ErrorKind::Io(error) => error.into(),
            other => io::Error::other(format!("{other:?}")).into(),
        })
    }

    fn scopes(&mut self, base: &Row, scopes: &[ScopeRecord]) -> Outcome {
        for scope in scopes {
            for (name, metric) in &scope.metrics {
                self.add(Row {
                    scope: cell(&scope.name),
                    part_of: scope.part_of.as_deref().map(cell).unwrap_or_default(),
                    metric: cell(name),
                    calls: Some(scope.calls),
                    items: Some(scope.items),
                    total: metric.total.to_string(),
                    own: Some(metric.own),
                    low: Some(metric.low),
                    high: Some(metric.high),
                    uncertain: Some(metric.uncertain),
                    self_low: Some(metric.self_low),
                    self_high: Some(metric.self_high),
                    self_uncertain: Some(metric.is_self_uncertain()),
                    samples: Some(metric.samples),
                    min: metric.min,
                    p50: metric.p50,
                    p99: metric.p99,
                    max: metric.max,
                    ..base.clone()
                })?;
            }
        }
        Ok(())
    }

    fn threads(&mut self, base: &Row, threads: &[ThreadRecord]) -> Outcome {
        for thread in threads {
            for (name, total) in &thread.totals {
                let (metric, total) = (cell(name), total.to_string());
                self.add(Row {
                    thread: cell(&thread.name),
                    tid: thread.tid,
                    metric,
                    total,
                    ..base.clone()
                })?;
            }
        }
        Ok(())
    }

    fn series(&mut self, base: &Row, run: &Run) -> Outcome {
        let during = |kind, [start, end]: [f64; 2]| Row {
            kind,
            start_ns: Some(start as i64),
            end_ns: Some(end as i64),
            ..base.clone()
        };
        for path in &run.series {
            series::intervals(path, &run.profile.run, |span, interval| {
                self.scopes(&during("interval", span), &interval.scopes)?;
                self.threads(&during("thread", span), &interval.threads)
            })?;
        }
        for path in &run.cpus {
            series::for_each(path, |interval: CpuInterval| {
                let base = during("cpu", interval.span(&run.profile.run));
                interval.counts.iter().try_for_each(|count| {
                    self.add(Row {
                        cpu: cell(&count.place()),
                        metric: cell(&count.event),
                        total: count.count.map(|count| count.to_string()).unwrap_or_default(),
                        coverage: Some(count.coverage),
                        ..base.clone()
                    })
                })
            })?;
        }
        Ok(())
    }
}
