//! Which functions within a scope account for its change, from the address samples of both sides.

use std::collections::BTreeSet;

use perfscope::__private::profile::{AddressSamples, Data, metric};
use perfscope::__private::report::figure::format_of;
use perfscope::__private::report::format::percent;
use perfscope::__private::report::table::{Label, TextTable};
use serde::Serialize;

use super::Side;
use super::change::{Change, Direction, Per};
use crate::document::table;
use crate::lines::{self, Breakdowns};
use crate::statistics::{Counted, difference_of_rates};

/// A function is compared if it has this share of the scope's samples on either side.
const NOTABLE_SHARE: f64 = 0.02;
const ALPHA: f64 = 0.05;
const MOST_ROWS: usize = 8;
const MOST_NAMED: usize = 3;

#[derive(Debug, Serialize)]
pub struct Inside {
    /// `None` for the code outside all scopes.
    scope: Option<String>,
    event: String,
    per: Per,
    /// The greatest difference first.
    functions: Vec<FunctionChange>,
    #[serde(skip)]
    subject: String,
}

/// Its self cost in the sampled event, for each of the scope's calls or items.
#[derive(Debug, Serialize)]
struct FunctionChange {
    name: String,
    before: f64,
    after: f64,
    /// The 95% confidence interval of `after - before`.
    interval: [f64; 2],
    /// Of the scope's samples, before and after.
    shares: [f64; 2],
    direction: Direction,
}

impl FunctionChange {
    fn difference(&self) -> f64 {
        self.after - self.before
    }
}

/// One run's samples, and what each of them stands for.
struct RunSamples<'a> {
    breakdowns: Breakdowns<'a>,
    weight: f64,
}

fn run_samples<'a>(
    profile: &'a Data,
    like: &AddressSamples,
    lead: &Change,
) -> Option<RunSamples<'a>> {
    // The calls of a thread that was not sampled would make every function seem cheaper.
    let samples = lines::samples_of(profile).filter(|samples| samples.unsampled_threads == 0)?;
    let with_lost = 1.0 + samples.lost as f64 / samples.count().max(1) as f64;
    let units = match lead.scope.as_deref().map(|name| profile.scope(name)) {
        None => 1,
        Some(scope) if lead.per == Per::Item => scope?.items,
        Some(scope) => scope?.calls,
    };
    ((&samples.event, &samples.modifiers) == (&like.event, &like.modifiers) && units > 0).then(
        || RunSamples {
            breakdowns: Breakdowns::of(profile),
            weight: with_lost * samples.period as f64 / units as f64,
        },
    )
}

impl Inside {
    /// For the scope of `lead`. `None` unless both sides sampled the same event.
    pub fn of(lead: &Change, sides: &[Side; 2]) -> Option<Self> {
        let (scope, like) =
            (lead.scope.as_deref(), sides[1].runs.profiles().find_map(lines::samples_of)?);
        let runs: [Vec<RunSamples>; 2] = sides.each_ref().map(|side| {
            side.runs.profiles().filter_map(|run| run_samples(run, like, lead)).collect()
        });
        if runs.iter().any(Vec::is_empty) {
            return None;
        }
        let of_side = |side: usize| runs[side].iter().filter_map(|run| run.breakdowns.get(scope));
        let totals =
            [0, 1].map(|side| of_side(side).map(|breakdown| breakdown.samples).sum::<u64>());
        let shares = |name: &str| {
            [0, 1].map(|side| {
                of_side(side).map(|it| it.samples_in(name)).sum::<u64>() as f64
                    / totals[side].max(1) as f64
            })
        };
        let all = [0, 1].into_iter().flat_map(of_side).flat_map(|breakdown| &breakdown.functions);
        let mut names: BTreeSet<&str> = all.map(|function| &*function.name).collect();
        names.retain(|name| shares(name).iter().any(|&share| share >= NOTABLE_SHARE));

        let change = |&name: &&str| {
            let counted = |run: &RunSamples| Counted {
                count: run.breakdowns.get(scope).map_or(0, |breakdown| breakdown.samples_in(name)),
                weight: run.weight,
            };
            let [a, b] = runs.each_ref().map(|side| side.iter().map(counted).collect::<Vec<_>>());
            // Bonferroni's correction, so that the intervals hold all at once.
            let ([before, after], interval) =
                difference_of_rates(&a, &b, ALPHA / names.len() as f64);
            let direction = match interval {
                [low, _] if low > 0.0 => Direction::Higher,
                [_, high] if high < 0.0 => Direction::Lower,
                _ => Direction::NoChange,
            };
            FunctionChange {
                name: name.to_owned(),
                before,
                after,
                interval,
                shares: shares(name),
                direction,
            }
        };
        let mut functions: Vec<FunctionChange> = names.iter().map(change).collect();
        functions.sort_by(|a, b| b.difference().abs().total_cmp(&a.difference().abs()));
        Some(Self {
            scope: lead.scope.clone(),
            event: like.event.clone(),
            per: lead.per,
            functions,
            subject: lines::subject(like).to_owned(),
        })
    }

