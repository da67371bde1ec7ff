//! The two costly parts of a proof: Fourier transforms, and multi-exponentiations.

use blstrs::Scalar;
use ff::{Field, PrimeField};
use group::Group;
use perfscope::perfscope;
use rayon::prelude::*;

/// The powers of a root of unity, one for each constraint.
pub struct Domain {
    pub size: usize,
    root: Scalar,
}

impl Domain {
    pub fn holding(constraints: usize) -> Self {
        let size = constraints.next_power_of_two();
        Self { size, root: Scalar::ROOT_OF_UNITY.pow_vartime([1 << (Scalar::S - size.ilog2())]) }
    }

    /// The polynomial that is 0 at every point of the domain.
    pub fn vanishing_at(&self, point: Scalar) -> Scalar {
        point.pow_vartime([self.size as u64]) - Scalar::ONE
    }

    pub fn evaluate(&self, coefficients: Vec<Scalar>) -> Vec<Scalar> {
        fft(coefficients, self.root)
    }

    /// Values that are missing at the end are 0.
    pub fn interpolate(&self, mut values: Vec<Scalar>) -> Vec<Scalar> {
        values.resize(self.size, Scalar::ZERO);
        let by_size = Scalar::from(self.size as u64).invert().unwrap();
        fft(values, self.root.invert().unwrap()).into_iter().map(|value| value * by_size).collect()
    }
}

pub fn powers(of: Scalar) -> impl Iterator<Item = Scalar> {
    std::iter::successors(Some(Scalar::ONE), move |power| Some(power * of))
}

/// The coefficients of `p(factor * x)`, from those of `p(x)`.
pub fn scaled(coefficients: Vec<Scalar>, factor: Scalar) -> Vec<Scalar> {
    coefficients
        .into_iter()
        .zip(powers(factor))
        .map(|(coefficient, power)| coefficient * power)
        .collect()
}

/// Radix-2 Cooley-Tukey.
#[perfscope(items = values.len())]
fn fft(values: Vec<Scalar>, root: Scalar) -> Vec<Scalar> {
    let (size, bits) = (values.len(), values.len().ilog2());
    let mut values: Vec<_> =
        (0..size).map(|at| values[at.reverse_bits() >> (usize::BITS - bits)]).collect();
    let twiddles: Vec<Scalar> = powers(root).take(size / 2).collect();
    for half in (0..bits).map(|level| 1 << level) {
        for (low, high) in values.chunks_mut(2 * half).map(|chunk| chunk.split_at_mut(half)) {
            for ((low, high), twiddle) in
                low.iter_mut().zip(high).zip(twiddles.iter().step_by(size / 2 / half))
            {
                let odd = *high * twiddle;
                (*low, *high) = (*low + odd, *low - odd);
            }
        }
    }
    values
}

/// The sum of each base times its scalar, by Pippenger's method. Each byte of the scalars is one job.
#[perfscope(parallel, by = G, items = bases.len())]
pub fn multiexp<G: Group<Scalar = Scalar>>(bases: &[G], scalars: &[Scalar]) -> G {
    let scalars: Vec<[u8; 32]> = scalars.iter().map(Scalar::to_bytes_le).collect();
    let for_byte = |byte: usize| {
        let mut buckets = [G::identity(); 256];
        for (base, scalar) in bases.iter().zip(&scalars) {
            buckets[usize::from(scalar[byte])] += base;
        }
        let (mut above, mut sum) = (G::identity(), G::identity());
        for bucket in buckets[1..].iter().rev() {
            above += bucket;
            sum += above;
        }
        sum
    };
    let sums: Vec<G> = (0..32).into_par_iter().map(for_byte).collect();
    sums.into_iter().rev().fold(G::identity(), |high, low| high * Scalar::from(256) + low)
}
