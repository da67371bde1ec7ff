//! Event text to what to open. Pure, given a [`Machine`](crate::machine::Machine).
//!
//! `syntax` parses a list, `encode` turns each entry into numbers, and `thread` decides what
//! those mean for counting one thread. `docs/events.md` is the manual.

mod catalog;
mod cpu;
mod encode;
mod failure;
mod generic;
mod meaning;
mod modes;
mod pitfalls;
mod presets;
mod ratios;
mod selection;
mod syntax;
mod tables;
mod terms;
#[cfg(test)]
mod tests;
mod thread;
mod tracepoint;
mod unknown;
mod whole_cpu;

pub use catalog::{Listed, catalog, tracepoints};
pub use cpu::Cpu;
pub use failure::{explain_failure, no_pmu};
pub use presets::PRESETS;
pub use selection::{Counting, Encoding, Event, Failure, Modes, Selection, Usage};
pub use thread::{resolve, usage_stand_in};
pub use whole_cpu::{CpuCounter, CpuEvent, ratios_for_cpus, resolve_for_cpus};

/// What is counted when the user names no events.
pub const DEFAULT: &str = "cycles,instructions,cache-misses";
