//! What one call used, from the last snapshot before its entry and the snapshot at its exit.
//!
//! An outlier is read only at its exit, since nothing marked it at its entry. The *gap* between the
//! earlier snapshot and its entry contains other work. That work is estimated and subtracted, which
//! leaves bounds and not an exact figure.

use super::meter::{CounterSnapshot, Times};
use super::stack::{Frame, Token};
use crate::counters::Layout;
use crate::record::sampling::Bounds;
use crate::record::sampling::estimator::Observation;
use crate::record::sampling::policy::SamplingState;

/// The decay factor of [`UsualRates`], for each window.
const MEMORY: f64 = 0.9;
/// The assumed relative error of the estimate of a gap's CPU time.
const GAP_ERROR: f64 = 0.25;

/// The snapshots that open calls may still need, oldest first.
#[derive(Clone, Default)]
pub struct Baselines {
    /// Those past `used` are spare, so that a steady program allocates nothing.
    snapshots: Vec<CounterSnapshot>,
    used: usize,
}

impl Baselines {
    /// At the start of a pause, stores the previous pause's snapshot, and drops those that no open
    /// call needs.
    pub fn push(&mut self, snapshot: &CounterSnapshot, open: &[Frame]) {
        let older = &open[..open.partition_point(|frame| frame.token() <= snapshot.times.token)];
        let innermost = older.last().map_or(Token::NONE, Frame::token);
        self.used =
            self.snapshots[..self.used].partition_point(|kept| kept.times.token < innermost);
        self.keep_all_and_push(snapshot);
    }

    pub fn keep_all_and_push(&mut self, snapshot: &CounterSnapshot) {
        if self.used == self.snapshots.len() {
            self.snapshots.resize(2 * self.used + 4, snapshot.clone());
        }
        self.snapshots[self.used].times = snapshot.times;
        self.snapshots[self.used].counters.copy_from_slice(&snapshot.counters);
        self.used += 1;
    }

    /// Every call that is open counts from `snapshot`.
    pub fn restart(&mut self, snapshot: &CounterSnapshot) {
        self.used = 0;
        self.keep_all_and_push(snapshot);
        self.snapshots[0].times.token = Token::NONE;
    }

    /// The last snapshot before the call began. Call it within a pause, or the newest snapshot is
    /// missing.
    pub fn before(&self, call: Token) -> &CounterSnapshot {
        let later = self.snapshots[..self.used].partition_point(|kept| kept.times.token < call);
        &self.snapshots[later.saturating_sub(1)]
    }

    /// The start of the window that has just ended.
    pub fn latest(&self) -> &CounterSnapshot {
        self.before(Token(u64::MAX))
    }
}

/// The thread's recent rates of calls and events, from which the contents of a gap are estimated.
#[derive(Clone, Debug, Default)]
pub struct UsualRates {
    cpu_ns: f64,
    calls: f64,
    /// For each counter, its count and the time for which it ran.
    counters: Vec<[f64; 2]>,
}

impl UsualRates {
    pub fn learn(&mut self, from: &CounterSnapshot, to: &CounterSnapshot) {
        let calls = to.times.token.0.saturating_sub(from.times.token.0) / Token::STEP;
        self.cpu_ns = self.cpu_ns * MEMORY + (to.times.cpu_ns - from.times.cpu_ns);
        self.calls = self.calls * MEMORY + calls as f64;
        self.counters.resize(to.counters.len(), [0.0; 2]);
        for (usual, (from, to)) in
            self.counters.iter_mut().zip(from.counters.iter().zip(&to.counters))
        {
            let window = [to.count - from.count, to.running_ns - from.running_ns];
            *usual = [0, 1].map(|which| usual[which] * MEMORY + window[which]);
        }
    }

    /// From one call's entry to the next one's.
    pub fn ns_per_call(&self) -> f64 {
        self.cpu_ns / self.calls.max(1.0)
    }

    fn count_per_ns(&self, counter: usize) -> f64 {
        self.counters.get(counter).map_or(0.0, |[count, ns]| count.max(0.0) / ns.max(1.0))
    }
}

pub struct CounterDelta<'a> {
    pub from: &'a CounterSnapshot,
    pub to: &'a CounterSnapshot,
    /// From `from` to the call's entry, and from there to its exit.
    pub gap_ns: Bounds,
    pub length_ns: Bounds,
    pub calls_in_gap: u64,
}

