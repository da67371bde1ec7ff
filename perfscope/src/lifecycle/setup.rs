//! What is found out once, and holds for the process and its forked children.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, OnceLock};

use crate::clock::SystemClock;
use crate::config::Settings;
use crate::counters::{self, Access, Counters, Plan};
use crate::machine::{Machine, this_program};
use crate::profile::Program;
use crate::record::{Costs, Rules, Scopes, calibrate};
use crate::sync::fork_gate;

static SETUP: OnceLock<Setup> = OnceLock::new();

pub struct Setup {
    pub settings: Settings,
    pub machine: Machine,
    pub plan: Plan,
    /// Found at the start, since the file of a long-running program may be replaced.
    pub(super) program: Program,
    pub(super) run_id: String,
    pub(super) scopes: Arc<Scopes>,
    calibrated: OnceLock<Calibrated>,
}

pub(super) struct Calibrated {
    pub rules: Rules<SystemClock>,
    /// For threads that have no mapped pages, where others do.
    pub by_system_call: Arc<Costs>,
}

pub(super) fn random() -> u64 {
    RandomState::new().hash_one(std::process::id())
}

impl Setup {
    pub fn if_made() -> Option<&'static Self> {
        SETUP.get()
    }

    /// Only within [`Inside`](crate::record::current::Inside).
    pub fn get() -> &'static Self {
        if let Some(setup) = SETUP.get() {
            return setup;
        }
        counters::prepare_for_forks();
        // A child must never find this half done.
        let _gate = fork_gate();
        SETUP.get_or_init(|| {
            let (settings, machine) = (Settings::from_env(), Machine::this());
            Self {
                plan: Plan::new(&settings.events, &machine),
                run_id: settings.run.clone().unwrap_or_else(|| format!("{:016x}", random())),
                scopes: Arc::new(Scopes::new(settings.filter.clone())),
                program: this_program(),
                calibrated: OnceLock::new(),
                settings,
                machine,
            }
        })
    }

    /// Under the fork gate.
    pub(super) fn calibrated(&self) -> &Calibrated {
        self.calibrated.get_or_init(|| {
            let mut rules = Rules {
                clock: SystemClock::get(),
                sampling: self.settings.sampling,
                layout: self.plan.layout.clone(),
                counts_allocations: crate::alloc::is_installed(),
                costs: Arc::default(),
                seed: random(),
            };
            let costs = |access| Arc::new(calibrate(&rules, Counters::open(&self.plan, access)));
            let usual = costs(self.plan.access);
            let by_system_call = if self.plan.access == Access::UserSpace {
                costs(Access::SystemCall)
            } else {
                usual.clone()
            };
            rules.costs = usual;
            Calibrated { rules, by_system_call }
        })
    }
}
