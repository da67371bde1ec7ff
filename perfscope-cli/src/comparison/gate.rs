//! `--fail-on` rules. One that cannot be judged never passes.

use perfscope::__private::config::Filter;
use perfscope::__private::profile::{Data, metric};
use serde::Serialize;

use super::change::{Change, Evidence, Per, Sample, signed};
use super::{Pair, Side, WHOLE_RUN, work};
use crate::exit::{Error, Outcome};
use crate::formats::find_metric;
use crate::saved::listed;

/// For all the rules' checks together, whatever else the profiles hold.
const ALPHA: f64 = 0.05;
/// So that a count that rose by exactly the limit is not above it by a rounding error.
const SLACK: f64 = 1e-12;

#[derive(Clone, Debug)]
pub struct Rule {
    text: String,
    metric: String,
    limit: f64,
    /// `None` for every scope.
    scopes: Option<Filter>,
}

impl Rule {
    pub fn parse(text: &str) -> Result<Self, String> {
        let fault = |what: &str| format!("{what}; write a rule as 'instructions>2% in enforce'");
        let (metric, rest) = text
            .split_once('>')
            .ok_or_else(|| fault("there is no `>`, which a shell takes unless it is quoted"))?;
        let (number, rest) =
            rest.split_once('%').ok_or_else(|| fault("the limit needs its `%`"))?;
        let limit = number.trim().parse::<f64>().ok().filter(|limit| limit.is_finite());
        let limit = limit.ok_or_else(|| {
            fault(&format!("`{}` is not a number such as 2 or 0.5", number.trim()))
        })?;
        let metric = metric.trim();
        let metric =
            ["/call", "/item"].iter().find_map(|unit| metric.strip_suffix(unit)).unwrap_or(metric);
        if metric.is_empty() {
            return Err(fault("there is no metric before the `>`"));
        }
        let scopes = match rest.trim().split_once(char::is_whitespace) {
            None if rest.trim().is_empty() => None,
            Some((word, scopes))
                if word.eq_ignore_ascii_case("in")
                    && Filter::parse(scopes) != Filter::default() =>
            {
                Some(Filter::parse(scopes))
            }
            _ => return Err(fault("only `in` and scopes may follow the limit")),
        };
        Ok(Self {
            text: text.trim().to_owned(),
            metric: metric.to_owned(),
            limit: limit / 100.0,
            scopes,
        })
    }

