//! One thread's records. The recording thread adds to them, and any thread may copy or reset them.

pub mod delta;
mod draining;
pub mod meter;
pub mod node;
mod ranking;
pub mod records;
mod rules;
mod snapshot;
pub mod stack;
mod state;
mod tally;
pub mod ticks;
pub mod timed_log;
pub mod timing;
pub mod tree;
pub mod word;

pub use rules::{Rules, Shared, ThreadInfo};
pub use snapshot::{CounterTotal, ThreadSnapshot};
pub use state::ThreadState;
