//! The command on the machines of `tools/x86-pmu-vm`.

use perfscope_tests::profile::Status;
use perfscope_tests::{Named, named};

use crate::{assert_says, exits, line, perfscope, this};

/// With the machines that it needs.
pub fn tests() -> Vec<(&'static [&'static str], Vec<Named>)> {
    vec![
        (&["skylake", "alder-lake"], named![crate::x86::the_selftest_finds_instructions_right]),
        (&["dead-vm"], named![crate::x86::the_selftest_fails_where_nothing_counts]),
        (
            &["skylake"],
            named![
                crate::x86::the_selftest_fails_only_what_the_emulator_lacks,
                crate::x86::scopes_keep_their_events_beside_per_cpu_counters,
                crate::x86::events_are_multiplexed_or_spread_and_it_says_which,
            ],
        ),
        (&["alder-lake"], named![crate::x86::a_program_is_its_own_equal_on_the_other_core_type]),
    ]
}

fn the_selftest_finds_instructions_right() {
    let said = exits(0, perfscope(["selftest", "--only", "Instructions"])).stdout;
    let topics: &[&str] = match said.contains("cpu_atom") {
        true => &["a short scope on cpu_core ok", "a short scope on cpu_atom ok"],
        false => &["a short scope ok: expected 200, measured 20", "against read ok"],
    };
    topics.iter().for_each(|topic| assert_says(&said, topic));
}

fn the_selftest_fails_where_nothing_counts() {
    for only in ["instructions", "instructions,faults"] {
        let said = exits(1, perfscope(["selftest", "--only", only])).stdout;
        assert_says(&said, "FAILED: the counter opens but is wrong");
    }
}

/// The emulator has no branch predictor, and its cycles are close to one for each instruction.
fn the_selftest_fails_only_what_the_emulator_lacks() {
    let said = exits(1, perfscope(["selftest"])).stdout;
    assert_says(&said, "2 failed, and 0 could not run");
    assert_says(&said, "misses of a random branch FAILED: it read 0 for the whole run");
}

fn scopes_keep_their_events_beside_per_cpu_counters() {
    let outcome = exits(
        0,
        perfscope([
            "run",
            "--per-cpu",
            "default",
            "-o",
            "profiles",
            "--",
            &this(),
            "spins",
            "20000",
        ]),
    );
    for event in ["cycles", "instructions", "cache-misses"] {
        assert_eq!(outcome.event(event).status, Status::Counted, "{outcome}");
    }
    assert_says(&outcome.stdout, "machine IPC");
}

fn events_are_multiplexed_or_spread_and_it_says_which() {
    let run = |options: &[&str]| {
        let first = ["run", "-r", "1", "-w", "0", "-o", "profiles", "-e", "@cache,@stalls"];
        exits(0, perfscope([&first, options, &["--", &this(), "spins", "20000"]].concat()))
    };
    assert_says(&run(&[]).stdout, "The events were multiplexed");

    let outcome = run(&["--spread"]);
    assert_says(&outcome.stdout, "spread over 2 sets of runs");
    assert!(!outcome.stdout.contains("scaled") && !outcome.stdout.contains("differ"), "{outcome}");
    let ratios: Vec<&str> =
        outcome.profiles.iter().flat_map(|run| &run.ratios).map(|ratio| &*ratio.name).collect();
    for ratio in ["IPC", "L1D-MPKI", "backend-bound"] {
        assert!(ratios.contains(&ratio) && outcome.stdout.contains(ratio), "{ratio}\n{outcome}");
    }
}

fn a_program_is_its_own_equal_on_the_other_core_type() {
    let [a, b] = [1, 2].map(|mask| format!("taskset {mask} {}", line("spins 200")));
    let rule = "instructions>2% in enforce";
    for (a, b) in [(&a, &b), (&b, &a)] {
        exits(
            0,
            perfscope(["compare", "-r", "1", "-w", "0", "--fail-on", rule, a, b])
                .env("PERFSCOPE_SAMPLE", "all"),
        );
    }
}
