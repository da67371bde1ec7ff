//! Tries events exactly as the library does when a program starts.

use perfscope::__private::config::EventChoice;
use perfscope::__private::counters::{self, Plan};
use perfscope::__private::events::{self, Failure, Refusal};
use perfscope::__private::machine::Machine;
use perfscope::__private::profile::EventRecord;

use crate::sandbox;

pub struct Trial {
    pub machine: Machine,
    /// False where a sandbox would kill us for it.
    pub may_open: bool,
}

/// What became of one event.
pub struct Tried {
    pub record: EventRecord,
    pub refusal: Option<Refusal>,
}

impl Trial {
    pub fn here() -> Self {
        let machine = Machine::this();
        Self { may_open: !sandbox::kills_on_open(&machine), machine }
    }

    /// What becomes of each event of `list`.
    pub fn events(&self, list: &str) -> Vec<Tried> {
        let mut probe = |parts: &[Vec<_>]| match self.may_open {
            true => counters::probe(parts),
            false => Err(Failure::NoKernelSupport),
        };
        // Add an event that always counts, so that the plan does not fall back to other events.
        let choice = EventChoice::List(format!("{list},task-clock"));
        let plan = Plan::arrange(&choice, &self.machine, &mut probe);
        let asked = events::resolve(list, &self.machine).events;
        let judge = |(record, event): (EventRecord, events::Event)| {
            let mut refusal = plan.refusals.get(&record.name).cloned();
            if !self.may_open && event.counting.is_ok() && refusal.is_some() {
                refusal = Some(sandbox::refusal());
            }
            Tried { record, refusal }
        };
        plan.events.into_iter().zip(asked).map(judge).collect()
    }

    /// With the read paths timed.
    pub fn plan(&self, list: &str) -> Option<Plan> {
        self.may_open.then(|| Plan::new(&EventChoice::List(list.to_owned()), &self.machine))
    }
}

/// Whether an event was refused only because this machine lacks it, and not for a mistake.
pub fn is_lacking(name: &str, requested: &str, refusal: &Refusal) -> bool {
    let is_of_preset = requested.starts_with('@') && name != requested;
    is_of_preset || refusal.is_no_pmu()
}
