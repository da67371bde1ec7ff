//! Records calls on each thread, and turns the records into a profile.
//!
//! Reading a clock in every call would stop the program's cache misses from overlapping, so most
//! calls of a hot scope are only counted. Three things measure them:
//!
//! - A **timed** call reads the clock at its entry and exit. A **read** call also reads the counters.
//!   Each is either every call of its node or a random sample, as [`sampling::policy`] decides.
//! - A **tick** is a signal from the [`ticker`] thread, which a thread notices at its next entry or
//!   exit. It samples which calls were open, and so where the undisturbed program spends its time.
//! - An **outlier** is a call far longer than its node's usual ones. It is read at its exit, whether
//!   the clock or a tick found it.
//!
//! With `PERFSCOPE_LINES` the kernel also writes **address samples** to a ring buffer. A thread
//! notices one as it does a tick, and gives it to the call that was open.
//!
//! A **node** is one call path on one thread. **Work** is code that runs under a parent from elsewhere.
//! A **pause** is work of ours between two readings of
//! the counters, so that its cost is measured and left out. Work outside a pause must take the same
//! instructions each time, as it is subtracted by [calibration](calibrate).
//!
//! Each module imports only those above it:
//!
//! | Module | Job |
//! |---|---|
//! | [`integer_map`], [`grow_only`], [`text`] | Two hash tables, and text of bounded length |
//! | [`site`], [`scope`], [`metric`], [`path`] | What can be recorded: the annotated places, the table of metrics, and call paths |
//! | [`histogram`], [`costs`], [`slowest`], [`addresses`] | Plain data |
//! | [`sampling`] | Which calls to measure, and the estimates that follow. No atomics, locks or `unsafe` |
//! | [`stats`] | The raw sums of a node, which add up over threads |
//! | [`thread`] | One thread's records, which any thread may read or reset |
//! | [`ticker`] | The thread that sends ticks |
//! | [`recorder`] | What only the recording thread does: entering and leaving scopes |
//! | [`collect`] | All threads, and the sum of their records |
//! | [`calibrate`] | What each step of recording costs |
//! | [`export`] | That sum as a profile, or as an interval |
//!
//! Every word that is shared without a lock has one writer:
//!
//! | Words | Writer | Other readers |
//! |---|---|---|
//! | A node's counts; the stack of open calls | The recording thread | A reporter, under the thread's lock, which keeps nodes and frames in place |
//! | A site's number | Whoever holds the registry's lock | Every recording thread |
//!
//! `reset` therefore leaves the counts alone, and keeps a copy of them to subtract. The one exception
//! is a thread's count of signals, to which the ticker and `reset` add atomically.

mod addresses;
mod calibrate;
mod collect;
mod costs;
mod export;
mod grow_only;
mod histogram;
mod integer_map;
mod metric;
mod path;
#[cfg(all(test, loom))]
#[path = "tests/races.rs"]
mod races;
pub mod recorder;
mod sampling;
mod scope;
mod site;
mod slowest;
mod stats;
#[cfg(all(test, not(loom)))]
mod tests;
mod text;
mod thread;
mod ticker;

pub use calibrate::calibrate;
pub use collect::{Recording, Registration, Totals};
pub use costs::Costs;
pub use export::{export_addresses, export_interval, export_profile};
#[cfg(feature = "tracing")]
pub use grow_only::GrowOnly;
pub use metric::{Allocated, Metrics};
pub use recorder::current::{self, ReentrancyGuard};
pub use recorder::guard::{FunctionGuard, Guard};
pub use scope::{Scopes, Site};
pub use text::Text;
pub use thread::meter::OwnCost;
pub use thread::stack::Token;
pub use thread::{Rules, ThreadInfo};
pub use ticker::Start as StartTicker;
