//! The cost of one piece of code, for tests.

use std::collections::BTreeMap;
use std::fmt;
use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use crate::alloc;
use crate::counters::{Access, CPU_NS, HEADER, Layout, Source, usage};
use crate::lifecycle::Setup;
use crate::profile::metric;
use crate::record::{Allocated, OwnCost, ReentrancyGuard, current};

/// How often an empty closure is measured. The minimum is subtracted as our own cost.
const EMPTY_RUNS: usize = 3;

/// What a closure cost, from [`measure`]: a count for each metric.
///
/// ```
/// let (_, cost) = perfscope::measure(|| "a b c".split(' ').count());
/// println!("{cost:?}");
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Cost(BTreeMap<&'static str, u64>);

impl Cost {
    /// The count of an event, or the nanoseconds of `time` or `task-clock`.
    ///
    /// `None` if it was not counted throughout: the machine lacks the event, it is not among
    /// `PERFSCOPE_EVENTS`, or it had to share a counter.
    ///
    /// ```
    /// let (_, cost) = perfscope::measure(|| "a b c".split(' ').count());
    /// assert!(cost.get("time").is_some());
    /// assert_eq!(cost.get("no-such-event"), None);
    /// ```
    #[must_use]
    pub fn get(&self, metric: &str) -> Option<u64> {
        let metric = metric.trim();
        let asked_for = || {
            let mut events = Setup::if_made()?.plan.events.iter();
            Some(&*events.find(|event| event.requested.eq_ignore_ascii_case(metric))?.name)
        };
        let find = |name: &str| self.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        find(metric).or_else(|| find(asked_for()?)).map(|(_, count)| count)
    }

    /// Each metric that was counted.
    ///
    /// ```
    /// let (_, cost) = perfscope::measure(|| "a b c".split(' ').count());
    /// for (metric, count) in cost.iter() {
    ///     println!("{metric}: {count}");
    /// }
    /// ```
    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(&name, &count)| (name, count))
    }
}

impl fmt::Debug for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Runs `work` and gives what it cost on this thread. It works whether recording is on or not, is
/// never sampled, and prints and installs nothing.
///
/// The cost has `time`, `task-clock`, `page-faults`, the events of `PERFSCOPE_EVENTS`, and with
/// [`Alloc`](crate::Alloc) also `allocs`, `alloc-bytes` and `freed-bytes`. Our own cost is subtracted.
///
/// ```
/// let (sum, cost) = perfscope::measure(|| (0..1000_u64).sum::<u64>());
/// assert_eq!(sum, 499_500);
/// if let Some(instructions) = cost.get("instructions") {
///     assert!(instructions < 1_000_000);
/// }
/// ```
pub fn measure<T>(work: impl FnOnce() -> T) -> (T, Cost) {
    if cfg!(inert) {
        return (work(), Cost::default());
    }
    let (mut work, mut outcome) = (Some(work), None);
    let cost = measure_once(&mut || outcome = work.take().map(|work| work()));
    (outcome.expect("`measure_once` runs the work"), cost)
}

struct Meter {
    layout: &'static Layout,
    source: Arc<dyn Source>,
    counts_allocations: bool,
    /// Before the work and after it.
    ends: [End; 2],
}

struct End {
    reading: Box<[u64]>,
    usage: [u64; HEADER + usage::COUNTS],
    at: Instant,
    allocated: Allocated,
    own_cost: Option<OwnCost>,
}

fn measure_once(work: &mut dyn FnMut()) -> Cost {
    // Starting up within the work would be counted as a part of it.
    if current::source().is_none() {
        crate::lifecycle::attach();
    }
    // A second set of counters would have to share the PMU with the recorder's.
    let recorders = current::source();
    let mut meter = {
        let _guard = ReentrancyGuard::enter();
        let plan = &Setup::get().plan;
        let source = recorders.unwrap_or_else(|| plan.open(Access::SystemCall).0);
        let end = || End {
            reading: plan.layout.reading(),
            usage: Default::default(),
            at: Instant::now(),
            allocated: [0; 3],
            own_cost: None,
        };
        Meter {
            layout: &plan.layout,
            source,
            counts_allocations: alloc::is_installed(),
            ends: [end(), end()],
        }
    };
    let empty = [(); EMPTY_RUNS].map(|()| meter.run(&mut || ()));
    let mut cost = meter.run(work);
    let _guard = ReentrancyGuard::enter();
    for (name, count) in &mut cost.0 {
        *count = count.saturating_sub(
            empty.iter().filter_map(|empty| empty.0.get(name).copied()).min().unwrap_or(0),
        );
    }
    if Setup::get().settings.simulation().is_some() {
        cost.0.retain(|name, _| ![metric::TIME, metric::PAGE_FAULTS].contains(name));
    }
    if let Some(time) = cost.0.get(metric::TIME).copied() {
        cost.0.entry(metric::CPU_TIME).and_modify(|cpu| *cpu = time.min(*cpu));
    }
    drop((meter, empty));
    cost
}

impl Meter {
    #[inline(never)]
    fn run(&mut self, work: &mut dyn FnMut()) -> Cost {
        let [before, after] = &mut self.ends;
        before.own_cost = current::own_cost();
        before.allocated = current::allocated();
        usage::read(&mut before.usage);
        before.reading[CPU_NS] = self.source.cpu_ns();
        self.source.read_before(&mut before.reading);
        before.at = Instant::now();
        black_box(work)();
        after.at = Instant::now();
        self.source.read_after(&mut after.reading);
        after.reading[CPU_NS] = self.source.cpu_ns();
        usage::read(&mut after.usage);
        after.allocated = current::allocated();
        after.own_cost = current::own_cost();
        let _guard = ReentrancyGuard::enter();
        self.cost()
    }

    fn cost(&self) -> Cost {
        let [before, after] = &self.ends;
        let own = before.own_cost.as_ref().zip(after.own_cost.as_ref());
        let own_ns = own.map_or(0.0, |(before, after)| after.clock - before.clock);
        let less = |count: u64, own: f64| count.saturating_sub(own.round() as u64);
        let mut cost = BTreeMap::from([(
            metric::TIME,
            less((after.at - before.at).as_nanos() as u64, own_ns),
        )]);
        if before.reading[CPU_NS] != 0 {
            cost.insert(
                metric::CPU_TIME,
                less(after.reading[CPU_NS].saturating_sub(before.reading[CPU_NS]), own_ns),
            );
        }
        if before.usage[0] != 0 {
            cost.insert(
                metric::PAGE_FAULTS,
                after.usage[HEADER].saturating_sub(before.usage[HEADER]),
            );
        }
        if self.counts_allocations {
            for (which, name) in metric::ALLOCATED.into_iter().enumerate() {
                cost.insert(name, after.allocated[which].wrapping_sub(before.allocated[which]));
            }
        }
        for (index, counter) in self.layout.counters.iter().enumerate() {
            let own =
                own.map_or(0.0, |(before, after)| after.counters[index] - before.counters[index]);
            let delta = self.layout.between(counter, &before.reading, &after.reading);
            cost.extend(
                delta
                    .filter(|delta| delta.missed_ns == 0)
                    .map(|delta| (&*counter.name, less(delta.count, own))),
            );
        }
        Cost(cost)
    }
}
