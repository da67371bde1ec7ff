//! Decides which calls are timed, and on which of those the counters are read.
//!
//! Timing and reading each have a budget, a share of the thread's CPU time that its busy nodes
//! divide. A node within its part has every call measured. Any other is sampled at random.

use super::budget::{Budget, Calls, MEMORY, Terms, Usage};
use crate::config::Sampling;

/// No call shorter than this is an outlier: reading one would add more than a few percent to it.
pub const SHORTEST_OUTLIER_NS: f64 = 50_000.0;
const OUTLIER_TIMES_TYPICAL: f64 = 8.0;

/// The warm-up credit refills at this share of the CPU time, so that scopes which first run late
/// get some too.
const WARM_UP_REFILL: f64 = 0.000_2;
/// The cost of adding a timed call to the sums and histograms, as a multiple of the cost of timing
/// it.
const SUMMING_COSTS: f64 = 0.5;
/// Ticks give a sampled node's time, so it needs only enough timed calls for its histograms.
const TIMING: Terms = Terms {
    share_of_cpu: 0.005,
    warm_up_calls: 8192.0,
    ramp: 64.0,
    ramp_samples: 2048.0,
    burst_calls: 4096.0,
    when_sampled: 0.03,
};
/// The timing budget of a thread that gets no ticks. Ticks would cost about this much, so the
/// thread may spend it on timing instead.
const TIMING_WITHOUT_TICKS: f64 = 0.02;
const READING: Terms = Terms {
    share_of_cpu: 0.0025,
    warm_up_calls: 256.0,
    ramp: 16.0,
    ramp_samples: 256.0,
    burst_calls: 64.0,
    when_sampled: 1.0,
};

/// The share of its own time that a node of work may spend on being read.
const WORK_READING_SHARE: f64 = 0.01;

/// In a simulation, about this many calls of a node are read each time that its calls double.
const SIMULATED_SAMPLES: f64 = 128.0;

/// Each call is timed with a chance of 1 in `timing`, and read with a chance of 1 in `reading`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Periods {
    pub timing: u32,
    pub reading: u32,
}

impl Periods {
    pub const EVERY_CALL: Self = Self { timing: 1, reading: 1 };
}

/// How a node's calls are measured until its first plan. In a tree of thousands of nodes, new ones
/// start with less. That is enough, as a scope's paths with few samples are estimated together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FirstCalls {
    Read,
    Timed,
    Sampled,
}

/// How one call is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    /// The periods in force when the call was chosen. They are its sampling weights.
    pub periods: Periods,
    pub is_read: bool,
}

impl Choice {
    /// For a call that is timed for some reason other than random sampling. Its weight is 1.
    pub const FORCED: Self = Self { periods: Periods::EVERY_CALL, is_read: false };
}

/// One node's sampling.
#[derive(Clone, Debug)]
pub struct SamplingState {
    pub periods: Periods,
    /// The number of the call after the last outlier.
    after_outlier: u64,
    /// A running mean of the timed calls' lengths.
    pub typical_ns: f64,
    /// A running mean of the read calls' CPU time. Unlike their lengths, it excludes waits for a
    /// CPU.
    typical_cpu_ns: Option<f32>,
    calls_at_last_plan: u64,
    recent_calls: f64,
    timing: Usage,
    reading: Usage,
}

impl SamplingState {
    pub fn outlier_ns(&self) -> f64 {
        (OUTLIER_TIMES_TYPICAL * self.typical_ns).max(SHORTEST_OUTLIER_NS)
    }

    pub fn saw_call(&mut self, ns: f64) {
        self.typical_ns += (ns.min(self.outlier_ns()) - self.typical_ns) / 8.0;
    }

    pub fn saw_cpu_time(&mut self, ns: f64) {
        let mean = self.typical_cpu_ns.get_or_insert(ns as f32);
        *mean += (ns as f32 - *mean) / 8.0;
    }

