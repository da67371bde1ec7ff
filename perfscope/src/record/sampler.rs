//! Decides on which calls counters are read.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::config::Sampling;

/// Reads may take one part in this many of a thread's time. They cost more than we can time,
/// since the kernel's code pushes the program's out of the caches.
const BUDGET_PARTS: f64 = 200.0;
/// A node's first calls are all read, as they are often unlike the rest.
const WARM_UP_CALLS: u64 = 256;
/// After that, the stride stays below the calls so far over this, so that no sample outweighs all
/// the earlier ones.
const RAMP: u64 = 32;
/// The reads that a process may spend beyond its budget, on warm-ups and ramps.
pub const CREDIT: u32 = 30_000;
const MAX_STRIDE: f64 = (1 << 24) as f64;
/// How much of the past a running mean keeps at each step.
const MEMORY: f64 = 0.75;
/// The random samples that must be longer than half a call for it not to be in the unseen tail.
const TAIL_WITNESSES: usize = 5;
/// An outlier is read at its exit from this many readings' time on.
const READINGS_IN_OUTLIER: f64 = 8.0;
const MOST_OUTLIERS_IN_A_ROW: u32 = 16;

/// One node's sampling.
#[derive(Clone, Debug)]
pub struct Pace {
    /// Each call is now read with a chance of one in this.
    pub stride: u32,
    /// The last gap drawn. It also serves calls that start within a call that is being read.
    pub gap: u64,
    /// Between its last two readings, its unread calls took most of the thread's time.
    pub takes_most_time: bool,
    last: Option<Moment>,
    recent_calls: f64,
    recent_ticks: f64,
    round: u32,
    /// The longest short calls that were sampled at random, the shortest first.
    longest: [i64; TAIL_WITNESSES],
    /// Short calls from this length up are unlike any that the sample can speak for.
    pub tail_from: i64,
    /// The time in such calls that were not read.
    pub tail_ticks: i64,
    /// How many more outliers may be read. Each other reading earns one.
    outlier_credit: u32,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            stride: 1,
            gap: 1,
            takes_most_time: false,
            last: None,
            recent_calls: 0.0,
            recent_ticks: 0.0,
            round: 0,
            longest: [0; TAIL_WITNESSES],
            tail_from: i64::MAX,
            tail_ticks: 0,
            outlier_credit: 0,
        }
    }
}

/// Where a node stands at the end of a call that was read.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub now: u64,
    /// Since the last `reset`.
    pub calls: u64,
    pub ticks_in_calls: i64,
}

impl Pace {
    /// After a reading, the length from which the next call is an outlier. Most are ordinary calls
    /// that an interrupt hit, and reading them shows that, where the tail's bound must fear the worst.
    pub fn outlier_ticks(&mut self, was_outlier: bool, reading_ticks: f64) -> i64 {
        self.outlier_credit = match was_outlier {
            true => self.outlier_credit.saturating_sub(1),
            false => MOST_OUTLIERS_IN_A_ROW.min(self.outlier_credit + 1),
        };
        if self.outlier_credit == 0 || self.stride == 1 {
            return i64::MAX;
        }
        self.tail_from.max((READINGS_IN_OUTLIER * reading_ticks) as i64)
    }

    pub fn saw_short_call(&mut self, ticks: i64, weight: u32, moment: Moment) {
        if weight > 1 && ticks > self.longest[0] {
            self.longest[0] = ticks;
            self.longest.sort_unstable();
        }
        let mean = moment.ticks_in_calls / moment.calls.max(1) as i64;
        self.tail_from = 2 * if self.longest[0] > 0 { self.longest[0] } else { mean.max(ticks) };
    }
}

/// One thread's sampling. Its nodes share the budget.
pub struct Sampler {
    mode: Sampling,
    random: u64,
    /// What a call that is read costs, as it happens: far more in a real program than in a loop.
    pub read_ticks: f64,
    long_ticks: i64,
    /// In each round, every busy node is read about twice.
    round: u32,
    round_start: u64,
    busy_now: u32,
    busy_before: u32,
}

