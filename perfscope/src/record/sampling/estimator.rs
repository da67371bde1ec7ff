//! From the calls that were measured, and from ticks, to an estimate for the calls that were not.
//!
//! A total is `Σ measured + U · mean`, for `U` calls that were not measured: the *prediction
//! estimator*. It is exact when `U` is 0. A call sampled with period `p` stands for `v = p - 1`
//! others, and the mean is the *Hájek* mean:
//!
//! ```text
//! mean = Σ v·y / Σ v
//! n    = (Σ v)² / Σ v²                                      Kish's effective sample size
//! Var  = U² · Σ v²·(y - mean)² / (Σ v)² · n / (n - 1)       of the mean, linearised
//!      + U · Σ v·(y - mean)² / Σ v                          of the U calls about that mean
//!      + (1.5 · U · mean / (n + 1))²                        the "rule of three"
//! ```
//!
//! The last term allows for a kind of call that no sample met, as up to `3/n` of them can be.
//!
//! Outliers are a stratum of their own. One that a tick found had a chance in proportion to its
//! length, so it has the *Horvitz-Thompson* weight `w` and adds `w·(w - 1)·y²` to the variance.
//!
//! Ticks give a second estimate of the time in calls that were not timed: see [`Ticks::correct`].

use super::estimate::{Bounds, Estimate, Z};
use super::policy::SHORTEST_OUTLIER_NS;

/// The tiny weight of a call that was measured with a period of 1. Such calls decide the mean only
/// if there are no random samples.
const LAST_RESORT: f64 = 1e-3;
/// With fewer effective nonzero samples than this, the sample variance of a rare event is
/// unreliable.
const ENOUGH_EVENTS: f64 = 30.0;

/// Calls are reported as overlapping if timing lengthens them by at least this share, and by at
/// least `NOTABLE_OVERLAP_NS` each.
pub const NOTABLE_OVERLAP: f64 = 0.4;
const NOTABLE_OVERLAP_NS: f64 = 25.0;
/// The most that timing is taken to lengthen a call: a few cache misses that would have overlapped
/// with its neighbours', or that fetch our own code.
const MOST_ADDED_BY_TIMING_NS: f64 = 1_000.0;

/// What one call showed in one metric.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Observation {
    #[default]
    Missing,
    /// Exact, unless the last reading was some time before the call.
    Whole(Bounds),
    /// The counter's group was off the PMU for a part of the call, or all of it.
    Partial { count: f64, running_ns: f64, missed_ns: f64 },
}

impl Observation {
    /// The value, if it is known well enough for a histogram.
    pub fn value(self) -> Option<f64> {
        match self {
            Self::Whole(whole) if whole.high - whole.low <= whole.high.abs() / 4.0 => {
                Some(whole.value)
            }
            _ => None,
        }
    }
}

/// How a call came to be measured, which decides how many others it stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SampleWeight {
    /// An ordinary call, which had a chance of 1 in this many.
    Period(u32),
    /// An outlier, with its Horvitz-Thompson weight.
    Outlier(f64),
}

impl SampleWeight {
    /// The calls that it stands for, with itself.
    pub fn calls(self) -> u32 {
        match self {
            Self::Period(period) => period,
            Self::Outlier(weight) => weight.round() as u32,
        }
    }
}

/// Sums over the measured calls of a node in one metric. Those of several nodes, threads or
/// intervals add up.
#[derive(Clone, Copy, Debug, Default)]
pub struct Samples {
    measured: Bounds,
    /// Of `measured`, from the outliers that stand for others.
    variance: f64,
    /// The calls that `measured` covers.
    pub calls: f64,
    /// `Σ v`, `Σ v·y` and `Σ v·y²` over ordinary calls, and then the same with `v²`.
    moments: [[f64; 3]; 2],
    /// The calls that were sampled at random, or whose value is missing, as through multiplexing.
    random: f64,
    /// For long calls with a weight of 1, the CPU time during which the counter was on the PMU, and
    /// off it.
    running_ns: f64,
    missed_ns: f64,
    /// Calls on threads that could not count the metric at all.
    pub uncountable: f64,
}

