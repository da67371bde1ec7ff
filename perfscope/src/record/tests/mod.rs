//! The recorder against a scripted clock and counters.
