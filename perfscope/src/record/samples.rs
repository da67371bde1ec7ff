//! What was read of one node in one column, and the total that follows from it.

use super::estimate::Estimate;

/// With fewer effective nonzero samples than this, a sample's own spread says too little.
const ENOUGH_SAMPLES: f64 = 30.0;
/// How long the kernel leaves a multiplexed group on the PMU, at most.
const SLICE_NS: f64 = 4e6;

/// What one call showed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Seen {
    #[default]
    Nothing,
    /// Exact, unless the last reading was some time before the call.
    Whole(Estimate),
    /// Its group was off the PMU for part of the time, or all of it.
    Part { count: f64, running_ns: u64, missed_ns: u64 },
}

/// Sums over samples `y` of weight `w`.
#[derive(Clone, Copy, Debug, Default)]
struct Moments {
    y: f64,
    /// Of `w`, `w·y` and `w·y²`.
    weighted: [f64; 3],
    /// The same with `w²`.
    twice_weighted: [f64; 3],
}

impl Moments {
    fn add(&mut self, y: f64, w: f64) {
        self.y += y;
        for (power, term) in [1.0, y, y * y].into_iter().enumerate() {
            self.weighted[power] += w * term;
            self.twice_weighted[power] += w * w * term;
        }
    }

    fn merge(&mut self, other: Self) {
        self.y += other.y;
        for power in 0..3 {
            self.weighted[power] += other.weighted[power];
            self.twice_weighted[power] += other.twice_weighted[power];
        }
    }

    fn are_enough(&self) -> bool {
        self.weighted[1].powi(2) / self.twice_weighted[2] >= ENOUGH_SAMPLES
    }

    /// The weighted mean times `calls`, and its variance.
    fn extend_to(&self, calls: f64) -> (f64, f64) {
        let (scale, mean) = (calls / self.weighted[0], self.weighted[1] / self.weighted[0]);
        let squares = |[w, wy, wyy]: [f64; 3]| (wyy - 2.0 * mean * wy + mean * mean * w).max(0.0);
        let variance =
            scale * scale * squares(self.twice_weighted) - scale * squares(self.weighted);
        (calls * mean, variance.max(0.0))
    }
}

/// The sampled calls of earlier intervals, each interval estimated from its own samples.
#[derive(Clone, Copy, Debug, Default)]
struct Settled {
    calls: f64,
    value: f64,
    variance: f64,
    seen: f64,
}

