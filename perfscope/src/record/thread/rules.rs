//! What a thread is given when it begins to record.

use std::sync::Arc;

use super::word::Word;
use crate::clock::Clock;
use crate::config::Sampling;
use crate::counters::{Layout, Ring, Source};
use crate::record::addresses::Remapped;
use crate::record::costs::Costs;
use crate::record::histogram::Histograms;
use crate::record::metric::Metrics;
use crate::record::path::Paths;
use crate::record::scope::Scopes;
use crate::record::slowest::Slowest;
use crate::sync::Lock;

/// What is fixed for the whole run.
#[derive(Clone)]
pub struct Rules {
    pub clock: &'static dyn Clock,
    pub sampling: Sampling,
    pub layout: Layout,
    pub metrics: Metrics,
    /// The costs for threads that read their counters in the plan's preferred way.
    pub costs: Arc<Costs>,
    pub seed: u64,
}

/// What all threads add to. Each lock here is taken after a thread's own.
pub struct Shared {
    pub rules: Rules,
    pub scopes: Arc<Scopes>,
    pub paths: Lock<Paths>,
    pub histograms: Lock<Histograms>,
    pub remapped: Lock<Remapped>,
    pub slowest: Arc<Lock<Slowest>>,
    /// The clock at the start, or the last `reset`.
    pub began: Word,
}

impl Shared {
    pub fn new(rules: Rules, scopes: Arc<Scopes>) -> Self {
        let began = rules.clock.now();
        Self {
            began: Word::new(began),
            slowest: Arc::new(Lock::new(Slowest::since(began))),
            rules,
            scopes,
            paths: Lock::default(),
            remapped: Lock::default(),
            histograms: Lock::new(Histograms::with_room()),
        }
    }
}

pub struct ThreadInfo {
    pub name: String,
    pub tid: Option<u64>,
    pub source: Arc<dyn Source>,
    /// With `PERFSCOPE_LINES`, where the kernel writes its address samples.
    pub ring: Option<Ring>,
    pub costs: Arc<Costs>,
    pub has_counters: bool,
    /// The thread ran a scope after it had retired, as in a late destructor. It may end without
    /// retiring again.
    pub is_late: bool,
}
