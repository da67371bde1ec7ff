//! One figure in the runs of both sides, and what can be said of its change.

use perfscope::__private::profile::{Metric, Ratio, RatioUnit, Run, ScopeRecord, metric};
use perfscope::__private::report::figure::{format_of, short_name};
use perfscope::__private::report::format;
use serde::Serialize;

use super::{Pair, Side};
use crate::metrics::PEAK_MEMORY;
use crate::statistics::{extent, median, relative, shift};

/// Hardware counts jitter and shift by less than this for no reason that matters.
const NEGLIGIBLE: f64 = 0.001;
/// A count that depends on timing can be this much higher in a few runs in a row by chance.
const FEW_EVENTS: f64 = 10.0;
/// A percentile is rounded to its histogram bucket by up to this, alike in every run.
const BUCKET_WIDTH: f64 = 1.0 / 128.0;
const RUNS_FOR_FEW: usize = 6;
const RUNS_FOR_SAMPLED_TIME: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Per {
    Call,
    Item,
    Run,
    /// A ratio such as IPC.
    Ratio(#[serde(skip)] RatioUnit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    /// Each side's count was the same in all its runs.
    Exact,
    /// The interval is from the spread of the runs.
    Runs,
    /// It is from one run's sampling range, which is enough for a count that does not depend on timing.
    OneRun,
    /// It is widened to sampling ranges that are too wide to quote.
    Uncertain,
    /// There is no interval, for want of runs.
    TooFewRuns,
    /// There is none, as the scope is shorter than our own cost.
    TooShort,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    Higher,
    Lower,
    NoChange,
    Unknown,
}

/// Shares are of `before`: 0.1 is 10% more. They are infinite, or `null`, for a rise from 0.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// `None` for the whole run.
    pub scope: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part_of: Option<String>,
    pub metric: String,
    pub per: Per,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percentile: Option<f64>,
    pub before: f64,
    pub after: f64,
    pub change: f64,
    pub interval: Option<[f64; 2]>,
    /// The smallest rise that would have been found four times in five.
    pub detectable: Option<f64>,
    pub evidence: Evidence,
    pub direction: Direction,
    /// How much the scope's own total moved, leaving out its callees and any change in its work.
    #[serde(skip)]
    pub own_effect: f64,
}

/// `+12%`, `-0.4%`, or `new` for a rise from 0.
pub fn signed(share: f64) -> String {
    match share {
        f64::INFINITY => "new".to_owned(),
        _ if share.abs() < 0.0005 => if share == 0.0 { "0%" } else { "0.0%" }.to_owned(),
        _ if share.abs() < 0.0995 => format!("{:+.1}%", share * 100.0),
        // Only a fall to nothing is -100%.
        _ if share > -1.0 && share <= -0.995 => format!("{:+.2}%", (share * 100.0).max(-99.99)),
        99.0.. => ">+9,900%".to_owned(),
        _ => format!("{:+.0}%", share * 100.0),
    }
}

impl Change {
    pub fn has_moved(&self) -> bool {
        matches!(self.direction, Direction::Higher | Direction::Lower)
    }

    pub fn decides_verdict(&self) -> bool {
        decides_verdict(&self.metric)
    }

    pub fn is_count(&self) -> bool {
        matches!(self.evidence, Evidence::Exact | Evidence::OneRun)
    }

    /// Before and after, as people read them.
    pub fn figures(&self) -> [String; 2] {
        [self.before, self.after].map(|value| match self.per {
            Per::Ratio(unit) => format::ratio(value, unit),
            _ if self.metric == PEAK_MEMORY => format::bytes(value),
            _ => format_of(&self.metric)(value),
        })
    }

    /// `+8.1% to +16%`, unless it has no width.
    pub fn interval_text(&self) -> Option<String> {
        let [low, high] = self.interval.filter(|[low, high]| low != high)?;
        let high = if high.is_infinite() { "any rise".to_owned() } else { signed(high) };
        Some(format!("{} to {high}", signed(low)))
    }

    /// `time/call`, `IPC`.
    pub fn label(&self) -> String {
        match (self.per, &*self.metric) {
            (Per::Run, metric::TIME) => "time".to_owned(),
            (Per::Run, PEAK_MEMORY) => "peak memory".to_owned(),
            (Per::Run, _) => "CPU".to_owned(),
            (Per::Ratio(_), name) => name.to_owned(),
            (per, name) => {
                let name = if name == metric::INSTRUCTIONS { name } else { short_name(name) };
                format!("{name}/{}", if per == Per::Item { "item" } else { "call" })
            }
        }
    }
}

fn decides_verdict(metric: &str) -> bool {
    [metric::TIME, metric::LATENCY].contains(&metric)
}