    fn unit(&self) -> &'static str {
        match self.per {
            Per::Item => "per item",
            Per::Run => "per run",
            Per::Call | Per::Ratio(_) => "per call",
        }
    }

    fn signed(&self, difference: f64) -> String {
        format!("{}{}", if difference > 0.0 { "+" } else { "" }, format_of(&self.event)(difference))
    }

    fn short_names(&self) -> Vec<String> {
        lines::shortened(self.functions.iter().map(|function| &*function.name))
    }

    /// A sentence on the few functions that have most of the movement in `direction`.
    pub fn account_for(&self, direction: Direction) -> String {
        let (sign, moved) =
            if direction == Direction::Higher { (1.0, "rise") } else { (-1.0, "fall") };
        let that_way = |function: &FunctionChange| (sign * function.difference()).max(0.0);
        let half = self.functions.iter().map(that_way).sum::<f64>() / 2.0;
        let (mut named, mut sum) = (Vec::new(), 0.0);
        let functions = self.functions.iter().zip(self.short_names());
        for (function, name) in functions.filter(|(function, _)| function.direction == direction) {
            if sum < half && named.len() < MOST_NAMED {
                sum += that_way(function);
                let change = self.signed(function.difference());
                named.push(format!("{name} ({change} {})", self.unit()));
            }
        }
        let subject = &self.subject;
        match named.join(" and ") {
            named if named.is_empty() => {
                format!("The samples show no clear {moved} of {subject} in any one function.")
            }
            named if sum < half => format!("The clearest {moved} of {subject} is in {named}."),
            named => format!("The main {moved} in {subject} is in {named}."),
        }
    }

    /// `scope` is the short name.
    pub fn heading(&self, scope: &str) -> String {
        let place = if self.scope.is_some() {
            format!("Inside {scope}")
        } else {
            "Outside scopes".to_owned()
        };
        format!("{place}, {} {} by function", self.subject, self.unit())
    }

    pub fn table(&self) -> TextTable {
        let format = format_of(&self.event);
        // No sample does not mean no cost.
        let cost = |value: f64| if value > 0.0 { format(value) } else { "no samples".to_owned() };
        let row = |(function, name): (&FunctionChange, String)| {
            let [low, high] = function.interval.map(|end| self.signed(end));
            let cells = [
                cost(function.before),
                cost(function.after),
                self.signed(function.difference()),
                format!("{low} to {high}"),
                percent(function.shares[0]),
                percent(function.shares[1]),
            ];
            (Label::new(0, name), cells)
        };
        let headers = ["A", "B", "change", "95% confidence", "share in A", "share in B"];
        table(
            "function",
            headers,
            self.functions.iter().zip(self.short_names()).take(MOST_ROWS).map(row).collect(),
        )
    }

    pub fn is_of_time(&self) -> bool {
        self.event == metric::CPU_TIME
    }
}
