//! Which calls to measure, and what follows from those that were. All of it is pure arithmetic.

mod budget;
pub mod constraints;
mod estimate;
pub mod estimator;
pub mod policy;

pub use estimate::{Bounds, Estimate, Z};
