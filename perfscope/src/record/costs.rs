//! What the steps of recording cost, so that they can be subtracted.

use crate::counters::EventCounts;

/// The steps of recording that execute the same instructions each time. Every call takes `Call`,
/// and may take others in addition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Call,
    /// Finding a `by` row.
    Keyed,
    /// Polling through an annotated future.
    Poll,
    /// Timing a call of a node that is timed on every call.
    Timed,
    /// Of timing a call on the slow path, the part that falls between its two timestamps.
    InsideSampled,
    /// Of timing a call on the slow path, the rest.
    Sampled,
    /// Of reading a call, the part that falls between the pauses at its entry and exit.
    InsideRead,
    /// Of reading a call, the part that falls before the entry's pause and after the exit's.
    Read,
    /// Getting into any other pause, and out of it.
    Pause,
}

impl Step {
    pub const COUNT: usize = 9;
    /// The number of steps, from the first, that only count calls. The CPU can overlap them with
    /// the program's own work, so they may add no time. No time or cycles are subtracted for them.
    pub const COUNTING: usize = 3;
    /// The number of steps, from the first, that run without the thread's lock.
    pub const HOT: usize = 4;
}

/// A figure for each [`Step`].
pub type PerStep<T> = [T; Step::COUNT];

/// In a simulation, the kind of step after which the program resumes.
#[derive(Clone, Copy)]
pub enum After {
    Entry,
    PollEntry,
    /// Or any other step that opens no call.
    Exit,
    PollExit,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Costs {
    /// In nanoseconds.
    pub time: PerStep<f64>,
    /// The part of [`Step::Timed`] that falls between the call's two timestamps.
    pub time_inside_timed: f64,
    /// The nanoseconds that recording adds to one allocation and its release. They are not subtracted.
    pub time_of_allocation: f64,
    /// For each counter of the layout.
    pub counters: Vec<PerStep<f64>>,
    /// For each counter, how far off the cost of [`Step::InsideRead`] may be. That cost is
    /// subtracted from every call that is read.
    pub errors: Vec<f64>,
    /// In a simulation, what our own code adds to the counts between the end of one step and the
    /// start of the next, for each [`After`]. The counts are paused during the steps themselves.
    pub between_steps: [EventCounts; 4],
}

impl Costs {
    pub fn free(counters: usize) -> Self {
        Self {
            counters: vec![PerStep::default(); counters],
            errors: vec![0.0; counters],
            ..Self::default()
        }
    }
}

/// The total cost of taking each step as often as `steps` says.
pub fn cost_of(steps: &[u64], costs: &PerStep<f64>) -> f64 {
    steps.iter().zip(costs).map(|(&count, cost)| count as f64 * cost).sum()
}
