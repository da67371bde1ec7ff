//! Two sets of runs side by side. The unit of evidence is a run, never a call.

mod cause;
mod change;
mod diagnosis;
mod document;
mod gate;
mod headline;
mod inside;
mod look;
mod next_step;
mod simulated;
#[cfg(test)]
mod tests;
mod warnings;
mod work;

use std::collections::BTreeMap;

pub use change::{Change, signed};
use change::{Direction, Evidence, Per, Sample};
use diagnosis::Diagnosis;
pub use document::HEADERS;
pub use gate::Rule;
use gate::Ruling;
use headline::Headline;
pub use look::Look;
use perfscope::__private::profile::{Data, Metric, ScopeRecord, metric};
use perfscope::__private::report::figure::calls_with;
use perfscope::__private::report::names::ShortNames;
use serde::Serialize;
use work::Work;

use crate::exit::{Error, Outcome};
use crate::metrics::{PEAK_MEMORY, in_reading_order};
use crate::saved::{Runs, metric_names};

/// The chance of any false finding is 5%. Time gets most of it, as counters are seldom as noisy.
const ALPHA_FOR_TIME: f64 = 0.04;
const ALPHA_FOR_THE_REST: f64 = 0.01;

const WHOLE_RUN: &str = "the whole run";

pub struct Side {
    pub runs: Runs,
    /// The command, or the path.
    pub source: String,
    pub is_command: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Slower,
    Faster,
    NoChange,
    Unknown,
}

#[derive(Serialize)]
pub struct Described {
    source: String,
    program: String,
    build_id: Option<String>,
    runs: usize,
}

#[derive(Serialize)]
pub struct Comparison {
    pub verdict: Verdict,
    /// B's, if both sides are simulated. There is then no time, and so no verdict.
    simulator: Option<String>,
    pub headline: Headline,
    before: Described,
    after: Described,
    work: Work,
    only_before: Vec<String>,
    only_after: Vec<String>,
    warnings: Vec<String>,
    /// The whole run first, then the scopes from the costliest down.
    pub changes: Vec<Change>,
    diagnosis: Option<Diagnosis>,
    rules: Vec<Ruling>,
    /// Each scope's short name.
    #[serde(skip)]
    names: BTreeMap<String, String>,
}

/// One scope's records in the runs of each side.
struct Pair<'a> {
    name: &'a str,
    records: [Vec<&'a ScopeRecord>; 2],
    is_simulated: bool,
    /// No process had several threads, whose order would differ between runs. That order decides what
    /// misses the simulated caches, and which scope frees what.
    has_one_thread: bool,
}

impl Pair<'_> {
    fn is_on_both_sides(&self) -> bool {
        self.records.iter().all(|records| !records.is_empty())
    }

    fn any(&self) -> &ScopeRecord {
        self.records[0].first().unwrap_or_else(|| &self.records[1][0])
    }

    /// What is left of such a scope's time is the error in our own cost.
    fn is_too_short(&self) -> bool {
        let is_mostly = |records: &Vec<&ScopeRecord>| {
            2 * records.iter().filter(|r| r.too_short).count() > records.len()
        };
        self.records.iter().all(is_mostly)
    }
}

fn pairs(sides: &[Side; 2]) -> Vec<Pair<'_>> {
    let mut profiles = sides.iter().flat_map(|side| side.runs.profiles());
    let has_one_thread =
        profiles.all(|profile| profile.run.threads <= profile.run.pids.len() as u64);
    let is_simulated = sides[1].runs.is_simulated();
    let main_metric = sides[1].runs.typical().main_metric();
    let mut pairs: BTreeMap<&str, Pair> = BTreeMap::new();
    for (at, side) in sides.iter().enumerate() {
        for (name, records) in side.runs.by_scope() {
            pairs
                .entry(name)
                .or_insert_with(|| Pair {
                    name,
                    records: Default::default(),
                    is_simulated,
                    has_one_thread,
                })
                .records[at] = records;
        }
    }
    let mut pairs: Vec<Pair> = pairs.into_values().collect();
    pairs.sort_by_cached_key(|pair| {
        let own = pair
            .records
            .iter()
            .flatten()
            .filter_map(|record| Some(record.metrics.get(main_metric)?.own));
        std::cmp::Reverse(own.max())
    });
    pairs
}

