//! A thread whose clock and counters move only when the test says so. A tick is a nanosecond.

use std::sync::Arc;

use crate::clock::Clock;
use crate::config::Sampling;
use crate::counters::{CPU_NS, HEADER, Lane, Layout, Part, Source};
use crate::profile::{Data, EventRecord, Metric, Status};
use crate::record::current::Call;
use crate::record::sampler::split_mix;
use crate::record::word::Word;
use crate::record::{Arrival, Costs, Member, Recording, Rules, Scopes, Site, Token};

pub const INSTRUCTIONS: &str = "instructions";
pub const FAULTS: &str = "page-faults";
pub const READING_NS: u64 = 1_500;
const GROUP_WORDS: usize = HEADER + 1;

#[derive(Default)]
pub struct World {
    ticks: Word,
    cpu_ns: Word,
    faults: Word,
    /// For each core type: the time that its group ran, and its instructions.
    cores: [[Word; 2]; 2],
    pub core: Word,
    /// If not 0, the hardware group is on the PMU for one slice of this length in three.
    pub slice_ns: Word,
    pub readings: Word,
    /// If not 0, a reading after this much CPU time finds the turn over, and waits as long again.
    pub turn_ns: Word,
    turn_began: Word,
}

impl World {
    pub fn run(&self, ns: u64, instructions: u64, faults: u64) {
        let (start, slice) = (self.cpu_ns.get(), self.slice_ns.get());
        let on_until = |at: u64| at / (3 * slice) * slice + (at % (3 * slice)).min(slice);
        let (running, counted) = match slice {
            0 => (ns, instructions),
            _ => {
                let running = on_until(start + ns) - on_until(start);
                (running, instructions * running / ns.max(1))
            }
        };
        let [core_ns, core_instructions] = &self.cores[self.core.get() as usize];
        core_ns.add(running);
        core_instructions.add(counted);
        self.ticks.add(ns);
        self.cpu_ns.add(ns);
        self.faults.add(faults);
    }

    pub fn sleep(&self, ns: u64) {
        self.ticks.add(ns);
    }

    fn end_turn_if_over(&self) {
        let used = self.cpu_ns.get() - self.turn_began.get();
        if (1..=used).contains(&self.turn_ns.get()) {
            self.turn_began.set(self.cpu_ns.get());
            self.sleep(used);
        }
    }

    pub fn now(&self) -> u64 {
        self.ticks.get()
    }
}

impl Clock for &'static World {
    fn ticks(&self) -> u64 {
        self.ticks.get()
    }

    fn ticks_per_ns(&self) -> f64 {
        1.0
    }
}

impl Source for &'static World {
    fn read_before(&self, reading: &mut [u64]) {
        self.readings.add(1);
        self.run(READING_NS, 0, 0);
        self.read_from_afar(reading);
        self.end_turn_if_over();
    }

    fn read_after(&self, reading: &mut [u64]) {
        self.readings.add(1);
        self.read_from_afar(reading);
        self.run(READING_NS, 0, 0);
        self.end_turn_if_over();
    }

    fn read_from_afar(&self, reading: &mut [u64]) {
        let cpu_ns = self.cpu_ns.get();
        reading[CPU_NS] = cpu_ns;
        let hardware =
            self.cores.iter().map(|[running, count]| [1, cpu_ns, running.get(), count.get()]);
        let groups = [[1, cpu_ns, cpu_ns, self.faults.get()]].into_iter().chain(hardware);
        for (words, group) in reading[1..].chunks_mut(GROUP_WORDS).zip(groups) {
            words.copy_from_slice(&group);
        }
    }
}

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: u64) -> u64 {
        ((u128::from(split_mix(&mut self.0)) * u128::from(limit)) >> 64) as u64
    }
}

pub struct Script {
    pub world: &'static World,
    pub recording: Recording<&'static World>,
    costs: Arc<Costs>,
}

impl Script {
    pub fn new(sampling: Sampling, seed: u64) -> Self {
        Self::on_cores(&["cpu"], sampling, seed)
    }

    pub fn on_cores(cores: &[&str], sampling: Sampling, seed: u64) -> Self {
        let world: &'static World = Box::leak(Box::default());
        world.run(1, 0, 0);
        let part = |pmu: &str, number: usize| {
            let group = 1 + number * GROUP_WORDS;
            Part { pmu: pmu.to_owned(), group, count: Some(group + HEADER) }
        };
        let lane = |name: &str, parts, group, ceiling_per_ns, burstiness| Lane {
            name: name.to_owned(),
            parts,
            group,
            ceiling_per_ns,
            burstiness,
        };
        let hardware = cores.iter().zip(1..).map(|(pmu, number)| part(pmu, number)).collect();
        let lanes = vec![
            lane(INSTRUCTIONS, hardware, Some(0), 25.0, 2.0),
            lane(FAULTS, vec![part("software", 0)], None, 0.01, 25.0),
        ];
        let layout =
            Layout { words: 1 + (1 + cores.len()) * GROUP_WORDS, lanes, frozen_times: false };
        let costs = Arc::new(Costs { reading_ticks: READING_NS as f64, ..Costs::free(2) });
        let rules = Rules {
            clock: world,
            sampling,
            layout,
            counts_allocations: false,
            costs: costs.clone(),
            seed,
        };
        Self { world, recording: Recording::new(rules, Arc::<Scopes>::default(), true), costs }
    }

    pub fn thread(&self) -> Thread<'_> {
        self.thread_with(Arc::new(self.world))
    }

    pub fn thread_with(&self, source: Arc<dyn Source>) -> Thread<'_> {
        let costs = self.costs.clone();
        Thread(self.recording.join(Arrival {
            name: "scripted".into(),
            tid: None,
            source,
            costs,
            has_counters: true,
            is_late: false,
        }))
    }

    pub fn profile(&self) -> Data {
        let mut data = Self::conditions();
        self.recording.publish(&mut data);
        data
    }

    pub fn conditions() -> Data {
        let event = |name: &str| EventRecord {
            name: name.into(),
            status: Status::Counted,
            ..EventRecord::default()
        };
        Data { events: vec![event(INSTRUCTIONS), event(FAULTS)], ..Data::default() }
    }
}

pub struct Thread<'a>(pub Member<'a, &'static World>);

impl Thread<'_> {
    #[inline]
    pub fn enter(&self, site: &Site, by: Option<&'static str>) -> Token {
        let recorder = &self.0.recorder;
        let node = recorder.child(site.id(by)).or_else(|| recorder.prepare(site, by, false));
        recorder.enter(node.unwrap(), Call { site, by, items: 0 }, None)
    }

    #[inline]
    pub fn exit(&self, token: Token) {
        if token != Token::NONE {
            self.0.recorder.exit(token, None);
        }
    }

    #[inline]
    pub fn call(&self, site: &Site, body: impl FnOnce()) {
        let token = self.enter(site, None);
        body();
        self.exit(token);
    }
}

#[track_caller]
pub fn metric<'a>(data: &'a Data, scope: &str, name: &str) -> &'a Metric {
    &data.scope(scope).unwrap().metrics[name]
}