impl Samples {
    pub const NONE: Self = Self {
        measured: Bounds::exact(0.0),
        variance: 0.0,
        calls: 0.0,
        moments: [[0.0; 3]; 2],
        random: 0.0,
        running_ns: 0.0,
        missed_ns: 0.0,
        uncountable: 0.0,
    };

    /// For a call that used `cpu_ns`.
    pub fn add(&mut self, observation: Observation, weight: SampleWeight, cpu_ns: f64) {
        let stands_alone = cpu_ns >= SHORTEST_OUTLIER_NS && weight.calls() == 1;
        let whole = match observation {
            Observation::Whole(whole) => whole,
            Observation::Partial { count, running_ns, missed_ns } if stands_alone => {
                self.measured.merge(Bounds::exact(count), 1.0);
                self.calls += 1.0;
                self.running_ns += running_ns;
                self.missed_ns += missed_ns;
                return;
            }
            Observation::Partial { .. } | Observation::Missing => return self.random += 1.0,
        };
        self.measured.merge(whole, 1.0);
        self.running_ns += if stands_alone { cpu_ns } else { 0.0 };
        match weight {
            SampleWeight::Period(period) => {
                let (y, v) = (whole.value, f64::from(period - 1).max(LAST_RESORT));
                for (sums, weight) in self.moments.iter_mut().zip([v, v * v]) {
                    *sums = [sums[0] + weight, sums[1] + weight * y, sums[2] + weight * y * y];
                }
                self.calls += 1.0;
                self.random += f64::from(period > 1);
            }
            SampleWeight::Outlier(weight) => {
                self.variance += weight * (weight - 1.0) * whole.value.powi(2);
                self.measured.merge(Bounds::exact((weight - 1.0) * whole.value), 1.0);
                self.calls += 1.0;
            }
        }
    }

    /// Adds `other`, or with a `sign` of -1 takes away an earlier copy of these sums.
    pub fn merge(&mut self, other: &Self, sign: f64) {
        self.measured.merge(other.measured, sign);
        let ours = [&mut self.variance, &mut self.calls, &mut self.random, &mut self.uncountable];
        let ours = ours.into_iter().chain([&mut self.running_ns, &mut self.missed_ns]);
        let theirs = [other.variance, other.calls, other.random, other.uncountable];
        let theirs = theirs.into_iter().chain([other.running_ns, other.missed_ns]);
        let moments = self.moments.iter_mut().flatten().zip(other.moments.into_iter().flatten());
        ours.zip(theirs).chain(moments).for_each(|(sum, term)| *sum += sign * term);
    }

    /// Whether the metric was seen to count at all.
    pub fn has_counted(&self) -> bool {
        self.mean().is_some()
            || self.running_ns > 0.0
            || (self.calls > 0.0 && self.missed_ns == 0.0)
    }

    /// The total of the measured calls.
    pub fn measured(&self) -> Estimate {
        Estimate::from(self.measured) + Estimate::normal(0.0, self.variance)
    }

    /// The total of the measured calls, scaled up for the time that a multiplexed counter was off
    /// the PMU. The kernel rotates counters every `slice_ns`, and the count rises by at most
    /// `ceiling_per_ns`.
    pub fn scaled(&self, ceiling_per_ns: f64, slice_ns: f64) -> Estimate {
        let measured = self.measured();
        if self.missed_ns <= 0.0 {
            return measured;
        }
        if self.running_ns <= 0.0 {
            return measured + Estimate::sampled(0.0, 0.0, self.missed_ns * ceiling_per_ns);
        }
        // The event rate can differ between slices, so the error grows as fewer slices are
        // observed.
        let missed = self.measured.value.max(0.0) / self.running_ns * self.missed_ns;
        let error = missed * (slice_ns / self.running_ns).sqrt().min(2.0);
        measured + Estimate::sampled((missed - error).max(0.0), missed, missed + error)
    }

