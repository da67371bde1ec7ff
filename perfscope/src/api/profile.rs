//! The profile as users see it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::profile::Data;
use crate::report::screen::Screen;
use crate::report::{self, Table};

/// What [`snapshot`](crate::snapshot) found.
///
/// It displays as the summary, and serializes as the saved profile, which has every figure.
///
/// ```
/// perfscope::set_enabled(true);
/// drop(perfscope::scope!("parse"));
///
/// let profile: perfscope::Profile = perfscope::snapshot();
/// eprintln!("{profile}");
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Profile(pub(crate) Data);

impl Profile {
    /// The full name of each scope that ran.
    ///
    /// ```
    /// # perfscope::set_enabled(true);
    /// # drop(perfscope::scope!("parse"));
    /// let profile = perfscope::snapshot();
    /// # #[cfg(not(feature = "off"))]
    /// assert!(profile.scopes().any(|name| name == "parse"));
    /// ```
    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        self.0.scopes.iter().map(|scope| &*scope.name)
    }

    /// The calls of the scope with this full name, or `None` if it never ran.
    ///
    /// ```
    /// perfscope::set_enabled(true);
    /// drop(perfscope::scope!("parse"));
    ///
    /// let profile = perfscope::snapshot();
    /// # #[cfg(not(feature = "off"))]
    /// assert_eq!(profile.calls("parse"), Some(1));
    /// assert_eq!(profile.calls("solve"), None);
    /// ```
    #[must_use]
    pub fn calls(&self, scope: &str) -> Option<u64> {
        Some(self.0.scope(scope)?.calls)
    }

    /// A scope's total of `time`, in nanoseconds, or of an event. `None` if it was not counted.
    ///
    /// Where counters were sampled it is an estimate: see [`range`](Self::range).
    ///
    /// ```
    /// # perfscope::set_enabled(true);
    /// # drop(perfscope::scope!("parse"));
    /// let profile = perfscope::snapshot();
    /// match profile.total("parse", "instructions") {
    ///     Some(count) => println!("parsing took {count} instructions"),
    ///     None => println!("this machine does not count instructions"),
    /// }
    /// ```
    #[must_use]
    pub fn total(&self, scope: &str, metric: &str) -> Option<u64> {
        self.0.scope(scope)?.total(metric)
    }

    /// The 95% confidence interval of [`total`](Self::total). Both ends are equal if that is exact.
    ///
    /// ```
    /// # perfscope::set_enabled(true);
    /// # drop(perfscope::scope!("parse"));
    /// let profile = perfscope::snapshot();
    /// if let Some(range) = profile.range("parse", "time") {
    ///     assert!(range.contains(&profile.total("parse", "time").unwrap()));
    /// }
    /// ```
    #[must_use]
    pub fn range(&self, scope: &str, metric: &str) -> Option<std::ops::RangeInclusive<u64>> {
        let metric = self.0.scope(scope)?.metrics.get(metric)?;
        Some(metric.low..=metric.high)
    }

    /// The profile as `PERFSCOPE_OUT` would save it.
    ///
    /// ```
    /// # perfscope::set_enabled(true);
    /// # drop(perfscope::scope!("parse"));
    /// let json = perfscope::snapshot().to_json();
    /// # #[cfg(not(feature = "off"))]
    /// assert!(json.contains("\"parse\""));
    /// ```
    #[must_use]
    pub fn to_json(&self) -> String {
        // It cannot fail: all keys are strings, and all numbers finite.
        crate::profile::to_json(&self.0).unwrap_or_default()
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&report::summary(&self.0, Table::Flat, Screen::PLAIN))
    }
}
