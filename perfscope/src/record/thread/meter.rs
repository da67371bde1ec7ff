//! What the program has used on one thread, with our own work left out.
//!
//! Pauses cut the thread's life into *windows*. Each pause reads the clocks and the counters at its
//! start, and the counters again at its end. A window's use, less the calibrated cost of the steps
//! within it, is added to a running [`CounterSnapshot`]. A call's use is the delta of two snapshots.

use super::stack::Token;
use crate::clock::Clock;
use crate::counters::{CPU_NS, Layout, Source, Switches};
use crate::record::costs::{Costs, PerStep, Step, cost_of};
use crate::record::sampling::Bounds;
use crate::record::sampling::estimator::Ticks;

/// The wall clock and the CPU clock differ by up to this with no wait, as after an interrupt.
const CLOCK_NOISE_NS: f64 = 2_000.0;
/// A pause that takes this much longer than usual may have been preempted.
const SLOW_PAUSE_NS: f64 = 20_000.0;
/// How long a preempted thread usually waits, at most.
const USUAL_TURN_NS: f64 = 4e6;

/// What the scheduler has counted for a thread.
#[derive(Clone, Copy, Debug, Default)]
pub struct SchedulerReading {
    pub at: u64,
    /// 0 if it is unknown.
    pub cpu_ns: u64,
    pub switches: Option<Switches>,
}

impl SchedulerReading {
    /// Takes the next reading. It skips the system call for context switches if the thread has
    /// stayed on its CPU since `self`.
    pub fn next(self, source: &dyn Source, clock: &dyn Clock) -> Self {
        let next = Self { cpu_ns: source.cpu_ns(), at: clock.now(), ..self };
        let has_stayed = self.switches.is_some() && next.off_cpu_ns(self) == Some(0.0);
        if has_stayed { next } else { Self { switches: source.switches(), ..next } }
    }

