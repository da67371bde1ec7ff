//! Each path's total in each metric, from the estimators and the constraints of the tree.

use std::collections::{BTreeMap, BTreeSet};

use super::strata::{Populations, samples_by_kind};
use super::work::Transfers;
use crate::record::collect::Totals;
use crate::record::costs::Step;
use crate::record::metric::{Method, Metric, MetricId};
use crate::record::path::{PathId, ROOT};
use crate::record::sampling::constraints::fit;
use crate::record::sampling::estimator::{Prior, Ticks, calls_overlap};
use crate::record::sampling::{Bounds, Estimate, Z};
use crate::record::scope::ScopeId;
use crate::record::stats::{Count, NodeStats};
use crate::record::thread::Rules;

/// A path with at least this many ticks, or effective samples, is estimated on its own. Others are
/// pooled with the other paths of their scope.
const ENOUGH_SAMPLES: f64 = 8.0;
/// A time gets a wider confidence interval if counting its callees' calls may have taken more than
/// this share of it.
const NOTABLE_HOT_PATH: f64 = 0.05;
/// Reading the counters leaves the caches colder. For a call at least this long, that effect is
/// negligible.
const LONG_CALL_NS: f64 = 20_000.0;
/// A count gets a wider confidence interval if the calibration error may exceed this share of it.
const NOTABLE_CALIBRATION_ERROR: f64 = 0.005;

/// One metric's total for each path.
pub struct Column<'a> {
    pub id: MetricId,
    pub name: &'a str,
    /// Indexed by path. Work from other threads is included in its parent's total.
    pub totals: Vec<Estimate>,
    /// For `time` and `blocked`: the totals without work from other threads, which does not
    /// lengthen a call. These are the totals that are saved. Self costs are still computed from
    /// `totals`.
    elapsed: Option<Vec<Estimate>>,
    /// The scopes in which the metric was counted. For the others `totals` holds only bounds, and
    /// the metric is left out of the profile.
    pub counted: BTreeSet<ScopeId>,
}

impl Column<'_> {
    pub fn saved_total(&self, path: PathId) -> Estimate {
        self.elapsed.as_ref().unwrap_or(&self.totals)[path]
    }

    /// Whether a self cost, which is summed over threads, can exceed the saved total.
    pub fn is_elapsed(&self) -> bool {
        self.elapsed.is_some()
    }

    /// Each path's total less those of the paths whose parent it is.
    pub fn self_costs(&self, parents: &[Option<PathId>]) -> Vec<Estimate> {
        let mut own = self.totals.clone();
        for (&total, parent) in self.totals.iter().zip(parents) {
            parent.iter().for_each(|&parent| own[parent] -= total);
        }
        own
    }
}

pub struct Figures<'a> {
    pub totals: &'a Totals,
    /// For an interval, the whole run. It supplies a mean where the interval has no sample.
    whole_run: &'a Totals,
    pub rules: &'a Rules,
    pub populations: Populations<'a>,
    pub transfers: Transfers,
    /// `time` and the four vectors below are indexed by path. They cover each path's calls on their
    /// own threads, before work is moved to its parent.
    pub time: Vec<Estimate>,
    /// `time`, without what untimed calls spent waiting for a CPU.
    busy_time: Vec<Estimate>,
    /// `busy_time` as estimated from the timed calls alone, and a low estimate of it from the ticks
    /// alone.
    time_by_calls: Vec<f64>,
    time_by_ticks: Vec<f64>,
    cpu_time: Vec<Estimate>,
    /// For each scope whose calls overlap in the CPU, how much timing them one by one overstates
    /// their total.
    pub overlap_ns: BTreeMap<ScopeId, f64>,
}