impl Comparison {
    pub fn new(sides: &[Side; 2], rules: &[Rule], look: Look) -> Result<Self, Error> {
        let [simulated, other] = sides.each_ref().map(|side| side.runs.is_simulated());
        if simulated != other {
            return Err(Error::BadInput(format!(
                "{} is simulated and {} is not, so their figures cannot be compared",
                sides[usize::from(other)].source,
                sides[usize::from(simulated)].source
            )));
        }
        let (pairs, medians) = (pairs(sides), sides.each_ref().map(|side| side.runs.median()));
        let work = Work::of(&pairs, &medians);
        let only_in = |side: usize| {
            let alone = pairs.iter().filter(|pair| pair.records[1 - side].is_empty());
            alone.map(|pair| pair.name.to_owned()).collect()
        };
        let describe = |at: usize| Described {
            source: sides[at].source.clone(),
            program: medians[at].program.name.clone(),
            build_id: medians[at].program.build_id.clone(),
            runs: sides[at].runs.len(),
        };
        let mut comparison = Self {
            verdict: Verdict::Unknown,
            simulator: medians[1].machine.simulator.clone(),
            headline: Headline::default(),
            before: describe(0),
            after: describe(1),
            only_before: only_in(0),
            only_after: only_in(1),
            warnings: warnings::of(sides, &medians),
            changes: changes(sides, &pairs, &work, &medians[1], look),
            diagnosis: None,
            rules: gate::judge(
                rules,
                &pairs,
                &medians,
                work.is_whole_run_comparable.then_some(sides),
                look,
            ),
            names: short_names(&pairs),
            work,
        };
        comparison.verdict = comparison.decide();
        comparison.headline = comparison.state_verdict(&medians[1]);
        comparison.diagnosis = Diagnosis::of(&comparison, sides, &medians[1]);
        Ok(comparison)
    }

    /// Whether more runs could change the exit status.
    pub fn needs_more_runs(&self) -> bool {
        gate::needs_more_runs(&self.rules)
    }

    /// The exit status that the rules call for.
    pub fn gate(&self) -> Outcome {
        gate::outcome(&self.rules)
    }

    fn name<'a>(&'a self, scope: Option<&'a str>) -> &'a str {
        scope.map_or(WHOLE_RUN, |scope| self.names.get(scope).map_or(scope, String::as_str))
    }

    fn has_one_run(&self) -> bool {
        self.before.runs.min(self.after.runs) < 2
    }

    /// Gives a side's medians the figures that were compared, which are trimmed means where runs
    /// differ. One page can then show both, and have one value for each figure.
    pub fn align(&self, side: usize, median: &mut Data) {
        let scale = |value: &mut u64, factor: f64| *value = (*value as f64 * factor).round() as u64;
        let places: BTreeMap<String, usize> =
            median.scopes.iter().enumerate().map(|(at, scope)| (scope.name.clone(), at)).collect();
        for change in self.changes.iter().filter(|change| change.evidence == Evidence::Runs) {
            let (compared, run) = ([change.before, change.after][side], &mut median.run);
            let Some(scope) = change.scope.as_ref().map(|name| &mut median.scopes[places[name]])
            else {
                match &*change.metric {
                    metric::TIME => run.elapsed_ns = compared.round() as u64,
                    PEAK_MEMORY => run.peak_rss_bytes = Some(compared.round() as u64),
                    _ => {
                        let factor = compared / run.cpu_ns().unwrap_or(0).max(1) as f64;
                        run.user_ns
                            .iter_mut()
                            .chain(&mut run.system_ns)
                            .for_each(|ns| scale(ns, factor));
                    }
                }
                continue;
            };
            let units = if change.per == Per::Item {
                scope.items
            } else {
                calls_with(scope, &change.metric)
            };
            if let Some(Metric {
                total: total @ 1.., own, low, high, self_low, self_high, ..
            }) = scope.metrics.get_mut(&change.metric)
            {
                let factor = compared * units as f64 / *total as f64;
                [total, own, low, high, self_low, self_high]
                    .into_iter()
                    .for_each(|sum| scale(sum, factor));
            }
        }
    }

