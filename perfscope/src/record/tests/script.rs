//! A machine whose clocks, counters and ticker move only when the test says so.

use std::sync::Arc;

use crate::clock::Clock;
use crate::config::Sampling;
use crate::counters::{Counter, HEADER, Layout, Part, Source, Switches};
use crate::profile::{Data, EventRecord, Metric, Status};
use crate::record::costs::Step;
use crate::record::sampling::policy::split_mix;
use crate::record::thread::word::Word;
use crate::record::ticker::{Start, Ticker};
use crate::record::{
    Costs, Metrics, Recording, Registration, Rules, Site, ThreadInfo, Totals, export_profile,
};
use crate::record::{Guard, current};

pub const TIME: &str = "time";
pub const CPU_TIME: &str = "task-clock";
pub const BLOCKED: &str = "blocked";
pub const INSTRUCTIONS: &str = "instructions";
pub const FAULTS: &str = "page-faults";
pub const READING_NS: u64 = 1_000;
const TIMING_NS: f64 = 50.0;
const GROUP_WORDS: usize = HEADER + 1;
const NEVER: u64 = u64::MAX;

#[derive(Default)]
pub struct World {
    now: Word,
    cpu_ns: Word,
    faults: Word,
    switches: [Word; 2],
    /// For each core type: the time that its group ran, and its instructions.
    cores: [[Word; 2]; 2],
    pub core: Word,
    /// If not 0, the hardware group is on the PMU for one slice of this length in three.
    pub slice_ns: Word,
    pub reading_ns: Word,
    pub readings: Word,
    /// The clock was read since [`was_timed`](Self::was_timed) last asked.
    is_timed: Word,
    /// If not 0, the thread waits this long for its CPU whenever it has had it for as long.
    pub turn_ns: Word,
    turn_began: Word,
    ticker: std::sync::OnceLock<Arc<Ticker>>,
    next_round: Word,
    pub rounds: Word,
    /// The ticker runs this much late while the thread keeps the CPU.
    pub ticker_delay_ns: Word,
    /// During a round, what the next reading of the CPU clock is short of the one after it.
    cpu_lag: Word,
}

impl World {
    #[inline]
    pub fn run(&self, ns: u64, instructions: u64, faults: u64) {
        let due = self.next_round.get().saturating_add(self.ticker_delay_ns.get());
        // The kernel notices the end of a turn on its own only some time later.
        let turn_ns = self.turn_ns.get();
        let turn_left =
            if turn_ns == 0 { NEVER } else { (2 * turn_ns).saturating_sub(self.turn_used()) };
        let first = due.saturating_sub(self.now()).min(turn_left);
        if first >= ns {
            return self.compute(ns, instructions, faults);
        }
        let (early_instructions, early_faults) = (instructions * first / ns, faults * first / ns);
        self.compute(first, early_instructions, early_faults);
        if first == turn_left {
            self.end_turn()
        } else {
            self.round(true)
        }
        self.run(ns - first, instructions - early_instructions, faults - early_faults);
    }

    #[inline]
    fn compute(&self, ns: u64, instructions: u64, faults: u64) {
        let (start, slice) = (self.cpu_ns.get(), self.slice_ns.get());
        let on_until = |at: u64| at / (3 * slice) * slice + (at % (3 * slice)).min(slice);
        let running = if slice == 0 { ns } else { on_until(start + ns) - on_until(start) };
        let [core_ns, core_instructions] = &self.cores[self.core.get() as usize];
        core_ns.add(running);
        core_instructions.add(if running == ns {
            instructions
        } else {
            instructions * running / ns
        });
        self.now.add(ns);
        self.cpu_ns.add(ns);
        self.faults.add(faults);
    }

    fn take_reading(&self) {
        self.readings.add(1);
        self.compute(self.reading_ns.get() - 1, 0, 0);
        if self.next_round.get().saturating_add(self.ticker_delay_ns.get()) <= self.now() {
            self.round(true);
        }
        self.compute(1, 0, 0);
    }

    pub fn sleep(&self, ns: u64) {
        self.switches[0].add(1);
        self.wait(ns);
    }

