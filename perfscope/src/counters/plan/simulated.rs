//! The plan for a run under Callgrind, which opens nothing in the kernel.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Plan;
use crate::config::Simulation;
use crate::counters::simulated::GROUP;
use crate::counters::{Access, Counter, HEADER, Layout, Part};
use crate::profile::{EventRecord, Ratio, RatioUnit, SIMULATED, Status, Term, metric};

/// A simulation has no time, so no rate limits its counts.
const NO_CEILING: f64 = 1e12;

impl Plan {
    pub(super) fn simulated(simulation: &Simulation) -> Self {
        let names = || simulation.events.iter().map(|(name, _)| name);
        let counter = |(member, name): (usize, &String)| Counter {
            name: name.clone(),
            parts: vec![Part {
                pmu: SIMULATED.to_owned(),
                group: GROUP,
                count: Some(GROUP + HEADER + member),
            }],
            group: None,
            is_proven: true,
            ceiling_per_ns: NO_CEILING,
        };
        let record = |name: &String| EventRecord {
            name: name.clone(),
            requested: name.clone(),
            status: Status::Counted,
            modifiers: "u".to_owned(),
            source: Some(SIMULATED.to_owned()),
            ..EventRecord::default()
        };
        let term = |metric: &str| vec![Term { metric: metric.to_owned(), factor: 1.0 }];
        let mut ratios = vec![Ratio {
            name: "branch-miss-rate".to_owned(),
            numerator: term(metric::BRANCH_MISSES),
            denominator: term(metric::BRANCHES),
            unit: RatioUnit::Percent,
        }];
        ratios.retain(|ratio| ratio.operands().all(|operand| names().any(|name| name == operand)));
        Self {
            layout: Layout {
                words: GROUP + HEADER + simulation.events.len(),
                counters: names().enumerate().map(counter).collect(),
                ..Layout::default()
            },
            events: names().map(record).collect(),
            refusals: BTreeMap::new(),
            ratios,
            notes: Vec::new(),
            access: Access::SystemCall,
            read_cost_ns: BTreeMap::new(),
            groups: Vec::new(),
            order: Arc::default(),
            usage: None,
            simulation: Some(simulation.clone()),
        }
    }
}
