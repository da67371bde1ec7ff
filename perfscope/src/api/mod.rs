//! What users call, and what the macros expand to.

#[cfg(feature = "tracing")]
pub mod layer;
mod measure;
pub mod parent;
mod profile;
pub mod returned;
pub mod scope;
pub mod timed;

pub use measure::{Cost, measure};
pub use profile::Profile;

use crate::lifecycle;

/// Turns recording on or off for the whole process, whatever `PERFSCOPE` says.
///
/// What is recorded is there for [`snapshot`]. Only the environment turns on the summary, files and
/// signal handlers. A scope that is open when recording stops still ends normally.
///
/// ```
/// perfscope::set_enabled(true);
/// drop(perfscope::scope!("parse"));
/// perfscope::set_enabled(false);
/// drop(perfscope::scope!("parse"));
/// # #[cfg(not(feature = "off"))]
/// assert_eq!(perfscope::snapshot().calls("parse"), Some(1));
/// ```
pub fn set_enabled(enabled: bool) {
    lifecycle::set_enabled(enabled);
}

/// Forgets all that was recorded, on every thread: for example after a warm-up.
///
/// Scopes that are open count from now on.
///
/// ```
/// perfscope::set_enabled(true);
/// drop(perfscope::scope!("warm-up"));
/// perfscope::reset();
/// assert_eq!(perfscope::snapshot().calls("warm-up"), None);
/// ```
pub fn reset() {
    lifecycle::reset();
}

/// All that was recorded so far, on every thread. Other threads may go on running.
///
/// ```
/// #[perfscope::perfscope(name = "work")]
/// fn work() {}
///
/// perfscope::set_enabled(true);
/// work();
/// # #[cfg(not(feature = "off"))]
/// assert_eq!(perfscope::snapshot().calls("work"), Some(1));
/// ```
#[must_use]
pub fn snapshot() -> Profile {
    Profile(lifecycle::snapshot())
}
