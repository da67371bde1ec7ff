//! How far two small samples differ, and how sure that is.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// A change is called detectable if it would be found four times in five: this normal quantile.
const POWER_MARGIN: f64 = 0.842;
/// One run in this many is set aside at each end, so that a single disturbed run hides nothing.
const TRIMMED_ONE_IN: usize = 10;

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let values = sorted(values);
    let upper = *values.get(values.len() / 2)?;
    Some(values[(values.len() - 1) / 2].midpoint(upper))
}

/// The least and the greatest.
pub fn extent(values: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    let values = sorted(values);
    Some((*values.first()?, *values.last()?))
}

fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values
}

/// A change as a share of the earlier value, which is infinite if that was 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shift {
    pub low: f64,
    pub high: f64,
    /// The figures on each side that the interval is about.
    pub before: f64,
    pub after: f64,
    /// The smallest rise that this much noise lets one find.
    pub detectable: f64,
}

pub fn relative(before: f64, after: f64) -> f64 {
    if before == after { 0.0 } else { (after - before) / before }
}

/// Yuen's test, which is Welch's on trimmed means. It takes logarithms where it can, as noise in
/// time multiplies. Each side needs two values. The truth is outside with a chance of `alpha`.
pub fn shift(before: &[f64], after: &[f64], alpha: f64) -> Shift {
    let is_positive = before.iter().chain(after).all(|&value| value > 0.0);
    let scaled =
        |values: &[f64]| sorted(values.iter().map(|&v| if is_positive { v.ln() } else { v }));
    let sides = [scaled(before), scaled(after)];
    let mut means = sides.each_ref().map(|side| Mean::of(side, side.len() / TRIMMED_ONE_IN));
    if means.iter().all(|mean| mean.variance == 0.0) {
        // The trimmed runs held all the variation, so use the untrimmed means.
        means = sides.each_ref().map(|side| Mean::of(side, 0));
    }
    let [a, b] = means;
    let variance = a.variance + b.variance;
    let freedom =
        variance.powi(2) / (a.variance.powi(2) / a.freedom + b.variance.powi(2) / b.freedom);
    // A few runs of skewed noise often look tighter than they are, and many runs on the other side
    // do not make up for that.
    let freedom = freedom.min(2.0 * a.freedom.min(b.freedom));
    let (difference, margin) = (b.value - a.value, critical_t(freedom, alpha) * variance.sqrt());
    let share = |difference: f64| match is_positive {
        true => difference.exp_m1(),
        false => relative(a.value, a.value + difference).max(-1.0),
    };
    let [before, after] =
        [a, b].map(|mean| if is_positive { mean.value.exp() } else { mean.value });
    Shift {
        low: share(difference - margin),
        high: share(difference + margin),
        before,
        after,
        detectable: share(margin + POWER_MARGIN * variance.sqrt()),
    }
}

/// The 95% Wilson score interval of a share: `count` out of `all`.
pub fn wilson_interval(count: u64, all: u64) -> [f64; 2] {
    const Z: f64 = 1.96;
    let (share, z2_over_n) = (count as f64 / all as f64, Z * Z / all as f64);
    let error = (z2_over_n * (share * (1.0 - share) + z2_over_n / 4.0)).sqrt();
    [-error, error]
        .map(|error| ((share + z2_over_n / 2.0 + error) / (1.0 + z2_over_n)).clamp(0.0, 1.0))
}

/// One run's samples of something, each of which stands for `weight`.
#[derive(Clone, Copy)]
pub struct Counted {
    pub count: u64,
    pub weight: f64,
}

