//! The same branches over `sorted` bytes, or over `random` ones.

use std::hint::black_box;

use perfscope::perfscope;
use perfscope_examples::{Random, variant};

/// Far more than a branch predictor can learn by heart.
const BYTES: usize = 1 << 20;
const CHUNK: usize = 4096;
const PASSES: usize = 50;

#[perfscope(items = bytes.len())]
#[inline(never)]
fn sum_of_large(bytes: &[u8]) -> u64 {
    let mut sum = 0;
    for &byte in bytes {
        if byte >= 128 {
            // Otherwise the compiler would use a conditional move, and leave nothing to predict.
            sum += u64::from(black_box(byte));
        }
    }
    sum
}

pub fn main() {
    let is_sorted = variant(&[("sorted", true), ("random", false)]);
    let mut random = Random::default();
    let mut bytes: Vec<u8> = (0..BYTES).map(|_| random.below(256) as u8).collect();
    if is_sorted {
        // Chunk by chunk, so that each call gets the same bytes either way.
        bytes.chunks_mut(CHUNK).for_each(<[u8]>::sort_unstable);
    }
    let sum: u64 = (0..PASSES).flat_map(|_| bytes.chunks(CHUNK)).map(sum_of_large).sum();
    println!("{sum}");
}
