//! Cycles, instructions and cache misses for each function of a running program.

mod alloc;
mod clock;
mod config;
mod events;
mod machine;
mod profile;
mod report;
mod site_name;
mod spelling;
mod sync;

pub use alloc::Alloc;
