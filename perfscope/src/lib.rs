//! Cycles, instructions and cache misses for each function of a running program.
//!
//! perfscope counts every call of the functions that you annotate, and samples their time and the
//! CPU's hardware counters. It is cheap enough for a function that takes 300 ns and runs 100 million
//! times. Without hardware counters, as in most VMs, it still gives calls, time, CPU time, page
//! faults and allocations.
//!
//! # Getting started
//!
//! Put [`#[perfscope]`](macro@perfscope) on the hot functions. Nothing goes in `main`.
//!
//! ```
//! use perfscope::perfscope;
//!
//! #[perfscope(items = rows.len())]
//! fn sum(rows: &[u64]) -> u64 {
//!     rows.iter().sum()
//! }
//!
//! assert_eq!(sum(&[1, 2, 3]), 6);
//! ```
//!
//! Run the program with `PERFSCOPE=1`, and a summary appears on stderr at exit. Without that variable
//! an annotation only checks one flag, and no thread, file or signal handler is created.
//!
//! ```sh
//! PERFSCOPE=1 cargo run --release
//! PERFSCOPE=1 PERFSCOPE_OUT=profiles cargo run --release   # also save the profile
//! perfscope report profiles -o report.html                 # from the crate perfscope-cli
//! ```
//!
//! Each annotated function or block is a *scope*, and gets one row. A figure that comes from a
//! sample has a 95% confidence interval. What could not be counted is absent, and never 0.
//!
//! | To | Use |
//! |---|---|
//! | Measure a function, or all those of an `impl`, trait or `mod` | [`#[perfscope]`](macro@perfscope) |
//! | Measure a part of a function | [`scope!`] |
//! | Count work on other threads or tasks toward a scope | `#[perfscope(parallel)]`, or [`current`] |
//! | Record the spans of the crate `tracing` | `layer`, with the feature `tracing` |
//! | Count allocations | [`Alloc`] |
//! | Assert on the cost of a closure in a test | [`measure`] |
//! | Control recording from the program | [`set_enabled`], [`reset`] and [`snapshot`] |
//!
//! # Settings
//!
//! These environment variables are read when the first scope runs. A bad value gets one line on
//! stderr, and the default is used. A set-uid or set-gid program ignores them all.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `PERFSCOPE` | `1`, `on`, `true` or `yes`: record, and print the summary at exit. Default: off |
//! | `PERFSCOPE_EVENTS` | What to count, in the event syntax of `perf`, or the presets `@cache`, `@branch`, `@tlb`, `@stalls` and `@sched`. Default: `cycles,instructions,cache-misses`, or `task-clock,page-faults` if none of those counts. `none` never calls `perf_event_open` |
//! | `PERFSCOPE_FILTER` | Comma-separated substrings or globs of the scope names to record. A leading `-` excludes |
//! | `PERFSCOPE_SAMPLE` | `auto` (default): time every call that is cheap to time, and sample the rest. `time`: time every call. `all`: also read the counters on every call. A number `N`: time and read one call in `N` |
//! | `PERFSCOPE_TABLE` | The summary: `flat` (default), `all` for every figure, `tree`, `threads`, or `0` for none |
//! | `PERFSCOPE_OUT` | Also save the profile: to a folder, with a file for each process, or to a path that ends in `.json` |
//! | `PERFSCOPE_INTERVAL` | Such as `3s`: also save a time series. It needs `PERFSCOPE_OUT` |
//! | `PERFSCOPE_LINES` | `1`, or an event such as `cache-misses`: also sample the functions and source lines inside each scope. It needs `PERFSCOPE_OUT` |
//! | `PERFSCOPE_RUN` | A name for the run. The profiles of one run's processes are added up. Default: `NEXTEST_RUN_ID`, or else an id that the program and its forks share |
//! | `PERFSCOPE_SIGNALS` | `0`: do not report on SIGINT or SIGTERM, and start no thread unless a time series or `PERFSCOPE_LINES` needs one. Every call is then timed |
//! | `PERFSCOPE_SUBSET`, `PERFSCOPE_SIMULATE` | Set by the `perfscope` command, for `--spread` and `--simulate` |
//!
//! # Platforms
//!
//! Annotated code builds on every target that has `std`, with Rust 1.88 or later.
//!
//! | Platform | What is recorded |
//! |---|---|
//! | Linux on x86-64, aarch64 and riscv64 | Everything. Hardware counters need a PMU and permission: `perfscope doctor` says what is missing |
//! | Other Linux, Android, macOS, the BSDs and illumos | Calls, time, CPU time and allocations |
//! | Windows | Calls, time and allocations |
//! | Any other, such as `wasm32-unknown-unknown` | Nothing. [`snapshot`] and [`measure`] give empty results |
//!
//! # Cargo features
//!
//! | Feature | Effect |
//! |---|---|
//! | `vendor-events` (default) | AMD's and Intel's own event names. They add about 630 KB to the program |
//! | `tracing` | Adds `layer` |
//! | `off` | Removes every annotation at compile time. Set it only in a final binary, as Cargo unifies features across a build |
//!
//! The full manual is in the repository's `docs/` folder.

#![deny(missing_docs)]
// Other systems use only a part of the code, so unused code is judged where all of it is in use.
#![cfg_attr(not(perf), allow(dead_code))]