    /// What an ordinary call takes when it does not wait.
    pub fn typical_busy_ns(&self) -> f64 {
        self.typical_cpu_ns.map_or(self.typical_ns, |cpu_ns| self.typical_ns.min(cpu_ns.into()))
    }

    /// Whether the previous call was an outlier. If so this one is always timed, as it may be slow
    /// too.
    pub fn follows_outlier(&self, call: u64) -> bool {
        call == self.after_outlier
    }

    /// Two outliers in a row suggest a slower phase, so the earlier call rate is forgotten.
    pub fn saw_outlier(&mut self, call: u64) {
        if std::mem::replace(&mut self.after_outlier, call + 1) == call {
            (self.recent_calls, self.timing.recent_ns, self.reading.recent_ns) = (0.0, 0.0, 0.0);
        }
    }

    /// Whether the node's calls have lately taken over half of the thread's CPU time.
    pub fn takes_most_time(&self) -> bool {
        2.0 * self.typical_ns * self.recent_calls > self.reading.recent_ns
    }
}

/// One thread's sampling.
pub struct Policy {
    mode: Sampling,
    random: u64,
    timing: Budget,
    reading: Budget,
    refilled_at: f64,
    /// No node's periods change.
    pub is_frozen: bool,
}

impl Policy {
    /// `timing_ns` is what timing a call costs before it is added to the sums.
    pub fn new(mode: Sampling, seed: u64, timing_ns: f64, earlier_threads: u64) -> Self {
        Self {
            mode,
            random: seed,
            timing: Budget::new(&TIMING, timing_ns * (1.0 + SUMMING_COSTS), earlier_threads),
            reading: Budget::new(&READING, 2_000.0, earlier_threads),
            refilled_at: 0.0,
            is_frozen: false,
        }
    }

    /// After a `reset`.
    pub fn restart(&mut self) {
        self.timing.refill(f64::INFINITY);
        self.reading.refill(f64::INFINITY);
    }

    /// For a node's first call. Here and below, `now` is the thread's CPU time.
    pub fn new_node(&self, now: f64, first_calls: FirstCalls) -> SamplingState {
        let usage = Usage::new(now);
        SamplingState {
            periods: match (first_calls, self.mode) {
                (FirstCalls::Read, _) | (_, Sampling::All) => Periods::EVERY_CALL,
                (FirstCalls::Timed, _) => Periods { timing: 1, reading: 256 },
                (FirstCalls::Sampled, _) => Periods { timing: 256, reading: 16_384 },
            },
            after_outlier: 0,
            typical_ns: 0.0,
            typical_cpu_ns: None,
            calls_at_last_plan: 0,
            recent_calls: 0.0,
            timing: usage,
            reading: usage,
        }
    }

    /// Updates the cost of reading from the length of a pause. In a program that leaves the caches
    /// cold, it is far higher than in a calibration loop.
    pub fn saw_pause(&mut self, ns: f64) {
        // A read call has two pauses. The clamp keeps one interrupted pause from lowering the
        // sampling rate for long.
        let cost = &mut self.reading.cost_ns;
        *cost += ((2.0 * ns).clamp(*cost / 2.0, 4.0 * *cost) - *cost) / 16.0;
    }