/// The whole scope whose own cost moved most.
pub fn weightiest<'a>(changes: impl Iterator<Item = &'a Change>) -> Option<&'a Change> {
    let of_scopes = changes.filter(|change| change.scope.is_some() && change.part_of.is_none());
    let toward_change = |change: &Change| change.own_effect * change.change.signum();
    of_scopes.max_by(|a, b| toward_change(a).total_cmp(&toward_change(b)))
}

/// The figure in one run.
#[derive(Clone, Copy)]
struct Observed {
    value: f64,
    low: f64,
    high: f64,
    is_uncertain: bool,
    own: f64,
    /// The calls or items that it is divided by.
    units: f64,
}

impl Observed {
    fn exact(value: f64) -> Self {
        Self { value, low: value, high: value, is_uncertain: false, own: value, units: 1.0 }
    }
}

pub struct Sample<'a> {
    pair: Option<&'a Pair<'a>>,
    metric: &'a str,
    per: Per,
    /// Such as 99, where that percentile of the calls stands in place of their mean.
    percentile: Option<f64>,
    /// Neither is empty.
    sides: [Vec<Observed>; 2],
}

impl<'a> Sample<'a> {
    fn new(
        pair: Option<&'a Pair>,
        metric: &'a str,
        per: Per,
        sides: [Vec<Observed>; 2],
    ) -> Option<Self> {
        sides.iter().all(|side| !side.is_empty()).then_some(Self {
            pair,
            metric,
            per,
            percentile: None,
            sides,
        })
    }

    fn of_scope(
        pair: &'a Pair,
        name: &'a str,
        per: Per,
        of: impl Fn(&ScopeRecord) -> Option<Observed>,
    ) -> Option<Self> {
        let sides = pair
            .records
            .each_ref()
            .map(|records| records.iter().filter_map(|record| of(record)).collect());
        Self::new(Some(pair), name, per, sides)
    }

    pub fn of_whole_run(
        sides: &[Side; 2],
        metric: &'a str,
        of: fn(&Run) -> Option<u64>,
    ) -> Option<Self> {
        let observe = |side: &Side| {
            let values =
                side.runs.profiles().filter_map(|profile| of(&profile.run)).filter(|&ns| ns > 0);
            values.map(|ns| Observed::exact(ns as f64)).collect()
        };
        Self::new(None, metric, Per::Run, sides.each_ref().map(observe))
    }

    pub fn of_metric(pair: &'a Pair, name: &'a str, per: Per) -> Option<Self> {
        Self::of_scope(pair, name, per, |record| {
            let metric = record.metrics.get(name)?;
            let units = match per {
                Per::Item => record.items,
                _ if name == metric::LATENCY => record.completed(),
                _ => record.calls,
            } as f64;
            // Kept bytes are a difference, which a few blocks that pass between threads can move by much.
            let allocated = record
                .total(metric::ALLOC_BYTES)
                .filter(|_| name == metric::KEPT_BYTES && !pair.has_one_thread);
            let slack = (NEGLIGIBLE * allocated.unwrap_or(0) as f64) as u64;
            let ends = [
                metric.low.min(metric.total).saturating_sub(slack),
                metric.high.max(metric.total).saturating_add(slack),
            ];
            let [value, low, high, own] =
                [metric.total, ends[0], ends[1], metric.own].map(|sum| sum as f64 / units);
            (units > 0.0).then_some(Observed {
                value,
                low,
                high,
                is_uncertain: metric.uncertain,
                own,
                units,
            })
        })
    }

    /// Runs with too few measured calls to have that percentile are left out.
    pub fn of_percentile(pair: &'a Pair, name: &'a str, percentile: f64) -> Option<Self> {
        let sample = Self::of_scope(pair, name, Per::Call, |record| {
            let has_enough =
                |metric: &&Metric| metric.samples as f64 * (100.0 - percentile) >= 99.999;
            let [value] =
                record.metrics.get(name).filter(has_enough)?.quantiles([percentile / 100.0]);
            Some(Observed::exact(value? as f64))
        })?;
        Some(Self { percentile: Some(percentile), ..sample })
    }

    pub fn of_ratio(pair: &'a Pair, ratio: &'a Ratio) -> Option<Self> {
        Self::of_scope(pair, &ratio.name, Per::Ratio(ratio.unit), |record| {
            let is_quotable =
                |name| record.metrics.get(name).is_some_and(|metric| !metric.uncertain);
            ratio.of(record).filter(|_| ratio.operands().all(is_quotable)).map(Observed::exact)
        })
    }

    pub fn is_time(&self) -> bool {
        decides_verdict(self.metric)
    }

    /// Whether chance alone could make a finding of it.
    pub fn is_tested(&self) -> bool {
        matches!(self.evidence(), Evidence::Runs | Evidence::Uncertain)
    }

