//! Two circuits: a SHA-256 preimage from bellpepper's gadgets, and a chain of cubes.

use bellpepper::gadgets::multipack::{bytes_to_bits, pack_into_inputs};
use bellpepper::gadgets::sha256::sha256;
use bellpepper_core::boolean::{AllocatedBit, Boolean};
use bellpepper_core::num::AllocatedNum;
use bellpepper_core::{Circuit, ConstraintSystem, SynthesisError};
use blstrs::Scalar;

const BLOCK_BYTES: usize = 64;
/// SHA-256 appends at least a marker byte and the length.
const PADDING_BYTES: usize = 9;
const MESSAGE_BYTES: usize = 4 * BLOCK_BYTES - PADDING_BYTES;

/// "I know a message with this SHA-256 digest."
pub struct Sha256Preimage {
    message: Vec<u8>,
}

impl Sha256Preimage {
    /// The same seed gives the same message.
    pub fn from_seed(seed: u32) -> Self {
        let mut state = seed;
        let next_byte = || {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            state.to_be_bytes()[0]
        };
        Self { message: std::iter::repeat_with(next_byte).take(MESSAGE_BYTES).collect() }
    }

    /// How often the compression function runs.
    pub fn blocks(&self) -> usize {
        (self.message.len() + PADDING_BYTES).div_ceil(BLOCK_BYTES)
    }
}

impl Circuit<Scalar> for Sha256Preimage {
    fn synthesize<CS: ConstraintSystem<Scalar>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        let mut bits = Vec::new();
        for (index, bit) in bytes_to_bits(&self.message).into_iter().enumerate() {
            let bit = AllocatedBit::alloc(cs.namespace(|| format!("bit {index}")), Some(bit))?;
            bits.push(Boolean::from(bit));
        }
        let digest = sha256(cs.namespace(|| "sha256"), &bits)?;
        pack_into_inputs(cs.namespace(|| "digest"), &digest)
    }
}

/// "I know a number that gives this one when it is cubed so many times." Unlike bits, its witness is of
/// full-size numbers, so a small circuit makes much work for the prover.
#[derive(Clone, Copy)]
pub struct Cubes {
    pub secret: Scalar,
    pub rounds: usize,
}

impl Circuit<Scalar> for Cubes {
    fn synthesize<CS: ConstraintSystem<Scalar>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        let mut number = AllocatedNum::alloc(cs.namespace(|| "secret"), || Ok(self.secret))?;
        for round in 0..self.rounds {
            let mut cs = cs.namespace(|| format!("round {round}"));
            number =
                number.square(cs.namespace(|| "square"))?.mul(cs.namespace(|| "cube"), &number)?;
        }
        number.inputize(cs.namespace(|| "result"))
    }
}