    /// The new periods for a node that has had `calls` calls. `None` if it has had none since its
    /// last plan.
    pub fn plan(
        &mut self,
        node: &mut SamplingState,
        calls: u64,
        now: f64,
        has_ticks: bool,
    ) -> Option<Periods> {
        let new = calls.saturating_sub(std::mem::replace(&mut node.calls_at_last_plan, calls));
        if new == 0 || self.is_frozen {
            return None;
        }
        node.recent_calls = node.recent_calls * MEMORY + new as f64;
        let calls = Calls {
            all: calls as f64,
            new: new as f64,
            recent: node.recent_calls,
            typical_ns: node.typical_ns,
        };
        let earned = WARM_UP_REFILL * (now - std::mem::replace(&mut self.refilled_at, now));
        let Self { timing, reading, .. } = self;
        timing.refill(earned);
        reading.refill(earned);
        timing.share_of_cpu = if has_ticks { TIMING.share_of_cpu } else { TIMING_WITHOUT_TICKS };
        let last = node.periods;
        let mut read = || reading.period(&mut node.reading, last.reading, calls, now);
        Some(match self.mode {
            Sampling::All => Periods::EVERY_CALL,
            Sampling::Time => Periods { timing: 1, reading: read() },
            Sampling::Auto => {
                let reading = read();
                let timing = timing.period(&mut node.timing, last.timing, calls, now);
                // A short burst can overstate the call rate, and the period is revised only after a
                // timed call. So it is capped by the number of calls so far.
                Periods {
                    timing: timing.min(reading).min((TIMING.ramp * calls.all) as u32),
                    reading,
                }
            }
            Sampling::ByCalls => {
                let period = (calls.all / SIMULATED_SAMPLES).max(1.0) as u32;
                Periods { timing: period, reading: period }
            }
            // Slow calls are all timed. Otherwise a scope with only a few of them could have no
            // sample.
            Sampling::OneIn(period) if node.typical_ns >= SHORTEST_OUTLIER_NS / 8.0 => {
                Periods { timing: 1, reading: if calls.all < 256.0 { 1 } else { period.get() } }
            }
            Sampling::OneIn(period) => Periods { timing: period.get(), reading: period.get() },
        })
    }

    /// The reading period for a node of work, whose calls are all timed. Its cost is subtracted
    /// from the scopes that hosted it, where its error can outweigh their own cost. So it is read
    /// as often as its own length allows.
    pub fn reading_period_of_work(&self, node: &SamplingState) -> u32 {
        (self.reading.cost_ns / (WORK_READING_SHARE * node.typical_ns.max(1.0))).max(1.0) as u32
    }

    /// The calls until the next one that is chosen, with a chance of 1 in `period` for each.
    ///
    /// The gap is geometric, so no pattern in the calls can hide from it, and it can be drawn anew
    /// at any time without bias. This has no branch, as it runs outside a pause.
    #[inline]
    pub fn gap(&mut self, period: u32) -> u64 {
        // An exponential variate, rounded down. `-1 / ln(1 - 1/p)` is `p - 1/2 - 1/(12p)` or so.
        let scale = (period as f32 - 0.5 - 0.1 / period as f32) * f32::from(period > 1);
        let uniform = (split_mix(&mut self.random) as u32 | 1) as f32;
        1 + ((32.0 - log2(uniform)) * std::f32::consts::LN_2 * scale) as u64
    }

    /// Whether to read a call that is being timed.
    #[inline]
    pub fn is_read(&mut self, periods: Periods) -> bool {
        (split_mix(&mut self.random) >> 32) * u64::from(periods.reading)
            < u64::from(periods.timing) << 32
    }
}

/// Within 0.008, from a float's exponent and a parabola through its mantissa.
#[inline]
fn log2(value: f32) -> f32 {
    let bits = value.to_bits();
    let mantissa = (bits & 0x7f_ffff) as f32 / (1 << 23) as f32;
    (bits >> 23) as f32 - 127.0 + mantissa + 0.344 * mantissa * (1.0 - mantissa)
}

pub fn split_mix(state: &mut u64) -> u64 {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (*state ^ *state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_drawn_as_often_as_their_periods_say() {
        let mut policy = Policy::new(Sampling::Auto, 1, 50.0, 0);
        for (timing, reading) in [(1, 1), (1, 10), (2, 2), (3, 12), (4096, 8192)] {
            let draws: Vec<_> = (0..200_000)
                .map(|_| (policy.gap(timing), policy.is_read(Periods { timing, reading })))
                .collect();
            let calls = draws.iter().map(|draw| draw.0).sum::<u64>() as f64;
            let read = draws.iter().filter(|draw| draw.1).count();
            for (period, count) in [(timing, draws.len()), (reading, read)] {
                let found = calls / count as f64;
                assert!((found / f64::from(period) - 1.0).abs() < 0.02, "{period}: {found}");
            }
        }
    }
}
