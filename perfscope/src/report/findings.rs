//! What stands out in a profile and the table does not show, in one plain sentence each.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::format::{bytes, counted, duration, percent, quantity};
use super::kept;
use super::names::ShortNames;
use super::whole::Whole;
use crate::profile::{Data, Metric, ScopeRecord, metric};

/// A scope is spoken of if it has this share of the run, and a time if it is this long.
const NOTABLE_SHARE: f64 = 0.1;
const NOTABLE_NS: f64 = 20e6;
/// The machine is busy if threads wait for a CPU for this share of the time in which they could run.
const BUSY_SHARE: f64 = 0.15;
/// The load average lags by a minute, so on its own it must be this many times the CPUs.
const BUSY_LOAD: f64 = 2.0;
/// A call is far beyond p99 at this many times it, unless it is so short that any interrupt could do that.
const FAR_BEYOND: u64 = 3;
const NOTABLE_CALL_NS: u64 = 1_000_000;
const NOTABLE_SHARE_OF_ONE_CALL: f64 = 0.02;
/// A tail is long if p99 is this many times the median, over enough calls to have a p99.
const LONG_TAIL: u64 = 10;
const CALLS_FOR_P99: u64 = 200;
const LOW_IPC: f64 = 1.0;
const MANY_MISSES_PER_THOUSAND: f64 = 5.0;

/// The most important first. The profile's notes lead, as they tell of limits that were reached.
pub fn of(data: &Data) -> Vec<String> {
    let run = Run { data, whole: Whole::of(data), names: ShortNames::of(data) };
    let found = [
        run.busy_machine(),
        run.work_without_a_parent(),
        run.waits_for_memory(),
        run.slowest_call(),
        run.memory_kept(),
        run.mostly_blocked(),
        run.long_tail(),
    ];
    data.notes.iter().cloned().chain(found.into_iter().flatten()).collect()
}

struct Run<'a> {
    data: &'a Data,
    whole: Whole,
    names: ShortNames<'a>,
}

