//! The same sum over a matrix, by `rows` or by `columns`.

use std::hint::black_box;

use perfscope::perfscope;
use perfscope_examples::variant;

/// 32 MiB of numbers, which is far more than the simulated last-level cache holds.
const SIDE: usize = 2048;

/// Adds up one row or one column, whose numbers are `stride` apart.
#[perfscope(items = SIDE)]
#[inline(never)]
fn sum_of_line(matrix: &[u64], first: usize, stride: usize) -> u64 {
    (0..SIDE).map(|at| matrix[first + at * stride]).sum()
}

pub fn main() {
    let [between_lines, stride] = variant(&[("rows", [SIDE, 1]), ("columns", [1, SIDE])]);
    let matrix: Vec<u64> = (0..(SIDE * SIDE) as u64).collect();
    let line = |line| sum_of_line(&matrix, line * between_lines, black_box(stride));
    println!("{}", (0..SIDE).map(line).sum::<u64>());
}
