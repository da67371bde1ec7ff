//! What recording itself costs, so that it can be subtracted.

/// The steps of fixed cost. Every call takes `Call`; the others come on top.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Call,
    /// Tallying a call's allocations.
    Allocating,
    /// Finding a `by` row.
    Keyed,
    /// Polling through [`Timed`](super::future).
    Poll,
    /// Recording a value outside a tally's usual range.
    Unusual,
    /// Reading counters around a call, less the part that is measured each time.
    Read,
    /// The part of a bracket that falls outside its two readings.
    Bracket,
}

pub const STEPS: usize = 7;

/// In one metric.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    /// What each [`Step`] adds to the enclosing scopes.
    pub outer: [f64; STEPS],
    /// What falls within a call's own measurement when counters are not read.
    pub inner: f64,
    /// The same when they are.
    pub inner_read: f64,
}

impl Cost {
    pub fn of_steps(&self, before: &[u64; STEPS], after: &[u64; STEPS]) -> f64 {
        (0..STEPS)
            .map(|step| after[step].wrapping_sub(before[step]) as f64 * self.outer[step])
            .sum()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Costs {
    pub ticks: Cost,
    pub lanes: Vec<Cost>,
    /// One reading of all counters.
    pub reading_ticks: f64,
}

impl Costs {
    pub fn free(lanes: usize) -> Self {
        Self { lanes: vec![Cost::default(); lanes], ..Self::default() }
    }
}
