//! Cycles, instructions and cache misses for each function of a running program.

mod alloc;
mod clock;
mod events;
mod machine;
mod profile;
mod sync;

pub use alloc::Alloc;