    fn off_cpu_ns(self, earlier: Self) -> Option<f64> {
        let wall_ns = self.at.saturating_sub(earlier.at) as f64;
        let off_ns = wall_ns - self.cpu_ns.saturating_sub(earlier.cpu_ns) as f64;
        (self.cpu_ns != 0 && earlier.cpu_ns != 0).then_some(if off_ns < CLOCK_NOISE_NS {
            0.0
        } else {
            off_ns
        })
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct CounterSum {
    pub count: f64,
    pub running_ns: f64,
    pub missed_ns: f64,
    /// Windows in which the counter could not be read.
    pub failures: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Times {
    /// On the [`ProgramClock`].
    pub clock: f64,
    /// The token of the newest call at that time.
    pub token: Token,
    pub cpu_ns: f64,
    pub off_cpu_ns: f64,
    /// The part of `off_cpu_ns` that followed a voluntary context switch.
    pub blocked_ns: Bounds,
    /// Windows for which the system did not tell the CPU time, or the switches.
    pub cpu_failures: u32,
    pub switch_failures: u32,
}

/// The sums over all windows up to one pause.
#[derive(Clone, Debug, Default)]
pub struct CounterSnapshot {
    pub times: Times,
    pub counters: Vec<CounterSum>,
}

/// What the last window held.
#[derive(Clone, Copy, Debug, Default)]
pub struct Window {
    /// Raw timestamps.
    pub began: u64,
    pub ended: u64,
    pub blocked_ns: f64,
    pub switches: Switches,
}

/// The readings at the start of a pause.
pub struct Reading<'a> {
    /// The timestamp, taken before the counters were read.
    pub at: u64,
    pub words: &'a [u64],
    pub scheduler: SchedulerReading,
    pub token: Token,
    pub hot_steps: [u64; Step::HOT],
}

/// The wall clock, less the time spent in our own code.
#[derive(Clone, Copy, Debug)]
pub struct ProgramClock {
    origin: u64,
    pub excluded: f64,
}

impl ProgramClock {
    #[inline(always)]
    pub fn at(&self, timestamp: u64) -> f64 {
        timestamp.wrapping_sub(self.origin) as i64 as f64 - self.excluded
    }
}

#[derive(Clone)]
pub struct Meter {
    pub sums: CounterSnapshot,
    pub window: Window,
    pub preempted: Ticks,
    pub clock: ProgramClock,
    /// How many [`Step::Timed`] steps have been subtracted from `clock`.
    timed_calls: u64,
    /// The part of the subtracted time in which the thread was off the CPU.
    waited_in_pauses_ns: f64,
    /// What our own code has added to each counter, up to the start of the last pause.
    own_counts: Vec<f64>,
    /// How often each step was taken in the current window. For the hot steps it is instead the
    /// thread's total at the start of the window.
    steps: PerStep<u64>,
    pub scheduler: SchedulerReading,
    paused: Box<[u64]>,
    resumed: Box<[u64]>,
    pub resumed_at: u64,
    pub last_pause_ns: f64,
    fastest_reading_ns: f64,
    /// See [`take_wait`](Self::take_wait).
    wait_ns: f64,
}

impl Meter {
    pub fn new(reading: &Reading<'_>, layout: &Layout) -> Self {
        let times = Times { token: reading.token, ..Times::default() };
        let mut steps = PerStep::default();
        steps[..Step::HOT].copy_from_slice(&reading.hot_steps);
        Self {
            sums: CounterSnapshot {
                times,
                counters: vec![CounterSum::default(); layout.counters.len()],
            },
            window: Window { ended: reading.at, ..Window::default() },
            preempted: Ticks::default(),
            clock: ProgramClock { origin: reading.at, excluded: 0.0 },
            timed_calls: 0,
            waited_in_pauses_ns: 0.0,
            own_counts: vec![0.0; layout.counters.len()],
            steps,
            scheduler: reading.scheduler,
            paused: reading.words.into(),
            resumed: reading.words.into(),
            resumed_at: reading.at,
            last_pause_ns: 0.0,
            fastest_reading_ns: f64::INFINITY,
            wait_ns: 0.0,
        }
    }

    /// Subtracts the cost of calls that were timed without the lock. `all` is their total so far.
    #[inline]
    pub fn catch_up(&mut self, all: u64, costs: &Costs) {
        let new = all.saturating_sub(self.timed_calls);
        self.timed_calls += new;
        self.clock.excluded += new as f64 * costs.time[Step::Timed as usize];
    }

    #[inline]
    pub fn charge(&mut self, step: Step, costs: &Costs) {
        self.steps[step as usize] += 1;
        self.clock.excluded += costs.time[step as usize];
    }

    /// Subtracts a stretch of our own work from the clock only. It is for work that is too frequent
    /// for a pause.
    pub fn exclude(&mut self, from: u64, to: u64) {
        self.clock.excluded += to.saturating_sub(from) as f64;
    }

    /// Ends the window.
    pub fn pause(&mut self, reading: &Reading<'_>, layout: &Layout, costs: &Costs) {
        self.catch_up(reading.hot_steps[Step::Timed as usize], costs);
        let cpu_ns = self.add_times(reading);
        self.resumed[CPU_NS] = self.scheduler.cpu_ns;
        self.scheduler = reading.scheduler;

        let steps = self.steps_in_window(reading.hot_steps);
        for (index, counter) in layout.counters.iter().enumerate() {
            let in_pause = layout.between(counter, &self.paused, &self.resumed);
            self.own_counts[index] += in_pause.map_or(0.0, |delta| delta.count as f64);
        }
        self.paused.copy_from_slice(reading.words);
        self.paused[CPU_NS] = reading.scheduler.cpu_ns;
        for (index, (counter, sum)) in
            layout.counters.iter().zip(&mut self.sums.counters).enumerate()
        {
            let Some(delta) = layout.between(counter, &self.resumed, &self.paused) else {
                sum.failures += 1;
                continue;
            };
            let (running_ns, missed_ns) = (delta.running_ns as f64, delta.missed_ns as f64);
            let coverage =
                if missed_ns > 0.0 { running_ns / (running_ns + missed_ns) } else { 1.0 };
            let own = cost_of(&steps, &costs.counters[index]) * coverage;
            self.own_counts[index] += own;
            sum.count += delta.count as f64 - own;
            sum.running_ns += if missed_ns > 0.0 { running_ns } else { cpu_ns.max(0.0) };
            sum.missed_ns += missed_ns;
        }
        self.steps = PerStep::default();
        self.steps[..Step::HOT].copy_from_slice(&reading.hot_steps);
    }

    fn steps_in_window(&self, hot_steps: [u64; Step::HOT]) -> PerStep<u64> {
        let mut steps = self.steps;
        steps
            .iter_mut()
            .zip(hot_steps)
            .for_each(|(before, now)| *before = now.saturating_sub(*before));
        steps
    }

    /// Gives the window's CPU time.
    fn add_times(&mut self, reading: &Reading<'_>) -> f64 {
        let off_cpu = reading.scheduler.off_cpu_ns(self.scheduler);
        let reading_ns = reading.scheduler.at.saturating_sub(reading.at) as f64;
        self.fastest_reading_ns = self.fastest_reading_ns.min(reading_ns);
        let delay_ns = reading_ns - self.fastest_reading_ns;
        let wait_ns =
            if delay_ns > SLOW_PAUSE_NS { delay_ns.min(off_cpu.unwrap_or(0.0)) } else { 0.0 };
        let earlier_wait_ns = std::mem::replace(&mut self.wait_ns, wait_ns);

        let clock = self.clock.at(reading.at);
        let times = &mut self.sums.times;
        let time_ns = (clock - times.clock) - earlier_wait_ns;
        let off_ns = (off_cpu.unwrap_or(0.0) - wait_ns).min(time_ns).max(0.0);
        let switches = reading.scheduler.switches.zip(self.scheduler.switches);
        let switches = switches.map(|(now, before)| Switches {
            voluntary: now.voluntary.saturating_sub(before.voluntary),
            involuntary: now
                .involuntary
                .saturating_sub(before.involuntary + u64::from(wait_ns > 0.0)),
        });
        let blocked = blocked_part(off_ns, switches.unwrap_or_default());
        (times.clock, times.token) = (clock, reading.token);
        times.cpu_ns += time_ns - off_ns;
        times.off_cpu_ns += off_ns + earlier_wait_ns;
        times.blocked_ns.merge(blocked, 1.0);
        times.cpu_failures += u32::from(off_cpu.is_none());
        times.switch_failures += u32::from(switches.is_none());
        self.preempted.merge(Ticks::one(off_ns - blocked.value + wait_ns), 1.0);
        self.window = Window {
            began: self.resumed_at,
            ended: reading.at,
            blocked_ns: blocked.value,
            switches: switches.unwrap_or_default(),
        };
        time_ns - off_ns
    }

    /// Attributes a preemption during this pause to the time before the pause. Without this call it
    /// goes to the next window.
    ///
    /// Reading the CPU clock can make the kernel notice that the time slice is over. The thread
    /// would have been preempted without us too, so the wait counts as the program's.
    pub fn take_wait(&mut self) {
        let wait_ns = std::mem::take(&mut self.wait_ns);
        self.sums.times.off_cpu_ns += wait_ns;
        self.sums.times.clock += wait_ns;
        self.clock.excluded -= wait_ns;
    }

    /// How long the thread has waited for a CPU since the last pause. It is 0 if it has also blocked.
    pub fn preempted_since_pause_ns(&self, source: &dyn Source, clock: &dyn Clock) -> f64 {
        let now = self.scheduler.next(source, clock);
        let voluntary =
            |reading: SchedulerReading| reading.switches.map(|switches| switches.voluntary);
        let off_ns = now.off_cpu_ns(self.scheduler).unwrap_or(0.0);
        self.wait_ns + if voluntary(now) == voluntary(self.scheduler) { off_ns } else { 0.0 }
    }

    /// Ends the pause. There is no branch after the counters are read, so the remaining
    /// instructions are constant.
    #[inline]
    pub fn resume(&mut self, source: &dyn Source, clock: &dyn Clock) {
        let work_ns = clock.now().saturating_sub(self.scheduler.at) as f64;
        let mut waited_ns = 0.0;
        if work_ns > SLOW_PAUSE_NS {
            let later = self.scheduler.next(source, clock);
            waited_ns = later.off_cpu_ns(self.scheduler).unwrap_or(0.0);
            (self.waited_in_pauses_ns, self.scheduler) =
                (self.waited_in_pauses_ns + waited_ns, later);
        }
        let paused_at = self.window.ended;
        self.clock.excluded -= self.wait_ns;
        source.read_before(&mut self.resumed);
        self.resumed_at = clock.now();
        self.exclude(paused_at, self.resumed_at);
        self.last_pause_ns = self.resumed_at.saturating_sub(paused_at) as f64 - waited_ns;
    }

    /// Ends one window and begins the next, from another thread, while this one runs on.
    pub fn cut_window(&mut self, reading: &Reading<'_>, layout: &Layout, costs: &Costs) {
        let fastest_reading_ns = self.fastest_reading_ns;
        self.pause(reading, layout, costs);
        self.resumed.copy_from_slice(&self.paused);
        (self.resumed_at, self.fastest_reading_ns) = (reading.at, fastest_reading_ns);
    }

    /// The CPU time that has been left out so far.
    pub fn overhead_ns(&self) -> f64 {
        self.clock.excluded - self.waited_in_pauses_ns
    }

    /// What has been left out so far: nanoseconds, and each counter's count.
    pub fn own_cost(&self, hot_steps: [u64; Step::HOT], layout: &Layout, costs: &Costs) -> OwnCost {
        let steps = self.steps_in_window(hot_steps);
        let counters = layout.counters.iter().enumerate().map(|(index, counter)| {
            let in_pause = layout.between(counter, &self.paused, &self.resumed);
            self.own_counts[index]
                + in_pause.map_or(0.0, |delta| delta.count as f64)
                + cost_of(&steps, &costs.counters[index])
        });
        let timed_calls = hot_steps[Step::Timed as usize].saturating_sub(self.timed_calls);
        OwnCost {
            clock: self.clock.excluded + timed_calls as f64 * costs.time[Step::Timed as usize],
            counters: counters.collect(),
        }
    }
}

pub struct OwnCost {
    pub clock: f64,
    pub counters: Vec<f64>,
}

/// Estimates how much of `off_ns` was blocked. The kernel counts voluntary and involuntary
/// switches, but does not say how long each lasted.
fn blocked_part(off_ns: f64, switches: Switches) -> Bounds {
    let (voluntary, involuntary) = (switches.voluntary as f64, switches.involuntary as f64);
    match switches {
        Switches { voluntary: 0, .. } => Bounds::exact(0.0),
        Switches { involuntary: 0, .. } => Bounds::exact(off_ns),
        _ => {
            let preempted = involuntary * (off_ns / (voluntary + involuntary)).min(USUAL_TURN_NS);
            Bounds::new(0.0, off_ns - preempted, off_ns)
        }
    }
}
