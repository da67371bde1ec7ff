//! Gives a thread's simulated counts to the calls that were open.

use super::stack::Frame;
use super::tree::Tree;
use crate::counters::EventCounts;

/// The part of the thread's counts that has already been attributed to nodes.
#[derive(Default)]
pub struct Tally(EventCounts);

impl Tally {
    /// What is new in `totals` is the self cost of the innermost of the `open` calls.
    #[inline(always)]
    pub fn add(&mut self, totals: EventCounts, open: &[Frame], tree: &mut Tree) {
        let mut new = totals;
        for (new, given) in new.iter_mut().zip(&mut self.0) {
            *new = new.saturating_sub(*given);
            *given += *new;
        }
        // A folded node's figures include its callees, and it has no parent in the tree. So the
        // counts are also added to each caller, up to the first that is not folded.
        let mut is_in_fold = false;
        for frame in open.iter().rev() {
            let index = frame.node().index as usize;
            let index = if is_in_fold { tree.nodes[index].anchor } else { index };
            let record = &mut tree.nodes[index];
            for (sum, new) in record.measured.simulated.iter_mut().zip(new) {
                *sum = sum.wrapping_add(new);
            }
            is_in_fold = record.path.is_folded();
            if !is_in_fold {
                return;
            }
        }
    }
}
