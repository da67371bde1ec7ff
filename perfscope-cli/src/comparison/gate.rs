//! `--fail-on` rules. One that cannot be judged never passes.

use perfscope::__private::config::Filter;
use perfscope::__private::profile::{Data, metric};
use perfscope::__private::report::format::{counted, integer};
use serde::Serialize;

use super::change::{Change, Evidence, Per, Sample, signed};
use super::{Look, Pair, Side, WHOLE_RUN, work};
use crate::exit::{Error, Outcome};
use crate::metrics::{PEAK_MEMORY, find_metric, usual_name};
use crate::saved::listed;

/// For all the rules' checks together, whatever else the profiles hold.
const ALPHA: f64 = 0.05;
/// So that a count that rose by exactly the limit is not above it by a rounding error.
const SLACK: f64 = 1e-12;
/// More runs than this are no advice.
const MOST_USEFUL_RUNS: f64 = 10_000.0;

#[derive(Clone, Debug)]
pub struct Rule {
    text: String,
    metric: String,
    /// Such as 99 for `latency.p99`.
    percentile: Option<f64>,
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
        let (metric, percentile) = split_percentile(metric).map_err(|cause| fault(&cause))?;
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
            percentile,
            limit: limit / 100.0,
            scopes,
        })
    }

    /// Adds to the reason for a missing metric that a simulation would have it.
    fn with_offer(&self, reason: String, profile: &Data) -> String {
        match metric::SIMULABLE.contains(&&*usual_name(&self.metric)) && !profile.is_simulated() {
            true => format!(
                "{reason}. `perfscope compare --simulate` counts it with no hardware counters"
            ),
            false => reason,
        }
    }

    /// The figures to check, and the reasons for those that are missing.
    fn samples<'a>(
        &self,
        pairs: &'a [Pair],
        medians: &'a [Data; 2],
        whole_runs: Option<&[Side; 2]>,
    ) -> (Vec<Sample<'a>>, Vec<String>) {
        if usual_name(&self.metric) == PEAK_MEMORY {
            return self.peak_memory(whole_runs);
        }
        let name = match medians.each_ref().map(|median| find_metric(&self.metric, median)) {
            [Ok(name), Ok(_)] => name,
            [Err(reason), Err(_)] => {
                return (Vec::new(), vec![self.with_offer(reason, &medians[1])]);
            }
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
            let sample = match self.percentile {
                Some(percentile) => Sample::of_percentile(pair, name, percentile),
                None => Sample::of_metric(pair, name, work::unit(pair)),
            };
            match sample {
                Some(sample) => samples.push(sample),
                None if pair.records[0].is_empty() => {
                    missing.push(format!("{} is only in B", pair.name))
                }
                None if pair.records[1].is_empty() => {
                    missing.push(format!("{} is only in A", pair.name))
                }
                None if self.percentile.is_some() => missing.push(format!(
                    "{} has no histogram of {name}, or too few calls in it for that percentile",
                    pair.name
                )),
                None => missing.push(format!("{} has no {name} on one side", pair.name)),
            }
        }
        if self.scopes.is_none() && name == metric::TIME && self.percentile.is_none() {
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
        if self.scopes.is_none() && ![metric::TIME, metric::LATENCY].contains(&name) {
            // A new scope within others is in their figures. At the top of the tree it is in none.
            let is_new = |name: &&String| medians[0].scope(name).is_none();
            let outermost = medians[1].tree.iter().filter(|node| node.parent.is_none());
            let wholes = outermost.filter_map(|node| medians[1].scope(&node.name));
            let wholes = wholes.map(|scope| scope.part_of.as_ref().unwrap_or(&scope.name));
            missing.extend(
                wholes
                    .filter(is_new)
                    .map(|name| format!("{name} is only in B, and within no other scope")),
            );
        }
        if samples.is_empty() && missing.is_empty() {
            missing.push("it fits no scope that is on both sides".to_owned());
        }
        (samples, missing)
    }

    fn peak_memory<'a>(&self, whole_runs: Option<&[Side; 2]>) -> (Vec<Sample<'a>>, Vec<String>) {
        let sample = match whole_runs {
            _ if self.scopes.is_some() || self.percentile.is_some() => {
                Err("peak memory is one figure for the whole run")
            }
            Some(sides) => Sample::of_whole_run(sides, PEAK_MEMORY, |run| run.peak_rss_bytes)
                .ok_or("peak memory was not recorded on both sides"),
            None => Err("the whole runs are not known to have done the same work"),
        };
        sample.map_or_else(
            |reason| (Vec::new(), vec![reason.to_owned()]),
            |sample| (vec![sample], Vec::new()),
        )
    }

    /// A rule passes only if a rise above this is ruled out: twice its limit.
    fn tolerance(&self) -> f64 {
        self.limit + self.limit.abs()
    }

    fn rule_on(&self, changes: Vec<Change>, mut missing: Vec<String>, runs: usize) -> Ruling {
        let (mut broken, mut undecided, mut needs_runs) = (Vec::new(), Vec::new(), false);
        for change in &changes {
            let scope = change.scope.as_deref().unwrap_or(WHOLE_RUN);
            match (change.interval, change.evidence) {
                (Some([low, _]), _) if low > self.limit + SLACK => broken.push(describe(change)),
                (Some([_, high]), _) if high <= self.tolerance() + SLACK => {}
                (Some(_), Evidence::Uncertain) => missing.push(format!(
                    "the estimate for {scope} is too uncertain; set PERFSCOPE_SAMPLE=all"
                )),
                (Some(interval), _) => undecided.push((change, interval)),
                (None, Evidence::TooShort) => missing.push(format!("{scope} is too short to time")),
                (None, _) => {
                    needs_runs = true;
                    missing.push(format!("{} of {scope} needs more runs", change.metric));
                }
            }
        }
        let is_hopeless =
            missing.len() > changes.iter().filter(|c| c.evidence == Evidence::TooFewRuns).count();
        let least_decided = undecided.iter().max_by(|a, b| a.1[1].total_cmp(&b.1[1]));
        if let Some(&(change, interval)) = least_decided.filter(|_| broken.is_empty()) {
            // No number of runs narrows an interval to nothing.
            needs_runs |= self.limit != 0.0;
            missing.push(self.doubt(change, interval, runs, undecided.len() - 1));
        }
        let highest = |change: &&Change| change.interval.map_or(0.0, |[_, high]| high);
        let nearest = changes.iter().max_by(|a, b| highest(a).total_cmp(&highest(b)));
        let (status, detail) = match nearest {
            Some(nearest) if broken.is_empty() && missing.is_empty() => {
                (Status::Passed, describe(nearest))
            }
            _ if missing.is_empty() => (Status::Broken, listed(broken)),
            _ if broken.is_empty() => (Status::NotJudged, listed(missing)),
            _ => (
                Status::NotJudged,
                format!("{}; and it is broken where {}", listed(missing), listed(broken)),
            ),
        };
        Ruling {
            rule: self.text.clone(),
            status,
            detail,
            changes,
            needs_runs: needs_runs && !is_hopeless,
        }
    }

    /// Why an interval decides nothing, and what would. `others` more scopes are in the same case.
    fn doubt(&self, change: &Change, [low, high]: [f64; 2], runs: usize, others: usize) -> String {
        // An interval narrows with the square root of the runs, until one of its ends decides.
        let to_pass = (high - change.change) / (self.tolerance() - change.change).max(0.0);
        let to_break = (change.change - low) / (change.change - self.limit).max(0.0);
        let needed = (runs as f64 * to_pass.min(to_break).powi(2)).ceil().max(runs as f64 + 1.0);
        let mut remedies = Vec::new();
        if change.evidence == Evidence::OneRun {
            remedies.extend(
                (change.metric != metric::KEPT_BYTES).then(|| "PERFSCOPE_SAMPLE=all".to_owned()),
            );
            remedies.push("several runs a side".to_owned());
        } else if self.limit != 0.0 && needed < MOST_USEFUL_RUNS {
            remedies.push(format!("about {} runs a side", integer(needed as u64)));
        }
        if high.is_finite() {
            remedies.push(format!("a limit of {}%", (high * 500.0).ceil() / 10.0));
        }
        if metric::is_duration(&change.metric)
            || change.metric == metric::CYCLES
            || remedies.is_empty()
        {
            remedies.push("a rule on instructions with --simulate".to_owned());
        }
        let others = match others {
            0 => String::new(),
            more => format!(", nor in {}", counted(more as u64, "other scope", "other scopes")),
        };
        format!(
            "{}, so a rise above {} is not ruled out{others}. To decide it, use {}",
            describe(change),
            signed(self.tolerance()).trim_start_matches('+'),
            remedies.join(", or ")
        )
    }
}