    /// The weighted mean of the calls that are not outliers.
    pub fn mean(&self) -> Option<f64> {
        let [v, vy, _] = self.moments[0];
        (v >= LAST_RESORT / 2.0).then(|| vy / v)
    }

    /// How many other calls the samples stand for.
    pub fn stand_for(&self) -> f64 {
        if self.random >= 1.0 { self.moments[0][0].max(0.0) } else { 0.0 }
    }

    pub fn effective_size(&self) -> f64 {
        let is_sample = self.random >= 1.0 && self.mean().is_some() && self.moments[1][0] > 0.0;
        if is_sample { self.moments[0][0].powi(2) / self.moments[1][0] } else { 0.0 }
    }

    /// `Σ v·(y - mean)²` for `power` 0, and the same with `v²` for 1.
    fn squares(&self, power: usize, mean: f64) -> f64 {
        let [v, vy, vyy] = self.moments[power];
        (vyy - 2.0 * mean * vy + mean * mean * v).max(0.0)
    }

    /// The coefficient of variation of ordinary calls.
    pub fn variation(&self) -> f64 {
        let mean = self.mean().filter(|&mean| mean > 0.0);
        mean.map_or(0.0, |mean| (self.squares(0, mean) / self.moments[0][0]).sqrt() / mean)
    }

    /// The total of `calls` calls that were not measured.
    pub fn predict(&self, calls: f64, prior: Prior) -> Estimate {
        let Some(mean) = self.mean() else {
            let value = calls * prior.mean;
            return Estimate::sampled(0.0, value, prior.ceiling);
        };
        let (v, n) = (self.moments[0][0], self.effective_size());
        let of_mean = self.squares(1, mean) / (v * v) * n.max(2.0) / (n.max(2.0) - 1.0);
        let variance = calls * calls * of_mean
            + calls * self.squares(0, mean) / v
            + (1.5 * calls * mean.abs().max(prior.unseen) / (n + 1.0)).powi(2);
        // A small sample that missed the expensive calls underestimates the variance. There are
        // more timed calls than read ones, so their variation serves as a check.
        let (value, error) = (calls * mean, Z * variance.sqrt());
        let like_time = Z * value.abs() * prior.variation / n.max(1.0).sqrt();
        // Costs are skewed, so the upper end is further off, as for a log-normal mean.
        let above = error.max(like_time) * (1.0 + like_time / value.abs().max(1.0)).min(2.0);
        let total = Estimate::sampled(value - error, value, value + above);

        let events = self.moments[0][1].powi(2) / self.moments[1][2].max(f64::MIN_POSITIVE);
        if prior.unseen == 0.0 && events < ENOUGH_EVENTS.min(n.max(1.0) / 2.0) {
            return Estimate::sampled(0.0, total.value, prior.ceiling);
        }
        total
    }
}

/// What is known of the calls that were not measured, apart from the sample.
#[derive(Clone, Copy, Debug, Default)]
pub struct Prior {
    /// The mean to use if there is no sample.
    pub mean: f64,
    /// The most that they can hold together.
    pub ceiling: f64,
    /// The coefficient of variation of their time.
    pub variation: f64,
    /// For a duration, the assumed size of a kind of call that the sample missed. It is 0 for a
    /// count, where only the ceiling bounds a rare event.
    pub unseen: f64,
}

/// Sums over ticks, each weighted by the CPU time since the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ticks {
    pub ns: f64,
    pub squares: f64,
}

impl Ticks {
    pub const NONE: Self = Self { ns: 0.0, squares: 0.0 };

    pub fn one(ns: f64) -> Self {
        Self { ns, squares: ns * ns }
    }

    pub fn merge(&mut self, other: Self, sign: f64) {
        self.ns += sign * other.ns;
        self.squares += sign * other.squares;
    }

    /// The typical weight of one tick. It is infinite if there were no ticks.
    pub fn usual_ns(self) -> f64 {
        if self.ns > 0.0 { (self.squares / self.ns).max(1.0) } else { f64::INFINITY }
    }

