//! From saved files to the runs of one build, and to one profile of their medians.

pub mod conditions;
mod files;
mod median;
mod merge;
mod runs;
pub mod series;
#[cfg(test)]
mod tests;
mod text;

pub use files::{FAILED_RUNS, cpus_in, find};
pub use median::{Spread, metric_names};
pub use runs::{Choice, Run, Runs, costliest, listed};
