//! Groth16 on BLS12-381, with rayon. It is written to be profiled and read, and not for real secrets.

mod algebra;
mod setup;

use algebra::{Domain, multiexp};
use bellpepper_core::{Circuit, ConstraintSystem, Index, SynthesisError, Variable};
use blstrs::{G1Projective as G1, G2Projective as G2, Scalar, pairing};
use ff::{Field, PrimeField};
use perfscope::perfscope;
use rand_core::OsRng;
use rayon::prelude::*;
pub use setup::{Keys, setup};

use crate::Prover;

pub struct Proof {
    a: G1,
    b: G2,
    c: G1,
    /// The public inputs, after the constant 1 with which they begin.
    pub inputs: Vec<Scalar>,
}

/// Each input gets a constraint `input * 0 = 0`, without which a proof would not be bound to it.
fn bind_inputs(system: &mut impl ConstraintSystem<Scalar>, inputs: usize) {
    for input in (0..inputs).map(|input| Variable::new_unchecked(Index::Input(input))) {
        system.enforce(|| "input", |sum| sum + input, |zero| zero, |zero| zero);
    }
}

#[perfscope]
fn synthesis(circuit: impl Circuit<Scalar>) -> Result<Prover, SynthesisError> {
    let mut prover = Prover::default();
    circuit.synthesize(&mut prover)?;
    let inputs = prover.inputs.len();
    bind_inputs(&mut prover, inputs);
    Ok(prover)
}

/// The coefficients of `(a * b - c) / z`, where `z` is 0 at every constraint. The division is done at
/// the points of a coset, where `z` is a constant other than 0.
#[perfscope(parallel)]
fn quotient(rows: &[[Scalar; 3]]) -> Vec<Scalar> {
    let (domain, shift) = (Domain::holding(rows.len()), Scalar::MULTIPLICATIVE_GENERATOR);
    let on_coset = |column: usize| {
        let coefficients = domain.interpolate(rows.iter().map(|row| row[column]).collect());
        domain.evaluate(algebra::scaled(coefficients, shift))
    };
    let columns: Vec<Vec<Scalar>> = (0..3).into_par_iter().map(on_coset).collect();
    let by_z = domain.vanishing_at(shift).invert().unwrap();
    let values =
        (0..domain.size).map(|at| (columns[0][at] * columns[1][at] - columns[2][at]) * by_z);
    algebra::scaled(domain.interpolate(values.collect()), shift.invert().unwrap())
}

/// # Errors
///
/// Those of the circuit.
#[perfscope]
pub fn create_proof(keys: &Keys, circuit: impl Circuit<Scalar>) -> Result<Proof, SynthesisError> {
    let prover = synthesis(circuit)?;
    let (h, witness) = (quotient(&prover.rows), [&prover.inputs[..], &prover.aux].concat());
    let [r, s] = [(); 2].map(|()| Scalar::random(OsRng));
    let a = keys.alpha + multiexp(&keys.a, &witness) + keys.delta.0 * r;
    let b_in_g1 = keys.beta.0 + multiexp(&keys.b_in_g1, &witness) + keys.delta.0 * s;
    let b = keys.beta.1 + multiexp(&keys.b_in_g2, &witness) + keys.delta.1 * s;
    let c = multiexp(&keys.aux, &prover.aux) + multiexp(&keys.h, &h) + a * s + b_in_g1 * r
        - keys.delta.0 * (r * s);
    Ok(Proof { a, b, c, inputs: prover.inputs[1..].to_vec() })
}

#[perfscope]
pub fn verify(keys: &Keys, proof: &Proof) -> bool {
    let pair = |left: G1, right: G2| pairing(&left.into(), &right.into());
    let inputs = keys
        .inputs
        .iter()
        .zip([Scalar::ONE].iter().chain(&proof.inputs))
        .map(|(base, input)| base * input);
    let expected = pair(keys.alpha, keys.beta.1)
        + pair(inputs.sum(), keys.gamma)
        + pair(proof.c, keys.delta.1);
    keys.inputs.len() == 1 + proof.inputs.len() && pair(proof.a, proof.b) == expected
}
