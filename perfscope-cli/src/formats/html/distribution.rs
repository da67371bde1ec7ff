//! A metric's histogram as the bins of a chart.

use perfscope::__private::profile::Metric;
use serde::Serialize;

const MOST_BINS: usize = 120;
/// A histogram reaches to twice this quantile.
const SHOWN_SHARE: f64 = 0.995;

#[derive(Serialize)]
pub struct Distribution {
    /// `[from, to, calls]`.
    bins: Vec<[u64; 3]>,
    /// The calls above the last bin.
    beyond: u64,
}

/// Bins keep a value's leading bits, as buckets do, so that no bucket is split.
pub fn distribution(metric: &Metric) -> Distribution {
    let sum = |buckets: &[(u64, u64)]| {
        buckets.iter().fold(0, |sum, &(_, calls)| calls.saturating_add(sum))
    };
    let all = metric.histogram.buckets();
    // A few descheduled calls would take most of the axis.
    let [edge] = metric.histogram.quantiles([SHOWN_SHARE]);
    let (shown, beyond) = all.split_at(all.partition_point(|&(value, _)| Some(value / 2) <= edge));
    let with_bits = |bits: u32| {
        let mut bins: Vec<[u64; 3]> = Vec::new();
        for &(value, calls) in shown {
            let width = 1 << (u64::BITS - value.leading_zeros()).saturating_sub(bits);
            match (bins.last_mut(), value / width * width) {
                (Some(last), from) if last[0] == from => last[2] = last[2].saturating_add(calls),
                (_, from) => bins.push([from, from.saturating_add(width), calls]),
            }
        }
        bins
    };
    // Times pass through another unit on their way here, which leaves gaps among the finest buckets.
    let bins = (1..=6).rev().map(with_bits).find(|bins| bins.len() <= MOST_BINS);
    Distribution { bins: bins.unwrap_or_default(), beyond: sum(beyond) }
}
