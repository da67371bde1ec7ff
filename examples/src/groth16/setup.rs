//! The trusted setup, which evaluates a circuit's polynomials at a secret point.

use bellpepper_core::{
    Circuit, ConstraintSystem, Index, LinearCombination, SynthesisError, Variable,
};
use blstrs::{G1Projective as G1, G2Projective as G2, Scalar};
use ff::Field;
use group::Group;
use rand_core::OsRng;
use rayon::prelude::*;

use super::algebra::{Domain, powers};

/// The proving key and the verifying key together.
pub struct Keys {
    pub(super) alpha: G1,
    pub(super) beta: (G1, G2),
    pub(super) gamma: G2,
    pub(super) delta: (G1, G2),
    /// These three have a point for each input, and then for each auxiliary variable.
    pub(super) a: Vec<G1>,
    pub(super) b_in_g1: Vec<G1>,
    pub(super) b_in_g2: Vec<G2>,
    pub(super) inputs: Vec<G1>,
    pub(super) aux: Vec<G1>,
    pub(super) h: Vec<G1>,
}

/// A circuit's constraints, with no witness.
struct Shape {
    inputs: usize,
    aux: usize,
    rows: Vec<[LinearCombination<Scalar>; 3]>,
}

/// # Errors
///
/// Those of the circuit.
pub fn setup(circuit: impl Circuit<Scalar>) -> Result<Keys, SynthesisError> {
    let mut shape = Shape { inputs: 1, aux: 0, rows: Vec::new() };
    circuit.synthesize(&mut shape)?;
    let inputs = shape.inputs;
    super::bind_inputs(&mut shape, inputs);

    let [tau, alpha, beta, gamma, delta] = [(); 5].map(|()| Scalar::random(OsRng));
    let domain = Domain::holding(shape.rows.len());
    let lagrange = domain.interpolate(powers(tau).take(domain.size).collect());
    let [a, b, c] = [0, 1, 2].map(|column| {
        let mut at_tau = vec![Scalar::ZERO; inputs + shape.aux];
        for (row, weight) in shape.rows.iter().zip(&lagrange) {
            row[column].iter_inputs().for_each(|(input, factor)| at_tau[*input] += factor * weight);
            row[column]
                .iter_aux()
                .for_each(|(aux, factor)| at_tau[inputs + aux] += factor * weight);
        }
        at_tau
    });
    let [by_gamma, by_delta] = [gamma, delta].map(|secret| secret.invert().unwrap());
    let combined = |at: usize| {
        (beta * a[at] + alpha * b[at] + c[at]) * if at < inputs { by_gamma } else { by_delta }
    };
    let combined: Vec<Scalar> = (0..a.len()).map(combined).collect();
    let z = domain.vanishing_at(tau) * by_delta;
    let h: Vec<Scalar> = powers(tau).take(domain.size - 1).map(|power| power * z).collect();
    let in_both = |secret| (G1::generator() * secret, G2::generator() * secret);
    Ok(Keys {
        alpha: G1::generator() * alpha,
        beta: in_both(beta),
        gamma: G2::generator() * gamma,
        delta: in_both(delta),
        a: points(&a),
        b_in_g1: points(&b),
        b_in_g2: points(&b),
        inputs: points(&combined[..inputs]),
        aux: points(&combined[inputs..]),
        h: points(&h),
    })
}

fn points<G: Group<Scalar = Scalar>>(scalars: &[Scalar]) -> Vec<G> {
    scalars.par_iter().map(|scalar| G::generator() * scalar).collect()
}

impl ConstraintSystem<Scalar> for Shape {
    type Root = Self;

    fn alloc<F, A, AR>(&mut self, _: A, _: F) -> Result<Variable, SynthesisError> {
        self.aux += 1;
        Ok(Variable::new_unchecked(Index::Aux(self.aux - 1)))
    }

    fn alloc_input<F, A, AR>(&mut self, _: A, _: F) -> Result<Variable, SynthesisError> {
        self.inputs += 1;
        Ok(Variable::new_unchecked(Index::Input(self.inputs - 1)))
    }

    fn enforce<A, AR, LA, LB, LC>(&mut self, _: A, a: LA, b: LB, c: LC)
    where
        LA: FnOnce(LinearCombination<Scalar>) -> LinearCombination<Scalar>,
        LB: FnOnce(LinearCombination<Scalar>) -> LinearCombination<Scalar>,
        LC: FnOnce(LinearCombination<Scalar>) -> LinearCombination<Scalar>,
    {
        let zero = LinearCombination::zero;
        self.rows.push([a(zero()), b(zero()), c(zero())]);
    }

    fn push_namespace<NR, N>(&mut self, _: N) {}

    fn pop_namespace(&mut self) {}

    fn get_root(&mut self) -> &mut Self {
        self
    }
}