    fn evidence(&self) -> Evidence {
        let is_duration = metric::is_duration(self.metric);
        let repeats =
            |side: &Vec<Observed>| side.iter().all(|o| o.low == o.high && o.value == side[0].value);
        let is_uncertain =
            |side: &Vec<Observed>| 2 * side.iter().filter(|o| o.is_uncertain).count() >= side.len();
        let has_runs = self.sides.iter().all(|side| side.len() > 1);
        // A time is uncertain for want of ticks, which the spread of enough runs shows in full. A
        // count is uncertain for a rare event, which every run can miss.
        let has_many_runs = self.sides.iter().all(|side| side.len() >= RUNS_FOR_SAMPLED_TIME);
        let base = self.metric.split(':').next().unwrap_or_default();
        let is_repeatable = self.percentile.is_none()
            && ([metric::INSTRUCTIONS, metric::BRANCHES].contains(&base)
                || metric::is_from_allocator(base)
                || self.pair.is_some_and(|pair| pair.is_simulated && pair.has_one_thread));
        if is_duration
            && self.metric != metric::LATENCY
            && self.pair.is_some_and(Pair::is_too_short)
        {
            Evidence::TooShort
        } else if !has_runs && !is_repeatable {
            Evidence::TooFewRuns
        } else if self.sides.iter().any(is_uncertain) && !(is_duration && has_many_runs) {
            Evidence::Uncertain
        } else if !has_runs {
            Evidence::OneRun
        } else if !is_duration
            && self.percentile.is_none()
            && self.pair.is_some()
            && !matches!(self.per, Per::Ratio(_))
            && self.sides.iter().all(repeats)
        {
            let totals = self.sides.each_ref().map(|side| side[0].value * side[0].units);
            let is_close = (1.0..FEW_EVENTS).contains(&(totals[0] - totals[1]).abs().round());
            let may_be_chance = !is_repeatable
                && is_close
                && self.sides.iter().any(|side| side.len() < RUNS_FOR_FEW);
            if may_be_chance { Evidence::TooFewRuns } else { Evidence::Exact }
        } else {
            Evidence::Runs
        }
    }

    fn medians(&self, of: fn(&Observed) -> f64) -> [f64; 2] {
        self.sides.each_ref().map(|side| median(side.iter().map(of)).unwrap_or(0.0))
    }

    /// What the change can be, if each side's truth lies within the ranges of its runs.
    fn within_ranges(&self, ends_of: fn(&Observed) -> [f64; 2]) -> [f64; 2] {
        let ends = |side: &Vec<Observed>| extent(side.iter().flat_map(ends_of)).unwrap_or_default();
        let [before, after] = self.sides.each_ref().map(ends);
        [relative(before.1, after.0), relative(before.0, after.1)]
    }

    pub fn judge(&self, alpha: f64) -> Change {
        let evidence = self.evidence();
        let [mut before, mut after] = self.medians(|observed| observed.value);
        let mut detectable = None;
        let interval = match evidence {
            Evidence::TooFewRuns | Evidence::TooShort => None,
            Evidence::Exact | Evidence::Uncertain => Some(self.within_ranges(|o| [o.low, o.high])),
            // A range's upper end also allows for long calls that no sample met, mostly from an
            // interrupt. Both sides have those, so they do not hide a rise. They may well be one.
            Evidence::OneRun => {
                let [low, _] = self.within_ranges(|o| [o.low, o.high.min(2.0 * o.value - o.low)]);
                Some([low, self.within_ranges(|o| [o.low, o.high])[1]])
            }
            Evidence::Runs => {
                let [a, b] = self
                    .sides
                    .each_ref()
                    .map(|side| side.iter().map(|o| o.value).collect::<Vec<_>>());
                let found = shift(&a, &b, alpha);
                (before, after, detectable) =
                    (found.before, found.after, Some(found.detectable.max(NEGLIGIBLE)));
                let rounding = if self.percentile.is_some() { BUCKET_WIDTH } else { 0.0 };
                Some([found.low - rounding, found.high + rounding])
            }
        };
        let change = relative(before, after);
        let is_negligible = change.abs() < NEGLIGIBLE
            && evidence != Evidence::Exact
            && !metric::is_from_allocator(self.metric);
        let direction = match interval {
            None => Direction::Unknown,
            Some(_) if is_negligible && evidence != Evidence::Uncertain => Direction::NoChange,
            Some([low, _]) if low > 0.0 => Direction::Higher,
            Some([_, high]) if high < 0.0 => Direction::Lower,
            Some(_) if evidence == Evidence::Uncertain => Direction::Unknown,
            Some(_) => Direction::NoChange,
        };
        let [own_before, own_after] = self.medians(|observed| observed.own);
        Change {
            scope: self.pair.map(|pair| pair.name.to_owned()),
            part_of: self.pair.and_then(|pair| pair.any().part_of.clone()),
            metric: self.metric.to_owned(),
            per: self.per,
            percentile: self.percentile,
            before,
            after,
            change,
            interval,
            detectable,
            evidence,
            direction,
            own_effect: (own_after - own_before) * self.medians(|observed| observed.units)[1],
        }
    }
}