    /// The figures to check, and the reasons for those that are missing.
    fn samples<'a>(
        &self,
        pairs: &'a [Pair],
        medians: &'a [Data; 2],
        whole_runs: Option<&[Side; 2]>,
    ) -> (Vec<Sample<'a>>, Vec<String>) {
        let name = match medians.each_ref().map(|median| find_metric(&self.metric, median)) {
            [Ok(name), Ok(_)] => name,
            [Err(reason), Err(_)] => return (Vec::new(), vec![reason]),
            [Err(reason), _] => return (Vec::new(), vec![format!("in A, {reason}")]),
            [_, Err(reason)] => return (Vec::new(), vec![format!("in B, {reason}")]),
        };
        let mut chosen: Vec<&Pair> = pairs.iter().collect();
        let mut missing = Vec::new();
        match &self.scopes {
            Some(filter) => {
                let complaints =
                    filter.complaints(&pairs.iter().map(|pair| pair.name).collect::<Vec<_>>());
                missing.extend(
                    complaints
                        .iter()
                        .map(|line| line.trim_start_matches("PERFSCOPE_FILTER: ").to_owned()),
                );
                chosen.retain(|pair| filter.allows(pair.name));
            }
            None => chosen.retain(|pair| {
                let applies = match name {
                    metric::LATENCY => pair.any().futures.is_some(),
                    _ => !(metric::is_duration(name) && pair.is_too_short()),
                };
                applies && pair.is_on_both_sides()
            }),
        }
        // A summed row stands for its `by` rows.
        let wholes: std::collections::BTreeSet<&str> =
            chosen.iter().map(|pair| pair.name).collect();
        chosen.retain(|pair| {
            pair.any().part_of.as_deref().is_none_or(|whole| !wholes.contains(whole))
        });
        let mut samples = Vec::new();
        for pair in &chosen {
            match Sample::of_metric(pair, name, work::unit(pair)) {
                Some(sample) => samples.push(sample),
                None if pair.records[0].is_empty() => {
                    missing.push(format!("{} is only in B", pair.name))
                }
                None if pair.records[1].is_empty() => {
                    missing.push(format!("{} is only in A", pair.name))
                }
                None => missing.push(format!("{} has no {name} on one side", pair.name)),
            }
        }
        if self.scopes.is_none() && name == metric::TIME {
            // It holds what new scopes and short ones cost.
            let elapsed = |sides| Sample::of_whole_run(sides, name, |run| Some(run.elapsed_ns));
            match whole_runs.and_then(elapsed) {
                Some(sample) => samples.push(sample),
                None if pairs
                    .iter()
                    .all(|pair| pair.is_on_both_sides() || pair.any().part_of.is_some()) => {}
                None => missing.push(
                    "some scopes are on one side only, and the whole runs cannot be compared"
                        .to_owned(),
                ),
            }
        }
        if samples.is_empty() && missing.is_empty() {
            missing.push("it fits no scope that is on both sides".to_owned());
        }
        (samples, missing)
    }

    fn rule_on(&self, changes: Vec<Change>, mut missing: Vec<String>) -> Ruling {
        let is_above = |end: f64| end > self.limit + SLACK;
        let describe = |change: &Change| {
            let ([before, after], scope) =
                (change.figures(), change.scope.as_deref().unwrap_or(WHOLE_RUN));
            let unit = match change.per {
                Per::Call => " per call",
                Per::Item => " per item",
                _ => "",
            };
            let interval =
                change.interval_text().map(|text| format!(", interval {text}")).unwrap_or_default();
            format!(
                "{scope} went from {before} to {after}{unit} ({}{interval})",
                signed(change.change)
            )
        };
        let mut broken = Vec::new();
        for change in &changes {
            let scope = change.scope.as_deref().unwrap_or(WHOLE_RUN);
            match (change.interval, change.evidence) {
                (Some([low, _]), _) if is_above(low) => broken.push(describe(change)),
                (Some([_, high]), Evidence::Uncertain) if is_above(high) => {
                    missing.push(format!(
                        "the estimate for {scope} is too uncertain; set PERFSCOPE_SAMPLE=all"
                    ));
                }
                (None, Evidence::TooShort) => missing.push(format!("{scope} is too short to time")),
                (None, _) => missing.push(format!("{} of {scope} needs more runs", change.metric)),
                _ => {}
            }
        }
        let highest = |change: &&Change| change.interval.map_or(0.0, |[_, high]| high);
        let nearest = changes.iter().max_by(|a, b| highest(a).total_cmp(&highest(b)));
        let (status, detail) = match nearest {
            Some(nearest) if broken.is_empty() && missing.is_empty() => {
                let doubt = if is_above(highest(&nearest)) {
                    "; a rise above the limit is not ruled out"
                } else {
                    ""
                };
                (Status::Passed, describe(nearest) + doubt)
            }
            _ if missing.is_empty() => (Status::Broken, listed(broken)),
            _ if broken.is_empty() => (Status::NotJudged, listed(missing)),
            _ => (
                Status::NotJudged,
                format!("{}; and it is broken where {}", listed(missing), listed(broken)),
            ),
        };
        Ruling { rule: self.text.clone(), status, detail, changes }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Passed,
    Broken,
    NotJudged,
}

#[derive(Debug, Serialize)]
pub struct Ruling {
    rule: String,
    pub status: Status,
    detail: String,
    changes: Vec<Change>,
}

impl Ruling {
    pub fn line(&self) -> String {
        let status = match self.status {
            Status::Passed => "passed",
            Status::Broken => "is broken",
            Status::NotJudged => "cannot be judged",
        };
        format!("The rule '{}' {status}: {}.", self.rule, self.detail.trim_end_matches('.'))
    }
}

/// `whole_runs` are given if they can be compared.
pub(super) fn judge(
    rules: &[Rule],
    pairs: &[Pair],
    medians: &[Data; 2],
    whole_runs: Option<&[Side; 2]>,
) -> Vec<Ruling> {
    let found: Vec<_> = rules.iter().map(|rule| rule.samples(pairs, medians, whole_runs)).collect();
    let tested =
        found.iter().flat_map(|(samples, _)| samples).filter(|sample| sample.is_tested()).count();
    let alpha = ALPHA / tested.max(1) as f64;
    let rule_on = |(rule, (samples, missing)): (&Rule, (Vec<Sample>, _))| {
        rule.rule_on(samples.iter().map(|sample| sample.judge(alpha)).collect(), missing)
    };
    rules.iter().zip(found).map(rule_on).collect()
}

pub fn outcome(rulings: &[Ruling]) -> Outcome {
    let failed = rulings.iter().filter(|ruling| ruling.status != Status::Passed);
    let lines: Vec<String> = failed.map(Ruling::line).collect();
    if rulings.iter().any(|ruling| ruling.status == Status::NotJudged) {
        Err(Error::BadInput(lines.join(" ")))
    } else if lines.is_empty() {
        Ok(())
    } else {
        Err(Error::Refused(lines))
    }
}
