//! Which rows are compared, and the targets.

use Operator::{Minus, Over};
use Target::{AtLeast, AtMost, Within};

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
    Within(f64, f64),
}

impl Target {
    pub fn is_met_by(self, value: f64) -> bool {
        match self {
            AtMost(limit) => value <= limit,
            AtLeast(limit) => value >= limit,
            Within(low, high) => (low..=high).contains(&value),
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
    compare("empty/default", Over, "empty/clock-pair", Some(AtMost(0.35))),
    compare("two-threads/default", Over, "two-threads/clock-pair", Some(AtMost(0.35))),
    compare("empty/nested", Over, "empty/clock-pair", Some(AtMost(0.45))),
    compare("empty/siblings", Over, "empty/clock-pair", Some(AtMost(0.45))),
    compare("empty/sample-time", Over, "empty/clock-pair", None),
    compare("empty/sample-all", Over, "empty/group-read-pair", None),
    compare("empty/group-read-pair", Over, "empty/default", Some(AtLeast(50.0))),
    compare("empty/hotpath", Over, "empty/default", Some(AtLeast(5.0))),
    compare("empty/puffin", Over, "empty/default", None),
    compare("empty/coarse-prof", Over, "empty/default", None),
    compare("empty/tracing-timing", Over, "empty/default", None),
    compare("empty/layer", Over, "empty/tracing-timing", Some(AtMost(0.5))),
    compare("empty/layer", Minus, "empty/tracing-registry", None),
    compare("empty/parent-enter", Over, "empty/default", Some(AtMost(1.5))),
    compare("empty/label", Over, "empty/default", None),
    compare("empty/tracing-disabled", Minus, "empty/bare", None),
    compare("compute/default", Over, "compute/bare", None),
    compare("cache-miss/clock-pair", Over, "cache-miss/bare", None),
    compare("cache-miss/default", Over, "cache-miss/bare", None),
    compare("cache-miss/hotpath", Over, "cache-miss/bare", None),
    compare("lookup/default", Over, "lookup/bare", Some(AtMost(1.15))),
    compare("lookup/reported", Over, "lookup/bare", Some(Within(0.75, 1.25))),
    compare("synthesis/default", Over, "synthesis/off", Some(AtMost(1.02))),
    compare("empty/lines", Over, "empty/default", None),
    compare("synthesis/lines", Over, "synthesis/default", Some(AtMost(1.03))),
    compare("thread-switches/lines", Over, "thread-switches/default", None),
    compare("thread-switches/lines", Minus, "thread-switches/default", None),
    compare("idle-service/default", Over, "idle-service/off", Some(AtMost(1.05))),
    compare("deep-nesting/default", Over, "deep-nesting/off", Some(AtMost(1.05))),
    compare("parser/default", Minus, "parser/off", None),
    compare("one-scope/default", Minus, "one-scope/off", Some(AtMost(2.0))),
    compare("memory/50M-calls", Minus, "memory/5M-calls", Some(AtMost(1.0))),
];

/// Targets for a row by itself, in its own unit.
pub const LIMITS: &[(&str, Target)] =
    &[("memory/parser", AtMost(20.0)), ("memory/1000-scopes-64-threads", AtMost(256.0))];
