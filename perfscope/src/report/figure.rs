//! One measured total with its range, and the cells that follow from it.

use std::collections::BTreeMap;

use super::format::{self, ABSENT};
use crate::profile::{Data, Metric, Ratio, Share, Status, metric};

/// Bounds the work of trying every combination of operands' ends.
const MOST_OPERANDS: usize = 8;

#[derive(Clone, Copy)]
pub struct Figure {
    pub total: f64,
    low: f64,
    high: f64,
    error: f64,
    pub is_estimate: bool,
    pub is_uncertain: bool,
}

/// A row's figures, by metric.
pub type Figures<'a> = BTreeMap<&'a str, Figure>;

impl Figure {
    pub fn of_metric(data: &Data, name: &str, metric: &Metric) -> Self {
        let is_scaled = data.event(name).is_some_and(|event| event.status == Status::Scaled);
        Self {
            total: metric.total as f64,
            low: metric.low as f64,
            high: metric.high as f64,
            error: metric.relative_error(),
            is_estimate: is_scaled || metric.low != metric.high,
            is_uncertain: metric.uncertain,
        }
    }

    pub fn of_share(data: &Data, name: &str, share: &Share) -> Self {
        let Share { total, low, high, .. } = *share;
        let mut metric = Metric { total, low, high, ..Metric::default() };
        metric.derive();
        Self::of_metric(data, name, &metric)
    }

    /// `2,210`, `~2,210 ±1%`, or the range alone where one figure would mislead.
    pub fn per(self, count: u64, format: fn(f64) -> String) -> String {
        let text = self.briefly_per(count, format);
        if count == 0 || self.is_uncertain || self.error == 0.0 {
            return text;
        }
        format!("{text} {}", format::margin(self.error))
    }

    /// Without the margin, for where a cell nearby has it.
    pub fn briefly_per(self, count: u64, format: fn(f64) -> String) -> String {
        let share = |total: f64| format(total / count as f64);
        if count == 0 {
            ABSENT.to_owned()
        } else if self.is_uncertain {
            format::range(&share(self.low), &share(self.high))
        } else {
            marked(self.is_estimate, share(self.total))
        }
    }
}

pub fn marked(is_estimate: bool, text: String) -> String {
    if is_estimate { format!("~{text}") } else { text }
}

/// How the metric's values are written.
pub fn format_of(name: &str) -> fn(f64) -> String {
    match name {
        metric::ALLOCS | metric::ALLOC_BYTES => format::decimal,
        _ if metric::is_duration(name) => format::duration,
        _ => format::quantity,
    }
}

pub fn ratio(ratio: &Ratio, figures: &Figures) -> Option<String> {
    let format = |value| format::ratio(value, ratio.unit);
    let value = ratio.evaluate(|name| Some(figures.get(name)?.total))?;
    let operands: Figures =
        ratio.operands().filter_map(|name| Some((name, *figures.get(name)?))).collect();
    if operands.values().all(|figure| !figure.is_uncertain) {
        return Some(marked(operands.values().any(|figure| figure.is_estimate), format(value)));
    }
    Some(match extremes(ratio, &operands) {
        Some((low, high)) => format::range(&format(low), &format(high)),
        None => "uncertain".to_owned(),
    })
}

/// A ratio of sums is least and greatest at ends of its operands' ranges. `None` if unbounded.
fn extremes(ratio: &Ratio, operands: &Figures) -> Option<(f64, f64)> {
    if operands.len() > MOST_OPERANDS {
        return None;
    }
    (0..1_u32 << operands.len()).try_fold((f64::MAX, 0.0_f64), |(low, high), ends| {
        let value = ratio.evaluate(|name| {
            let (index, (_, figure)) =
                operands.iter().enumerate().find(|(_, (n, _))| **n == name)?;
            Some(if ends >> index & 1 == 0 { figure.low } else { figure.high })
        })?;
        Some((low.min(value), high.max(value)))
    })
}

/// The share of the time in which the thread slept or was descheduled.
pub fn off_cpu(figures: &Figures) -> Option<String> {
    let time = figures.get(metric::TIME).filter(|time| time.total > 0.0)?;
    let cpu = figures.get(metric::CPU_TIME)?;
    // Two clocks are compared, so decimals would show only their disagreement.
    let share = |cpu: f64, time: f64| format!("{:.0}%", 100.0 * (1.0 - cpu / time).max(0.0));
    Some(if cpu.is_uncertain || time.is_uncertain {
        format::range(&share(cpu.high, time.low), &share(cpu.low, time.high))
    } else {
        marked(cpu.is_estimate || time.is_estimate, share(cpu.total, time.total))
    })
}
