//! What each thread opens, where it stands in a reading, and how it is read.

mod simulated;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::groups::{GroupPlan, hardware_sets};
use super::order::ReadingOrder;
use super::trials::{Probe, Trials, encodings, members_by_core};
use super::{
    Access, Counter, Counters, HEADER, Layout, Part, SimulatedCounts, Source, kernel, usage,
};
use crate::config::{EventChoice, Simulation};
use crate::events::{self, Counting, Encoding, Event, Modes, Refusal, Usage};
use crate::machine::Machine;
use crate::profile::{EventRecord, Ratio, SIMULATED, Status, metric};

/// What is counted when nothing else can be.
const STAND_INS: &str = "task-clock,page-faults";
/// The members of `@cache` that cloud VMs still count, where they withhold `cache-misses`.
const CACHE_STAND_INS: [&str; 3] = ["l1d-misses", "l2-hits", "L1-dcache-load-misses"];

#[derive(Clone, Debug)]
pub struct Plan {
    pub layout: Layout,
    /// Every event that was asked for, with what became of it.
    pub events: Vec<EventRecord>,
    /// Why each unavailable event is so, by its name.
    pub refusals: BTreeMap<String, Refusal>,
    pub ratios: Vec<Ratio>,
    pub notes: Vec<String>,
    /// The cheapest way to read.
    pub access: Access,
    pub read_cost_ns: BTreeMap<String, f64>,
    groups: Vec<GroupPlan>,
    order: Arc<ReadingOrder>,
    usage: Option<Range<usize>>,
    simulation: Option<Simulation>,
}

impl Plan {
    pub fn new(choice: &EventChoice, machine: &Machine) -> Self {
        let mut plan = Self::arrange(choice, machine, &mut super::probe);
        if plan.simulation.is_none() {
            plan.choose_access();
        }
        plan
    }

    /// The calling thread's counters, with the best access up to `wanted` that it can get.
    pub fn open(&self, wanted: Access) -> (Arc<dyn Source>, Access) {
        if let Some(simulation) = &self.simulation {
            return (Arc::new(SimulatedCounts::open(simulation)), self.access);
        }
        let counters = self.counters(wanted);
        let access = counters.access();
        (Arc::new(counters), access)
    }

    /// As [`open`](Self::open), for a plan that is not simulated.
    pub fn counters(&self, wanted: Access) -> Counters {
        Counters::open(&self.groups, &self.order, self.usage.clone(), wanted)
    }

    pub fn arrange(choice: &EventChoice, machine: &Machine, probe: Probe<'_>) -> Self {
        let text = match choice {
            EventChoice::Default => events::DEFAULT,
            EventChoice::None => STAND_INS,
            EventChoice::List(text) | EventChoice::Subset(text, _) => text,
            EventChoice::Simulated(simulation) => return Self::simulated(simulation),
        };
        let mut selection = events::resolve(text, machine);
        let mut trials = Trials {
            notes: selection.notes,
            machine,
            probe,
            dead: Vec::new(),
            proven: Vec::new(),
            may_open: !matches!(choice, EventChoice::None),
        };
        let mut chosen = selection.events;
        chosen.iter_mut().for_each(|event| trials.check(event));
        if trials.dead.iter().any(|name| name == "cache-misses") {
            let cache = events::resolve("@cache", machine);
            for mut event in cache.events {
                if CACHE_STAND_INS.contains(&&*event.name)
                    && chosen.iter().all(|other| other.name != event.name)
                {
                    trials.check(&mut event);
                    chosen.extend(event.counting.is_ok().then_some(event));
                }
            }
            let is_new =
                |ratio: &Ratio| selection.ratios.iter().all(|known| known.name != ratio.name);
            let new: Vec<Ratio> = cache.ratios.into_iter().filter(is_new).collect();
            selection.ratios.extend(new);
        }
        // An event that was refused has no encodings, so each subset still reports it.
        if let EventChoice::Subset(_, names) = choice {
            chosen.retain(|event| encodings(event).is_empty() || names.contains(&event.name));
        }
        let hardware = trials.group_hardware(&mut chosen, &selection.ratios);
        if chosen.iter().all(|event| event.counting.is_err()) {
            for mut event in events::resolve(STAND_INS, machine).events {
                trials.check(&mut event);
                if chosen.iter().all(|other| other.name != event.name) {
                    chosen.push(event);
                }
            }
        }
        let counts =
            |name: &str| chosen.iter().any(|event| event.name == name && event.counting.is_ok());
        let mut plan = Self {
            layout: Layout {
                words: 1,
                slice_ns: machine.multiplexing_slice_ns(),
                ..Layout::default()
            },
            events: chosen.iter().map(record_of).collect(),
            refusals: chosen
                .iter()
                .filter_map(|event| Some((event.name.clone(), event.counting.clone().err()?)))
                .collect(),
            ratios: selection
                .ratios
                .into_iter()
                .filter(|ratio| ratio.operands().all(counts))
                .collect(),
            notes: trials.notes,
            access: Access::SystemCall,
            read_cost_ns: BTreeMap::new(),
            groups: Vec::new(),
            order: Arc::default(),
            usage: None,
            simulation: None,
        };
        plan.lay_out(&chosen, &hardware, machine);
        for event in plan.events.iter_mut().filter(|event| trials.dead.contains(&event.name)) {
            event.source = Some("hardware".to_owned());
        }
        for counter in &mut plan.layout.counters {
            counter.is_proven = trials.proven.contains(&counter.name);
        }
        plan.order = Arc::new(ReadingOrder::new(&plan.groups, machine));
        plan
    }

