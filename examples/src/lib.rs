//! Groth16 synthesis of SHA-256 circuits: the workload of the `synthesis` example and the benchmark.
//! The experiments share a little of it too.

mod circuit;
pub mod groth16;
mod prover;
mod variant;

use bellpepper_core::{Circuit, SynthesisError};
use perfscope::perfscope;
use rayon::prelude::*;

pub use circuit::{Cubes, Sha256Preimage};
pub use prover::Prover;
pub use variant::{Random, variant};

/// Synthesizes `circuits` circuits on rayon's threads, and returns the number of constraints.
///
/// # Errors
///
/// [`SynthesisError::Unsatisfiable`] if a constraint does not hold.
pub fn synthesize_all(circuits: u32) -> Result<usize, SynthesisError> {
    (0..circuits).into_par_iter().map(|seed| synthesize(Sha256Preimage::from_seed(seed))).sum()
}

#[perfscope(items = circuit.blocks())]
fn synthesize(circuit: Sha256Preimage) -> Result<usize, SynthesisError> {
    let mut prover = Prover::default();
    circuit.synthesize(&mut prover)?;
    if prover.is_satisfied() {
        Ok(prover.constraints())
    } else {
        Err(SynthesisError::Unsatisfiable)
    }
}
