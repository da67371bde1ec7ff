//! Runs *scenarios* in real child processes, since perfscope's state belongs to the process.
//!
//! A test binary sets `harness = false` and holds both sides. The child is the same binary,
//! started again with the scenario's name in its environment. Linux only.
//!
//! ```no_run
//! use perfscope_tests::{Child, Suite, named};
//!
//! fn one_scope() {
//!     let _scope = perfscope::scope!("work");
//! }
//!
//! fn a_call_is_counted() {
//!     let outcome = Child::scenario("one_scope").profiled().run().succeeded();
//!     assert_eq!(outcome.scope("work").calls, 1);
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     Suite::new(named![one_scope]).tests(named![a_call_is_counted]).run()
//! }
//! ```

mod child;
mod known_loop;
mod need;
mod outcome;
mod suite;

pub use child::{Child, ORDINARY_USER, Running, is_root};
pub use known_loop::spin;
pub use need::{Lack, MAY_SKIP_VARIABLE, Met, Need};
pub use outcome::{Outcome, assert_within};
pub use perfscope::__private::profile;
pub use suite::{Named, SCENARIO_VARIABLE, Suite, argument, emulated_machine};
