//! The profile as users see it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::profile::Data;
use crate::report::{self, Table};

/// What [`snapshot`](crate::snapshot) found.
///
/// It displays as the summary, and serializes as the saved profile, which has every figure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Profile(pub(crate) Data);

impl Profile {
    /// The full name of each scope that ran.
    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        self.0.scopes.iter().map(|scope| &*scope.name)
    }

    /// The calls of the scope with this full name, or `None` if it never ran.
    #[must_use]
    pub fn calls(&self, scope: &str) -> Option<u64> {
        Some(self.0.scope(scope)?.calls)
    }

    /// A scope's total of `time`, in nanoseconds, or of an event. `None` if it was not counted.
    ///
    /// Where counters were sampled it is an estimate: see [`range`](Self::range).
    #[must_use]
    pub fn total(&self, scope: &str, metric: &str) -> Option<u64> {
        self.0.scope(scope)?.total(metric)
    }

    /// What holds the true total with 95% confidence.
    #[must_use]
    pub fn range(&self, scope: &str, metric: &str) -> Option<std::ops::RangeInclusive<u64>> {
        let metric = self.0.scope(scope)?.metrics.get(metric)?;
        Some(metric.low..=metric.high)
    }

    /// The profile as `PERFSCOPE_OUT` would save it.
    #[must_use]
    pub fn to_json(&self) -> String {
        // It cannot fail: all keys are strings, and all numbers finite.
        crate::profile::to_json(&self.0).unwrap_or_default()
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&report::summary(&self.0, Table::Flat))
    }
}
