//! The same multiplications as `one` dependency chain, or as `eight`.

use std::hint::black_box;

use perfscope::perfscope;
use perfscope_examples::{Random, variant};

const FACTORS: usize = 4096;
const CALLS: usize = 30_000;

/// Keeps the compiler from regrouping or vectorizing the products, at no cost in instructions.
#[inline(always)]
fn opaque(mut value: u64) -> u64 {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: the assembly is only a comment.
    unsafe {
        std::arch::asm!("/* {0} */", inout(reg) value, options(nomem, nostack, preserves_flags));
    }
    value
}

/// Each multiplication waits for the one before it in its chain, and for no other.
#[perfscope(items = factors.len())]
#[inline(never)]
fn product<const CHAINS: usize>(factors: &[u64]) -> u64 {
    let mut products = [1_u64; CHAINS];
    for eight in factors.as_chunks::<8>().0 {
        for (at, &factor) in eight.iter().enumerate() {
            products[at % CHAINS] = opaque(products[at % CHAINS].wrapping_mul(factor));
        }
    }
    products.into_iter().fold(1, u64::wrapping_mul)
}

pub fn main() {
    let product = variant::<fn(&[u64]) -> u64>(&[("one", product::<1>), ("eight", product::<8>)]);
    let mut random = Random::default();
    // Odd, so that the product never becomes 0.
    let factors: Vec<u64> = (0..FACTORS).map(|_| random.below(usize::MAX) as u64 | 1).collect();
    let sum = (0..CALLS).map(|_| product(black_box(&factors))).fold(0, u64::wrapping_add);
    println!("{sum:016x}");
}
