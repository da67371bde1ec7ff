//! What only the recording thread does: entering and leaving scopes.

pub mod current;
pub mod future;
pub mod guard;
mod hot;
pub mod parent;
mod phase;
mod sampler;
mod simulated;
mod slow;
#[cfg(feature = "tracing")]
pub mod span;
mod timed;

pub use hot::{Call, Recorder};
