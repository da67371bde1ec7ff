//! The first phase of a Groth16 prover: the witness, and each constraint's value under it.

use bellpepper_core::{ConstraintSystem, Index, LinearCombination, SynthesisError, Variable};
use blstrs::Scalar;
use ff::Field;
use perfscope::perfscope;

pub struct Prover {
    pub(crate) inputs: Vec<Scalar>,
    pub(crate) aux: Vec<Scalar>,
    /// The values of `a`, `b` and `c` in each constraint `a * b = c`.
    pub(crate) rows: Vec<[Scalar; 3]>,
}

impl Default for Prover {
    fn default() -> Self {
        // By convention the first input is the constant 1.
        Self { inputs: vec![Scalar::ONE], aux: Vec::new(), rows: Vec::new() }
    }
}

impl Prover {
    pub fn constraints(&self) -> usize {
        self.rows.len()
    }

    pub fn is_satisfied(&self) -> bool {
        self.rows.iter().all(|[a, b, c]| a * b == *c)
    }
}

impl ConstraintSystem<Scalar> for Prover {
    type Root = Self;

    fn alloc<F, A, AR>(&mut self, _: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Result<Scalar, SynthesisError>,
    {
        self.aux.push(value()?);
        Ok(Variable::new_unchecked(Index::Aux(self.aux.len() - 1)))
    }

    fn alloc_input<F, A, AR>(&mut self, _: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Result<Scalar, SynthesisError>,
    {
        self.inputs.push(value()?);
        Ok(Variable::new_unchecked(Index::Input(self.inputs.len() - 1)))
    }

    // `LA` is a closure written in the calling gadget, so its type names that gadget.
    #[perfscope(by = LA)]
    fn enforce<A, AR, LA, LB, LC>(&mut self, _: A, a: LA, b: LB, c: LC)
    where
        LA: FnOnce(LinearCombination<Scalar>) -> LinearCombination<Scalar>,
        LB: FnOnce(LinearCombination<Scalar>) -> LinearCombination<Scalar>,
        LC: FnOnce(LinearCombination<Scalar>) -> LinearCombination<Scalar>,
    {
        let zero = LinearCombination::zero;
        let row = [a(zero()), b(zero()), c(zero())].map(|sum| sum.eval(&self.inputs, &self.aux));
        self.rows.push(row);
    }

    // Names only serve debugging, so a prover never builds them.
    fn push_namespace<NR, N>(&mut self, _: N) {}

    fn pop_namespace(&mut self) {}

    fn get_root(&mut self) -> &mut Self {
        self
    }
}