    /// The part of this time that falls within `share` of the CPU time, if each term falls at
    /// random.
    pub fn share_of(self, share: f64) -> Estimate {
        let share = share.clamp(0.0, 1.0);
        let mut part =
            Estimate::normal(share * self.ns.max(0.0), share * (1.0 - share) * self.squares);
        part.limit(0.0, f64::INFINITY);
        part
    }

    /// The CPU time that these ticks stand for, out of `all` ticks: a binomial proportion, with
    /// the *Wilson score interval*. `unticked_ns` is CPU time whose tick had not come yet.
    pub fn estimate(self, all: Self, unticked_ns: f64) -> Estimate {
        let whole = all.ns + unticked_ns;
        if all.ns <= 0.0 {
            return Estimate::sampled(0.0, whole / 2.0, whole);
        }
        let usual_weight = (all.squares + unticked_ns.powi(2)) / whole;
        let weight = (self.squares + usual_weight.powi(2)) / (self.ns + usual_weight);
        let (share, z2_over_n) = ((self.ns / all.ns).clamp(0.0, 1.0), Z * Z * weight / whole);
        let centre = share + z2_over_n / 2.0;
        let error = (z2_over_n * (share * (1.0 - share) + z2_over_n / 4.0)).sqrt();
        let [low, high] = [centre - error, centre + error].map(|end| end / (1.0 + z2_over_n));
        // The correction for continuity: ticks come in whole numbers.
        let [low, high] =
            [(low * whole - weight / 2.0).max(0.0), (high * whole + weight / 2.0).min(whole)];
        Estimate::sampled(low, share * whole, high)
    }

    /// The CPU time of `calls` untimed calls, from what timed calls predict and what ticks found.
    ///
    /// Timed calls are many but can be too long, as timing stops cache misses from overlapping.
    /// Ticks are few but unbiased. The value starts from their inverse-variance mean, and moves to
    /// the ticks' as their difference `d` outgrows its variance `s²`, by the *positive-part
    /// James-Stein* factor `max(0, 1 - 4s²/d²)`. So it has no jump, and converges on the ticks.
    ///
    /// The confidence interval is the ticks', as timed calls can be too long, and can miss outliers.
    /// Unless ticks have pulled the value below the timed calls' interval, the lower end is at least
    /// theirs, less what timing can add. Ticks also hit the hot path, which takes up to `hot_path_ns`
    /// of each call.
    pub fn correct(
        by_calls: Estimate,
        by_ticks: Estimate,
        calls: f64,
        hot_path_ns: f64,
    ) -> Estimate {
        if by_ticks.range().1 <= 0.0 {
            return by_calls;
        }
        let difference = by_ticks.value - by_calls.value;
        let variance = by_calls.variance_toward(by_ticks) + by_ticks.variance_toward(by_calls);
        let to_ticks = (1.0 - 4.0 * variance / difference.powi(2).max(f64::MIN_POSITIVE)).max(0.0);
        let pooled = by_calls.pooled_value(by_ticks);
        let value = pooled + to_ticks * (by_ticks.value - pooled);

        let (low, high) = by_ticks.range();
        let least_by_calls = by_calls.range().0;
        let low = match least_by_calls <= value {
            true => low.max(least_by_calls - calls * MOST_ADDED_BY_TIMING_NS),
            false => low,
        };
        Estimate::sampled(low, value, high).or_less_by(calls * hot_path_ns)
    }
}

/// Whether ticks show beyond doubt that `calls` calls cost less than timing them one by one suggests.
pub fn calls_overlap(by_calls: Estimate, by_ticks: Estimate, calls: f64) -> bool {
    let saved = by_calls.value - by_ticks.value;
    by_ticks.range().1 < by_calls.range().0
        && saved >= (NOTABLE_OVERLAP * by_ticks.value).max(NOTABLE_OVERLAP_NS * calls)
}
