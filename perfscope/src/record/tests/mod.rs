//! The real recorder, against a scripted clock and scripted counters.

mod budgets;
mod coverage;
mod intervals;
mod multiplexing;
mod script;
mod tree;
mod waiting;
