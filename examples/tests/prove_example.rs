//! The `prove` example, run as a user runs it.

#[path = "../prove.rs"]
mod example;

use std::process::ExitCode;

use blstrs::Scalar;
use perfscope_examples::Cubes;
use perfscope_examples::groth16::{create_proof, setup, verify};
use perfscope_tests::{Child, Suite, assert_within, named};

fn prove() {
    example::main().unwrap();
}

fn create_proof_has_the_processs_cpu_split_into_synthesis_and_the_rest() {
    let outcome =
        Child::scenario("prove").env("RAYON_NUM_THREADS", "3").profiled().run().succeeded();
    assert_eq!(outcome.stdout, "4 proofs, all verified\n");
    let (profile, proving) = (outcome.profile(), outcome.scope("create_proof"));
    assert_eq!((proving.calls, proving.parallel), (example::PROOFS, true));
    // The work's CPU time is sampled, and a busy machine widens the range that it states.
    let tolerance = 0.05 + outcome.stated_cpu_error("create_proof");
    let cpu = proving.total("task-clock").unwrap();
    assert_within(cpu, profile.run.cpu_ns().unwrap(), tolerance, &outcome);

    let is_proving = |parent: usize| profile.tree[parent].name == proving.name;
    let parts = profile.tree.iter().filter(|node| node.parent.is_some_and(is_proving));
    let (names, cpu_ns): (Vec<_>, Vec<_>) =
        parts.map(|node| (&*node.name, node.metrics["task-clock"].total)).unzip();
    assert!(names.len() == 4 && names[0].ends_with("synthesis"), "{names:?}");
    assert_within(cpu_ns.iter().sum(), proving.total("task-clock").unwrap(), 0.05, &outcome);
}

fn a_proof_does_not_verify_for_another_result() {
    let circuit = Cubes { secret: Scalar::from(2), rounds: 2 };
    let keys = setup(circuit).unwrap();
    let mut proof = create_proof(&keys, circuit).unwrap();
    assert_eq!((verify(&keys, &proof), &proof.inputs[..]), (true, &[Scalar::from(512)][..]));
    proof.inputs[0] = Scalar::from(513);
    assert!(!verify(&keys, &proof));
}

fn main() -> ExitCode {
    Suite::new(named![prove])
        .tests(named![
            create_proof_has_the_processs_cpu_split_into_synthesis_and_the_rest,
            a_proof_does_not_verify_for_another_result,
        ])
        .run()
}