/// `latency.p99` as its metric and 99. Other dots belong to an event's name.
fn split_percentile(text: &str) -> Result<(&str, Option<f64>), String> {
    let split = text
        .to_ascii_lowercase()
        .rfind(".p")
        .map(|at| (text[..at].trim(), text[at + 2..].parse::<f64>()));
    match split {
        Some((metric, Ok(percentile))) if percentile > 0.0 && percentile < 100.0 => {
            Ok((metric, Some(percentile)))
        }
        Some((_, Ok(percentile))) => {
            Err(format!("p{percentile} is no percentile, as p50 and p99.9 are"))
        }
        _ => Ok((text, None)),
    }
}

fn describe(change: &Change) -> String {
    let ([before, after], scope) = (change.figures(), change.scope.as_deref().unwrap_or(WHOLE_RUN));
    let unit = match (change.percentile, change.per) {
        (Some(percentile), _) => &format!(" at p{percentile}"),
        (None, Per::Call) => " per call",
        (None, Per::Item) => " per item",
        _ => "",
    };
    let interval =
        change.interval_text().map(|text| format!("; 95% confidence: {text}")).unwrap_or_default();
    format!("{scope} went from {before} to {after}{unit} ({}{interval})", signed(change.change))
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
    /// It is not judged, and more runs could judge it.
    #[serde(skip)]
    needs_runs: bool,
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
    look: Look,
) -> Vec<Ruling> {
    let found: Vec<_> = rules.iter().map(|rule| rule.samples(pairs, medians, whole_runs)).collect();
    let tested =
        found.iter().flat_map(|(samples, _)| samples).filter(|sample| sample.is_tested()).count();
    let alpha = ALPHA * look.share_of_alpha() / tested.max(1) as f64;
    let runs = pairs.iter().flat_map(|pair| &pair.records).map(Vec::len).max().unwrap_or(1);
    let rule_on = |(rule, (samples, missing)): (&Rule, (Vec<Sample>, _))| {
        rule.rule_on(samples.iter().map(|sample| sample.judge(alpha)).collect(), missing, runs)
    };
    rules.iter().zip(found).map(rule_on).collect()
}

/// Whether some rule is not judged, and more runs could judge all such.
pub fn needs_more_runs(rulings: &[Ruling]) -> bool {
    let mut open = rulings.iter().filter(|ruling| ruling.status == Status::NotJudged).peekable();
    open.peek().is_some() && open.all(|ruling| ruling.needs_runs)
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
