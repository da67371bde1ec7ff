//! The summary's table of the hottest functions, and what to do where names or lines are missing.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use perfscope::__private::profile::{AddressSamples, Data, Symbols, metric};
use perfscope::__private::report::figure::format_of;
use perfscope::__private::report::format::{counted, integer, percent};
use perfscope::__private::report::names::ShortNames;
use perfscope::__private::report::table::Label;

use super::{Breakdown, Breakdowns, OUTSIDE, samples_of, shortened, subject};
use crate::document::{Block, Document, table};

const MOST_SCOPES: usize = 4;
const MOST_FUNCTIONS: usize = 5;
/// A scope with less than this share of all samples is not listed, nor a function with less than
/// this share of its scope's. A module with less gets no advice.
const NOTABLE_SHARE: f64 = 0.02;
/// Below this, interrupts of 20 µs are over 5% of the time.
const SHORT_CLOCK_PERIOD_NS: u64 = 400_000;

fn is_notable(samples: u64, of: u64) -> bool {
    samples as f64 >= NOTABLE_SHARE * of as f64
}

pub fn add_section(document: &mut Document, profile: &Data) {
    let Some(samples) = profile.address_samples.as_ref().filter(|it| it.reason.is_none()) else {
        return;
    };
    let (breakdowns, names, all) =
        (Breakdowns::of(profile), ShortNames::of(profile), samples.count());
    let wholes = profile.whole_scopes();
    let mut listed: Vec<(&str, &Breakdown)> = wholes
        .filter_map(|scope| Some((names.get(&scope.name), breakdowns.get(Some(&scope.name))?)))
        .collect();
    listed.sort_by_key(|(_, breakdown)| Reverse(breakdown.samples));
    listed.truncate(MOST_SCOPES);
    listed.push((OUTSIDE, &breakdowns.outside));
    listed.retain(|(_, breakdown)| breakdown.samples > 0 && is_notable(breakdown.samples, all));

    let rows = listed.iter().flat_map(|(name, breakdown)| rows(name, breakdown)).collect();
    let headers = ["samples", "share", "95% confidence", "hottest line"];
    let runs = if samples.runs > 1 { format!(" in {} runs", samples.runs) } else { String::new() };
    let heading = format!(
        "Hottest functions of each scope, without their callees, by {} of {}{runs}",
        counted(all, "sample", "samples"),
        subject(samples)
    );
    document.section(heading, Block::Table(table("scope and function", headers, rows)));
    let mut lines = advice(profile);
    if all == 0 && samples.unsampled_threads == 0 {
        let period = format_of(&samples.event)(samples.period as f64);
        lines.push(format!(
            "There is no sample of {}: there was too little of it for one sample in {period}.",
            subject(samples)
        ));
    }
    document.push(Block::Lines(lines));
}

fn rows(scope: &str, breakdown: &Breakdown) -> Vec<(Label, [String; 4])> {
    let all = breakdown.samples;
    let shown =
        breakdown.functions.iter().take(MOST_FUNCTIONS).filter(|it| is_notable(it.samples, all));
    let names = shortened(shown.clone().map(|function| &*function.name));
    let functions = shown.zip(names).map(|(function, name)| {
        let line = breakdown.lines.iter().find(|line| line.function == function.name);
        let line = line.and_then(|line| {
            Some(format!("{}:{}", Path::new(line.file).file_name()?.display(), line.line))
        });
        let cells = [
            integer(function.samples),
            percent(function.samples as f64 / all as f64),
            breakdown.confidence_interval(function.samples),
            line.unwrap_or_default(),
        ];
        (Label::new(2, name), cells)
    });
    let heading =
        (Label::new(0, scope), [integer(all), String::new(), String::new(), String::new()]);
    [heading].into_iter().chain(functions).collect()
}

/// A line for each module with many samples that has no names, or is the program and has no lines.
pub fn advice(profile: &Data) -> Vec<String> {
    let Some(samples) = samples_of(profile) else { return Vec::new() };
    let all = samples.count();
    let modules =
        samples_by_module(samples).into_iter().filter(|&(_, count)| is_notable(count, all));
    let line = |((path, symbols), _): ((&str, Option<Symbols>), u64)| {
        let name = Path::new(path).file_name()?.to_string_lossy();
        let is_users =
            *name == profile.program.name || profile.program.library.as_deref() == Some(&name);
        match symbols? {
            _ if path.starts_with('[') => None,
            Symbols::FileMissing => Some(format!(
                "{path} is gone or cannot be read, so its functions have no names. `perfscope run --lines` stores them."
            )),
            Symbols::OtherBuild => Some(format!(
                "{path} is another build than the one that ran, so its functions have no names. `perfscope run --lines` stores them."
            )),
            Symbols::Stripped if is_users => Some(format!(
                "{name} is stripped. For functions and lines, build with `strip = false` and `debug = true`."
            )),
            Symbols::Stripped => Some(format!(
                "{name} has names only for some functions. Its debug symbols would give the rest."
            )),
            Symbols::Functions if is_users => Some(format!(
                "{name} has no debug info. For source lines and inlined functions, build with CARGO_PROFILE_RELEASE_DEBUG=true, and keep any .dwp or .dwo files."
            )),
            Symbols::Functions | Symbols::Lines => None,
        }
    };
    let is_dense = samples.event == metric::CPU_TIME && samples.period < SHORT_CLOCK_PERIOD_NS;
    let dense =
        "At so short a period, the sampling interrupts themselves lengthen the scopes' times.";
    modules.filter_map(line).chain(is_dense.then(|| dense.to_owned())).collect()
}

fn samples_by_module(samples: &AddressSamples) -> BTreeMap<(&str, Option<Symbols>), u64> {
    let mut sums = BTreeMap::new();
    for stack in &samples.stacks {
        let module = &samples.modules[samples.locations[stack.locations[0]].module];
        *sums.entry((&*module.path, module.symbols)).or_default() += stack.samples;
    }
    sums
}
