//! Real hardware counters, against assembly loops of known length.
//!
//! It runs on any PMU of x86-64 or aarch64. Where there is none, use the emulated one:
//!
//! ```sh
//! tools/pmu-vm cargo test -p perfscope-tests --test hardware
//! ```

mod compensation;
mod counting;
mod multiplexing;
mod setup;

use std::process::ExitCode;

use perfscope_tests::Suite;
use setup::Setup;

type Test = (&'static str, fn(Setup));

macro_rules! tests {
    ($($test:path),* $(,)?) => {
        [$((stringify!($test), $test as fn(Setup))),*]
    };
}

/// Adds the tests once for each way to read counters and each kind of user.
fn in_every_setup(suite: Suite, need: fn() -> Result<(), String>, tests: &[Test]) -> Suite {
    Setup::all().into_iter().fold(suite, |suite, setup| {
        let tests =
            tests.iter().map(|&(name, test)| (format!("{name}::{setup}"), move || test(setup)));
        suite.tests_needing(|| setup.is_possible().and_then(|()| need()), tests)
    })
}

fn main() -> ExitCode {
    let mut suite = Suite::new(perfscope_tests::named![
        compensation::parents_and_leaves,
        counting::one_loop,
        counting::one_loop_under_measure,
        multiplexing::long_and_short_calls,
    ]);
    let on_any_pmu = tests![
        counting::a_million_instructions_are_within_a_thousandth,
        counting::measure_counts_with_recording_off,
        compensation::holds_within_the_budget,
        compensation::holds_when_every_call_is_read,
        compensation::holds_when_one_call_in_16_is_read,
        multiplexing::twelve_events_are_scaled_or_absent,
    ];
    suite = in_every_setup(suite, || Ok(()), &on_any_pmu);
    suite = in_every_setup(suite, setup::perf, &tests![counting::agrees_with_perf_stat]);
    let with_a_rival = tests![
        multiplexing::a_rival_shares_the_counters,
        multiplexing::a_rival_pins_some_counters,
        multiplexing::a_rival_pins_every_counter,
        multiplexing::a_rival_arrives_half_way,
    ];
    suite = in_every_setup(suite, setup::root, &with_a_rival);
    let on_the_emulated_pmu =
        tests![counting::ipc_is_one_half, counting::a_missing_event_fails_alone,];
    in_every_setup(suite, setup::vm, &on_the_emulated_pmu)
        .tests_needing(setup::vm, perfscope_tests::named![counting::paranoid_3_is_named_with_a_fix])
        .one_at_a_time()
        .run()
}
