//! Event text to what to open. Pure, given a [`Machine`](crate::machine::Machine).

mod selection;

pub use selection::{Counting, Encoding, Event, Failure, Modes, Selection, Usage};
