//! Readings that open calls may still need: each call's own, or the last before it began.
//!
//! A call that turns out to be long is read at its exit, though it was not at its entry. Its count
//! is then the change since the last mark, less what the gap between the two may have held.

use super::costs::{Costs, STEPS, Step};
use super::estimate::Estimate;
use super::samples::Seen;
use super::stack::{Frame, Token};
use crate::counters::{CPU_NS, Layout};

/// How much of the past the usual rates keep at each step.
const MEMORY: f64 = 0.9;
/// The least count per call is known after this many stretches of this many calls.
const TELLING_STRETCHES: u32 = 8;
const TELLING_CALLS: u64 = 16;

#[derive(Clone, Copy, Debug, Default)]
pub struct LaneState {
    /// The measured part of our own cost so far.
    pub spent: u64,
    /// The recent count and ticks, outside long calls.
    usual_count: f64,
    usual_ticks: f64,
    /// The least that any stretch has counted for each call in it.
    least_per_call: f64,
    telling_stretches: u32,
}

/// What came between a mark and the start of a call.
#[derive(Clone, Copy, Default)]
pub struct Gap {
    pub ticks: i64,
    pub calls: u64,
}

/// A reading, with what we had cost until then.
#[derive(Clone, Debug)]
pub struct Mark {
    /// It serves the calls from this one on.
    pub first: Token,
    /// The calls that `first` stands for, if this was read at its entry. 0 if it stands for itself.
    pub weight: u32,
    pub ticks: u64,
    pub overhead: u64,
    pub steps: [u64; STEPS],
    pub lanes: Box<[LaneState]>,
    pub reading: Box<[u64]>,
}

impl Mark {
    pub fn new(layout: &Layout) -> Self {
        Self {
            first: Token::NONE,
            weight: 0,
            ticks: 0,
            overhead: 0,
            steps: [0; STEPS],
            lanes: vec![LaneState::default(); layout.lanes.len()].into(),
            reading: layout.reading(),
        }
    }

    /// On the thread's own clock, which stands still while we work.
    pub fn own_ticks(&self) -> u64 {
        self.ticks.wrapping_sub(self.overhead)
    }
}

/// From a mark to the end of a call.
pub struct Stretch<'a> {
    pub from: &'a Mark,
    pub to: &'a Mark,
    /// `None` if the mark is the call's own.
    pub gap: Option<Gap>,
    pub layout: &'a Layout,
    pub costs: &'a Costs,
    pub ticks_per_ns: f64,
}

