//! The first lines of a comparison: what changed, and by how much.

use perfscope::__private::profile::{Data, metric};
use serde::Serialize;

use super::change::{Change, Direction, Per, signed};
use super::{Comparison, Verdict, simulated};
use crate::metrics::PEAK_MEMORY;

/// It is written as one string.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(into = "String")]
pub struct Headline {
    /// `B is slower`.
    pub verdict: &'static str,
    /// What follows that and a colon.
    pub detail: String,
}

impl From<Headline> for String {
    fn from(headline: Headline) -> Self {
        format!("{}: {}", headline.verdict, headline.detail)
    }
}

/// `the time per call of enforce`.
fn subject(change: &Change, scope: &str) -> String {
    let noun = match &*change.metric {
        metric::CPU_TIME => "CPU time",
        metric::ALLOCS => "allocations",
        metric::ALLOC_BYTES => "bytes allocated",
        metric::KEPT_BYTES => "memory kept",
        PEAK_MEMORY => "peak memory",
        name => name,
    };
    match change.per {
        Per::Call => format!("the {noun} per call of {scope}"),
        Per::Item => format!("the {noun} per item of {scope}"),
        Per::Run | Per::Ratio(_) => format!("the {noun} of {scope}"),
    }
}

impl Comparison {
    /// `the time per call of enforce rose by 40%, from 292 ns to 410 ns (95% confidence: +33% to +48%)`.
    fn in_words(&self, change: &Change) -> String {
        let [before, after] = change.figures();
        let amount = signed(change.change.abs());
        let moved = match change.change {
            f64::INFINITY => "rose".to_owned(),
            9.0.. => format!("rose {:.0}-fold,", 1.0 + change.change),
            0.0.. => format!("rose by {},", amount.trim_start_matches('+')),
            _ => format!("fell by {},", amount.trim_start_matches('+')),
        };
        let interval = change.interval_text().map(|text| format!(" (95% confidence: {text})"));
        let subject = subject(change, self.name(change.scope.as_deref()));
        format!("{subject} {moved} from {before} to {after}{}", interval.unwrap_or_default())
    }

    pub(super) fn state_verdict(&self, after: &Data) -> Headline {
        let moved = |way, other_way, other: &str| {
            let main =
                self.main_change(way).map(|change| self.in_words(change)).unwrap_or_default();
            let against = self
                .main_change(other_way)
                .map(|it| format!(", though {} is {other}", self.name(it.scope.as_deref())));
            format!("{main}{}.", against.unwrap_or_default())
        };
        let counts = self
            .main_count()
            .map(|change| format!(" But {}.", self.in_words(change)))
            .unwrap_or_default();
        let (verdict, detail) = match self.verdict {
            _ if self.simulator.is_some() => ("Simulated", self.state_simulated(after)),
            Verdict::Slower => {
                ("B is slower", moved(Direction::Higher, Direction::Lower, "faster"))
            }
            Verdict::Faster => {
                ("B is faster", moved(Direction::Lower, Direction::Higher, "slower"))
            }
            Verdict::NoChange => ("No detectable change in time", self.state_no_change() + &counts),
            Verdict::Unknown if self.has_one_run() => {
                ("No verdict on time", format!("one run cannot tell a change from noise.{counts}"))
            }
            Verdict::Unknown => (
                "No verdict on time",
                format!("not every scope could be timed on both sides, nor the whole run.{counts}"),
            ),
        };
        Headline { verdict, detail }
    }

    /// Of the whole run, or else of the costliest scope.
    fn state_no_change(&self) -> String {
        let Some(change) = self.times().find(|change| change.direction == Direction::NoChange)
        else {
            return "no difference was measured.".to_owned();
        };
        let ([before, after], subject) =
            (change.figures(), subject(change, self.name(change.scope.as_deref())));
        let truth = change
            .interval_text()
            .map(|text| format!(" The true change may be anything from {text} (95% confidence)."));
        format!(
            "{subject} measured {} ({before} to {after}), which is within the noise.{}",
            signed(change.change),
            truth.unwrap_or_default()
        )
    }

    fn state_simulated(&self, after: &Data) -> String {
        let main = simulated::weightiest(&self.changes, after)
            .first()
            .copied()
            .or_else(|| self.main_count());
        let has_unjudged = self.changes.iter().any(|change| change.direction == Direction::Unknown);
        let otherwise = match main {
            Some(change) => return format!("{}.", self.in_words(change)),
            None if self.changes.is_empty() => "no scope is on both sides.",
            None if !self.only_before.is_empty() || !self.only_after.is_empty() => {
                "some scopes are on one side only. No count of the others changed by enough to matter."
            }
            None if has_unjudged => {
                "instructions did not change. The misses of several threads differ between runs, so judging them takes more runs, as with -r 5."
            }
            None => "no count changed by enough to matter.",
        };
        otherwise.to_owned()
    }
}
