//! Which rows are compared, and the targets.

use Operator::{Minus, Over};
use Target::{AtLeast, AtMost};

pub struct Comparison {
    pub row: &'static str,
    pub operator: Operator,
    pub baseline: &'static str,
    pub target: Option<Target>,
}

#[derive(Clone, Copy)]
pub enum Operator {
    Over,
    Minus,
}

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

impl Target {
    pub fn is_met_by(self, value: f64) -> bool {
        match self {
            AtMost(limit) => value <= limit,
            AtLeast(limit) => value >= limit,
        }
    }
}

const fn compare(
    row: &'static str,
    operator: Operator,
    baseline: &'static str,
    target: Option<Target>,
) -> Comparison {
    Comparison { row, operator, baseline, target }
}

pub const ALL: &[Comparison] = &[
    compare("empty/off", Minus, "empty/bare", Some(AtMost(1.0))),
    compare("empty/default", Over, "empty/clock-pair", Some(AtMost(1.5))),
    compare("two-threads/default", Over, "two-threads/clock-pair", Some(AtMost(1.5))),
    compare("empty/nested", Over, "empty/clock-pair", Some(AtMost(1.75))),
    compare("empty/siblings", Over, "empty/clock-pair", Some(AtMost(1.75))),
    compare("empty/sample-4096", Over, "empty/clock-pair", Some(AtMost(0.35))),
    compare("empty/sample-all", Over, "empty/group-read-pair", None),
    compare("empty/group-read-pair", Over, "empty/default", Some(AtLeast(50.0))),
    compare("empty/hotpath", Over, "empty/default", Some(AtLeast(5.0))),
    compare("empty/puffin", Over, "empty/default", None),
    compare("empty/coarse-prof", Over, "empty/default", None),
    compare("empty/tracing-timing", Over, "empty/default", None),
    compare("empty/tracing-disabled", Minus, "empty/bare", None),
    compare("compute/default", Over, "compute/bare", None),
    compare("cache-miss/clock-pair", Over, "cache-miss/bare", None),
    compare("cache-miss/default", Over, "cache-miss/bare", None),
    compare("cache-miss/sample-4096", Over, "cache-miss/bare", None),
    compare("cache-miss/hotpath", Over, "cache-miss/bare", None),
    compare("synthesis/default", Over, "synthesis/off", Some(AtMost(1.05))),
    compare("memory/50M-calls", Minus, "memory/5M-calls", Some(AtMost(1.0))),
];

/// Targets for a row by itself, in its own unit.
pub const LIMITS: &[(&str, Target)] = &[("memory/1000-scopes-64-threads", AtMost(256.0))];
