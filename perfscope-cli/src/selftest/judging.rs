//! A measured figure against its true value.

use perfscope::__private::profile::{Data, EventRecord, Metric, ScopeRecord};

use crate::findings::{Finding, Verdict};
use crate::trial::Trial;

/// Why there is no figure.
#[derive(Clone)]
pub enum Missing {
    /// This machine cannot give it.
    CannotRun(String),
    /// Something that should have worked did not.
    Broken(String),
}

pub type Figure = Result<f64, Missing>;

/// A workload's profile, or why it has none.
pub struct Trace(pub Result<Data, Missing>);

impl Trace {
    pub fn data(&self) -> Result<&Data, Missing> {
        self.0.as_ref().map_err(Missing::clone)
    }

    /// The first of the events that was asked for. CPUs differ in their names for one thing.
    pub fn metric(&self, scope: &str, names: &[&str]) -> Result<(&ScopeRecord, &Metric), Missing> {
        let data = self.data()?;
        let record = data
            .scope(scope)
            .ok_or_else(|| Missing::Broken(format!("`{scope}` was not recorded")))?;
        if let Some(metric) = names.iter().find_map(|name| record.metrics.get(*name)) {
            return Ok((record, metric));
        }
        let mut refused = data
            .events
            .iter()
            .filter(|event| names.contains(&&*event.name) || event.name.starts_with('@'));
        let refusal = refused.find_map(|event| Some((cause_of(event)?, event.source.is_some())));
        Err(match refusal {
            // It opened, so the check has run, and the counter did not count.
            Some((cause, true)) => Missing::Broken(cause),
            Some((cause, false)) => Missing::CannotRun(cause),
            None => Missing::CannotRun(format!("nothing here counts {}", names[0])),
        })
    }

    pub fn per_call(&self, scope: &str, name: &str) -> Figure {
        self.metric(scope, &[name])
            .map(|(record, metric)| metric.total as f64 / record.calls as f64)
    }

    pub fn per_item(&self, scope: &str, names: &[&str]) -> Figure {
        self.metric(scope, names).map(|(record, metric)| metric.total as f64 / record.items as f64)
    }
}

/// A profile saves the cause and the fix as one line. Trying the event again gives the cause alone.
fn cause_of(event: &EventRecord) -> Option<String> {
    let saved = event.reason.clone()?;
    let mut tried = Trial::here().events(&event.requested).into_iter();
    let refusal =
        tried.find(|tried| tried.record.name == event.name).and_then(|tried| tried.refusal);
    Some(refusal.map_or(saved, |refusal| refusal.cause.to_string()))
}

pub fn not_run(topic: &str, reason: &str) -> Finding {
    Verdict::Neutral.on(topic, format!("not run: {reason}"))
}

pub fn judge(topic: &str, expected: f64, tolerance: f64, measured: Figure) -> Finding {
    let measured = match measured {
        Ok(measured) => measured,
        Err(Missing::CannotRun(reason)) => return not_run(topic, &reason),
        Err(Missing::Broken(reason)) => return Verdict::Bad.on(topic, format!("FAILED: {reason}")),
    };
    let decimals = if tolerance < 1.0 { 3 } else { 1 };
    let figures =
        format!("expected {expected}, measured {measured:.decimals$}, tolerance {tolerance}");
    match (measured - expected).abs() <= tolerance {
        true => Verdict::Good.on(topic, format!("ok: {figures}")),
        false => Verdict::Bad.on(topic, format!("FAILED: {figures}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_figure_within_its_tolerance_holds() {
        let figures = [
            Ok(204.0),
            Ok(195.9),
            Ok(f64::NAN),
            Err(Missing::CannotRun(String::new())),
            Err(Missing::Broken(String::new())),
        ];
        let verdicts = figures.map(|figure| judge("short", 200.0, 4.0, figure).verdict);
        assert_eq!(
            verdicts,
            [Verdict::Good, Verdict::Bad, Verdict::Bad, Verdict::Neutral, Verdict::Bad]
        );
    }
}