impl<'a> Figures<'a> {
    pub fn new(totals: &'a Totals, whole_run: &'a Totals, rules: &'a Rules) -> Self {
        let measured: Vec<_> =
            totals.nodes.iter().map(|node| node.measured.time.measured()).collect();
        let mut figures = Self {
            totals,
            whole_run,
            rules,
            populations: Populations::new(totals),
            transfers: Transfers::new(totals),
            time_by_calls: measured.iter().map(|time| time.value).collect(),
            time_by_ticks: measured.iter().map(|time| time.value).collect(),
            busy_time: measured.clone(),
            time: measured,
            cpu_time: Vec::new(),
            overlap_ns: BTreeMap::new(),
        };
        figures.add_untimed_calls();
        figures.time = figures.fitted(MetricId::TIME, figures.time.clone());
        figures.cpu_time = figures.fitted(MetricId::CPU_TIME, figures.cpu_times());
        figures
    }

    pub fn step_ns(&self, step: Step) -> f64 {
        self.rules.costs.time[step as usize]
    }

    fn add_untimed_calls(&mut self) {
        let (totals, activity) = (self.totals, self.totals.activity);
        let tick_ns = activity.ticks.usual_ns();
        let has_enough_ticks = |id: PathId| {
            let mean_ns = totals.nodes[id].measured.time.mean().unwrap_or(0.0);
            self.populations.unmeasured(id, MetricId::TIME) * mean_ns >= ENOUGH_SAMPLES * tick_ns
        };
        let by_kind = samples_by_kind(self.whole_run, MetricId::TIME);
        for stratum in self.populations.strata(MetricId::TIME, has_enough_ticks) {
            let (calls, mean) = (stratum.unmeasured, by_kind[&stratum.kind].mean().unwrap_or(0.0));
            let prior = Prior { mean, ceiling: activity.elapsed_ns, variation: 0.0, unseen: 1.0 };
            let by_calls = stratum.predict(prior);
            // Ticks measure only CPU time, so short waits are estimated from the calls that were
            // read. In a sparse sample one such wait stands for thousands, so the estimate is
            // capped at the threads' total off-CPU time.
            let short_waits = calls * stratum.off_cpu.mean().unwrap_or(0.0);
            let short_waits = Estimate::exact(short_waits.min(activity.off_cpu_ns));
            let by_ticks =
                stratum.ticks.estimate(activity.ticks, activity.unticked_ns) + short_waits;
            let busy = Ticks::correct(by_calls, by_ticks, calls, self.step_ns(Step::Call));
            // Report overlap only for a busy program. After a sleep our slow path runs with cold
            // caches, which also makes timed calls look too long.
            let is_busy = activity.cpu_ns > activity.blocked_ns;
            if is_busy && !stratum.kind.1 && calls_overlap(by_calls, by_ticks, calls) {
                *self.overlap_ns.entry(stratum.kind.0).or_default() +=
                    by_calls.value - by_ticks.value;
            }
            let waits = activity.preempted.share_of(busy.value / activity.cpu_ns.max(1.0));
            for &(id, share) in &stratum.members {
                self.time_by_calls[id] += by_calls.value * share;
                // Subtract one standard deviation, so that a few ticks cannot suggest extra time by
                // chance.
                self.time_by_ticks[id] += (by_ticks.value - by_ticks.width() / (2.0 * Z)) * share;
                self.busy_time[id] += busy.share(share);
                let unticked = self.unticked_blocking(id);
                self.time[id] += busy.share(share) + waits.share(share) + unticked;
            }
        }
    }

    /// Blocked time that no tick has accounted for yet, which may belong to untimed calls. Each
    /// path gets a part in proportion to the blocking already seen in it.
    fn unticked_blocking(&self, id: PathId) -> Estimate {
        let activity = &self.totals.activity;
        let seen_ns = self.totals.nodes[id].measured.of(MetricId::BLOCKED).measured().value;
        if seen_ns <= 0.0 || self.populations.unmeasured(id, MetricId::TIME) == 0.0 {
            return Estimate::exact(0.0);
        }
        let share = seen_ns / (activity.blocked_ns - activity.unticked_blocked_ns).max(seen_ns);
        Estimate::sampled(0.0, share * activity.unticked_blocked_ns, activity.unticked_blocked_ns)
    }

