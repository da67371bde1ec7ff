//! Tries events exactly as the library does when a program starts.

use perfscope::__private::config::EventChoice;
use perfscope::__private::counters::{self, Plan};
use perfscope::__private::events::{self, Failure};
use perfscope::__private::machine::Machine;
use perfscope::__private::profile::EventRecord;

use crate::sandbox;

pub struct Trial {
    pub machine: Machine,
    /// False where a sandbox would kill us for it.
    pub may_open: bool,
}

impl Trial {
    pub fn here() -> Self {
        let machine = Machine::this();
        Self { may_open: !sandbox::kills_on_open(&machine), machine }
    }

    /// What becomes of each event of `list`.
    pub fn events(&self, list: &str) -> Vec<EventRecord> {
        let mut probe = |parts: &[Vec<_>]| match self.may_open {
            true => counters::probe(parts),
            false => Err(Failure::NoKernelSupport),
        };
        // With one event that always counts, the plan tries no stand-ins.
        let choice = EventChoice::List(format!("{list},task-clock"));
        let records = Plan::arrange(&choice, &self.machine, &mut probe).events;
        let asked = events::resolve(list, &self.machine).events;
        let judge = |(mut record, event): (EventRecord, events::Event)| {
            if !self.may_open && event.counting.is_ok() && !record.is_available() {
                record.reason = Some(sandbox::KILLS.to_owned());
            }
            record
        };
        records.into_iter().zip(asked).map(judge).collect()
    }

    /// With the read paths timed.
    pub fn plan(&self, list: &str) -> Option<Plan> {
        self.may_open.then(|| Plan::new(&EventChoice::List(list.to_owned()), &self.machine))
    }
}

/// Whether an event was refused only because this machine lacks it, and not for a mistake.
pub fn is_lacking(name: &str, requested: &str, reason: &str, machine: &Machine) -> bool {
    let is_of_preset = requested.starts_with('@') && name != requested;
    is_of_preset || reason == events::no_pmu(machine)
}
