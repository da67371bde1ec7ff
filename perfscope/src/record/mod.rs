//! The hot path and what lies behind it: each thread's tree, sampling, and our own cost.
//!
//! `docs/architecture.md` follows a call through these files.

mod calibrate;
mod costs;
pub mod current;
mod distribution;
mod estimate;
pub mod future;
mod hot;
mod ledger;
mod marks;
mod node;
mod publish;
mod recording;
mod sampler;
mod samples;
mod scopes;
mod slow;
mod stack;
mod survey;
mod tallies;
#[cfg(test)]
mod tests;
mod totals;
mod tree;
mod word;

pub use calibrate::calibrate;
pub use costs::Costs;
pub use hot::Recorder;
pub use publish::Watermark;
pub use recording::{Arrival, Member, Recording, Rules};
pub use scopes::{Scopes, Site};
pub use slow::OwnCost;
pub use stack::Token;

/// The figures that are kept for each node. Those from `TIME` on can be sampled.
mod column {
    pub const ALLOCS: usize = 0;
    pub const BYTES: usize = 1;
    /// In ticks.
    pub const TIME: usize = 2;
    /// The part of `TIME` that was off the CPU.
    pub const WAIT: usize = 3;
    pub const FIRST_LANE: usize = 4;
}
