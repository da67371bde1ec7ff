//! A comparison in words and tables.

use std::collections::BTreeSet;

use perfscope::__private::profile::metric;
use perfscope::__private::report::format::{counted, integer, range};
use perfscope::__private::report::table::Label;

use super::change::{Change, Direction, Evidence, Per, signed};
use super::gate::Ruling;
use super::{Comparison, Described, Verdict};
use crate::document::{Block, Document, table};
use crate::saved::{Spread, listed};

const MOST_SCOPES: usize = 15;
const MOST_DIFFERENCES: usize = 5;
/// With more counts than this, only those that changed get a row.
const FEW_COUNTS: usize = 12;

fn unsigned(share: f64) -> String {
    signed(share).trim_start_matches('+').to_owned()
}

impl Change {
    pub fn finding(&self) -> String {
        let words = match (self.direction, self.evidence) {
            (Direction::Higher, _) if self.decides_verdict() => "slower",
            (Direction::Lower, _) if self.decides_verdict() => "faster",
            (Direction::Higher, _) => "higher",
            (Direction::Lower, _) => "lower",
            (Direction::NoChange, _) => match self.detectable {
                Some(least) if least.is_finite() => {
                    return format!("none over {}", unsigned(least));
                }
                _ if self.before == self.after && self.is_count() => "same",
                _ => "none seen",
            },
            (Direction::Unknown, Evidence::TooShort) => "too short",
            (Direction::Unknown, Evidence::Uncertain) => "uncertain",
            (Direction::Unknown, _) => "not judged",
        };
        words.to_owned()
    }
}

impl Comparison {
    fn in_words(&self, change: &Change) -> String {
        let ([before, after], name) = (change.figures(), self.name(change.scope.as_deref()));
        let interval =
            change.interval_text().map(|text| format!(", 95% interval {text}")).unwrap_or_default();
        format!(
            "{} of {name} went from {before} to {after} ({}{interval})",
            change.label(),
            signed(change.change)
        )
    }

    pub(super) fn state_verdict(&self) -> String {
        let moved = |verdict: &str, way, other_way, other: &str| {
            let main =
                self.main_change(way).map(|change| self.in_words(change)).unwrap_or_default();
            let against = self.main_change(other_way).map(|change| {
                format!(", though {} is {other}", self.name(change.scope.as_deref()))
            });
            format!("B is {verdict}: {main}{}.", against.unwrap_or_default())
        };
        let counts = self.main_count();
        let counts =
            counts.map(|change| format!(" But {}.", self.in_words(change))).unwrap_or_default();
        match self.verdict {
            Verdict::Slower => moved("slower", Direction::Higher, Direction::Lower, "faster"),
            Verdict::Faster => moved("faster", Direction::Lower, Direction::Higher, "slower"),
            Verdict::NoChange => {
                let limits =
                    self.times().filter(|change| change.part_of.is_none()).filter_map(|change| {
                        let least = change.detectable.filter(|least| least.is_finite())?;
                        Some(format!(
                            "{} in {}",
                            unsigned(least),
                            self.name(change.scope.as_deref())
                        ))
                    });
                let limits = limits.take(2).collect::<Vec<_>>().join(", or ");
                format!(
                    "No detectable change in time. The smallest that these runs could show is {limits}.{counts}"
                )
            }
            Verdict::Unknown if self.before.runs.min(self.after.runs) < 2 => {
                format!("No verdict on time: one run cannot tell a change from noise.{counts}")
            }
            Verdict::Unknown => {
                format!(
                    "No verdict on time: not every scope could be timed on both sides, nor the whole run.{counts}"
                )
            }
        }
    }

