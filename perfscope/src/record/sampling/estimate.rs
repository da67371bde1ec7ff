//! Figures that are not known exactly.

use std::ops::{Add, AddAssign, Sub, SubAssign};

/// Standard deviations for 95% confidence. It is above the normal 1.96, as costs are skewed.
pub const Z: f64 = 2.2;

/// A best guess, with hard lower and upper bounds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounds {
    pub low: f64,
    pub value: f64,
    pub high: f64,
}

impl Bounds {
    pub const fn exact(value: f64) -> Self {
        Self { low: value, value, high: value }
    }

    pub fn new(low: f64, value: f64, high: f64) -> Self {
        Self { low, value: value.max(low).min(high), high }
    }

    /// Adds `other`, or with a `sign` of -1 takes away a term that was added earlier.
    pub fn merge(&mut self, other: Self, sign: f64) {
        let value = self.value + sign * other.value;
        let (low, high) = (self.low + sign * other.low, self.high + sign * other.high);
        *self = Self { low: low.min(value), value, high: high.max(value) };
    }
}

/// A figure with its 95% confidence interval.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    pub value: f64,
    /// Hard bounds on how far the truth can be below and above the value, apart from sampling
    /// error. They add linearly in a sum.
    below: f64,
    above: f64,
    /// The variance of the sampling error. Errors of different figures are independent, so
    /// variances add. It is above 0 for every sampled figure, however tight its limits are.
    variance: f64,
    /// Limits known from elsewhere, such as the caller's total. They are applied only when the
    /// interval is read. Adding up intervals that were already clipped would give a far wider one
    /// than the sum really has.
    floor: f64,
    ceiling: f64,
}

impl From<Bounds> for Estimate {
    fn from(Bounds { low, value, high }: Bounds) -> Self {
        Self {
            value,
            below: value - low,
            above: high - value,
            variance: 0.0,
            floor: low,
            ceiling: high,
        }
    }
}

impl Estimate {
    pub fn exact(value: f64) -> Self {
        Bounds::exact(value).into()
    }

    /// With normally distributed error.
    pub fn normal(value: f64, variance: f64) -> Self {
        if variance <= 0.0 {
            return Self::exact(value);
        }
        Self { variance, floor: f64::NEG_INFINITY, ceiling: f64::INFINITY, ..Self::exact(value) }
    }

    /// A figure from a sample, with this confidence interval.
    pub fn sampled(low: f64, value: f64, high: f64) -> Self {
        let error = (value - low).max(high - value).max(0.0);
        let variance = (error / Z).powi(2).max(f64::MIN_POSITIVE);
        Self { variance, floor: low.min(value), ceiling: high.max(value), ..Self::exact(value) }
    }

    pub fn is_exact(&self) -> bool {
        self.below == 0.0 && self.above == 0.0 && self.variance == 0.0
    }

    /// The 95% confidence interval.
    pub fn range(&self) -> (f64, f64) {
        let error = Z * self.variance.sqrt();
        let (low, high) = (self.value - self.below - error, self.value + self.above + error);
        (low.max(self.floor).min(self.value), high.min(self.ceiling).max(self.value))
    }

    pub fn width(&self) -> f64 {
        let (low, high) = self.range();
        high - low
    }

    /// The variance, judged only by the half of the interval that is nearer to `other`. The halves
    /// can differ widely: if none of a few ticks hit a scope, its whole interval is above its value.
    pub fn variance_toward(&self, other: Self) -> f64 {
        let (low, high) = self.range();
        let end = if other.value < self.value { low } else { high };
        ((end - self.value) / Z).powi(2)
    }

    /// Narrows the interval to what is known in other ways. The value stays.
    pub fn limit(&mut self, floor: f64, ceiling: f64) {
        (self.floor, self.ceiling) = (self.floor.max(floor), self.ceiling.min(ceiling));
    }

    /// As [`limit`](Self::limit), and moves the value within. The ceiling wins over the floor.
    pub fn clamp(&mut self, floor: f64, ceiling: f64) {
        self.move_to(self.value.max(floor).min(ceiling));
        self.limit(floor.min(ceiling), ceiling);
    }

