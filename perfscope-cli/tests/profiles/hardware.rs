//! With the emulated PMU, which counts instructions exactly.

use std::sync::Mutex;

use perfscope_tests::{Child, Met, Named, Need, SCENARIO_VARIABLE, assert_within, named};

use crate::formats::csv_rows;
use crate::{assert_says, exits, line, perfscope, saved_in, this};

/// One test counts the whole machine.
static MACHINE: Mutex<()> = Mutex::new(());

pub fn vm() -> Met {
    Need::ArmVm.check(perfscope_tests::emulated_machine().as_deref() == Some("arm"), "tools/pmu-vm")
}

pub fn tests() -> Vec<Named> {
    named![
        crate::hardware::two_percent_more_instructions_break_only_the_tighter_rule,
        crate::hardware::samples_of_instructions_go_to_the_scope_that_ran_them,
        crate::hardware::per_cpu_instructions_agree_with_perf_stat,
    ]
}

fn two_percent_more_instructions_break_only_the_tighter_rule() {
    let _turn = MACHINE.lock();
    let command = |workload, runs, sampling, rule| {
        let [before, after] = [5000, 5100].map(|length| line(&format!("{workload} {length}")));
        perfscope(["compare", "-r", runs, "-w", "0", "--fail-on", rule, &before, &after])
            .env("PERFSCOPE_SAMPLE", sampling)
    };
    // A run of 20 ms reads too few calls to rule out that others differ. Its range is about 10%,
    // so whether it counts as uncertain varies from run to run.
    let short = exits(2, command("spins", "1", "auto", "instructions>3% in enforce"));
    assert_says(&short.stderr, "PERFSCOPE_SAMPLE=all");
    for (workload, runs, sampling) in [("spins", "1", "all"), ("spins-long", "6", "auto")] {
        let compare = |status, rule| exits(status, command(workload, runs, sampling, rule));
        assert_says(
            &compare(1, "instructions>1% in enforce").stdout,
            "enforce ran more instructions",
        );
        let passed = compare(0, "instructions>3% in enforce");
        if sampling == "all" {
            assert_says(&passed.stdout, "(+2.0%");
        }
    }
}

fn samples_of_instructions_go_to_the_scope_that_ran_them() {
    let _turn = MACHINE.lock();
    // The short calls give each scope about 1,900 samples, so 5 points are five standard errors.
    for workload in ["shares 400 50000", "shares 4000000 1"] {
        crate::lines::assert_four_to_one(&crate::lines::sampled(
            "instructions/period=50021/",
            workload,
        ));
    }
}

fn per_cpu_instructions_agree_with_perf_stat() {
    const WORK: [&str; 2] = ["spins", "300000"];
    let _turn = MACHINE.lock();
    let child = perfscope([
        "run",
        "-I",
        "200ms",
        "--per-cpu",
        "cycles,instructions",
        "-e",
        "none",
        "-o",
        "profiles",
        "--",
    ]);
    let ours = exits(0, child.arg(this()).arg(WORK[0]).arg(WORK[1]));
    assert_says(&ours.stdout, "machine IPC");
    let rows = csv_rows(&saved_in(&ours));
    let counts = rows.iter().filter(|row| row["kind"] == "cpu" && row["metric"] == "instructions");
    let counted: f64 = counts.map(|row| row["total"].parse::<f64>().unwrap()).sum();

    let perf = Child::program("perf")
        .profiled()
        .env("PERFSCOPE_EVENTS", "none")
        .env(SCENARIO_VARIABLE, "workloads::run");
    let arguments =
        ["stat", "-a", "-x", ",", "-e", "instructions", "--", &this(), WORK[0], WORK[1]];
    let perf = exits(0, arguments.iter().fold(perf.env("PERFSCOPE_TABLE", "0"), Child::arg));
    let line = perf.stderr.lines().find(|line| line.contains("instructions")).unwrap();
    let expected = line.split(',').next().unwrap().parse().unwrap();
    println!("perfscope {counted}, perf {expected}");
    assert_within(counted as u64, expected, 0.05, &ours);
}