    pub fn document(&self) -> Document {
        let mut document = Document(vec![Block::Headline(self.headline.clone())]);
        document.push(Block::Lines(self.setting()));
        document.section("Warnings", Block::Lines(self.warnings.clone()));
        let shown = self.shown_scopes();
        let rows = |is_wanted: &dyn Fn(&Change) -> bool| {
            let wanted = self
                .changes
                .iter()
                .filter(|change| shown.contains(&change.scope) && is_wanted(change));
            self.table(wanted.collect())
        };
        let is_few =
            self.changes.iter().filter(|c| c.is_count() && shown.contains(&c.scope)).count()
                <= FEW_COUNTS;
        let has_one_run = self.before.runs.min(self.after.runs) < 2;
        let counts = if has_one_run { "Counts" } else { "Counts that repeat exactly" };
        document
            .section(counts, rows(&|change| change.is_count() && (is_few || change.has_moved())));
        let is_noisy_row = |change: &Change| {
            let is_quotable =
                change.evidence != Evidence::Uncertain && change.metric != metric::CPU_TIME;
            !change.is_count()
                && !self.repeats_time(change)
                && (change.decides_verdict() || change.has_moved() || (has_one_run && is_quotable))
        };
        document.section("Noisy figures", rows(&is_noisy_row));
        document.push(Block::Lines(self.footnotes(&shown)));
        document.section("Rules", Block::Lines(self.rule_lines()));
        if let Some(diagnosis) = &self.diagnosis {
            let lines = [
                format!("Hypothesis: {}", diagnosis.hypothesis),
                format!("Next, {}:", diagnosis.purpose),
            ];
            document.push(Block::Lines(lines.into()));
            document.push(Block::Command(diagnosis.next.clone()));
        }
        document
    }

    pub fn rule_lines(&self) -> Vec<String> {
        self.rules.iter().map(Ruling::line).collect()
    }

    /// The label and the finding of each change.
    pub fn wording(&self) -> Vec<[String; 2]> {
        self.changes.iter().map(|change| [change.label(), change.finding()]).collect()
    }

    /// What was compared, and whether the work was equal.
    pub fn setting(&self) -> Vec<String> {
        let side = |label: &str, side: &Described| {
            let program =
                if side.program.is_empty() { String::new() } else { format!("{}, ", side.program) };
            format!(
                "{label}: {} ({program}{})",
                side.source,
                counted(side.runs as u64, "run", "runs")
            )
        };
        let mut lines = vec![side("A", &self.before), side("B", &self.after)];
        if self.work.equal && self.changes.iter().any(|change| change.scope.is_some()) {
            lines.push(
                "The work is equal: the scopes on both sides have the same calls and items."
                    .to_owned(),
            );
        }
        let amount = |spread: Spread| {
            let [min, max] = [spread.min, spread.max].map(|count| integer(count as u64));
            if min == max { min } else { range(&min, &max) }
        };
        for difference in self.work.differences.iter().take(MOST_DIFFERENCES) {
            let (unit, [before, after]) = match difference.per_item {
                true if difference.items[0] != difference.items[1] => ("items", difference.items),
                _ => ("calls", difference.calls),
            };
            lines.push(format!(
                "The work differs: {} has {} {unit} in A and {} in B, so it is compared per {}.",
                self.name(Some(&difference.scope)),
                amount(before),
                amount(after),
                if difference.per_item { "item" } else { "call" }
            ));
        }
        if let more @ 1.. = self.work.differences.len().saturating_sub(MOST_DIFFERENCES) {
            lines.push(format!(
                "It differs in {} too.",
                counted(more as u64, "more scope", "more scopes")
            ));
        }
        if !self.work.is_whole_run_comparable && !self.work.equal {
            lines.push(
                "The whole runs are not compared, as their work is not known to be the same."
                    .to_owned(),
            );
        }
        for (label, scopes) in [("A", &self.only_before), ("B", &self.only_after)] {
            let names = listed(scopes.iter().map(|scope| self.name(Some(scope)).to_owned()));
            lines.extend((!scopes.is_empty()).then(|| format!("Only in {label}: {names}.")));
        }
        lines
    }

    /// CPU time tells nothing new of what never waits.
    fn repeats_time(&self, cpu: &Change) -> bool {
        let is_close = |a: f64, b: f64| (a - b).abs() <= 0.02 * b;
        let is_same = |time: &Change| {
            time.scope == cpu.scope
                && is_close(cpu.before, time.before)
                && is_close(cpu.after, time.after)
        };
        cpu.metric == metric::CPU_TIME && self.times().any(is_same)
    }

