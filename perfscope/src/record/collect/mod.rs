//! All threads of one process, and the sum of their records.

mod recording;
mod totals;

pub use recording::{Recording, Registration};
pub use totals::{OTHER_THREADS, ThreadTotals, Totals};
