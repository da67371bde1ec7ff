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

    /// The weighted mean times `calls`, and its variance.
    fn extend_to(&self, calls: f64) -> (f64, f64) {
        let (scale, mean) = (calls / self.weighted[0], self.weighted[1] / self.weighted[0]);
        let squares = |[w, wy, wyy]: [f64; 3]| (wyy - 2.0 * mean * wy + mean * mean * w).max(0.0);
        let variance =
            scale * scale * squares(self.twice_weighted) - scale * squares(self.weighted);
        (calls * mean, variance.max(0.0))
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
    /// The same as an amount.
    pub tail_amount: f64,
    /// Whether a few calls may hold most of the total without taking long.
    pub may_hide: bool,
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

        let mut pool = self.random;
        let mut unknown_calls = population.calls.saturating_sub(self.singled_out_calls) as f64;
        let [sure_calls, sure_sum, _] = self.sure;
        floor += sure_sum + pool.y;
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
        } else if unknown_calls > 0.0 {
            let (value, variance) = pool.extend_to(unknown_calls);
            let tail = value.max(0.0) * population.tail_share + population.tail_amount;
            total += Estimate { value, low: value, high: value + tail, variance };
            let effective_samples = pool.weighted[1].powi(2) / pool.twice_weighted[2];
            is_blind |= population.may_hide && (value == 0.0 || effective_samples < ENOUGH_SAMPLES);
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