    /// Estimates each path's total from the calls on which the counters were read, without ticks.
    fn by_reads(&self, id: MetricId) -> Vec<Estimate> {
        let (nodes, metric) = (&self.totals.nodes, &self.rules.metrics[id]);
        let slice_ns = self.rules.layout.slice_ns;
        let mut totals: Vec<_> = nodes
            .iter()
            .map(|node| node.measured.of(id).scaled(metric.ceiling_per_ns, slice_ns))
            .collect();
        let by_kind = samples_by_kind(self.whole_run, id);
        let has_enough =
            |path: PathId| nodes[path].measured.of(id).effective_size() >= ENOUGH_SAMPLES;
        for stratum in self.populations.strata(id, has_enough) {
            let most_ns: f64 =
                stratum.members.iter().map(|&(path, _)| self.time[path].range().1.max(0.0)).sum();
            let (ceiling, is_duration) =
                (most_ns * metric.ceiling_per_ns, metric.method == Method::Scheduler);
            let mut predicted = stratum.predict(Prior {
                mean: by_kind[&stratum.kind].mean().unwrap_or(0.0),
                ceiling,
                variation: if is_duration { 0.0 } else { stratum.time.variation() },
                unseen: match id {
                    MetricId::CPU_TIME => 1.0,
                    _ if is_duration => stratum.time.mean().unwrap_or(0.0).max(1.0),
                    _ => 0.0,
                },
            });
            if !is_duration {
                // If the ticks found more time than the timed calls predict, the sample missed some
                // rare, slow calls. Those have counts too, so raise the upper end.
                let sum = |times: &[f64]| {
                    stratum.members.iter().map(|&(path, _)| times[path]).sum::<f64>()
                };
                let more =
                    (sum(&self.time_by_ticks) / sum(&self.time_by_calls).max(1.0)).clamp(1.0, 2.0);
                // Calls on threads that lacked the counter may differ from the rest, so their share
                // widens the interval at both ends.
                let unknown = (stratum.samples.uncountable / stratum.unmeasured).clamp(0.0, 1.0);
                let (low, high) = predicted.range();
                predicted = Estimate::sampled(
                    low * (1.0 - unknown),
                    predicted.value,
                    high * more + unknown * ceiling,
                );
            }
            stratum
                .members
                .iter()
                .for_each(|&(path, share)| totals[path] += predicted.share(share));
        }
        // The calibration error is the same in every call, so it grows with the number of calls and
        // does not average out.
        let error_per_call = id.counter_index().map_or(0.0, |index| self.rules.costs.errors[index]);
        for (total, node) in totals.iter_mut().zip(nodes) {
            let error = error_per_call * node.counts[Count::Calls] as f64;
            if error > NOTABLE_CALIBRATION_ERROR * total.value.abs() {
                *total += Estimate::from(Bounds::new(-error, 0.0, error));
            }
        }
        totals
    }

