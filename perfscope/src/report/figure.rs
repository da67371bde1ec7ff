//! One measured total with its range, and the cells that follow from it.

use std::collections::BTreeMap;

use super::format::{self, ABSENT};
use crate::profile::{Data, Metric, Ratio, ScopeRecord, Share, Status, metric};

pub const IPC: &str = "IPC";
/// Bounds the work of trying every combination of operands' ends.
const MOST_OPERANDS: usize = 8;
/// From this share of a row's time off the CPU, the table tells how much of that was blocked.
const NOTABLE_WAIT: f64 = 0.05;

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
        Self::of_metric(data, name, &share.as_metric())
    }

    /// `2,210`, `2,210 ±1%`, or the confidence interval alone where one figure would mislead.
    pub fn per(self, count: u64, format: fn(f64) -> String) -> String {
        let each = |total: f64| total / count as f64;
        if count == 0 {
            ABSENT.to_owned()
        } else if self.is_uncertain {
            interval(each(self.low), each(self.high), format)
        } else if self.error > 0.0 {
            format!("{} {}", format(each(self.total)), format::margin(self.error))
        } else {
            marked(self.is_estimate, format(each(self.total)))
        }
    }
}

pub fn marked(is_estimate: bool, text: String) -> String {
    if is_estimate && !text.starts_with('<') { format!("~{text}") } else { text }
}

pub fn below(text: String) -> String {
    format!("<{}", text.trim_start_matches('<'))
}

/// A lower end under a tenth of the upper one tells nothing.
pub fn has_only_upper_bound(low: f64, high: f64) -> bool {
    low < high / 10.0
}

/// `1.20–3.40 ms`, or `<3.40 ms`.
pub fn interval(low: f64, high: f64, format: impl Fn(f64) -> String) -> String {
    if has_only_upper_bound(low, high) {
        below(format(high))
    } else {
        format::range(&format(low), &format(high))
    }
}

/// How the metric's values are written.
pub fn format_of(name: &str) -> fn(f64) -> String {
    match name {
        metric::ALLOC_BYTES | metric::FREED_BYTES | metric::KEPT_BYTES => format::bytes,
        _ if metric::is_duration(name) => format::duration,
        _ => format::quantity,
    }
}

/// What the metric is called in a column's header.
pub fn short_name(name: &str) -> &str {
    match name {
        metric::INSTRUCTIONS => "instr",
        metric::CPU_TIME => "CPU",
        metric::ALLOC_BYTES => "bytes",
        metric::FREED_BYTES => "freed bytes",
        metric::KEPT_BYTES => "kept bytes",
        _ => name,
    }
}

/// The calls that have the metric. Only a future that ran to its end has a latency.
pub fn calls_with(scope: &ScopeRecord, name: &str) -> u64 {
    if name == metric::LATENCY { scope.completed() } else { scope.calls }
}

/// It is an estimate unless every call is in the histogram.
pub fn percentile(
    scope: &ScopeRecord,
    figures: &Figures,
    name: &str,
    pick: fn(&Metric) -> Option<u64>,
) -> Option<String> {
    let metric = scope.metrics.get(name)?;
    let is_estimate = figures.get(name)?.is_estimate || metric.samples < scope.completed();
    Some(marked(is_estimate, format_of(name)(pick(metric)? as f64)))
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
        Some((low, high)) => interval(low, high, format),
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

pub fn is_notably_off_cpu(figures: &Figures) -> bool {
    let both = figures.get(metric::TIME).zip(figures.get(metric::CPU_TIME));
    both.is_some_and(|(time, cpu)| cpu.total < (1.0 - NOTABLE_WAIT) * time.total)
}

/// The share of the time in which the thread had blocked.
pub fn blocked(figures: &Figures) -> Option<String> {
    let time = figures.get(metric::TIME).filter(|time| time.total > 0.0)?;
    let blocked = figures.get(metric::BLOCKED)?;
    let share = |ns: f64| format!("{:.0}%", 100.0 * (ns / time.total).min(1.0));
    let is_range = blocked.is_uncertain && share(blocked.low) != share(blocked.high);
    Some(if is_range {
        interval(blocked.low, blocked.high, share)
    } else {
        marked(blocked.is_estimate, share(blocked.total))
    })
}

/// How many CPUs were at work for a parallel scope, on average over its time or latency.
/// `None` if that is more than the run's `threads`, as the work then went on after the scope had ended.
pub fn parallelism(figures: &Figures, threads: u64) -> Option<String> {
    let time = figures
        .get(metric::LATENCY)
        .or(figures.get(metric::TIME))
        .filter(|time| time.total > 0.0)?;
    let cpu = figures.get(metric::CPU_TIME).filter(|cpu| cpu.low <= time.high * threads as f64)?;
    let factor = |cpu: f64, time: f64| format!("{}×", format::quantity(cpu / time));
    Some(if cpu.is_uncertain || time.is_uncertain {
        format::range(&factor(cpu.low, time.high), &factor(cpu.high, time.low))
    } else {
        marked(cpu.is_estimate || time.is_estimate, factor(cpu.total, time.total))
    })
}

/// The share of the time in which the thread slept or was descheduled.
pub fn off_cpu(figures: &Figures) -> Option<String> {
    let time = figures.get(metric::TIME).filter(|time| time.total > 0.0)?;
    let cpu = figures.get(metric::CPU_TIME).filter(|cpu| cpu.total <= time.total)?;
    // Two clocks are compared, so decimals would show only their disagreement.
    let format = |share: f64| format!("{:.0}%", 100.0 * share);
    let share = |cpu: f64, time: f64| (1.0 - cpu / time).max(0.0);
    Some(if cpu.is_uncertain || time.is_uncertain {
        interval(share(cpu.high, time.low), share(cpu.low, time.high), format)
    } else {
        marked(cpu.is_estimate || time.is_estimate, format(share(cpu.total, time.total)))
    })
}
