//! One self-contained page. The data goes in as JSON, and the script shows it only ever as text.
//!
//! Table cells and sentences are written here, by the code that writes the text reports. The script
//! formats only the numbers on its charts.

mod changes;
mod distribution;
mod overview;
mod sampling;
mod scopes;

use std::io::{self, Write};

use perfscope::__private::profile::{Data, Ratio};
use perfscope::__private::report::whole::Whole;
use serde::Serialize;

use self::changes::ComparisonView;
use self::overview::Overview;
use self::sampling::SamplingView;
use self::scopes::ScopesView;
use super::stacks::{self, Frame, SAMPLES, Stacks};
use super::summary;
use crate::comparison::Comparison;
use crate::exit::{Error, Outcome};
use crate::lines::{self, Breakdowns};
use crate::metrics::metrics_of;
use crate::saved::Runs;
use crate::timeline::Timeline;

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("style.css");
const SCRIPTS: [&str; 11] = [
    include_str!("text.js"),
    include_str!("numbers.js"),
    include_str!("table.js"),
    include_str!("scopes.js"),
    include_str!("distribution.js"),
    include_str!("inside.js"),
    include_str!("flame.js"),
    include_str!("series.js"),
    include_str!("slowest.js"),
    include_str!("comparison.js"),
    include_str!("page.js"),
];

const MOST_STEPS: usize = 240;
const MOST_SERIES: usize = 40;

#[derive(Serialize)]
struct Page<'a> {
    sides: Vec<SideView<'a>>,
    comparison: Option<ComparisonView<'a>>,
}

#[derive(Serialize)]
struct SideView<'a> {
    /// Without its scopes, tree, threads and address samples.
    profile: Data,
    runs: usize,
    overview: Overview,
    /// What a call's length is given in.
    main_metric: &'static str,
    metrics: Vec<&'a str>,
    ratios: &'a [Ratio],
    #[serde(flatten)]
    scopes: ScopesView<'a>,
    flame: FlameView<'a>,
    sampling: Option<SamplingView<'a>>,
    timeline: Option<Timeline>,
}

#[derive(Serialize)]
struct FlameView<'a> {
    metrics: Vec<&'a str>,
    first_metric: &'a str,
    frames: Vec<FrameView<'a>>,
}

/// Its name, its parent, its self cost in each metric, and for a sampled function its short name.
type FrameView<'a> = (&'a str, Option<usize>, Vec<Option<u64>>, Option<String>);

pub fn write(sides: &[&Runs], comparison: Option<&Comparison>, out: &mut dyn Write) -> Outcome {
    let mut profiles: Vec<Data> = sides.iter().map(|runs| runs.median()).collect();
    for (side, profile) in profiles.iter_mut().enumerate() {
        comparison.iter().for_each(|comparison| comparison.align(side, profile));
    }
    let side = |at: usize| {
        side_view(sides[at], &profiles[at], comparison.map(|comparison| (comparison, at)))
    };
    let page = Page {
        sides: (0..sides.len()).map(side).collect::<Result<_, _>>()?,
        comparison: comparison.map(ComparisonView::of),
    };
    // `<` stands only within JSON's strings, where this escape means the same and ends no element.
    let data = serde_json::to_string(&page).map_err(io::Error::from)?.replace('<', "\\u003c");
    // The data goes in last, so that nothing in it is taken for a placeholder.
    let page = PAGE.replace("/*STYLE*/", STYLE).replace("/*SCRIPT*/", &SCRIPTS.concat());
    Ok(out.write_all(page.replacen("/*DATA*/", &data, 1).as_bytes())?)
}

/// `compared` is the comparison, and which of its sides this is.
fn side_view<'a>(
    runs: &'a Runs,
    profile: &'a Data,
    compared: Option<(&Comparison, usize)>,
) -> Result<SideView<'a>, Error> {
    let breakdowns = Breakdowns::of(profile);
    let timeline =
        summary::run_with_series(runs).map(|run| Timeline::of(run, MOST_STEPS, MOST_SERIES));
    Ok(SideView {
        profile: Data {
            scopes: Vec::new(),
            tree: Vec::new(),
            threads: Vec::new(),
            address_samples: None,
            ..profile.clone()
        },
        runs: runs.len(),
        overview: Overview::of(runs, profile, compared.is_some()),
        main_metric: profile.main_metric(),
        metrics: metrics_of(profile),
        ratios: &profile.ratios,
        scopes: ScopesView::of(runs, profile, &breakdowns, compared),
        flame: flame_view(profile),
        sampling: SamplingView::of(profile, &breakdowns),
        timeline: timeline.transpose()?.flatten(),
    })
}

fn flame_view<'a>(profile: &'a Data) -> FlameView<'a> {
    let frames = Stacks::with_parts_side_by_side(profile).with_functions_as_frames().frames;
    let metrics = stacks::metrics(profile);
    let functions = frames.iter().filter(|frame| frame.is_function).map(|frame| frame.name);
    let mut short_names = lines::shortened(functions).into_iter();
    let frame_view = |frame: &Frame<'a>| {
        let costs = metrics.iter().map(|name| frame.own.get(name).copied()).collect();
        (frame.name, frame.parent, costs, frame.is_function.then(|| short_names.next()).flatten())
    };
    let first_metric = match stacks::chosen_metric(None, profile) {
        Ok(SAMPLES) => SAMPLES,
        _ => Whole::of(profile).metric,
    };
    FlameView { frames: frames.iter().map(frame_view).collect(), first_metric, metrics }
}
