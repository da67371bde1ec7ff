//! The one table of metrics. Everything that is kept for each metric is indexed by [`MetricId`].

use crate::counters::Layout;
use crate::profile::metric as name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MetricId(pub u16);

impl MetricId {
    pub const TIME: Self = Self(0);
    pub const LATENCY: Self = Self(1);
    pub const ALLOCS: Self = Self(2);
    pub const ALLOC_BYTES: Self = Self(3);
    pub const FREED_BYTES: Self = Self(4);
    pub const CPU_TIME: Self = Self(5);
    pub const OFF_CPU: Self = Self(6);
    pub const BLOCKED: Self = Self(7);
    const FIRST_COUNTER: u16 = 8;

    /// In the order of [`Allocated`].
    pub const ALLOCATED: [Self; 3] = [Self::ALLOCS, Self::ALLOC_BYTES, Self::FREED_BYTES];

    /// For [`Layout::counters`]`[index]`.
    pub fn counter(index: usize) -> Self {
        Self(Self::FIRST_COUNTER + index as u16)
    }

    /// The reverse of [`counter`](Self::counter).
    pub fn counter_index(self) -> Option<usize> {
        self.0.checked_sub(Self::FIRST_COUNTER).map(usize::from)
    }

    /// The metrics that a reading gives, in the order of [`read_index`](Self::read_index).
    pub fn read() -> impl Iterator<Item = Self> {
        (Self::CPU_TIME.0..).map(Self)
    }

    /// Its place among the metrics that a reading gives.
    pub fn read_index(self) -> usize {
        usize::from(self.0 - Self::CPU_TIME.0)
    }
}

/// Allocations, their bytes, and the bytes that were freed.
pub type Allocated = [u64; 3];

#[inline(always)]
pub fn allocated_between(before: Allocated, after: Allocated) -> Allocated {
    std::array::from_fn(|which| after[which].wrapping_sub(before[which]))
}

/// How a metric's total is measured or estimated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// From timed calls and ticks.
    Timed,
    /// From the two ends of each future. It belongs to a scope, and not to a call path.
    PerFuture,
    /// The allocator adds to this place in [`Allocated`], so the total is exact.
    Allocator(usize),
    /// From read calls, by the thread's CPU clock and context switches.
    Scheduler,
    /// From read calls.
    Counter,
    /// As `Counter`, and corrected by ticks. Measuring a call inflates its cycles, as it does its
    /// time.
    Cycles,
    /// Each entry and exit adds to this place in [`EventCounts`](crate::counters::EventCounts), so the
    /// total is exact.
    Simulated(usize),
}

#[derive(Clone, Debug)]
pub struct Metric {
    /// Its key in the profile. `None` if it is not saved.
    pub name: Option<String>,
    pub method: Method,
    /// The fastest that any code can make this metric rise. It bounds the estimates.
    pub ceiling_per_ns: f64,
}

#[derive(Clone, Debug)]
pub struct Metrics {
    all: Vec<Metric>,
    /// Otherwise the run is simulated. Its clock then only keeps order, and no duration is saved.
    pub has_time: bool,
}

impl std::ops::Index<MetricId> for Metrics {
    type Output = Metric;

    fn index(&self, id: MetricId) -> &Metric {
        &self.all[usize::from(id.0)]
    }
}

impl Metrics {
    pub fn new(layout: &Layout, counts_allocations: bool, has_time: bool) -> Self {
        let metric = |name: Option<&str>, method, ceiling_per_ns| Metric {
            name: name.map(str::to_owned),
            method,
            ceiling_per_ns,
        };
        let allocated = |name, place| {
            metric(counts_allocations.then_some(name), Method::Allocator(place), f64::INFINITY)
        };
        let fixed: [Metric; MetricId::FIRST_COUNTER as usize] = [
            metric(has_time.then_some(name::TIME), Method::Timed, 1.0),
            metric(has_time.then_some(name::LATENCY), Method::PerFuture, f64::INFINITY),
            allocated(name::ALLOCS, 0),
            allocated(name::ALLOC_BYTES, 1),
            allocated(name::FREED_BYTES, 2),
            metric(has_time.then_some(name::CPU_TIME), Method::Scheduler, 1.0),
            // Off-CPU time is not saved, since it is `time` less `task-clock`.
            metric(None, Method::Scheduler, 1.0),
            metric(has_time.then_some(name::BLOCKED), Method::Scheduler, 1.0),
        ];
        let counters = layout.counters.iter().enumerate().map(|(index, counter)| {
            let method = match counter.name.contains(name::CYCLES) {
                _ if !has_time => Method::Simulated(index),
                true => Method::Cycles,
                false => Method::Counter,
            };
            metric(Some(&counter.name), method, counter.ceiling_per_ns)
        });
        Self { all: fixed.into_iter().chain(counters).collect(), has_time }
    }

    pub fn iter(&self) -> impl Iterator<Item = (MetricId, &Metric)> {
        (0..).map(MetricId).zip(&self.all)
    }

    #[inline]
    pub fn counts_allocations(&self) -> bool {
        self[MetricId::ALLOCS].name.is_some()
    }

    /// How many metrics a reading gives.
    pub fn read_count(&self) -> usize {
        MetricId(self.all.len() as u16).read_index()
    }
}