    /// How many sets of events take turns on the PMU.
    pub fn hardware_groups(&self) -> usize {
        hardware_sets(&self.groups)
    }

    /// `read`, `rdpmc`, `mrs`, `getrusage`, `simulated` or `none`.
    pub fn read_path(&self) -> &'static str {
        match self.access {
            _ if self.simulation.is_some() => SIMULATED,
            Access::UserSpace => kernel::USER_READ,
            _ if !self.groups.is_empty() => "read",
            _ if self.usage.is_some() => "getrusage",
            _ => "none",
        }
    }

    fn reserve(&mut self, members: usize) -> Range<usize> {
        let start = self.layout.words;
        self.layout.words += HEADER + members;
        start..self.layout.words
    }

    fn add_group(&mut self, members: Vec<Encoding>, number: Option<usize>) -> usize {
        let words = self.reserve(members.len());
        self.groups.push(GroupPlan { members, words: words.clone(), number });
        words.start
    }

    fn lay_out(&mut self, chosen: &[Event], hardware: &[Vec<usize>], machine: &Machine) {
        let mut parts: Vec<Vec<Part>> = vec![Vec::new(); chosen.len()];
        let part = |pmu: &str, group, member: Option<usize>| Part {
            pmu: pmu.to_owned(),
            group,
            count: member.map(|member| group + HEADER + member),
        };
        let mut software = Vec::new();
        for (index, event) in chosen.iter().enumerate() {
            match &event.counting {
                Ok(Counting::Software(encoding)) => software.push((index, encoding.clone())),
                Ok(Counting::Usage(which)) => {
                    let words = self.usage.clone().unwrap_or_else(|| self.reserve(usage::COUNTS));
                    parts[index].push(part("getrusage", words.start, Some(*which as usize)));
                    self.usage = Some(words);
                }
                _ => {}
            }
        }
        // Software events get their own group. In a hardware group they would stop counting
        // whenever that is off the PMU.
        if !software.is_empty() {
            let members = software.iter().map(|(_, encoding)| encoding.clone()).collect();
            let group = self.add_group(members, None);
            for (member, (index, encoding)) in software.iter().enumerate() {
                parts[*index].push(part(&encoding.pmu, group, Some(member)));
            }
        }
        for (number, indices) in hardware.iter().enumerate() {
            for members in members_by_core(chosen, indices, machine) {
                let pmu = members[0].pmu.clone();
                let group = self.add_group(members, Some(number));
                let mut next_member = 0..;
                for &index in indices {
                    let counts_here =
                        encodings(&chosen[index]).iter().any(|encoding| encoding.pmu == pmu);
                    parts[index].push(part(
                        &pmu,
                        group,
                        counts_here.then(|| next_member.next()).flatten(),
                    ));
                    self.events[index].group = Some(number);
                }
            }
        }
        let counted =
            chosen.iter().zip(&self.events).zip(parts).filter(|(_, parts)| !parts.is_empty());
        self.layout.counters = counted
            .map(|((event, record), parts)| counter_of(event, parts, record.group))
            .collect();
    }

    /// Times both ways to read counters, and picks the faster. A hypervisor can trap reads from
    /// user space, which makes them slower than the system call.
    fn choose_access(&mut self) {
        // Multiplexed groups are mostly off the PMU, and then need the system call anyway.
        let one_group = self.groups.iter().filter(|group| group.number.is_some()).count() == 1;
        let Some(by_call) = self.time_reading(Access::SystemCall) else { return };
        self.read_cost_ns.insert(self.read_path().to_owned(), by_call);
        if let Some(in_place) = one_group.then(|| self.time_reading(Access::UserSpace)).flatten() {
            self.read_cost_ns.insert(kernel::USER_READ.to_owned(), in_place);
            if in_place < by_call {
                self.access = Access::UserSpace;
                self.layout.frozen_times = true;
            }
        }
    }

    fn time_reading(&self, access: Access) -> Option<f64> {
        const READS: u32 = 4;
        let counters = self.counters(access);
        if counters.access() != access
            || (access == Access::UserSpace && !counters.reads_in_user_space())
        {
            return None;
        }
        let mut reading = self.layout.reading();
        let batches = (0..5).map(|_| {
            let start = Instant::now();
            (0..READS).for_each(|_| counters.read_after(&mut reading));
            start.elapsed()
        });
        Some((batches.min()? / READS).as_nanos() as f64)
    }
}

