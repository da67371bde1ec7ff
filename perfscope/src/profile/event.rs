//! What was asked for, what became of it, and the figures that follow from it.

use serde::{Deserialize, Serialize};

use super::ScopeRecord;

/// Ordered so that merging keeps the greatest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Unavailable,
    Counted,
    Scaled,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EventRecord {
    pub name: String,
    pub requested: String,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The modes counted: `u`, `k` or `uk`.
    pub modifiers: String,
    /// `hardware`, `software`, `getrusage`, `clock`, `allocator` or `simulated`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// What it counts on this CPU, where the name does not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meaning: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<usize>,
    /// Unscaled, over the recorded threads, inside scopes or not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running_ns: Option<u64>,
    /// The split between the core types of a hybrid CPU.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_pmu: Vec<PmuShare>,
}

impl EventRecord {
    pub fn is_available(&self) -> bool {
        self.status != Status::Unavailable
    }

    /// The share of the threads' CPU time during which the event was on the PMU.
    pub fn coverage(&self) -> Option<f64> {
        let enabled = self.enabled_ns.filter(|&ns| ns > 0)?;
        Some((self.running_ns? as f64 / enabled as f64).min(1.0))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PmuShare {
    pub pmu: String,
    pub count: u64,
    pub running_ns: u64,
}

/// A figure such as IPC: one weighted sum of metrics over another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ratio {
    pub name: String,
    pub numerator: Vec<Term>,
    pub denominator: Vec<Term>,
    pub unit: RatioUnit,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Term {
    pub metric: String,
    pub factor: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RatioUnit {
    Plain,
    Percent,
    PerThousand,
}

impl Term {
    /// `None` if a metric is absent.
    pub fn sum(terms: &[Self], value: impl Fn(&str) -> Option<f64>) -> Option<f64> {
        terms.iter().map(|term| Some(value(&term.metric)? * term.factor)).sum()
    }
}

impl RatioUnit {
    fn scale(self) -> f64 {
        match self {
            Self::Plain => 1.0,
            Self::Percent => 100.0,
            Self::PerThousand => 1000.0,
        }
    }
}

impl Ratio {
    pub fn operands(&self) -> impl Iterator<Item = &str> {
        self.numerator.iter().chain(&self.denominator).map(|term| &*term.metric)
    }

    /// `None` if an operand is absent or the denominator is zero.
    pub fn evaluate(&self, value: impl Fn(&str) -> Option<f64>) -> Option<f64> {
        let denominator = Term::sum(&self.denominator, &value).filter(|&sum| sum > 0.0)?;
        Some(Term::sum(&self.numerator, &value)?.max(0.0) / denominator * self.unit.scale())
    }

    pub fn of(&self, scope: &ScopeRecord) -> Option<f64> {
        self.evaluate(|name| Some(scope.metrics.get(name)?.total as f64))
    }
}
