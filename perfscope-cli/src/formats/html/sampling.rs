//! The page's data on address samples.

use perfscope::__private::profile::Data;
use serde::Serialize;

use crate::lines::{self, Breakdown, Breakdowns, Line};

/// Of one scope. The rest are in the JSON and in pprof.
const MOST_ROWS: usize = 200;

#[derive(Serialize)]
pub struct SamplingView<'a> {
    subject: &'a str,
    outside: Option<BreakdownView<'a>>,
}

#[derive(Serialize)]
pub struct BreakdownView<'a> {
    samples: u64,
    functions: Vec<FunctionView>,
    lines: Vec<Line<'a>>,
}

#[derive(Serialize)]
struct FunctionView {
    name: String,
    short: String,
    samples: u64,
    interval: String,
}

impl<'a> SamplingView<'a> {
    pub fn of(profile: &'a Data, breakdowns: &Breakdowns<'a>) -> Option<Self> {
        let outside = Some(&breakdowns.outside).filter(|outside| outside.samples > 0);
        Some(Self {
            subject: lines::subject(lines::samples_of(profile)?),
            outside: outside.map(BreakdownView::of),
        })
    }
}

impl<'a> BreakdownView<'a> {
    pub fn of(breakdown: &Breakdown<'a>) -> Self {
        let functions = breakdown.functions.iter().take(MOST_ROWS);
        let names = lines::shortened(functions.clone().map(|function| &*function.name));
        let functions = functions.zip(names).map(|(function, short)| FunctionView {
            name: function.name.clone(),
            short,
            samples: function.samples,
            interval: breakdown.confidence_interval(function.samples),
        });
        let lines = breakdown.lines.iter().take(MOST_ROWS).cloned().collect();
        Self { samples: breakdown.samples, functions: functions.collect(), lines }
    }
}
