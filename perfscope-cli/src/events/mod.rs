//! What only the command does with events: list them all, and resolve a list for whole CPUs.

mod catalog;
#[cfg(test)]
mod tests;
mod whole_cpu;

pub use catalog::{Listed, catalog, tracepoints};
pub use whole_cpu::{CpuCounter, ratios_for_cpus, resolve_for_cpus};