    /// Estimates each path's CPU time in one of two ways: directly from the read calls, or as its
    /// time less its waits.
    ///
    /// Reading a call leaves the caches colder, so the direct estimate is too high for short calls.
    /// It is used only if waits are most of the time, or if the calls are long and its interval is
    /// the narrower one.
    fn cpu_times(&self) -> Vec<Estimate> {
        let direct = self.by_reads(MetricId::CPU_TIME);
        let off_cpu = self.fitted(MetricId::OFF_CPU, self.by_reads(MetricId::OFF_CPU));
        let cpu_time = |id: PathId| {
            let mut cpu = self.busy_time[id] - off_cpu[id];
            let mean_ns =
                self.totals.nodes[id].measured.of(MetricId::CPU_TIME).mean().unwrap_or(0.0);
            let ((low, high), (direct_low, direct_high)) = (cpu.range(), direct[id].range());
            let is_long = mean_ns >= LONG_CALL_NS;
            let (shortfall, activity) = (low - direct[id].value, &self.totals.activity);
            let other_waits = activity.preempted.ns.min(activity.off_cpu_ns - off_cpu[id].value);
            if is_long && shortfall > 0.0 && shortfall < other_waits {
                // The calls that were read used less CPU time than the others seem to have. The
                // others may have done more work or may have waited, so the interval covers both.
                cpu = Estimate::sampled(direct_low, direct[id].value, high.max(direct_high));
            } else if (is_long && direct[id].width() < cpu.width())
                || 2.0 * off_cpu[id].value > self.busy_time[id].value
            {
                cpu = direct[id];
                // On a busy machine a few read calls that waited long can make the waits seem to be
                // all of the time. The direct estimate of a long call does not depend on them.
                if !is_long || direct_low <= high {
                    cpu.clamp(low, high);
                }
            }
            cpu.at_most(self.time[id])
        };
        (0..self.time.len()).map(cpu_time).collect()
    }

    /// Makes `measured` consistent with the call tree. A path that gains or loses work keeps its
    /// measured value, since its callees on other threads can add up to more than it does.
    fn fitted(&self, metric: MetricId, measured: Vec<Estimate>) -> Vec<Estimate> {
        let mut totals = self.with_work_moved(metric, &measured);
        for path in (0..totals.len()).filter(|&path| self.transfers.is_changed[path]) {
            totals[path] = measured[path].rounded();
            totals[path].clamp(0.0, f64::INFINITY);
        }
        totals
    }

    /// Moves work to its parents, and then makes the totals consistent with the call tree.
    fn with_work_moved(&self, metric: MetricId, measured: &[Estimate]) -> Vec<Estimate> {
        let mut totals = self.transfers.applied(measured);
        totals.iter_mut().for_each(|total| *total = total.rounded());
        totals[ROOT] =
            Estimate::exact(self.totals.bounds.get(&metric).map_or(0.0, |bound| bound.floor()));
        fit(&mut totals, &self.populations.parents);
        totals
    }

    /// Each path's `count`, with those of the paths under it.
    fn with_callees(&self, count: impl Fn(&NodeStats) -> u64) -> Vec<f64> {
        let mut sums: Vec<f64> = self.totals.nodes.iter().map(|node| count(node) as f64).collect();
        for (id, path) in self.totals.paths.iter().enumerate().rev() {
            path.parent().into_iter().for_each(|parent| sums[parent] += sums[id]);
        }
        sums
    }

    /// The totals of a metric whose self cost is counted in every call.
    fn exact(&self, count: impl Fn(&NodeStats) -> u64) -> Vec<Estimate> {
        let sums = self.with_callees(count).into_iter().enumerate();
        sums.map(|(path, sum)| Estimate::exact(if self.has_figures(path) { sum } else { 0.0 }))
            .collect()
    }

    /// Lowers the bottom of each confidence interval by the cost of counting the callees' calls.
    /// That cost is not subtracted, so the program may be that much faster without us. `on_cpu` is
    /// the part of `totals` that grows with CPU time.
    fn allowing_for_hot_paths(&self, totals: &[Estimate], on_cpu: &[Estimate]) -> Vec<Estimate> {
        let with_callees = self.with_callees(|node| node.counts[Count::Calls]);
        let widen = |(path, total): (PathId, &Estimate)| {
            let callees = with_callees[path] - self.totals.nodes[path].counts[Count::Calls] as f64;
            let share = callees * self.step_ns(Step::Call) / self.cpu_time[path].value.max(1.0);
            let is_notable =
                share * self.cpu_time[path].value > NOTABLE_HOT_PATH * self.time[path].value;
            if is_notable { total.or_less_by((share * on_cpu[path].value).round()) } else { *total }
        };
        totals.iter().enumerate().map(widen).collect()
    }