impl Settled {
    fn add(&mut self, (moments, calls): (Moments, f64)) {
        if moments.weighted[0] > 0.0 {
            let (value, variance) = moments.extend_to(calls);
            self.calls += calls;
            self.value += value;
            self.variance += variance;
            self.seen += moments.y;
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Samples {
    /// Calls that stand only for themselves: long ones, open ones, and forced reads.
    singled_out: Estimate,
    singled_out_calls: u64,
    /// Short calls that were sure to be read: their number, sum and sum of squares.
    sure: [f64; 3],
    random: Moments,
    /// The last interval's samples and calls. They stay with `random` until that has enough.
    last: (Moments, f64),
    settled: Settled,
    /// A short call was to be read while its group was off the PMU.
    lost_some: bool,
    /// Of the calls singled out, the CPU time on and off the PMU.
    running_ns: f64,
    missed_ns: f64,
}

/// What is known of a node's calls, read or not.
#[derive(Clone, Copy, Debug)]
pub struct Population {
    pub calls: u64,
    /// The most that all calls together can hold.
    pub ceiling: f64,
    /// How much more than the estimate the unseen tail may hold, as a share of it.
    pub tail_share: f64,
    /// The most that the tail can hold.
    pub tail_ceiling: f64,
    /// Time spent waiting cannot hide in calls of ordinary length, and may fill the whole tail.
    pub is_wait: bool,
    /// If so, the calls that were not read are known to be short.
    pub are_all_timed: bool,
}

impl Samples {
    pub fn add_short(&mut self, seen: Seen, weight: u32) {
        match seen {
            Seen::Whole(Estimate { value, .. }) if weight == 1 => {
                self.sure =
                    [self.sure[0] + 1.0, self.sure[1] + value, self.sure[2] + value * value];
            }
            Seen::Whole(estimate) => self.random.add(estimate.value, weight.into()),
            Seen::Part { .. } | Seen::Nothing => self.lost_some = true,
        }
    }

    pub fn single_out(&mut self, seen: Seen, cpu_ns: u64) {
        let (estimate, running_ns, missed_ns) = match seen {
            Seen::Nothing => return self.lost_some = true,
            Seen::Whole(estimate) => (estimate, cpu_ns, 0),
            Seen::Part { count, running_ns, missed_ns } => {
                (Estimate::exact(count), running_ns, missed_ns)
            }
        };
        self.singled_out += estimate;
        self.singled_out_calls += 1;
        self.running_ns += running_ns as f64;
        self.missed_ns += missed_ns as f64;
    }

    /// Ends an interval after `calls` in all, so that later calls are not judged by its samples.
    pub fn settle(&mut self, calls: u64) {
        if self.random.are_enough() {
            self.settled.add(self.last);
            let sampled = calls.saturating_sub(self.singled_out_calls) as f64 - self.sure[0];
            self.last = (std::mem::take(&mut self.random), (sampled - self.settled.calls).max(0.0));
        }
    }

    /// `None` if nothing was counted.
    pub fn total(&self, population: Population) -> Option<Estimate> {
        let mut total = self.singled_out;
        let mut floor = total.low;
        let mut is_blind = false;
        if self.missed_ns > 0.0 && self.running_ns > 0.0 {
            // The rate may differ from slice to slice, and fewer slices show less of that.
            let missed = total.value.max(0.0) / self.running_ns * self.missed_ns;
            let error = missed * (SLICE_NS / self.running_ns).sqrt().min(2.0);
            total += Estimate::between((missed - error).max(0.0), missed, missed + error);
        } else if self.missed_ns > 0.0 {
            is_blind = true;
        }

        let (mut pool, mut settled) = (self.random, self.settled);
        if pool.are_enough() {
            settled.add(self.last);
        } else {
            pool.merge(self.last.0);
        }
        let mut unknown_calls =
            population.calls.saturating_sub(self.singled_out_calls) as f64 - settled.calls;
        let [sure_calls, sure_sum, _] = self.sure;
        floor += sure_sum + pool.y + settled.seen;
        if unknown_calls > sure_calls && (self.lost_some || pool.weighted[0] == 0.0) {
            for power in 0..3 {
                pool.weighted[power] += self.sure[power];
                pool.twice_weighted[power] += self.sure[power];
            }
        } else {
            total += Estimate::exact(sure_sum);
            unknown_calls -= sure_calls;
        }
        if sure_calls + pool.weighted[0] + self.running_ns == 0.0
            && (is_blind || self.singled_out_calls == 0)
        {
            return None;
        }

        if unknown_calls > 0.0 && pool.weighted[0] == 0.0 {
            is_blind = true;
            if !population.are_all_timed {
                total.value *= 1.0 + unknown_calls / self.singled_out_calls.max(1) as f64;
            }
        } else if unknown_calls > 0.0 || settled.calls > 0.0 {
            let (value, variance) = pool.extend_to(unknown_calls.max(0.0));
            let (value, variance) = (value + settled.value, variance + settled.variance);
            let likely = value.max(0.0) * population.tail_share;
            let tail = if population.is_wait {
                population.tail_ceiling
            } else {
                likely.min(population.tail_ceiling)
            };
            total += Estimate { variance, ..Estimate::between(value, value, value + tail) };
            is_blind |= !population.is_wait && (value == 0.0 || !pool.are_enough());
        }
        if is_blind {
            total = Estimate::between(
                floor,
                total.value,
                population.ceiling.max(total.value).max(floor),
            );
        }
        // Counts near our own cost can be negative, and then what was seen is no floor.
        total.confine(floor.min(total.value), f64::INFINITY);
        Some(total)
    }
}