impl Run<'_> {
    fn busy_machine(&self) -> Option<String> {
        let own = |scope: &ScopeRecord| {
            let [time, cpu, blocked] = [metric::TIME, metric::CPU_TIME, metric::BLOCKED]
                .map(|name| scope.metrics.get(name));
            Some([time?.own, cpu?.own, blocked?.own, blocked?.self_high].map(|ns| ns as f64))
        };
        let sums = self.data.whole_scopes().filter_map(own);
        let [time_ns, cpu_ns, blocked_ns, most_blocked_ns] =
            sums.fold([0.0; 4], |sum, own| std::array::from_fn(|at| sum[at] + own[at]));
        let ready_ns = time_ns - blocked_ns;
        // Where a thread both slept and was preempted, the split of its waits is only a guess.
        let least_waited_ns = time_ns - cpu_ns - most_blocked_ns.max(blocked_ns);
        let machine = &self.data.machine;
        let load = machine.load_average.zip(machine.cpus).filter(|_| !self.data.is_simulated());
        let load = load.filter(|&(load, cpus)| load > BUSY_LOAD * cpus as f64);
        let load = load.map(|(load, cpus)| {
            format!("a load average of {load:.0} on {}", counted(cpus, "CPU", "CPUs"))
        });
        let waits = (least_waited_ns >= NOTABLE_NS.max(BUSY_SHARE * ready_ns)).then(|| {
            format!("threads waited for a CPU {} of the time", percent(1.0 - cpu_ns / ready_ns))
        });
        let signs =
            waits.into_iter().chain(load).reduce(|waits, load| format!("{waits}, at {load}"))?;
        Some(format!("The machine was busy ({signs}), so trust CPU time over elapsed time."))
    }

    /// The CPU time outside scopes that was surely not the main thread's, if that is much of the run's.
    fn work_without_a_parent(&self) -> Option<String> {
        let data = self.data;
        let (cpu_ns, outside_ns) = (data.run.cpu_ns()? as f64, self.whole.outside_ns?);
        let cpu_of = |is_wanted: &dyn Fn(Option<u64>) -> bool| {
            let threads = data.threads.iter().filter(|thread| is_wanted(thread.tid));
            threads
                .map(|thread| Some(*thread.totals.get(metric::CPU_TIME)? as f64))
                .reduce(|a, b| Some(a? + b?))
                .flatten()
        };
        // Without the main thread's figure, only the threads that ran no scope at all are known to be others.
        let main_ns = cpu_of(&|tid| data.run.pids.iter().any(|&pid| tid == Some(pid.into())));
        let unrecorded_ns = cpu_ns - cpu_of(&|_| true)? - data.overhead.total_ns as f64;
        let ns =
            main_ns.map_or(0.0, |main_ns| outside_ns - main_ns).max(unrecorded_ns).min(outside_ns);
        (ns >= NOTABLE_NS.max(NOTABLE_SHARE * cpu_ns)).then(|| {
            format!(
                "{} of CPU ({}) ran on other threads, under no scope; #[perfscope(parallel)] or perfscope::current() \
                 counts such work toward the scope that asked for it.",
                duration(ns),
                percent(ns / cpu_ns)
            )
        })
    }

    fn waits_for_memory(&self) -> Option<String> {
        let mut scopes = self.whole.costliest_first(self.data.whole_scopes());
        scopes.retain(|scope| self.whole.share(self.whole.own(scope) as f64) >= NOTABLE_SHARE);
        scopes.into_iter().find_map(|scope| {
            let certain = |name| scope.metrics.get(name).filter(|metric| !metric.uncertain);
            let total = |name| Some(certain(name)?.total as f64);
            let instructions = total(metric::INSTRUCTIONS)?;
            let ipc = instructions / total(metric::CYCLES)?;
            let misses = 1000.0 * total(metric::CACHE_MISSES)? / instructions;
            (ipc < LOW_IPC && misses >= MANY_MISSES_PER_THOUSAND).then(|| {
                format!(
                    "{} probably waits for memory: it runs only {ipc:.2} instructions per cycle, with {} cache misses per 1,000 instructions.",
                    self.names.get(&scope.name),
                    quantity(misses)
                )
            })
        })
    }

    /// Of the calls that are far beyond their scope's p99, one with a note, or else the slowest.
    fn slowest_call(&self) -> Option<String> {
        let far_beyond = |scope: &'_ ScopeRecord| {
            let (call, p99) = (scope.slowest.first()?.clone(), scope.length()?.p99?);
            (call.time_ns >= NOTABLE_CALL_NS.max(p99.saturating_mul(FAR_BEYOND)))
                .then_some((call, p99))
        };
        let found = self.data.whole_scopes().filter_map(|scope| Some((scope, far_beyond(scope)?)));
        // A call that a busy machine held up for one turn says nothing of the program.
        let is_notable = |time_ns: u64| {
            time_ns as f64 >= NOTABLE_SHARE_OF_ONE_CALL * self.data.run.elapsed_ns as f64
                || time_ns as f64 >= NOTABLE_NS
        };
        let found = found.filter(|(_, (call, _))| call.note.is_some() || is_notable(call.time_ns));
        let (scope, (call, p99)) =
            found.min_by_key(|(_, (call, _))| Reverse((call.note.is_some(), call.time_ns)))?;
        let is_its_row = |row: &&ScopeRecord| {
            row.part_of.as_ref() == Some(&scope.name) && row.slowest.first() == Some(&call)
        };
        let row = self.data.scopes.iter().find(is_its_row).unwrap_or(scope);
        let (length, name) = (row.length()?, self.names.with_label(row));
        let p99 = length.p99.filter(|&of_row| of_row < call.time_ns).unwrap_or(p99);
        let [time, p99, start] = [call.time_ns, p99, call.start_ns].map(|ns| duration(ns as f64));
        let note =
            call.note.map(|note| format!(", and the program noted \"{note}\"")).unwrap_or_default();
        Some(format!(
            "The slowest call of {name} took {time}, against a p99 of {p99}; it began {start} into the run{note}."
        ))
    }

    /// Only if the outermost scopes around it kept much too. Otherwise a caller has freed it.
    fn memory_kept(&self) -> Option<String> {
        let tree = &self.data.tree;
        let outermost = |at| {
            std::iter::successors(Some(at), |&at: &usize| tree[at].parent.filter(|&up| up < at))
                .last()
        };
        let stays = |(scope, kept): &(&ScopeRecord, &Metric)| {
            let roots: BTreeSet<usize> = (0..tree.len())
                .filter(|&at| tree[at].name == scope.name)
                .filter_map(outermost)
                .collect();
            let shares =
                roots.iter().filter_map(|&root| tree[root].metrics.get(metric::KEPT_BYTES));
            roots.is_empty()
                || shares.map(|share| share.total as f64).sum::<f64>() >= kept.own as f64 / 2.0
        };
        let (scope, kept) = kept::keepers(self.data).into_iter().find(stays)?;
        let each = (scope.calls > 1)
            .then(|| format!(" ({} per call)", bytes(kept.own as f64 / scope.calls as f64)));
        let (name, kept) = (self.names.with_label(scope), bytes(kept.own as f64));
        Some(format!("{name} allocated {kept} more than it freed{}.", each.unwrap_or_default()))
    }

    /// A parallel scope is blocked while its work runs elsewhere, which is no finding.
    fn mostly_blocked(&self) -> Option<String> {
        let least_ns = NOTABLE_NS.max(NOTABLE_SHARE * self.data.run.elapsed_ns as f64);
        let blocked = |scope: &'_ ScopeRecord| {
            let (blocked, time) = (scope.metrics.get(metric::BLOCKED)?, scope.total(metric::TIME)?);
            let is_mostly =
                blocked.own as f64 >= least_ns && 2 * blocked.low > time && !scope.parallel;
            is_mostly.then_some((blocked.own, blocked.total as f64 / time as f64, time))
        };
        let found = self.data.whole_scopes().filter_map(|scope| Some((scope, blocked(scope)?)));
        let (scope, (_, share, time)) = found.max_by_key(|(_, (ns, ..))| *ns)?;
        Some(format!(
            "{} was blocked, as on a lock, a sleep or input, for {} of its {}.",
            self.names.get(&scope.name),
            percent(share.min(1.0)),
            duration(time as f64)
        ))
    }

    fn long_tail(&self) -> Option<String> {
        let is_notable = |length: &&Metric| {
            length.samples >= CALLS_FOR_P99
                && length.total as f64 >= NOTABLE_SHARE * self.data.run.elapsed_ns as f64
        };
        self.whole.costliest_first(self.data.whole_scopes()).into_iter().find_map(|scope| {
            let length = scope.length().filter(is_notable).filter(|_| !scope.too_short)?;
            let (p50, p99) = length.p50.zip(length.p99).filter(|&(p50, p99)| p50 > 0 && p99 / LONG_TAIL >= p50)?;
            let [p50, p99] = [p50, p99].map(|ns| duration(ns as f64));
            Some(format!("{} has a long tail: half of its calls take at most {p50}, but 1 in 100 takes {p99} or more.", self.names.get(&scope.name)))
        })
    }
}