    fn totals_of(&self, id: MetricId, metric: &Metric) -> Option<Vec<Estimate>> {
        let adjusted = |adjust: &dyn Fn(PathId, Estimate) -> Estimate| {
            let totals = self.by_reads(id).into_iter().enumerate();
            self.fitted(id, totals.map(|(path, total)| adjust(path, total)).collect())
        };
        Some(match metric.method {
            Method::PerFuture => return None,
            Method::Timed => self.allowing_for_hot_paths(&self.time, &self.cpu_time),
            Method::Allocator(which) => self.exact(|node| node.counts[Count::ALLOCATED[which]]),
            Method::Simulated(event) => self.exact(|node| node.measured.simulated[event]),
            Method::Scheduler if id == MetricId::CPU_TIME => {
                self.allowing_for_hot_paths(&self.cpu_time, &self.cpu_time)
            }
            Method::Scheduler => adjusted(&|path, blocked| {
                (blocked + self.unticked_blocking(path))
                    .at_most(self.time[path] - self.cpu_time[path])
            }),
            Method::Counter => adjusted(&|_, count| count),
            Method::Cycles => {
                let cycles = adjusted(&|path, cycles| {
                    cycles.scaled_as(self.time_by_calls[path], self.busy_time[path])
                });
                self.allowing_for_hot_paths(&cycles, &cycles)
            }
        })
    }

    /// Bounds on a self time, from the ticks that found the scope innermost. They can be far
    /// tighter than the interval of total less callees. The upper bound adds all time that no tick
    /// accounts for.
    pub fn self_time_limits(
        &self,
        metric: MetricId,
        ticks: Ticks,
        calls: u64,
    ) -> Option<(f64, f64)> {
        let activity = &self.totals.activity;
        let unticked_ns = (activity.cpu_ns - activity.ticks.ns).max(0.0)
            + match metric {
                MetricId::TIME => activity.off_cpu_ns,
                MetricId::CPU_TIME => 0.0,
                _ => return None,
            };
        let (low, high) = ticks.estimate(activity.ticks, 0.0).range();
        (activity.ticks.ns > 0.0)
            .then_some((low - 2.0 * calls as f64 * self.step_ns(Step::Call), high + unticked_ns))
    }

    /// Whether the path has totals of its own. Direct recursion and work have none: their cost goes
    /// to their anchor.
    pub fn has_figures(&self, path: PathId) -> bool {
        self.populations.parents[path].is_some() || self.totals.paths[path].is_folded()
    }

    /// Yields the metrics lazily to save memory, as each column has an entry for every path.
    pub fn columns(&self) -> impl Iterator<Item = Column<'a>> {
        self.rules.metrics.iter().filter_map(|(id, metric)| {
            let (name, totals) = (metric.name.as_deref()?, self.totals_of(id, metric)?);
            // Exact counts were summed along the parent's path already, so no work has to be moved.
            let is_exact = matches!(metric.method, Method::Allocator(_) | Method::Simulated(_));
            let (totals, elapsed) = if is_exact || self.transfers.is_empty() {
                (totals, None)
            } else {
                let is_elapsed = [MetricId::TIME, MetricId::BLOCKED].contains(&id);
                (self.with_work_moved(id, &totals), is_elapsed.then_some(totals))
            };
            let counted = match metric.method {
                Method::Timed | Method::Allocator(_) | Method::Simulated(_) => {
                    self.totals.paths.iter().map(|path| path.scope).collect()
                }
                _ => {
                    let kinds = samples_by_kind(self.whole_run, id).into_iter();
                    kinds
                        .filter(|(_, samples)| samples.has_counted())
                        .map(|(kind, _)| kind.0)
                        .collect()
                }
            };
            Some(Column { id, name, totals, elapsed, counted })
        })
    }
}
