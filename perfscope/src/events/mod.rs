//! Event text to what to open. Pure, given a [`Machine`](crate::machine::Machine).
//!
//! `syntax` parses a list, `encode` turns each entry into numbers with the machine's `vocabulary`,
//! and `thread` decides what those mean for counting one thread. An entry that fails at any step
//! gets a [`Refusal`].

mod cpu;
mod encode;
mod encoded;
mod failure;
pub mod generic;
mod meaning;
pub mod modes;
pub mod pitfalls;
mod presets;
mod ratios;
mod refusal;
mod sampled;
mod selection;
pub mod syntax;
mod tables;
mod terms;
#[cfg(test)]
mod tests;
mod thread;
pub mod tracepoint;
mod unknown;
mod vocabulary;

pub use cpu::Cpu;
pub use encode::encode;
pub use failure::{EOPNOTSUPP, explain_failure};
pub use presets::PRESETS;
pub use refusal::{Fix, Reach, Refusal};
pub use sampled::resolve_for_sampling;
pub use selection::{Counting, Encoding, Event, Failure, Modes, Selection, Usage};
pub use thread::{resolve, usage_stand_in};
pub use vocabulary::{Vocabulary, sysfs_events};

/// What is counted when the user names no events.
pub const DEFAULT: &str = "cycles,instructions,cache-misses";
