//! The rows of the tables of scopes and of call paths.

use super::figure::{Figure, Figures, format_of, marked};
use super::format::{self, ABSENT};
use super::key::Term;
use super::names::ShortNames;
use super::table::Label;
use super::whole::Whole;
use crate::profile::{Data, ScopeRecord, metric};

pub const OUTSIDE: &str = "(outside scopes)";
pub const OVERHEAD: &str = "(perfscope itself)";

#[derive(Clone, Default)]
pub struct Row<'a> {
    pub label: Label,
    pub calls: Option<u64>,
    /// `None` for a row such as "3 more", whose other cells stay empty.
    pub figures: Option<Figures<'a>>,
    pub scope: Option<&'a ScopeRecord>,
    /// It holds work from other threads.
    pub is_parallel: bool,
    pub is_async: bool,
    /// Its self cost, and that as a share of the [`Whole`].
    pub own: [String; 2],
}

/// The words after a scope's name, each with the term that explains it.
pub fn marks(scope: &ScopeRecord) -> Vec<(&'static str, Term)> {
    let marks = [
        (scope.futures.is_some(), "async", Term::Polls),
        (scope.open > 0, "open", Term::Open),
        (scope.cut_short > 0, "cut short", Term::CutShort),
        (scope.too_short, "too short", Term::TooShort),
        (scope.overlaps, "overlap", Term::Overlaps),
    ];
    marks.into_iter().filter_map(|(applies, word, term)| applies.then_some((word, term))).collect()
}

pub fn figures<'a>(data: &Data, scope: &'a ScopeRecord) -> Figures<'a> {
    scope
        .metrics
        .iter()
        .map(|(name, metric)| (&**name, Figure::of_metric(data, name, metric)))
        .collect()
}

impl<'a> Row<'a> {
    fn of_scope(data: &Data, whole: &Whole, scope: &'a ScopeRecord, label: Label) -> Self {
        Self {
            label,
            calls: Some(scope.calls),
            own: whole.cells(scope.metrics.get(whole.metric)),
            figures: Some(figures(data, scope)),
            scope: Some(scope),
            is_parallel: scope.parallel,
            is_async: scope.futures.is_some(),
        }
    }

    /// A row that has only a self cost.
    pub fn remark(whole: &Whole, label: Label, cost: Option<f64>, is_estimate: bool) -> Self {
        let cells = |cost| [format_of(whole.metric)(cost), format::percent(whole.share(cost))];
        let own = cost.map(|cost| cells(cost).map(|cell| marked(is_estimate, cell)));
        Self { label, own: own.unwrap_or([ABSENT; 2].map(String::from)), ..Self::default() }
    }

    /// Totals may overlap, so only calls and self costs are summed.
    fn folded(whole: &Whole, indent: usize, hidden: &[&ScopeRecord]) -> Option<Self> {
        let label = Label::new(indent, format!("({} more)", format::integer(hidden.len() as u64)));
        let costs = || hidden.iter().filter_map(|scope| scope.metrics.get(whole.metric));
        let cost = costs().map(|cost| cost.own as f64).reduce(|sum, cost| sum + cost);
        let calls = hidden.iter().map(|scope| scope.calls).reduce(u64::saturating_add)?;
        let is_estimate = costs().any(|cost| cost.self_low != cost.self_high);
        Some(Self { calls: Some(calls), ..Self::remark(whole, label, cost, is_estimate) })
    }
}

/// Given scopes from the costliest down, and whether they are parts of one, it picks those to show.
pub type Choose<'c> = &'c dyn Fn(&[&ScopeRecord], bool) -> Vec<bool>;

/// The scopes from the costliest down, each with its parts, and then the rest of the CPU time.
pub fn of_scopes<'a>(
    data: &'a Data,
    whole: &Whole,
    names: &ShortNames,
    choose: Choose<'_>,
) -> Vec<Row<'a>> {
    let split = |scopes: Vec<&'a ScopeRecord>, are_parts| -> [Vec<&'a ScopeRecord>; 2] {
        let is_shown = choose(&scopes, are_parts);
        // A row for one folded scope would save nothing.
        let folds = is_shown.iter().filter(|&&is_shown| !is_shown).count() > 1;
        let having = |wanted| {
            scopes.iter().zip(&is_shown).filter(move |(_, shown)| (**shown || !folds) == wanted)
        };
        [true, false].map(|wanted| having(wanted).map(|(scope, _)| *scope).collect())
    };
    let all_parts =
        whole.costliest_first(data.scopes.iter().filter(|scope| scope.part_of.is_some()));
    let [shown, hidden] = split(whole.costliest_first(data.whole_scopes()), false);
    let mut rows = Vec::new();
    for scope in shown {
        let label = Label { marks: marks(scope), ..Label::new(0, names.get(&scope.name)) };
        rows.push(Row::of_scope(data, whole, scope, label));
        let parts =
            all_parts.iter().copied().filter(|part| part.part_of.as_ref() == Some(&scope.name));
        let labels = ShortNames::of_rows(parts.clone());
        let [shown, hidden] = split(parts.collect(), true);
        let has_parts = !shown.is_empty();
        for part in shown {
            let mut label = Label::new(2, labels.of_row(part).unwrap_or(&part.name));
            label.marks =
                marks(part).into_iter().filter(|mark| !marks(scope).contains(mark)).collect();
            rows.push(Row::of_scope(data, whole, part, label));
        }
        rows.extend(Row::folded(whole, 2, &hidden).filter(|_| has_parts));
    }
    rows.extend(Row::folded(whole, 0, &hidden));
    rows.extend(rest_of_cpu(data, whole));
    rows
}

/// With these, the self costs add up to the process's CPU time.
pub fn rest_of_cpu<'a>(data: &Data, whole: &Whole) -> Vec<Row<'a>> {
    if whole.metric != metric::CPU_TIME {
        return Vec::new();
    }
    let costs = data.whole_scopes().filter_map(|scope| scope.metrics.get(whole.metric));
    let is_estimate = costs.into_iter().any(|cost| cost.low != cost.high);
    let outside = Row::remark(whole, Label::new(0, OUTSIDE), whole.outside_ns, is_estimate);
    let overhead = whole.overhead_share().map(|share| Row {
        label: Label::new(0, OVERHEAD),
        own: [marked(true, format::duration(whole.overhead_ns)), share],
        ..Row::default()
    });
    // Estimates that add up to all of the CPU time leave nothing to show for the rest.
    let has_outside = !is_estimate || whole.outside_ns != Some(0.0);
    let rows = [has_outside.then_some(outside), overhead];
    rows.into_iter().flatten().collect()
}

/// What a table of these rows must explain, apart from its columns.
pub fn terms(rows: &[Row]) -> Vec<Term> {
    let has_parts = rows.iter().any(|row| row.scope.is_some_and(|scope| scope.part_of.is_some()));
    let marks = rows.iter().flat_map(|row| &row.label.marks).map(|&(_, term)| term);
    marks.chain(has_parts.then_some(Term::Parts)).collect()
}
