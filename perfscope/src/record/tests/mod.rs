//! The real recorder, against a scripted clock and scripted counters.

mod coverage;
mod intervals;
mod multiplexing;
mod script;
mod tree;
mod turns;