    fn wait(&self, ns: u64) {
        let end = self.now() + ns;
        while self.next_round.get() < end {
            self.now.set(self.now().max(self.next_round.get()));
            self.round(false);
        }
        self.now.set(end);
    }

    fn turn_used(&self) -> u64 {
        self.cpu_ns.get() - self.turn_began.get()
    }

    fn end_turn(&self) {
        let used = self.turn_used();
        self.turn_began.set(self.cpu_ns.get());
        self.switches[1].add(1);
        self.wait(used);
    }

    fn round(&self, is_running: bool) {
        let was_timed = self.is_timed.get();
        self.cpu_lag.set(is_running.into());
        self.ticker.get().unwrap().round();
        self.cpu_lag.set(0);
        self.is_timed.set(was_timed);
        self.rounds.add(1);
        self.plan_round();
    }

    fn plan_round(&self) {
        let delay = self.ticker.get().unwrap().next_delay();
        self.next_round.set(delay.map_or(NEVER, |delay| self.now() + delay.as_nanos() as u64));
    }

    pub fn now(&self) -> u64 {
        self.now.get()
    }

    pub fn was_timed(&self) -> bool {
        let was_timed = self.is_timed.get() != 0;
        self.is_timed.set(0);
        was_timed
    }
}

impl Clock for World {
    fn now(&self) -> u64 {
        self.is_timed.set(1);
        self.now.get()
    }
}

impl Source for &'static World {
    fn read_before(&self, reading: &mut [u64]) {
        // Whatever wakes a waiting ticker happens in a pause, and this ends each one.
        if self.next_round.get() == NEVER {
            self.plan_round();
        }
        self.take_reading();
        self.read_from_afar(reading);
    }

    fn read_after(&self, reading: &mut [u64]) {
        self.read_from_afar(reading);
        self.take_reading();
        // Reading the CPU clock comes next, and makes the kernel notice that the turn is over.
        if (1..=self.turn_used()).contains(&self.turn_ns.get()) {
            self.end_turn();
        }
    }

    fn read_from_afar(&self, reading: &mut [u64]) {
        let cpu_ns = self.cpu_ns.get();
        let hardware =
            self.cores.iter().map(|[running, count]| [1, cpu_ns, running.get(), count.get()]);
        let groups = [[1, cpu_ns, cpu_ns, self.faults.get()]].into_iter().chain(hardware);
        for (words, group) in reading[1..].chunks_mut(GROUP_WORDS).zip(groups) {
            words.copy_from_slice(&group);
        }
    }

    fn cpu_ns(&self) -> u64 {
        let lag = self.cpu_lag.get();
        self.cpu_lag.set(0);
        self.cpu_ns.get() - lag
    }

    fn switches(&self) -> Option<Switches> {
        Some(Switches { voluntary: self.switches[0].get(), involuntary: self.switches[1].get() })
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
    pub recording: Recording,
}

impl Script {
    pub fn new(sampling: Sampling, seed: u64) -> Self {
        Self::with(&["cpu"], sampling, seed, Some(|| true))
    }

    pub fn with(
        cores: &[&str],
        sampling: Sampling,
        seed: u64,
        start_ticker: Option<Start>,
    ) -> Self {
        let world: &'static World = Box::leak(Box::default());
        world.compute(10, 0, 0);
        world.next_round.set(NEVER);
        world.reading_ns.set(READING_NS);
        let part = |pmu: &str, number: usize| {
            let group = 1 + number * GROUP_WORDS;
            Part { pmu: pmu.to_owned(), group, count: Some(group + HEADER) }
        };
        let counter = |name: &str, parts, group, ceiling_per_ns| Counter {
            is_proven: true,
            name: name.to_owned(),
            parts,
            group,
            ceiling_per_ns,
        };
        let hardware = cores.iter().zip(1..).map(|(pmu, number)| part(pmu, number)).collect();
        let counters = vec![
            counter(INSTRUCTIONS, hardware, Some(0), 25.0),
            counter(FAULTS, vec![part("software", 0)], None, 0.01),
        ];
        let layout = Layout {
            words: 1 + (1 + cores.len()) * GROUP_WORDS,
            counters,
            frozen_times: false,
            slice_ns: 4e6,
        };
        let mut costs = Costs::free(2);
        costs.time[Step::Timed as usize] = TIMING_NS;
        costs.time_inside_timed = TIMING_NS;
        costs.time_of_allocation = 2.0;
        let metrics = Metrics::new(&layout, true, true);
        let rules = Rules { clock: world, sampling, layout, metrics, costs: Arc::new(costs), seed };
        let recording = Recording::new(rules, Arc::default(), start_ticker);
        _ = world.ticker.set(recording.ticker.clone());
        Self { world, recording }
    }

