//! Raw sums. Those of several threads add up, and an interval is the difference of two.

use std::ops::{Deref, DerefMut, Index, IndexMut};

use super::metric::MetricId;
use super::sampling::estimator::{Samples, Ticks};
use crate::config::Simulation;
use crate::counters::EventCounts;

/// What is counted exactly for each node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    /// For an async scope, its polls and its creations.
    Calls,
    Items,
    /// These three leave callees out, except in a folded node.
    Allocs,
    AllocBytes,
    FreedBytes,
    Futures,
    /// Calls of a plain function that returned a future.
    Creations,
    /// Futures whose first poll was not timed.
    UntimedFutures,
    /// Those of them that were ready at that poll.
    ReadyFutures,
    TimedCalls,
    CutShort,
}

impl Count {
    pub const COUNT: usize = 11;
    /// In the order of [`Allocated`](super::metric::Allocated).
    pub const ALLOCATED: [Self; 3] = [Self::Allocs, Self::AllocBytes, Self::FreedBytes];
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts(pub [u64; Count::COUNT]);

impl Counts {
    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, count)| *sum = sum.saturating_add(count));
    }

    pub fn subtract(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, count)| *sum = sum.saturating_sub(count));
    }
}

impl Index<Count> for Counts {
    type Output = u64;

    fn index(&self, count: Count) -> &u64 {
        &self.0[count as usize]
    }
}

impl IndexMut<Count> for Counts {
    fn index_mut(&mut self, count: Count) -> &mut u64 {
        &mut self.0[count as usize]
    }
}

/// What was measured of one node.
#[derive(Clone, Debug, Default)]
pub struct Sums {
    pub time: Samples,
    /// The ticks that hit its untimed calls.
    pub ticks: Ticks,
    /// The ticks that found one of its calls innermost, timed or not.
    pub self_ticks: Ticks,
    /// By [`MetricId::read_index`]. It stays empty, to save memory, until a call is read.
    pub read: Vec<Samples>,
    /// Over all its calls. They leave callees out, except in a folded node.
    pub simulated: EventCounts,
}

/// Reads as all zeros, and takes no memory, until it is first written. Most nodes of a large tree
/// are never measured.
#[derive(Clone, Debug, Default)]
pub struct Measurements(Option<Box<Sums>>);

impl Deref for Measurements {
    type Target = Sums;

    fn deref(&self) -> &Sums {
        static NOTHING: Sums = Sums {
            time: Samples::NONE,
            ticks: Ticks::NONE,
            self_ticks: Ticks::NONE,
            read: Vec::new(),
            simulated: [0; Simulation::MOST_EVENTS],
        };
        self.0.as_deref().unwrap_or(&NOTHING)
    }
}

impl DerefMut for Measurements {
    fn deref_mut(&mut self) -> &mut Sums {
        self.0.get_or_insert_default()
    }
}

impl Measurements {
    pub fn of(&self, metric: MetricId) -> Samples {
        match metric {
            MetricId::TIME => self.time,
            _ => self.read.get(metric.read_index()).copied().unwrap_or_default(),
        }
    }

    /// Zeroes the sums but keeps their memory. `reset` calls this from another thread, which must
    /// not free it: see [`crate::sync::uncached_length`].
    pub fn clear(&mut self) {
        if let Some(sums) = &mut self.0 {
            (sums.time, sums.ticks, sums.self_ticks, sums.simulated) = Default::default();
            sums.read.clear();
        }
    }

    /// The sums of the read metrics, grown to at least `count`.
    pub fn read_mut(&mut self, count: usize) -> &mut [Samples] {
        let read = &mut self.read;
        if read.len() < count {
            read.reserve_exact(count - read.len());
            read.resize(count, Samples::NONE);
        }
        read
    }

    /// Adds `other`, or with a `sign` of -1 takes it away.
    pub fn merge(&mut self, other: &Self, sign: f64) {
        let Some(other) = &other.0 else { return };
        self.time.merge(&other.time, sign);
        self.ticks.merge(other.ticks, sign);
        self.self_ticks.merge(other.self_ticks, sign);
        for (ours, theirs) in self.simulated.iter_mut().zip(other.simulated) {
            *ours = ours.saturating_add_signed(sign as i64 * theirs as i64);
        }
        for (ours, theirs) in self.read_mut(other.read.len()).iter_mut().zip(&other.read) {
            ours.merge(theirs, sign);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct NodeStats {
    pub counts: Counts,
    /// Calls that have not ended. The measurements hold what they have used so far.
    pub open: u64,
    pub measured: Measurements,
}

impl NodeStats {
    pub fn add(&mut self, other: Self) {
        self.counts.add(&other.counts);
        self.open += other.open;
        self.measured.merge(&other.measured, 1.0);
    }
}

/// What threads did, inside scopes or not.
#[derive(Clone, Copy, Debug, Default)]
pub struct Activity {
    pub elapsed_ns: f64,
    /// Without our overhead.
    pub cpu_ns: f64,
    pub off_cpu_ns: f64,
    /// An upper bound on the blocked time.
    pub blocked_ns: f64,
    /// Each wait for a CPU is one term of these sums.
    pub preempted: Ticks,
    /// All ticks that found the program on a CPU.
    pub ticks: Ticks,
    /// The CPU time and blocked time that no tick has accounted for yet.
    pub unticked_ns: f64,
    pub unticked_blocked_ns: f64,
    /// Context switches that the ticker caused by taking the thread's CPU.
    pub displaced: f64,
    /// Our own time that is subtracted from the figures.
    pub overhead_ns: f64,
    /// The cost of the hot path if the CPU overlapped none of it with the program. It is not
    /// subtracted.
    pub hot_path_ns: f64,
}

impl Activity {
    /// Adds `other`, or with a `sign` of -1 takes it away.
    pub fn merge(&mut self, other: &Self, sign: f64) {
        self.elapsed_ns += sign * other.elapsed_ns;
        self.cpu_ns += sign * other.cpu_ns;
        self.off_cpu_ns += sign * other.off_cpu_ns;
        self.blocked_ns += sign * other.blocked_ns;
        self.preempted.merge(other.preempted, sign);
        self.ticks.merge(other.ticks, sign);
        self.unticked_ns = (self.unticked_ns + sign * other.unticked_ns).max(0.0);
        self.unticked_blocked_ns =
            (self.unticked_blocked_ns + sign * other.unticked_blocked_ns).max(0.0);
        self.displaced += sign * other.displaced;
        self.overhead_ns += sign * other.overhead_ns;
        self.hot_path_ns += sign * other.hot_path_ns;
    }
}
