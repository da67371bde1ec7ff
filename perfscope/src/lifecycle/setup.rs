//! What is found out once, and holds for the process and its forked children.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, OnceLock};

use super::system;
use crate::clock::{LogicalClock, SystemClock};
use crate::config::{EventChoice, Settings};
use crate::counters::{self, Access, LinesPlan, Plan, SimulatedCounts};
use crate::helper;
use crate::machine::process::{self, Identity};
use crate::machine::{Library, Machine, this_program};
use crate::profile::Program;
use crate::record::{Costs, Metrics, Rules, Scopes, calibrate};
use crate::sync::fork_gate;
use crate::valgrind;

static SETUP: OnceLock<Setup> = OnceLock::new();

pub struct Setup {
    pub settings: Settings,
    pub machine: Machine,
    pub plan: Plan,
    /// With `PERFSCOPE_LINES`.
    pub(super) lines: Option<LinesPlan>,
    /// Found at the start, since the file of a long-running program may be replaced.
    pub(super) program: Program,
    pub(super) run_id: String,
    /// Tells this copy of the library from others in the process.
    pub(super) copy: u64,
    pub(super) scopes: Arc<Scopes>,
    calibrated: OnceLock<Calibrated>,
}

pub(super) struct Calibrated {
    pub rules: Rules,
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

    /// Only within [`ReentrancyGuard`](crate::record::ReentrancyGuard).
    pub fn get() -> &'static Self {
        if let Some(setup) = SETUP.get() {
            return setup;
        }
        counters::prepare_for_forks();
        let (mut settings, library) = (Settings::from_env(), Library::pin());
        // A host may end by `pthread_exit`. The supervisor cannot tell that under Valgrind, so our
        // threads would keep the process alive.
        settings.signals &= library.is_none() || settings.simulation().is_none();
        if library.is_some() {
            system::remember_stderr();
        }
        if settings.allows_threads() {
            helper::allow_isolation();
        }
        helper::isolated(|| {
            // A child must never find this half done.
            let _gate = fork_gate();
            SETUP.get_or_init(|| Self::new(&settings, library.as_ref()))
        })
    }

    fn new(settings: &Settings, library: Option<&Library>) -> Self {
        let machine = Machine::this();
        // So that all copies of this library, in all forks of the program, are of one run.
        let default_run = || match Identity::of(process::first_of_program()) {
            Some(identity) => identity.to_string(),
            None => format!("{:016x}", random()),
        };
        let lines = settings.lines.as_ref().filter(|_| settings.enabled);
        Self {
            plan: Plan::new(&settings.events, &machine),
            lines: lines
                .map(|event| LinesPlan::new(event, &machine, settings.events != EventChoice::None)),
            run_id: settings.run.clone().unwrap_or_else(default_run),
            copy: random(),
            scopes: Arc::new(Scopes::new(settings.filter.clone())),
            program: this_program(library),
            calibrated: OnceLock::new(),
            settings: settings.clone(),
            machine,
        }
    }

    pub(super) fn has_series(&self) -> bool {
        self.settings.enabled && self.settings.interval.is_some()
    }

    pub(super) fn samples_addresses(&self) -> bool {
        self.lines.as_ref().is_some_and(LinesPlan::works)
    }

    /// Under the fork gate.
    pub(super) fn calibrated(&self) -> &Calibrated {
        self.calibrated.get_or_init(|| {
            let has_time = self.settings.simulation().is_none();
            let mut rules = Rules {
                clock: if has_time { &SystemClock } else { &LogicalClock },
                sampling: self.settings.sampling,
                layout: self.plan.layout.clone(),
                metrics: Metrics::new(&self.plan.layout, crate::alloc::is_installed(), has_time),
                costs: Arc::default(),
                seed: if has_time { random() } else { 0 },
            };
            let costs = |access| Arc::new(calibrate(&rules, self.plan.open(access).0));
            let simulation = self.settings.simulation();
            let begins_simulation =
                simulation.is_some_and(|found| !SimulatedCounts::has_begun(found));
            let usual = costs(self.plan.access);
            // The rest of start-up reads files and clocks that differ between runs. It would leave the
            // simulated caches and predictor different too. The first thread's counters start it again.
            if begins_simulation {
                valgrind::stop_simulating();
            }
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