    /// Those that changed come first. A `by` row is shown only if it did.
    fn shown_scopes(&self) -> BTreeSet<&Option<String>> {
        let moved = self.changes.iter().filter(|change| change.has_moved());
        let (wholes, parts): (Vec<_>, Vec<_>) = moved.partition(|change| change.part_of.is_none());
        let others = self.changes.iter().filter(|change| change.part_of.is_none());
        let named = self.diagnosis.iter().map(|diagnosis| &diagnosis.scope);
        let mut shown: BTreeSet<_> = named.chain([&None]).collect();
        for change in wholes.into_iter().chain(others).chain(parts) {
            if shown.len() <= MOST_SCOPES {
                shown.insert(&change.scope);
            }
        }
        shown
    }

    fn table(&self, changes: Vec<&Change>) -> Block {
        let mut last = None;
        let rows = changes.into_iter().map(|change| {
            let name =
                change.scope.as_deref().map_or("(whole run)", |scope| self.name(Some(scope)));
            let is_first = last.replace(&change.scope) != Some(&change.scope);
            let [before, after] = change.figures();
            let interval = change.interval_text().unwrap_or_default();
            let cells =
                [change.label(), before, after, signed(change.change), interval, change.finding()];
            (Label::new(0, if is_first { name } else { "" }), cells)
        });
        table("scope", ["metric", "A", "B", "change", "95% interval", "finding"], rows.collect())
    }

    fn footnotes(&self, shown: &BTreeSet<&Option<String>>) -> Vec<String> {
        let mut lines = Vec::new();
        let tested = self.changes.iter().filter(|change| change.evidence == Evidence::Runs).count();
        if tested > 1 {
            lines.push(format!(
                "The intervals allow for all {tested} noisy figures that were compared."
            ));
        }
        if self.times().any(|change| change.direction == Direction::NoChange) {
            let meaning = "\"None over N%\": no change was found, and one of N% would have been, four times in five.";
            lines.push(meaning.to_owned());
        }
        let names = |is: fn(&Change) -> bool, is_ruled_out: fn(&Change) -> bool| {
            let of_scopes = self.changes.iter().filter(|change| change.per != Per::Run);
            let others: BTreeSet<_> =
                of_scopes.clone().filter(|c| is_ruled_out(c)).map(|c| &c.metric).collect();
            let found = of_scopes.filter(|change| is(change) && !change.decides_verdict());
            listed(
                found
                    .filter(|change| !others.contains(&change.metric))
                    .map(|change| change.metric.clone()),
            )
        };
        let unchanged = names(
            |change| change.direction == Direction::NoChange,
            |change| change.direction != Direction::NoChange && change.part_of.is_none(),
        );
        lines.extend(
            (!unchanged.is_empty()).then(|| format!("No change was found in {unchanged}.")),
        );
        let uncertain = names(
            |change| {
                change.evidence == Evidence::Uncertain
                    && !change.has_moved()
                    && change.part_of.is_none()
            },
            |_| false,
        );
        lines.extend((!uncertain.is_empty()).then(|| {
            format!("Too uncertain to judge in some scopes: {uncertain}. PERFSCOPE_SAMPLE=all reads every call.")
        }));
        let left_out = |is: fn(&Change) -> bool| {
            let hidden =
                self.changes.iter().filter(|change| !shown.contains(&change.scope) && is(change));
            hidden.map(|change| &change.scope).collect::<BTreeSet<_>>().len() as u64
        };
        if let hidden @ 1.. = left_out(|change| change.part_of.is_none() || change.has_moved()) {
            let moved = integer(left_out(Change::has_moved));
            lines.push(format!(
                "Not shown: {}, of which {moved} changed. --format json or html has all.",
                counted(hidden, "scope", "scopes")
            ));
        }
        lines
    }
}
