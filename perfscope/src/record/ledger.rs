//! What a thread keeps behind its lock, and how a finished call is entered in it.

use std::collections::BTreeMap;

use super::column::{FIRST_LANE, TIME, WAIT};
use super::distribution::{Series, Spilled};
use super::estimate::Estimate;
use super::marks::{LaneState, Mark, Marks, Stretch};
use super::node::Figure;
use super::recording::Identity;
use super::sampler::Sampler;
use super::samples::{Samples, Seen};
use super::scopes::ScopeId;
use super::stack::Frames;
use super::tree::{Branch, Tree};

/// Values go to the shared histograms when there are this many.
pub const SPILL_BATCH: usize = 256;

pub struct Ledger {
    pub tree: Tree,
    pub frames: Frames,
    pub sampler: Sampler,
    pub spill: Vec<Spilled>,
    pub marks: Marks,
    /// Taken at the thread's first scope, or the last `reset`.
    pub first: Mark,
    /// Taken at the end of the call that is being entered here.
    pub end: Mark,
    pub lanes: Box<[LaneState]>,
    /// What that call showed, in each sampled column.
    pub seen: Box<[Seen]>,
    /// Calls past the greatest depth, which are only counted.
    pub too_deep: BTreeMap<ScopeId, u64>,
    pub ticks_per_ns: f64,
    pub identity: Identity,
}

/// How a call that was read enters the estimates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// For this many calls.
    Sample(u32),
    /// For itself alone.
    Itself,
}

/// Fills `seen`, which has a place for each sampled column.
pub fn observe(stretch: &Stretch<'_>, ticks: i64, seen: &mut [Seen]) {
    seen[0] = Seen::Whole(Estimate::exact(ticks as f64));
    seen[WAIT - TIME] = stretch.wait(ticks);
    for (lane, seen) in seen[FIRST_LANE - TIME..].iter_mut().enumerate() {
        *seen = stretch.count(lane);
    }
}

pub fn add_to_samples(samples: &mut [Samples], seen: &[Seen], standing: Standing, cpu_ns: u64) {
    for (samples, &seen) in samples.iter_mut().zip(seen) {
        match standing {
            Standing::Sample(weight) => samples.add_short(seen, weight),
            Standing::Itself => samples.single_out(seen, cpu_ns),
        }
    }
}

/// The value, if it is known well enough for a histogram.
pub fn value_of(seen: Seen) -> Option<f64> {
    match seen {
        Seen::Whole(Estimate { value, low, high, .. }) => {
            (high - low <= high.abs() / 4.0).then_some(value)
        }
        Seen::Part { .. } | Seen::Nothing => None,
    }
}

/// The ticks on the CPU of the call that showed `seen`.
pub fn cpu_of(seen: &[Seen]) -> Seen {
    let (Seen::Whole(mut cpu), Seen::Whole(wait)) = (seen[0], seen[WAIT - TIME]) else {
        return Seen::Nothing;
    };
    cpu -= wait;
    Seen::Whole(cpu)
}

impl Branch {
    /// A poll is in no histogram: its future is, at its end.
    pub fn spill(&self, spill: &mut Vec<Spilled>, series: Series, value: i64, weight: u32) {
        if !self.is_async {
            spill.push(Spilled { scope: self.edge.scope, series, value, weight });
        }
    }

    /// The slow way to do what [`Tally::record`](super::node::Tally::record) does.
    pub fn tally(&mut self, spill: &mut Vec<Spilled>, figure: Figure, value: i64, long_ticks: i64) {
        let tally = self.node.tally(figure);
        tally.sum.add(value as u64);
        let (series, usual_below) = match figure {
            Figure::Time => (Series::Time, self.pace.tail_from.min(long_ticks)),
            Figure::Allocs => (Series::Allocs, i64::MAX),
            Figure::Bytes => (Series::Bytes, i64::MAX),
        };
        if !self.books[figure as usize].record(tally, value, usual_below) {
            self.spill(spill, series, value, 1);
        }
    }

    /// Sends what a call showed to the histograms, apart from the time of a short timed call.
    pub fn spill_seen(&self, spill: &mut Vec<Spilled>, seen: &[Seen], is_long: bool, weight: u32) {
        let [time, cpu] = if is_long {
            [Series::LongTime, Series::LongCpu]
        } else {
            [Series::SampledTime, Series::SampledCpu]
        };
        let lanes = (0..).map(Series::Lane).zip(seen[FIRST_LANE - TIME..].iter().copied());
        for (series, seen) in [(time, seen[0]), (cpu, cpu_of(seen))].into_iter().chain(lanes) {
            if let Some(value) = value_of(seen) {
                self.spill(spill, series, value.round() as i64, weight);
            }
        }
    }

    pub fn has_chores(&self) -> bool {
        self.books.iter().any(|book| book.wants_buckets())
    }

    pub fn do_chores(&mut self) {
        self.books
            .iter_mut()
            .filter(|book| book.wants_buckets())
            .for_each(|book| book.grant_buckets());
    }
}