impl Sampler {
    pub fn new(mode: Sampling, seed: u64, read_ticks: f64, long_ticks: i64) -> Self {
        Self {
            mode,
            random: seed,
            read_ticks,
            long_ticks,
            round: 1,
            round_start: 0,
            busy_now: 0,
            busy_before: 1,
        }
    }

    pub fn paid(&mut self, ticks: f64) {
        // One interrupted read must not thin the sample for long.
        self.read_ticks += (ticks.min(4.0 * self.read_ticks) - self.read_ticks) / 16.0;
    }

    /// Sets the node's stride and draws its next gap.
    pub fn redraw(&mut self, pace: &mut Pace, moment: Moment, is_long: bool, credit: &AtomicU32) {
        pace.stride = match self.mode {
            Sampling::All => 1,
            // Otherwise a scope of a few slow calls would have no sample, and reading them is cheap.
            Sampling::OneIn(_) if is_long && moment.calls < WARM_UP_CALLS => 1,
            Sampling::OneIn(calls) => calls.get(),
            Sampling::Auto => self.stride_within_budget(pace, moment, credit),
        };
        pace.gap = self.gap(pace.stride);
    }

    fn stride_within_budget(&mut self, pace: &mut Pace, moment: Moment, credit: &AtomicU32) -> u32 {
        let interval = self.ticks_between_reads(pace, moment.now);
        let mut is_slow = false;
        if let Some(last) = pace.last.replace(moment) {
            let calls = moment.calls.saturating_sub(last.calls).max(1);
            // A pause between bursts says nothing of the pace within one.
            let ticks =
                (moment.now.wrapping_sub(last.now) as i64 as f64).clamp(1.0, 8.0 * interval);
            pace.recent_calls = pace.recent_calls * MEMORY + calls as f64;
            pace.recent_ticks = pace.recent_ticks * MEMORY + ticks;
            let in_calls = moment.ticks_in_calls - last.ticks_in_calls;
            pace.takes_most_time =
                calls > 1 && 2 * in_calls > moment.now.wrapping_sub(last.now) as i64;
            is_slow = in_calls / calls as i64 >= self.long_ticks;
        }
        if is_slow || pace.recent_ticks == 0.0 {
            return 1;
        }
        let affordable =
            (interval * pace.recent_calls / pace.recent_ticks).clamp(1.0, MAX_STRIDE) as u64;
        let wanted = if moment.calls < WARM_UP_CALLS { 1 } else { moment.calls / RAMP };
        let borrow = || credit.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        (if wanted < affordable && borrow() { wanted } else { affordable.min(moment.calls.max(1)) })
            as u32
    }

    fn ticks_between_reads(&mut self, pace: &mut Pace, now: u64) -> f64 {
        let interval = |sampler: &Self| {
            sampler.read_ticks.max(1.0)
                * BUDGET_PARTS
                * f64::from(sampler.busy_now.max(sampler.busy_before))
        };
        if now.wrapping_sub(self.round_start) as f64 > 2.0 * interval(self) {
            self.round = self.round.wrapping_add(1);
            self.round_start = now;
            self.busy_before = std::mem::take(&mut self.busy_now).max(1);
        }
        if std::mem::replace(&mut pace.round, self.round) != self.round {
            self.busy_now += 1;
        }
        interval(self)
    }

    /// Geometric, so that no pattern in the calls can hide from it, and a redraw is no bias.
    fn gap(&mut self, stride: u32) -> u64 {
        if stride == 1 {
            return 1;
        }
        let uniform = ((split_mix(&mut self.random) >> 11) + 1) as f64 / (1_u64 << 53) as f64;
        1 + (uniform.ln() / (-1.0 / f64::from(stride)).ln_1p()) as u64
    }
}

pub fn split_mix(state: &mut u64) -> u64 {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (*state ^ *state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}