impl CounterDelta<'_> {
    fn change(&self, of: impl Fn(&Times) -> f64) -> f64 {
        of(&self.to.times) - of(&self.from.times)
    }

    /// How long the thread waited for a CPU, in the gap or in the call.
    pub fn preempted_ns(&self) -> f64 {
        self.change(|times| times.off_cpu_ns - times.blocked_ns.value)
    }

    /// Fills `seen` in the order of [`MetricId::read`](crate::record::metric::MetricId::read).
    pub fn observe(
        &self,
        layout: &Layout,
        usual: &UsualRates,
        sampling: &SamplingState,
        seen: &mut [Observation],
    ) {
        let (gap, length) = (self.gap_ns, self.length_ns);
        let outlier_ns = sampling.outlier_ns();
        let (all_cpu, all_off) = (self.change(|at| at.cpu_ns), self.change(|at| at.off_cpu_ns));
        let has_gap = gap.high > 0.0;
        let gap_cpu = self.calls_in_gap as f64 * usual.ns_per_call();
        let most_cpu = all_cpu.min(length.high).max(0.0);
        let least_cpu = (all_cpu - gap.high).max(length.low - all_off).clamp(0.0, most_cpu);
        let cpu = Bounds::new(least_cpu, (all_cpu - gap_cpu).min(length.value), most_cpu);
        // The call is long only because it waited. Its counts are then better estimated from the
        // ordinary samples than by subtracting the gap.
        let only_waited =
            has_gap && cpu.value < outlier_ns.max(GAP_ERROR * gap_cpu).min(length.value / 2.0);
        let most_off = all_off
            .min(
                length.value
                    - if only_waited { sampling.typical_busy_ns().min(most_cpu) } else { 0.0 },
            )
            .max(0.0);
        let (cpu, off) = if has_gap && !only_waited {
            let least_off = (length.low - cpu.high).clamp(0.0, most_off);
            (
                cpu,
                Bounds::new(
                    least_off,
                    (length.value - cpu.value).min(most_off),
                    all_off.min(length.high),
                ),
            )
        } else {
            (Bounds::exact(length.value - most_off), Bounds::exact(most_off))
        };
        let blocked = Bounds::new(
            (self.change(|at| at.blocked_ns.low) - (all_off - off.low)).max(0.0),
            self.change(|at| at.blocked_ns.value) * off.value / all_off.max(1.0),
            self.change(|at| at.blocked_ns.high).min(off.high),
        );
        let has_cpu = self.to.times.cpu_failures == self.from.times.cpu_failures;
        let has_switches =
            has_cpu && self.to.times.switch_failures == self.from.times.switch_failures;
        let known = |is_known, value| {
            if is_known { Observation::Whole(value) } else { Observation::Missing }
        };
        let (scheduler, counters) = seen.split_at_mut(3);
        scheduler.copy_from_slice(&[
            known(has_cpu && !only_waited, cpu),
            known(has_cpu, off),
            known(has_switches, blocked),
        ]);

        for (index, (seen, counter)) in counters.iter_mut().zip(&layout.counters).enumerate() {
            let (from, to) = (self.from.counters[index], self.to.counters[index]);
            let (count, missed_ns) = (to.count - from.count, to.missed_ns - from.missed_ns);
            *seen = if to.failures != from.failures || only_waited {
                Observation::Missing
            } else if missed_ns > 0.0 {
                let share =
                    if has_gap { (cpu.value / all_cpu.max(1.0)).clamp(0.0, 1.0) } else { 1.0 };
                Observation::Partial {
                    count: count.max(0.0) * share,
                    running_ns: (to.running_ns - from.running_ns) * share,
                    missed_ns: missed_ns * share,
                }
            } else if has_gap {
                let in_gap = usual.count_per_ns(index) * (all_cpu - cpu.value);
                let low = (count - gap.high.min(all_cpu) * counter.ceiling_per_ns).max(0.0);
                let high = count.min(cpu.high * counter.ceiling_per_ns).max(low);
                Observation::Whole(Bounds::new(low, count - in_gap, high))
            } else {
                Observation::Whole(Bounds::exact(count))
            };
        }
    }
}
