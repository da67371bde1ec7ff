//! Synthesizes SHA-256 circuits on rayon, and checks every constraint.
//!
//! ```sh
//! PERFSCOPE=1 cargo run --release --example synthesis
//! ```
//!
//! The annotations are on `synthesize` in `src/lib.rs` and on `enforce` in `src/prover.rs`.

use std::alloc::System;

use bellpepper_core::SynthesisError;

// Optional: adds allocations to the summary.
#[global_allocator]
static ALLOC: perfscope::Alloc<System> = perfscope::Alloc::new(System);

const CIRCUITS: u32 = 40;

pub fn main() -> Result<(), SynthesisError> {
    let constraints = perfscope_examples::synthesize_all(CIRCUITS)?;
    println!("{constraints} constraints, all satisfied");
    Ok(())
}
