//! Proves and verifies Groth16 proofs on rayon.
//!
//! ```sh
//! PERFSCOPE=1 PERFSCOPE_TABLE=tree cargo run --release --example prove
//! ```
//!
//! The annotations are in `src/groth16`.

use std::error::Error;

use blstrs::Scalar;
use perfscope_examples::Cubes;
use perfscope_examples::groth16::{create_proof, setup, verify};

/// Two constraints each, which with the inputs' fill a domain of 4,096.
const ROUNDS: usize = 2040;
pub const PROOFS: u64 = 4;

pub fn main() -> Result<(), Box<dyn Error>> {
    let circuit = |secret| Cubes { secret: Scalar::from(secret), rounds: ROUNDS };
    let keys = setup(circuit(0))?;
    // A real prover would load its keys, so making them is left out of the profile.
    perfscope::reset();
    for secret in 2..2 + PROOFS {
        if !verify(&keys, &create_proof(&keys, circuit(secret))?) {
            return Err("a proof does not verify".into());
        }
    }
    println!("{PROOFS} proofs, all verified");
    Ok(())
}
