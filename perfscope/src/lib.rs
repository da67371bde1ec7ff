//! Cycles, instructions and cache misses for each function of a running program.
//!
//! Put [`#[perfscope]`](macro@perfscope) on hot functions and run the program with `PERFSCOPE=1`.
//! Nothing goes in `main`: the summary appears on stderr at exit.
//!
//! ```
//! use perfscope::perfscope;
//!
//! #[perfscope(items = rows.len())]
//! fn sum(rows: &[u64]) -> u64 {
//!     rows.iter().sum()
//! }
//! # assert_eq!(sum(&[1, 2]), 3);
//! ```
//!
//! - [`scope!`] measures a part of a function.
//! - [`Alloc`] adds allocation counts.
//! - [`measure`] gives the cost of a closure, for tests.
//! - [`set_enabled`], [`reset`] and [`snapshot`] control recording from the program.
//!
//! The feature `off` removes every annotation. The manual is in the repository's `docs/`.

mod alloc;
mod api;
mod clock;
mod config;
mod counters;
mod events;
mod lifecycle;
mod machine;
mod profile;
mod record;
mod report;
mod site_name;
mod spelling;
mod sync;

pub use alloc::Alloc;
pub use api::{Cost, Profile, measure, reset, set_enabled, snapshot};
pub use perfscope_macros::perfscope;
pub use record::current::Guard;

/// For the macros and the `perfscope` command, which pin this crate's version. Not stable.
#[doc(hidden)]
pub mod __private {
    pub use crate::api::scope::{Count, Items, enter, enter_with};
    pub use crate::api::timed::Timed;
    pub use crate::lifecycle::is_recording;
    pub use crate::record::Site;
    pub use crate::record::current::Guard;

    macro_rules! insides {
        ($($module:ident),*) => {$(
            pub mod $module {
                pub use crate::$module::*;
            }
        )*};
    }
    insides!(config, counters, events, machine, profile, report, spelling);
}
