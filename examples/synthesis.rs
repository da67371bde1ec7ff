//! Synthesizes SHA-256 circuits on rayon, and checks every constraint.
//!
//! ```sh
//! PERFSCOPE=1 cargo run --release --example synthesis
//! ```
//!
//! An argument gives another number of circuits than 40. The annotations are on `synthesize` in
//! `src/lib.rs` and on `enforce` in `src/prover.rs`.

use std::alloc::System;
use std::error::Error;

// Optional: adds allocations to the summary.
#[global_allocator]
static ALLOC: perfscope::Alloc<System> = perfscope::Alloc::new(System);

const CIRCUITS: u32 = 40;

pub fn main() -> Result<(), Box<dyn Error>> {
    let circuits = std::env::args().nth(1).map_or(Ok(CIRCUITS), |count| count.trim().parse())?;
    let constraints = perfscope_examples::synthesize_all(circuits)?;
    println!("{constraints} constraints, all satisfied");
    Ok(())
}
