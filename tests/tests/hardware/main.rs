//! Real hardware counters, against assembly loops of known length.
//!
//! It runs on any PMU of x86-64 or aarch64. Where there is none, use an emulated one:
//!
//! ```sh
//! tools/pmu-vm cargo test -p perfscope-tests --test hardware
//! tools/x86-pmu-vm skylake cargo test -p perfscope-tests --test hardware
//! ```

mod compensation;
mod counting;
mod machines;
mod multiplexing;
mod setup;

use std::process::ExitCode;

use perfscope_tests::{Met, Suite};
use setup::Setup;

type Test = (&'static str, fn(Setup));

macro_rules! tests {
    ($($test:path),* $(,)?) => {
        [$((stringify!($test), $test as fn(Setup))),*]
    };
}

/// Adds the tests once for each way to read counters and each kind of user.
fn in_every_setup(suite: Suite, need: fn() -> Met, tests: &[Test]) -> Suite {
    Setup::all().into_iter().fold(suite, |suite, setup| {
        let tests =
            tests.iter().map(|&(name, test)| (format!("{name}::{setup}"), move || test(setup)));
        suite.tests_needing(|| setup.is_possible().and_then(|()| need()), tests)
    })
}

fn main() -> ExitCode {
    let mut suite = Suite::new(
        [
            machines::scenarios(),
            perfscope_tests::named![
                compensation::parents_and_leaves,
                counting::one_loop,
                counting::one_loop_under_measure,
                multiplexing::long_and_short_calls,
            ],
        ]
        .concat(),
    );
    let on_any_pmu = tests![
        counting::a_million_instructions_are_within_a_thousandth,
        counting::measure_counts_with_recording_off,
        compensation::holds_when_every_call_is_read,
    ];
    suite = in_every_setup(suite, || Ok(()), &on_any_pmu);
    let with_estimates = tests![
        compensation::holds_within_the_budget,
        compensation::holds_when_one_call_in_16_is_read,
        multiplexing::twelve_events_are_scaled_or_absent,
    ];
    suite = in_every_setup(suite, setup::steady_clock, &with_estimates);
    suite = in_every_setup(suite, setup::perf, &tests![counting::agrees_with_perf_stat]);
    suite = in_every_setup(
        suite,
        || setup::root().and_then(|()| setup::steady_clock()),
        &tests![
            multiplexing::beside_any_rival_each_event_is_right_or_absent,
            multiplexing::a_rival_that_is_not_pinned_takes_no_counter
        ],
    );
    // Only the emulator's number of counters is known, and so what a rival leaves.
    let with_a_known_rival = tests![
        multiplexing::a_rival_pins_some_counters,
        multiplexing::a_rival_pins_every_counter,
        multiplexing::a_rival_arrives_half_way,
    ];
    suite =
        in_every_setup(suite, || setup::root().and_then(|()| setup::arm_vm()), &with_a_known_rival);
    let on_the_emulated_pmu =
        tests![counting::ipc_is_one_half, counting::a_missing_event_fails_alone,];
    in_every_setup(suite, setup::arm_vm, &on_the_emulated_pmu)
        .tests_on_machines(machines::tests())
        .tests_needing(
            setup::arm_vm,
            perfscope_tests::named![counting::paranoid_3_is_named_with_a_fix],
        )
        .one_at_a_time()
        .run()
}
