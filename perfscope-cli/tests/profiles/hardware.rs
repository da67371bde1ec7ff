//! With the emulated PMU, which counts instructions exactly.

use std::sync::Mutex;

use perfscope_tests::{Child, Named, SCENARIO_VARIABLE, assert_within, named};

use crate::formats::csv_rows;
use crate::{assert_says, exits, line, perfscope, saved_in, this};

/// One test counts the whole machine.
static MACHINE: Mutex<()> = Mutex::new(());

pub fn vm() -> Result<(), String> {
    std::env::var_os("PMU_VM").map(drop).ok_or("needs tools/pmu-vm".into())
}

pub fn tests() -> Vec<Named> {
    named![
        crate::hardware::two_percent_more_instructions_break_only_the_tighter_rule,
        crate::hardware::per_cpu_instructions_agree_with_perf_stat,
    ]
}

fn two_percent_more_instructions_break_only_the_tighter_rule() {
    let _turn = MACHINE.lock();
    let [before, after] = [line("spins 5000"), line("spins 5100")];
    for runs in ["1", "3"] {
        let compare = |status, rule| {
            exits(
                status,
                perfscope(["compare", "-r", runs, "-w", "0", "--fail-on", rule, &before, &after]),
            )
        };
        assert_says(
            &compare(1, "instructions>1% in enforce").stdout,
            "enforce ran more instructions",
        );
        assert_says(&compare(0, "instructions>3% in enforce").stdout, "(+2.0%");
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
