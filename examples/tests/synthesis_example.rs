//! The `synthesis` example, run as a user runs it.

#[path = "../synthesis.rs"]
mod example;

use std::process::ExitCode;

use bellpepper_core::ConstraintSystem;
use blstrs::Scalar;
use perfscope_examples::Prover;
use perfscope_tests::{Child, Outcome, Suite, named};

fn synthesis() {
    example::main().unwrap();
}

fn profile_on(threads: u32, table: &str) -> Outcome {
    let child = Child::scenario("synthesis").env("RAYON_NUM_THREADS", threads.to_string());
    child.profiled().env("PERFSCOPE_TABLE", table).run().succeeded()
}

fn constraints(outcome: &Outcome) -> u64 {
    outcome.stdout.strip_suffix(" constraints, all satisfied\n").unwrap().parse().unwrap()
}

fn enforce_is_called_once_for_each_constraint_and_stdout_is_unchanged() {
    let off = Child::scenario("synthesis").run().succeeded();
    assert_eq!(off.stderr, "");
    for threads in [1, 2, 5] {
        let on = profile_on(threads, "flat");
        assert_eq!(on.stdout, off.stdout);
        assert_eq!(on.scope("enforce").calls, constraints(&off), "{threads} threads\n{on}");
        assert!(on.stderr.lines().all(|line| line.chars().count() <= 100), "{on}");
        let synthesize = on.scope("synthesize");
        assert_eq!(synthesize.items, 4 * synthesize.calls, "{on}");
    }
}

fn each_gadget_has_a_readable_row() {
    let outcome = profile_on(2, "all");
    let enforce = outcome.scope("enforce");
    let scopes = outcome.profile().scopes.iter();
    let rows: Vec<_> = scopes.filter(|row| row.part_of.as_ref() == Some(&enforce.name)).collect();

    assert_eq!(rows.iter().map(|row| row.calls).sum::<u64>(), enforce.calls, "{outcome}");
    let allocs: u64 = rows.iter().map(|row| row.total("allocs").unwrap()).sum();
    assert!(allocs > enforce.calls, "linear combinations allocate\n{outcome}");
    assert_eq!(enforce.total("allocs"), Some(allocs), "{outcome}");

    for gadget in ["xor", "sha256_ch", "sha256_maj", "AllocatedBit::alloc"] {
        assert!(rows.iter().any(|row| row.name.contains(gadget)), "no {gadget} in {rows:#?}");
        assert!(outcome.stderr.contains(gadget), "no {gadget} in the summary\n{outcome}");
    }
    for noise in ["{{closure}}", "Namespace<", "blstrs::"] {
        assert!(!outcome.stderr.contains(noise), "{noise} in the summary\n{outcome}");
    }
    assert!(outcome.stderr.lines().all(|line| line.chars().count() <= 100), "{outcome}");
}

fn a_broken_constraint_is_noticed() {
    let mut prover = Prover::default();
    let three = prover.alloc(|| "x", || Ok(Scalar::from(3))).unwrap();
    let nine = prover.alloc(|| "y", || Ok(Scalar::from(9))).unwrap();
    prover.enforce(|| "x * x = y", |lc| lc + three, |lc| lc + three, |lc| lc + nine);
    assert!(prover.is_satisfied());
    prover.enforce(|| "x * y = y", |lc| lc + three, |lc| lc + nine, |lc| lc + nine);
    assert!(!prover.is_satisfied());
}

fn main() -> ExitCode {
    Suite::new(named![synthesis])
        .tests(named![
            enforce_is_called_once_for_each_constraint_and_stdout_is_unchanged,
            each_gadget_has_a_readable_row,
            a_broken_constraint_is_noticed,
        ])
        .run()
}
