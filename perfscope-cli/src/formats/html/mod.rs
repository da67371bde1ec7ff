//! One self-contained page. The data goes in as JSON, and the script shows it only ever as text.

use std::collections::BTreeMap;
use std::io::{self, Write};

use perfscope::__private::profile::{Data, Histogram, Metric, Ratio, ScopeRecord, Status};
use perfscope::__private::report::names::{ShortNames, by_label};
use perfscope::__private::report::{Summary, Table, Whole, caveats};
use serde::Serialize;

use super::stacks::Stacks;
use super::{metrics_of, summary};
use crate::comparison::Comparison;
use crate::exit::{Error, Outcome};
use crate::saved::{Runs, Spread};
use crate::timeline::Timeline;

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("style.css");
const SCRIPTS: [&str; 7] = [
    include_str!("text.js"),
    include_str!("table.js"),
    include_str!("distribution.js"),
    include_str!("flame.js"),
    include_str!("series.js"),
    include_str!("comparison.js"),
    include_str!("page.js"),
];

const MOST_STEPS: usize = 240;
const MOST_SERIES: usize = 40;
const MOST_BINS: usize = 120;
/// A histogram reaches to twice this quantile.
const SHOWN_SHARE: f64 = 0.995;

#[derive(Serialize)]
struct Page<'a> {
    sides: Vec<SideView<'a>>,
    comparison: Option<ComparisonView<'a>>,
}

#[derive(Serialize)]
struct ComparisonView<'a> {
    #[serde(flatten)]
    comparison: &'a Comparison,
    setting: Vec<String>,
    rule_lines: Vec<String>,
    /// The label and the finding of each change, as the text report words them.
    wording: Vec<[String; 2]>,
}

#[derive(Serialize)]
struct SideView<'a> {
    /// Without its scopes, tree and threads.
    profile: Data,
    runs: usize,
    /// What self time is a share of.
    whole_ns: f64,
    header: Vec<String>,
    caveats: Vec<String>,
    metrics: Vec<&'a str>,
    scaled: Vec<&'a str>,
    ratios: &'a [Ratio],
    scopes: Vec<ScopeView<'a>>,
    frames: Vec<FrameView<'a>>,
    timeline: Option<Timeline>,
}

/// Its scope, its parent, and its own cost in each of the side's metrics.
type FrameView<'a> = (&'a str, Option<usize>, Vec<Option<u64>>);

#[derive(Serialize)]
struct ScopeView<'a> {
    /// Without its histograms.
    #[serde(flatten)]
    record: ScopeRecord,
    short: String,
    distributions: BTreeMap<&'a str, Distribution>,
    spread: Option<BTreeMap<&'a str, Spread>>,
}

pub fn write(sides: &[&Runs], comparison: Option<&Comparison>, out: &mut dyn Write) -> Outcome {
    let medians: Vec<Data> = sides.iter().map(|runs| runs.median()).collect();
    let sides = sides.iter().zip(&medians).map(|(runs, median)| side_view(runs, median));
    let comparison = comparison.map(|comparison| ComparisonView {
        comparison,
        setting: comparison.setting(),
        rule_lines: comparison.rule_lines(),
        wording: comparison.wording(),
    });
    let page = Page { sides: sides.collect::<Result<_, _>>()?, comparison };
    // `<` stands only within JSON's strings, where this escape means the same and ends no element.
    let data = serde_json::to_string(&page).map_err(io::Error::from)?.replace('<', "\\u003c");
    // The data goes in last, so that nothing in it is taken for a placeholder.
    let page = PAGE.replace("/*STYLE*/", STYLE).replace("/*SCRIPT*/", &SCRIPTS.concat());
    Ok(out.write_all(page.replacen("/*DATA*/", &data, 1).as_bytes())?)
}

fn side_view<'a>(runs: &'a Runs, median: &'a Data) -> Result<SideView<'a>, Error> {
    let names = ShortNames::new(median.whole_scopes().map(|scope| &*scope.name));
    let label = |scope: &'a ScopeRecord| Some(by_label(&scope.name, scope.part_of.as_ref()?));
    let labels = ShortNames::new(median.scopes.iter().filter_map(label));
    let mut spreads = if runs.len() > 1 { runs.spreads() } else { BTreeMap::new() };
    let scope_view = |scope: &'a ScopeRecord| {
        let mut record = scope.clone();
        record.metrics.values_mut().for_each(|metric| metric.histogram = Histogram::default());
        ScopeView {
            record,
            short: label(scope)
                .map_or(names.get(&scope.name), |label| labels.get(label))
                .to_owned(),
            distributions: scope
                .metrics
                .iter()
                .map(|(name, metric)| (&**name, distribution(metric)))
                .collect(),
            spread: spreads.remove(&*scope.name),
        }
    };
    let scopes = median.scopes.iter().map(scope_view).collect();
    let metrics = metrics_of(median);
    let frames = Stacks::of(median).frames.into_iter().map(|frame| {
        (
            frame.name,
            frame.parent,
            metrics.iter().map(|name| frame.own.get(name).copied()).collect(),
        )
    });
    let mut header = Summary::new(median, Table::Flat).header;
    header.extend(summary::repeats(runs));
    let timeline =
        summary::run_with_series(runs).map(|run| Timeline::of(run, MOST_STEPS, MOST_SERIES));
    Ok(SideView {
        profile: Data {
            scopes: Vec::new(),
            tree: Vec::new(),
            threads: Vec::new(),
            ..median.clone()
        },
        runs: runs.len(),
        whole_ns: Whole::of(median).ns,
        header,
        caveats: caveats(median),
        scaled: median
            .events
            .iter()
            .filter(|e| e.status == Status::Scaled)
            .map(|e| &*e.name)
            .collect(),
        ratios: &median.ratios,
        scopes,
        frames: frames.collect(),
        metrics,
        timeline: timeline.transpose()?.flatten(),
    })
}

#[derive(Serialize)]
struct Distribution {
    /// `[from, to, calls]`.
    bins: Vec<[u64; 3]>,
    /// The calls above the last bin.
    beyond: u64,
}

/// Bins keep a value's leading bits, as buckets do, so that no bucket is split.
fn distribution(metric: &Metric) -> Distribution {
    let sum = |buckets: &[(u64, u64)]| {
        buckets.iter().fold(0, |sum, &(_, calls)| calls.saturating_add(sum))
    };
    let all = metric.histogram.buckets();
    // A few descheduled calls would take most of the axis.
    let [edge] = metric.histogram.quantiles([SHOWN_SHARE]);
    let (shown, beyond) = all.split_at(all.partition_point(|&(value, _)| Some(value / 2) <= edge));
    let with_bits = |bits: u32| {
        let mut bins: Vec<[u64; 3]> = Vec::new();
        for &(value, calls) in shown {
            let width = 1 << (u64::BITS - value.leading_zeros()).saturating_sub(bits);
            match (bins.last_mut(), value / width * width) {
                (Some(last), from) if last[0] == from => last[2] = last[2].saturating_add(calls),
                (_, from) => bins.push([from, from.saturating_add(width), calls]),
            }
        }
        bins
    };
    // Times pass through another unit on their way here, which leaves gaps among the finest buckets.
    let bins = (1..=6).rev().map(with_bits).find(|bins| bins.len() <= MOST_BINS);
    Distribution { bins: bins.unwrap_or_default(), beyond: sum(beyond) }
}
