//! A comparison as tables and lines of text.

use std::collections::BTreeSet;

use perfscope::__private::profile::metric;
use perfscope::__private::report::format::{counted, integer, range};
use perfscope::__private::report::table::{Label, TextTable};

use super::change::{Change, Direction, Evidence, Per, signed};
use super::gate::Ruling;
use super::{Comparison, Described};
use crate::document::{Block, Document, table};
use crate::saved::{Spread, listed};

const MOST_CHANGED_SCOPES: usize = 30;
const MOST_OTHER_SCOPES: usize = 15;
const MOST_DIFFERENCES: usize = 5;
/// The headers of [`Change::cells`].
pub const HEADERS: [&str; 6] = ["metric", "A", "B", "change", "95% confidence", "finding"];

impl Change {
    fn finding(&self) -> &'static str {
        match (self.direction, self.evidence) {
            (Direction::Higher, _) if self.decides_verdict() => "slower",
            (Direction::Lower, _) if self.decides_verdict() => "faster",
            (Direction::Higher, _) => "higher",
            (Direction::Lower, _) => "lower",
            (Direction::NoChange, _) if self.before == self.after && self.is_count() => "same",
            (Direction::NoChange, _) => "within noise",
            (Direction::Unknown, Evidence::TooShort) => "too short",
            (Direction::Unknown, Evidence::Uncertain) => "uncertain",
            (Direction::Unknown, _) => "not judged",
        }
    }

    pub fn cells(&self) -> [String; 6] {
        let [before, after] = self.figures();
        let no_interval = if self.is_count() { "exact" } else { "" };
        let interval = self.interval_text().unwrap_or(no_interval.to_owned());
        [self.label(), before, after, signed(self.change), interval, self.finding().to_owned()]
    }
}

/// Of `changes`, those of the first `most` scopes. Rows by label or type come after all scopes.
fn of_first_scopes(changes: Vec<&Change>, most: usize) -> Vec<&Change> {
    let (wholes, parts): (Vec<&Change>, Vec<_>) =
        changes.iter().partition(|change| change.part_of.is_none());
    let mut shown = BTreeSet::new();
    for change in wholes.into_iter().chain(parts) {
        if shown.len() < most {
            shown.insert(&change.scope);
        }
    }
    changes.into_iter().filter(|change| shown.contains(&change.scope)).collect()
}

fn scopes_in<'a>(changes: impl IntoIterator<Item = &'a Change>) -> usize {
    changes.into_iter().map(|change| &change.scope).collect::<BTreeSet<_>>().len()
}

impl Comparison {
    pub fn document(&self) -> Document {
        let mut document = Document(vec![Block::Headline(self.headline.clone().into())]);
        document.push(Block::Lines(self.setting()));
        document.section("Warnings", Block::Findings(self.warnings.clone()));

        let worth_a_row = || self.changes.iter().filter(|change| !self.repeats_time(change));
        let all_moved: Vec<&Change> = worth_a_row().filter(|change| change.has_moved()).collect();
        let moved = of_first_scopes(all_moved.clone(), MOST_CHANGED_SCOPES);
        let hidden = scopes_in(all_moved) - scopes_in(moved.iter().copied());
        document.section("What changed", self.table(&moved));
        if let Some((heading, table)) = self.functions_inside() {
            document.section(heading, Block::Table(table));
        }
        // No row goes to what stayed the same while a change is left out.
        let is_other = |change: &&Change| {
            let is_unjudged = change.evidence == Evidence::TooFewRuns
                && change.metric != metric::CPU_TIME
                && (change.before, change.after) != (0.0, 0.0);
            hidden == 0
                && !change.has_moved()
                && change.part_of.is_none()
                && (change.decides_verdict() || is_unjudged)
        };
        let others = of_first_scopes(worth_a_row().filter(is_other).collect(), MOST_OTHER_SCOPES);
        let heading =
            if self.has_one_run() { "What one run cannot judge" } else { "No clear change" };
        document.section(heading, self.table(&others));
        document.push(Block::Lines(self.remarks(hidden)));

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

    /// The heading and the table of the functions within the scope that the hypothesis is about.
    pub fn functions_inside(&self) -> Option<(String, TextTable)> {
        let diagnosis = self.diagnosis.as_ref()?;
        let inside = diagnosis.inside.as_ref()?;
        Some((inside.heading(self.name(diagnosis.scope.as_deref())), inside.table()))
    }

    pub fn rule_lines(&self) -> Vec<String> {
        self.rules.iter().map(Ruling::line).collect()
    }

    /// What was compared, and whether the work was equal.
    pub fn setting(&self) -> Vec<String> {
        let side = |label: &str, side: &Described| {
            let program = if side.source.contains(&side.program) {
                String::new()
            } else {
                format!("{}, ", side.program)
            };
            format!(
                "{label}: {} ({program}{})",
                side.source,
                counted(side.runs as u64, "run", "runs")
            )
        };
        let mut lines = vec![side("A", &self.before), side("B", &self.after)];
        lines.extend(self.simulator.iter().map(|simulator| format!("Simulated by {simulator}.")));
        if self.work.equal && self.changes.iter().any(|change| change.scope.is_some()) {
            lines.push(
                "The work is equal: A and B made the same number of calls to each scope that they share."
                    .to_owned(),
            );
        }
        let amount = |spread: Spread| {
            let [min, max] = [spread.min, spread.max].map(|count| integer(count as u64));
            range(&min, &max)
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

    /// The short name of a change's scope.
    pub fn row_name<'a>(&'a self, change: &'a Change) -> &'a str {
        change.scope.as_deref().map_or("(whole run)", |scope| self.name(Some(scope)))
    }

    fn table(&self, changes: &[&Change]) -> Block {
        let mut last = None;
        let rows = changes.iter().map(|change| {
            let is_first = last.replace(&change.scope) != Some(&change.scope);
            (Label::new(0, if is_first { self.row_name(change) } else { "" }), change.cells())
        });
        Block::Table(table("scope", HEADERS, rows.collect()))
    }

    /// On what has no row. `hidden` scopes changed and are left out.
    fn remarks(&self, hidden: usize) -> Vec<String> {
        let of_scopes = || {
            let all = self.changes.iter();
            all.filter(|change| {
                change.per != Per::Run
                    && change.part_of.is_none()
                    && !metric::is_duration(&change.metric)
            })
        };
        let differ: BTreeSet<_> = of_scopes()
            .filter(|it| it.direction != Direction::NoChange)
            .map(|it| &it.metric)
            .collect();
        let unchanged =
            listed(of_scopes().filter(|it| !differ.contains(&it.metric)).map(Change::label));
        let is_uncertain =
            |change: &&Change| change.evidence == Evidence::Uncertain && !change.has_moved();
        let uncertain = listed(of_scopes().filter(is_uncertain).map(Change::label));
        let lines = [
            (hidden > 0).then(|| format!("{} changed. --format json or html has all.", counted(hidden as u64, "more scope", "more scopes"))),
            (!unchanged.is_empty()).then(|| format!("No scope changed clearly in {unchanged}.")),
            (!uncertain.is_empty()).then(|| {
                format!("In some scopes, too few calls were measured to judge {uncertain}; PERFSCOPE_SAMPLE=all measures every call.")
            }),
        ];
        lines.into_iter().flatten().collect()
    }
}
