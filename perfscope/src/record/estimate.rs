//! A figure with its range.

use std::ops::{AddAssign, SubAssign};

/// Standard deviations for 95% confidence, with a margin for skewed samples.
const Z: f64 = 2.2;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    pub value: f64,
    /// Bounds that hold apart from sampling error. They add up.
    pub low: f64,
    pub high: f64,
    /// Of the sampling error, which is independent between nodes and so partly cancels.
    pub variance: f64,
    /// What [`confine`](Self::confine) has turned into bounds. An interval's share is still needed.
    pub confined_variance: f64,
}

impl Estimate {
    pub fn exact(value: f64) -> Self {
        Self::between(value, value, value)
    }

    pub fn between(low: f64, value: f64, high: f64) -> Self {
        Self { value: value.max(low).min(high), low, high, ..Self::default() }
    }

    pub fn is_exact(&self) -> bool {
        self.low == self.high && self.variance == 0.0
    }

    /// The ends of the 95% range.
    pub fn range(&self) -> (f64, f64) {
        let error = Z * self.variance.sqrt();
        (self.low - error, self.high + error)
    }

    /// Narrows it to what is known in other ways.
    pub fn confine(&mut self, floor: f64, ceiling: f64) {
        let (low, high) = self.range();
        if !self.is_exact() && (low < floor || high > ceiling) {
            let ceiling = ceiling.max(floor);
            let [low, high] = [low, high].map(|end| end.max(floor).min(ceiling));
            let confined_variance = self.confined_variance + self.variance;
            *self = Self { confined_variance, ..Self::between(low, self.value, high) };
        }
    }

    /// So that it is whole when scaled by `factor`.
    pub fn rounded(self, factor: f64) -> Self {
        let [value, low, high] =
            [self.value, self.low, self.high].map(|figure| (figure * factor).round() / factor);
        Self { value, low, high, ..self }
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self {
            value: self.value * factor,
            low: self.low * factor,
            high: self.high * factor,
            variance: self.variance * factor * factor,
            confined_variance: self.confined_variance * factor * factor,
        }
    }
}

impl AddAssign for Estimate {
    fn add_assign(&mut self, other: Self) {
        self.value += other.value;
        self.low += other.low;
        self.high += other.high;
        self.variance += other.variance;
        self.confined_variance += other.confined_variance;
    }
}

impl SubAssign for Estimate {
    fn sub_assign(&mut self, other: Self) {
        *self += Self { value: -other.value, low: -other.high, high: -other.low, ..other };
    }
}