    /// Changes the value, to agree with other figures. The interval shifts with it, and the limits
    /// widen if they must.
    pub fn move_to(&mut self, value: f64) {
        *self = match self.is_exact() {
            true => Self::exact(value),
            false => Self {
                value,
                floor: self.floor.min(value),
                ceiling: self.ceiling.max(value),
                ..*self
            },
        };
    }

    /// Extends the interval downward by `amount`. That is a systematic error, so it does not
    /// average out in a sum.
    pub fn or_less_by(self, amount: f64) -> Self {
        Self { below: self.below + amount, floor: self.floor - amount, ..self }
    }

    /// The fraction `share` of the estimate. Variance scales linearly, so that the parts add up to
    /// the whole again and a small part has a larger relative error.
    pub fn share(self, share: f64) -> Self {
        if share == 1.0 {
            return self;
        }
        Self {
            value: self.value * share,
            below: self.below * share,
            above: self.above * share,
            variance: (self.variance * share).max(f64::MIN_POSITIVE),
            floor: self.floor.min(0.0),
            ceiling: self.ceiling.max(0.0),
        }
    }

    /// Inverse-variance weighting of two estimates of one figure.
    pub fn pooled_value(self, other: Self) -> f64 {
        let [ours, theirs] = [self, other].map(|estimate| estimate.width().powi(2).max(1e-12));
        (self.value * theirs + other.value * ours) / (ours + theirs)
    }

    /// Limits it to `whole`, of which it is a part.
    pub fn at_most(mut self, whole: Self) -> Self {
        self.move_to(self.value.min(whole.value.max(0.0)));
        self.limit(f64::NEG_INFINITY, whole.range().1.max(0.0));
        self
    }

    /// Corrects it by the factor that turned `uncorrected` into `corrected`.
    pub fn scaled_as(self, uncorrected: f64, corrected: Self) -> Self {
        if corrected.is_exact() || uncorrected <= 0.0 {
            return self;
        }
        let ((low, high), (least, most)) = (self.range(), corrected.range());
        let scale = |count: f64, by: f64| count.max(0.0) * by.max(0.0) / uncorrected;
        Self::sampled(scale(low, least), scale(self.value, corrected.value), scale(high, most))
    }

    /// The low end, the value and the high end as integers from 0 to `most`. The ends differ unless
    /// the figure is exact, so that an estimate never looks exact.
    pub fn whole_numbers(self, most: u64) -> [u64; 3] {
        let (low, high) = self.range();
        match [low, self.value, high].map(|at| (at.round() as u64).min(most)) {
            [0, 0, 0] if !self.is_exact() => [0, 0, most.min(1)],
            [low, value, high] if low == high && !self.is_exact() => [low - 1, value, high],
            ends => ends,
        }
    }

    /// Rounds the value and the hard bounds. Less than half a unit of uncertainty is only
    /// floating-point noise.
    pub fn rounded(mut self) -> Self {
        (self.below, self.above) = (self.below.round(), self.above.round());
        self.move_to(self.value.round());
        self
    }
}

impl AddAssign for Estimate {
    fn add_assign(&mut self, other: Self) {
        self.value += other.value;
        self.below += other.below;
        self.above += other.above;
        self.variance += other.variance;
        self.floor += other.floor;
        self.ceiling += other.ceiling;
    }
}

/// For two independent figures, so the uncertainty of both is in the difference.
impl SubAssign for Estimate {
    fn sub_assign(&mut self, other: Self) {
        let Self { value, below, above, variance, floor, ceiling } = other;
        *self += Self {
            value: -value,
            below: above,
            above: below,
            variance,
            floor: -ceiling,
            ceiling: -floor,
        };
    }
}

impl Add for Estimate {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self += other;
        self
    }
}

impl Sub for Estimate {
    type Output = Self;

    fn sub(mut self, other: Self) -> Self {
        self -= other;
        self
    }
}
