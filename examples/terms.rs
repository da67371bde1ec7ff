//! Three ways to build a constraint's linear combinations.
//!
//! - `vec`: in place, with the terms in a `Vec`.
//! - `smallvec`: in place, with up to four terms on the stack.
//! - `temporaries`: in a `Vec`, as a sum of one-term combinations.

use std::alloc::System;
use std::ops::Deref;

use blstrs::Scalar;
use ff::Field;
use perfscope::perfscope;
use perfscope_examples::{Random, variant};
use smallvec::SmallVec;

#[global_allocator]
static ALLOC: perfscope::Alloc<System> = perfscope::Alloc::new(System);

const INPUTS: usize = 512;
const GATES: usize = 100_000;
const CIRCUITS: usize = 10;

/// A variable's index and its coefficient.
type Term = (usize, Scalar);

trait Combination: Deref<Target = [Term]> {
    fn of(terms: &[Term]) -> Self;
}

/// One term at a time, as `lc + a + b` does.
fn in_place<C: Default + Extend<Term>>(terms: &[Term]) -> C {
    let mut combination = C::default();
    terms.iter().for_each(|&term| combination.extend([term]));
    combination
}

impl Combination for Vec<Term> {
    fn of(terms: &[Term]) -> Self {
        in_place(terms)
    }
}

impl Combination for SmallVec<[Term; 4]> {
    fn of(terms: &[Term]) -> Self {
        in_place(terms)
    }
}

/// As `a.lc() + b.lc()` does: each operand and each partial sum is a combination of its own.
struct Summed(Vec<Term>);

impl Deref for Summed {
    type Target = [Term];

    fn deref(&self) -> &[Term] {
        &self.0
    }
}

impl Combination for Summed {
    fn of(terms: &[Term]) -> Self {
        let operands = terms.iter().map(|&term| vec![term]);
        Self(operands.reduce(|sum, operand| [sum, operand].concat()).unwrap_or_default())
    }
}

fn evaluate(terms: &[Term], witness: &[Scalar]) -> Scalar {
    terms.iter().map(|(variable, coefficient)| witness[*variable] * coefficient).sum()
}

/// `c = a xor b`, as `(a + a) * b = a + b - c`. Tells whether that holds.
#[perfscope]
fn enforce_xor<C: Combination>([a, b, c]: [usize; 3], witness: &[Scalar]) -> bool {
    let one = Scalar::ONE;
    let sides = [&[(a, one), (a, one)][..], &[(b, one)], &[(a, one), (b, one), (c, -one)]];
    let [left, right, product] = sides.map(C::of).map(|terms| evaluate(&terms, witness));
    left * right == product
}

#[perfscope(items = GATES)]
fn synthesize<C: Combination>(random: &mut Random) -> usize {
    let mut bits: Vec<bool> = (0..INPUTS).map(|_| random.below(2) == 1).collect();
    let scalar = |bit: bool| if bit { Scalar::ONE } else { Scalar::ZERO };
    let mut witness: Vec<Scalar> = bits.iter().copied().map(scalar).collect();
    let mut satisfied = 0;
    for c in INPUTS..INPUTS + GATES {
        let [a, b] = [(); 2].map(|()| c - 1 - random.below(INPUTS));
        bits.push(bits[a] ^ bits[b]);
        witness.push(scalar(bits[c]));
        satisfied += usize::from(enforce_xor::<C>([a, b, c], &witness));
    }
    satisfied
}

pub fn main() {
    let synthesize = variant::<fn(&mut Random) -> usize>(&[
        ("vec", synthesize::<Vec<Term>>),
        ("smallvec", synthesize::<SmallVec<[Term; 4]>>),
        ("temporaries", synthesize::<Summed>),
    ]);
    let random = &mut Random::default();
    let satisfied: usize = (0..CIRCUITS).map(|_| synthesize(random)).sum();
    println!("{satisfied} of {} constraints hold", CIRCUITS * GATES);
}
