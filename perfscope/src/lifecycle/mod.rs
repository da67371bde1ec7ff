//! Start, exit, fork and signals. Nothing happens until the first scope runs.
//!
//! Each module imports only those above it:
//!
//! | Module | Job |
//! |---|---|
//! | `system`, `python`, `thread_exit`, `output` | Calls that differ between systems and hosts, and writing to stderr |
//! | `switch`, `setup` | Whether to record, and what is found out once |
//! | `claim`, `files`, `saving` | Where the profile goes, and writing it |
//! | `session` | One process's recording, and its profile |
//! | `signals`, `supervisor` | SIGINT and SIGTERM, and ending a process that our threads would keep alive |
//! | `series`, `draining`, `ending` | Saving intervals, draining address samples, and the report at the end |
//! | `start` | The first scope of a process, and of each thread |

mod claim;
mod draining;
mod ending;
mod files;
mod output;
#[cfg(all(target_os = "linux", not(target_feature = "crt-static")))]
mod python;
mod saving;
mod series;
mod session;
mod setup;
#[cfg_attr(target_os = "linux", path = "signals/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "signals/other.rs")]
mod signals;
mod start;
#[cfg(target_os = "linux")]
mod supervisor;
mod switch;
#[cfg_attr(posix, path = "system/unix.rs")]
#[cfg_attr(not(posix), path = "system/other.rs")]
mod system;
mod thread_exit;

#[cfg(feature = "tracing")]
pub use session::spans;
pub use session::{reset, snapshot};
pub use setup::Setup;
pub use start::attach;
pub use switch::{is_off, is_recording, set_enabled};