    fn times(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| change.decides_verdict())
    }

    /// The change of time that explains the verdict best: of a scope itself, not of its callees.
    fn main_change(&self, direction: Direction) -> Option<&Change> {
        let found = || self.times().filter(|change| change.direction == direction);
        change::weightiest(found()).or_else(|| found().next())
    }

    /// The change of instructions, or else of allocations, that matters most.
    fn main_count(&self) -> Option<&Change> {
        [metric::INSTRUCTIONS, metric::ALLOCS, metric::ALLOC_BYTES, metric::KEPT_BYTES]
            .into_iter()
            .find_map(|name| {
                change::weightiest(
                    self.changes
                        .iter()
                        .filter(|change| change.metric == name && change.has_moved()),
                )
            })
    }

    /// Whether some time is in no judged figure: neither its scope's nor the whole run's.
    fn may_hide_a_change(&self) -> bool {
        let is_judged = |change: &Change| change.direction != Direction::Unknown;
        let is_doubtful =
            |change: &Change| !is_judged(change) && change.evidence != Evidence::TooShort;
        let has_strangers = !self.only_before.is_empty() || !self.only_after.is_empty();
        !self.times().any(|change| change.scope.is_none() && is_judged(change))
            && (has_strangers
                || self.times().any(|change| change.part_of.is_none() && is_doubtful(change)))
    }

    /// Where scopes went both ways, the whole run decides, or else the sum of their own changes.
    fn decide(&self) -> Verdict {
        let moved = || self.times().filter(|change| change.has_moved());
        let whole_run =
            moved().find(|change| change.scope.is_none()).map(|change| change.direction);
        let net: f64 =
            moved().filter(|change| change.part_of.is_none()).map(|change| change.own_effect).sum();
        let direction = match [Direction::Higher, Direction::Lower].map(|way| self.main_change(way))
        {
            [None, None] if self.times().all(|change| change.direction == Direction::Unknown) => {
                return Verdict::Unknown;
            }
            [None, None] if self.may_hide_a_change() => return Verdict::Unknown,
            [None, None] => return Verdict::NoChange,
            [Some(only), None] | [None, Some(only)] => only.direction,
            _ => whole_run.unwrap_or(if net >= 0.0 { Direction::Higher } else { Direction::Lower }),
        };
        if direction == Direction::Higher { Verdict::Slower } else { Verdict::Faster }
    }
}

fn short_names(pairs: &[Pair]) -> BTreeMap<String, String> {
    let whole = ShortNames::new(
        pairs.iter().filter(|pair| pair.any().part_of.is_none()).map(|pair| pair.name),
    );
    let labels = ShortNames::of_rows(pairs.iter().map(Pair::any));
    let short = |pair: &Pair| match pair.any().part_of.as_ref().zip(labels.of_row(pair.any())) {
        Some((base, label)) => format!("{} [{label}]", whole.get(base)),
        None => whole.get(pair.name).to_owned(),
    };
    pairs.iter().map(|pair| (pair.name.to_owned(), short(pair))).collect()
}

fn changes(
    sides: &[Side; 2],
    pairs: &[Pair],
    work: &Work,
    after: &Data,
    look: Look,
) -> Vec<Change> {
    let mut samples = Vec::new();
    if work.is_whole_run_comparable {
        samples.extend(Sample::of_whole_run(sides, metric::TIME, |run| Some(run.elapsed_ns)));
        samples.extend(Sample::of_whole_run(sides, metric::CPU_TIME, |run| run.cpu_ns()));
        samples.extend(Sample::of_whole_run(sides, PEAK_MEMORY, |run| run.peak_rss_bytes));
    }
    for pair in pairs.iter().filter(|pair| pair.is_on_both_sides()) {
        let per = work::unit(pair);
        let ratios = after.ratios.iter().map(|ratio| &*ratio.name);
        // Blocked time only serves to explain a change in `time`, and freed bytes to give the kept ones.
        let metrics = metric_names(&pair.records[0])
            .into_iter()
            .filter(|name| ![metric::BLOCKED, metric::FREED_BYTES].contains(name));
        for name in in_reading_order(metrics.chain(ratios)) {
            samples.extend(match after.ratios.iter().find(|ratio| ratio.name == name) {
                Some(ratio) => Sample::of_ratio(pair, ratio),
                None => Sample::of_metric(pair, name, per),
            });
        }
    }
    // Bonferroni's rule, so that the intervals hold all at once.
    let tested = |is_time| {
        samples.iter().filter(|s| s.is_tested() && s.is_time() == is_time).count().max(1) as f64
            / look.share_of_alpha()
    };
    let (for_time, for_rest) = (ALPHA_FOR_TIME / tested(true), ALPHA_FOR_THE_REST / tested(false));
    samples
        .iter()
        .map(|sample| sample.judge(if sample.is_time() { for_time } else { for_rest }))
        .collect()
}