/// Each side's mean, and the confidence interval of their difference by Welch's test. A side's
/// variance is that between its runs, and at least the Poisson variance of its samples.
pub fn difference_of_rates(
    before: &[Counted],
    after: &[Counted],
    alpha: f64,
) -> ([f64; 2], [f64; 2]) {
    let [a, b] = [before, after].map(|runs| {
        let values = sorted(runs.iter().map(|run| run.count as f64 * run.weight));
        let (mean, count) = (Mean::of(&values, 0), runs.len() as f64);
        // Add one sample over all runs, since a function with no samples may still have a small
        // true rate.
        let poisson: f64 = runs
            .iter()
            .map(|run| (run.count as f64 + 1.0 / count) * (run.weight / count).powi(2))
            .sum();
        match mean.variance > poisson {
            true => mean,
            false => Mean { variance: poisson, freedom: f64::INFINITY, ..mean },
        }
    });
    let variance = a.variance + b.variance;
    let freedom =
        variance.powi(2) / (a.variance.powi(2) / a.freedom + b.variance.powi(2) / b.freedom);
    let margin = critical_t(freedom.min(1000.0), alpha) * variance.sqrt();
    ([a.value, b.value], [-margin, margin].map(|margin| b.value - a.value + margin))
}

fn critical_t(freedom: f64, alpha: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom).map_or(0.0, |t| t.inverse_cdf(1.0 - alpha / 2.0))
}

#[derive(Clone, Copy)]
struct Mean {
    value: f64,
    variance: f64,
    freedom: f64,
}

impl Mean {
    fn of(sorted: &[f64], trimmed: usize) -> Self {
        let kept = &sorted[trimmed..sorted.len() - trimmed];
        let (first, last, count) = (kept[0], kept[kept.len() - 1], kept.len() as f64);
        // Work relative to the first value, so that equal values give a variance of exactly 0.
        let winsorized = || sorted.iter().map(|value| value.clamp(first, last) - first);
        let centre = winsorized().sum::<f64>() / sorted.len() as f64;
        let squares: f64 = winsorized().map(|value| (value - centre).powi(2)).sum();
        Self {
            value: first + kept.iter().map(|value| value - first).sum::<f64>() / count,
            variance: squares / (count * (count - 1.0)),
            freedom: count - 1.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_of_an_even_count_lies_between_the_middle_two() {
        assert_eq!(
            [median([3.0, 1.0, 9.0]), median([4.0, 1.0]), median([])],
            [Some(3.0), Some(2.5), None]
        );
    }

    #[test]
    fn a_small_sample_gets_welchs_interval() {
        // Both variances are 2.5, so the error is 1 with 8 degrees of freedom, where t is 2.306.
        let found = shift(&[0.0, 1.0, 2.0, 3.0, 4.0], &[4.0, 5.0, 6.0, 7.0, 8.0], 0.05);
        assert!((found.low - (4.0 - 2.306) / 2.0).abs() < 1e-3, "{found:?}");
        assert!((found.high - (4.0 + 2.306) / 2.0).abs() < 1e-3, "{found:?}");
    }

    #[test]
    fn shares_and_rates_get_their_textbook_intervals() {
        let in_thousandths = |ends: [f64; 2]| ends.map(|end| (end * 1000.0).round());
        assert_eq!(in_thousandths(wilson_interval(10, 100)), [55.0, 174.0]);
        // One run a side: the variance is 2² · (99 + 1 + 299 + 1), so the error is 40.
        let [before, after] = [99, 299].map(|count| [Counted { count, weight: 2.0 }]);
        let (means, interval) = difference_of_rates(&before, &after, 0.05);
        assert_eq!((means, interval.map(f64::round)), ([198.0, 598.0], [322.0, 478.0]));
    }

    #[test]
    fn one_disturbed_run_in_ten_hides_nothing() {
        let before: Vec<f64> = (0..10).map(|run| 100.0 + f64::from(run) / 5.0).collect();
        let mut after: Vec<f64> = before.iter().map(|time| time * 1.1).collect();
        after[9] *= 4.0;
        let found = shift(&before, &after, 0.001);
        assert!(found.low > 0.07 && found.high < 0.13, "{found:?}");
    }

    #[test]
    fn a_rise_from_nothing_is_infinite_only_if_it_is_sure() {
        let low = |after: &[f64]| shift(&[0.0; 3], after, 0.05).low;
        assert_eq!([low(&[5.0, 5.1, 5.2]), low(&[0.0, 0.0, 1.0])], [f64::INFINITY, -1.0]);
    }
}