// `missing_docs` is allowed in the modules that are public only through `__private`.
mod alloc;
mod api;
mod clock;
#[allow(missing_docs)]
mod config;
#[allow(missing_docs)]
mod counters;
#[allow(missing_docs)]
mod events;
mod helper;
mod lifecycle;
#[allow(missing_docs)]
mod machine;
#[allow(missing_docs)]
mod profile;
#[allow(missing_docs)]
mod record;
#[allow(missing_docs)]
mod report;
#[allow(missing_docs)]
mod site_name;
mod spelling;
mod sync;
#[allow(missing_docs)]
mod valgrind;

pub use alloc::Alloc;
#[cfg(feature = "tracing")]
pub use api::layer::{Layer, layer};
pub use api::parent::{Entered, Parent, Wrapped, current};
pub use api::{Cost, Profile, measure, reset, set_enabled, snapshot};
pub use perfscope_macros::perfscope;
pub use record::Guard;

/// Compiles and runs the README's Rust blocks.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

/// For the macros and the `perfscope` command, which pin this crate's version. Not stable.
#[doc(hidden)]
pub mod __private {
    pub use perfscope_macros::constant_name;

    pub use crate::api::parent::{current_site, enter_site};
    pub use crate::api::returned::{Returns, create};
    pub use crate::api::scope::{
        Arguments, Count, Items, enter, enter_block, enter_with, idle_block, label, note,
    };
    pub use crate::api::timed::{Timed, Tracker};
    pub use crate::lifecycle::is_recording;
    pub use crate::record::{FunctionGuard, Site, Text};

    pub mod config {
        pub use crate::config::{
            EventChoice, Filter, SHORTEST_INTERVAL, Settings, Simulation, expand_home,
            names_a_report, parse_duration,
        };
    }

    pub mod counters {
        #[cfg(perf)]
        pub use crate::counters::build_with_or_without_guests;
        pub use crate::counters::{Access, Phase, Plan, Ring, RingRecord, Source, probe};
    }

    pub mod events {
        pub use crate::events::{
            Counting, Cpu, Encoding, Event, Failure, Fix, Modes, PRESETS, Reach, Refusal,
            Vocabulary, encode, resolve, resolve_for_sampling, sysfs_events,
        };

        pub mod generic {
            pub use crate::events::generic::{
                HARDWARE, SOFTWARE, cache_names, hardware, is_placeholder,
            };
        }
        pub mod modes {
            pub use crate::events::modes::{apply, asked_for};
        }
        pub mod pitfalls {
            pub use crate::events::pitfalls::for_anything;
        }
        pub mod syntax {
            pub use crate::events::syntax::{Body, Entry, Spec, parse, with_modifiers};
        }
        pub mod tracepoint {
            pub use crate::events::tracepoint::systems;
        }
    }

    pub mod machine {
        pub use crate::machine::{Elf, Machine, Mappings, Pmu, cpu_list};
    }

    pub mod profile {
        pub use crate::profile::{
            AddressSamples, Data, EventRecord, FORMAT, Futures, Histogram, INTERVALS_SUFFIX,
            Interner, Interval, Location, Metric, Module, Origin, Overhead, Program, Ratio,
            RatioUnit, Run, ScopePath, ScopeRecord, Share, SlowCall, SourceFrame, Stack, Status,
            Symbols, Term, ThreadRecord, TreeNode, first_json_value, intervals_beside, to_json,
        };

        pub mod metric {
            pub use crate::profile::metric::{
                ALLOC_BYTES, ALLOCS, BLOCKED, BRANCH_MISSES, BRANCHES, CACHE_MISSES, CPU_TIME,
                CYCLES, FREED_BYTES, INSTRUCTIONS, KEPT_BYTES, L1D_MISSES, LATENCY, PAGE_FAULTS,
                SIMULABLE, TIME, is_duration, is_from_allocator,
            };
        }
        pub mod sum {
            pub use crate::profile::sum::{absorb_metrics, add};
        }
        pub mod top_down {
            pub use crate::profile::top_down::SHARES;
        }
    }

    pub mod report {
        pub use crate::report::{NO_SCOPES, Summary, Table};

        pub mod caveats {
            pub use crate::report::caveats::{
                all, in_one_line, missing_samples, refusal_of_sampling,
            };
        }
        pub mod figure {
            pub use crate::report::figure::{
                Figures, IPC, calls_with, format_of, interval, marked, parallelism, percentile,
                ratio, short_name,
            };
        }
        pub mod findings {
            pub use crate::report::findings::of;
        }
        pub mod format {
            pub use crate::report::format::{
                ABSENT, bytes, counted, duration, integer, percent, quantity, range, ratio,
            };
        }
        pub mod header {
            pub use crate::report::header::{conditions, details, span};
        }
        pub mod key {
            pub use crate::report::key::{Term, sentences};
        }
        pub mod names {
            pub use crate::report::names::{ShortNames, forms};
        }
        pub mod rows {
            pub use crate::report::rows::{figures, marks};
        }
        pub mod screen {
            pub use crate::report::screen::{Emphasis, Screen};
        }
        pub mod table {
            pub use crate::report::table::{Column, Label, TextTable};
        }
        pub mod text {
            pub use crate::report::text::{elide, paragraph, printable, width};
        }
        pub mod whole {
            pub use crate::report::whole::Whole;
        }
    }

    pub mod site_name {
        pub use crate::site_name::{function_name, split};
    }

    pub mod valgrind {
        pub use crate::valgrind::{
            IS_SUPPORTED, is_running, monitor_command, start_simulating, toggle_counting,
        };
    }
}