fn record_of(event: &Event) -> EventRecord {
    let (source, modes) = match &event.counting {
        Ok(Counting::Hardware(_)) => (Some("hardware"), event.modes),
        Ok(Counting::Software(_)) => (Some("software"), event.modes),
        Ok(Counting::Usage(_)) => (Some("getrusage"), Modes::Both),
        Ok(Counting::CpuTime) => (Some("clock"), Modes::Both),
        Err(_) => (None, event.modes),
    };
    EventRecord {
        name: event.name.clone(),
        requested: event.requested.clone(),
        status: if source.is_some() { Status::Counted } else { Status::Unavailable },
        reason: event.counting.as_ref().err().map(Refusal::to_string),
        modifiers: modes.letters().to_owned(),
        source: source.map(str::to_owned),
        meaning: event.meaning.clone().filter(|_| source.is_some()),
        ..EventRecord::default()
    }
}

fn counter_of(event: &Event, parts: Vec<Part>, group: Option<usize>) -> Counter {
    let is = |words: &[&str]| words.iter().any(|word| event.name.contains(word));
    let ceiling_per_ns = match &event.counting {
        Ok(Counting::Hardware(_)) if event.name.starts_with(metric::CYCLES) => 8.0,
        // Eight in each cycle, at 6 GHz.
        Ok(Counting::Hardware(_)) if event.name.starts_with(metric::INSTRUCTIONS) => 48.0,
        // L2 can deliver a line in each cycle.
        Ok(Counting::Hardware(_)) if is(&["l1", "L1"]) && event.name.ends_with("-misses") => 6.0,
        Ok(Counting::Hardware(_)) if event.name.ends_with("-misses") => 1.0,
        // An event that we know nothing of may count each slot of each cycle.
        Ok(Counting::Hardware(_)) => 60.0,
        Ok(Counting::Usage(Usage::Switches)) => 0.002,
        _ if is(&["faults", "switches", "migrations"]) => 0.005,
        _ => 0.1,
    };
    Counter { name: event.name.clone(), parts, group, is_proven: false, ceiling_per_ns }
}

#[cfg(test)]
mod tests;
