//! The groups that each thread opens.

use std::ops::Range;

use crate::events::Encoding;

#[derive(Clone, Debug)]
pub struct GroupPlan {
    pub members: Vec<Encoding>,
    pub words: Range<usize>,
    /// For hardware. The groups of one number hold the same events for different core types.
    pub number: Option<usize>,
}

/// How many sets of events take turns on the PMU.
pub fn hardware_sets(groups: &[GroupPlan]) -> usize {
    groups.iter().filter_map(|group| group.number).max().map_or(0, |last| last + 1)
}