impl Stretch<'_> {
    /// `None` if the system keeps no CPU time for threads.
    pub fn cpu_ns(&self) -> Option<u64> {
        let (from, to) = (self.from.reading[CPU_NS], self.to.reading[CPU_NS]);
        (from != 0 && to != 0).then(|| to.saturating_sub(from))
    }

    /// The ticks for which a call of this length was off the CPU.
    pub fn wait(&self, call_ticks: i64) -> Seen {
        let Some(cpu_ns) = self.cpu_ns() else { return Seen::Nothing };
        let wall = self.to.ticks.wrapping_sub(self.from.ticks) as i64 as f64;
        let wait = (wall - cpu_ns as f64 * self.ticks_per_ns).max(0.0);
        let (call, gap) = (call_ticks.max(0) as f64, self.gap.unwrap_or_default().ticks as f64);
        let (low, high) = ((wait - gap).clamp(0.0, call), wait.min(call));
        // Of a stretch that was nearly all waiting, or nearly none, the bounds leave little doubt.
        // Otherwise the waiting was likelier in the longer part.
        Seen::Whole(Estimate::between(low, if gap > call { low } else { high }, high))
    }

    pub fn count(&self, index: usize) -> Seen {
        let (lane, cost) = (&self.layout.lanes[index], &self.costs.lanes[index]);
        let Some(delta) = self.layout.between(lane, &self.from.reading, &self.to.reading) else {
            return Seen::Nothing;
        };
        let state = self.from.lanes[index];
        let measured = self.to.lanes[index].spent.wrapping_sub(state.spent) as f64;
        let fixed = cost.of_steps(&self.from.steps, &self.to.steps) + cost.inner_read;
        let gap = self.gap.unwrap_or_default().ticks as f64;
        if delta.missed_ns > 0 {
            let coverage = delta.running_ns as f64 / (delta.running_ns + delta.missed_ns) as f64;
            let all = self.to.own_ticks().wrapping_sub(self.from.own_ticks()).max(1) as f64;
            let own_share = (1.0 - gap / all).clamp(0.0, 1.0);
            return Seen::Part {
                count: (delta.count as f64 - measured - fixed * coverage).max(0.0) * own_share,
                running_ns: (delta.running_ns as f64 * own_share) as u64,
                missed_ns: (delta.missed_ns as f64 * own_share).ceil() as u64,
            };
        }
        let count = delta.count as f64 - measured - fixed;
        let Some(Gap { calls, .. }) = self.gap else { return Seen::Whole(Estimate::exact(count)) };
        let gap_ns = (gap / self.ticks_per_ns).min(self.cpu_ns().map_or(f64::MAX, |ns| ns as f64));
        let usual = gap * state.usual_count / state.usual_ticks.max(1.0);
        let count = count.max(0.0);
        let is_known = state.telling_stretches >= TELLING_STRETCHES;
        let least = if is_known { calls as f64 * state.least_per_call } else { 0.0 };
        let low = (count - gap_ns * lane.ceiling_per_ns).max(0.0);
        // A gap that held less than ever before shows nothing of how much less.
        let high = if least <= count { (count - least).max(low) } else { count };
        Seen::Whole(Estimate::between(low, count - usual, high))
    }

    /// Takes this stretch, which held no long call, into the usual rates.
    pub fn learn_usual(&self, lanes: &mut [LaneState]) {
        let ticks = self.to.own_ticks().wrapping_sub(self.from.own_ticks()) as i64;
        let calls =
            self.to.steps[Step::Call as usize].wrapping_sub(self.from.steps[Step::Call as usize]);
        for (index, state) in lanes.iter_mut().enumerate() {
            if let Seen::Whole(count) = self.count(index) {
                state.usual_count = state.usual_count * MEMORY + count.value.max(0.0);
                state.usual_ticks = state.usual_ticks * MEMORY + ticks.max(0) as f64;
                if calls >= TELLING_CALLS {
                    let per_call = count.value.max(0.0) / calls as f64;
                    if state.telling_stretches == 0 || per_call < state.least_per_call {
                        state.least_per_call = per_call;
                    }
                    state.telling_stretches = state.telling_stretches.saturating_add(1);
                }
            }
        }
    }
}

/// Oldest first. Spare marks follow those in use, so that taking one allocates nothing.
pub struct Marks {
    marks: Vec<Mark>,
    used: usize,
}

impl Marks {
    pub fn new(first: Mark) -> Self {
        Self { marks: vec![first; 4], used: 1 }
    }

    pub fn has_room(&self) -> bool {
        self.used < self.marks.len()
    }

    /// For a bracket's own mark, and then a call's.
    pub fn make_room(&mut self) {
        if self.used + 2 > self.marks.len() {
            self.marks.resize(self.marks.len() * 2, self.marks[0].clone());
        }
    }

    /// The new last mark, still to be filled. There must be room.
    #[inline]
    pub fn push(&mut self) -> &mut Mark {
        self.used += 1;
        &mut self.marks[self.used - 1]
    }

    /// The mark that serves `call`, and the one before that.
    pub fn serving(&self, call: Token) -> (&Mark, Option<&Mark>) {
        let at =
            self.marks[..self.used].partition_point(|mark| mark.first <= call).saturating_sub(1);
        (&self.marks[at], at.checked_sub(1).map(|before| &self.marks[before]))
    }

    /// Drops the latest marks, as far as they serve none of the `open` calls.
    pub fn keep_for(&mut self, open: &[Frame]) {
        let innermost = open.last().map(Frame::token);
        while self.used > 0 && Some(self.marks[self.used - 1].first) > innermost {
            self.used -= 1;
        }
        // A mark serves calls only until the next one, so it may have lost its last to that.
        while self.used > 1 {
            let (first, next) = (self.marks[self.used - 2].first, self.marks[self.used - 1].first);
            let served = open.get(open.partition_point(|frame| frame.token() < first));
            if served.is_some_and(|frame| frame.token() < next) {
                break;
            }
            self.marks.swap(self.used - 2, self.used - 1);
            self.used -= 1;
        }
    }

    pub fn restart(&mut self, only: Mark) {
        self.marks[0] = only;
        self.used = 1;
    }
}