    pub fn thread(&self) -> Thread<'_> {
        self.thread_with(Arc::new(self.world))
    }

    pub fn thread_with(&self, source: Arc<dyn Source>) -> Thread<'_> {
        let registration = self.recording.join(ThreadInfo {
            ring: None,
            name: "scripted".into(),
            tid: None,
            source,
            costs: self.recording.shared.rules.costs.clone(),
            has_counters: true,
            is_late: false,
        });
        Thread { registration, world: self.world }
    }

    pub fn collect(&self) -> Option<Totals> {
        self.recording.collect(self.recording.now())
    }

    pub fn profile(&self) -> Data {
        let event = |name: &str| EventRecord {
            name: name.into(),
            status: Status::Counted,
            ..EventRecord::default()
        };
        let mut data = Data { events: vec![event(INSTRUCTIONS), event(FAULTS)], ..Data::default() };
        export_profile(&self.recording, &self.collect().unwrap(), &mut data);
        data
    }
}

pub struct Thread<'a> {
    pub registration: Registration<'a>,
    world: &'static World,
}

impl Thread<'_> {
    /// Within `program`, scopes and allocations are this thread's.
    pub fn run(&self, program: impl FnOnce()) {
        current::as_the_program(&self.registration.recorder, program);
    }

    /// Only within [`run`](Self::run).
    #[inline]
    pub fn enter(&self, site: &Site, by: Option<&'static str>) -> Guard {
        let timed_calls = &self.registration.recorder.thread.timed_calls;
        let before = timed_calls.get();
        let guard = Guard::new(current::enter_with(site, by, 0, || ()));
        if timed_calls.get() != before {
            // Timing takes just what the recorder subtracts for it.
            self.world.compute(TIMING_NS as u64, 0, 0);
        }
        guard
    }

    /// Only within [`run`](Self::run).
    #[inline]
    pub fn call(&self, site: &Site, body: impl FnOnce()) {
        let _guard = self.enter(site, None);
        body();
    }
}

#[track_caller]
pub fn metric<'a>(data: &'a Data, scope: &str, name: &str) -> &'a Metric {
    &data.scope(scope).unwrap().metrics[name]
}

/// No figure exceeds its caller's or its thread's, and each lies within its confidence interval.
#[track_caller]
pub fn assert_consistent(data: &Data) {
    for name in [TIME, CPU_TIME, BLOCKED, INSTRUCTIONS, FAULTS] {
        let mut within = vec![0; data.tree.len()];
        let mut at_top = 0;
        for (index, node) in data.tree.iter().enumerate().rev() {
            let Some(share) = node.metrics.get(name) else { continue };
            assert!(
                within[index] <= share.total,
                "{name} of the callees of {node:?}: {}",
                within[index]
            );
            assert!((share.low..=share.high).contains(&share.total), "{name} of {node:?}");
            *node.parent.map_or(&mut at_top, |parent| &mut within[parent]) += share.total;
        }
        let threads: Option<u64> = data.threads.iter().map(|thread| thread.totals.get(name)).sum();
        assert!(threads.is_none_or(|threads| at_top <= threads), "{name}: {at_top} of {threads:?}");
    }
    for scope in &data.scopes {
        let (time, cpu) = (&scope.metrics[TIME], &scope.metrics[CPU_TIME]);
        assert!(cpu.total <= time.total && cpu.own <= time.own, "{}: {cpu:?} {time:?}", scope.name);
    }
}
