//! Judging the same comparison again as its runs grow, with no more false alarms than one judgement has.

/// One judgement of the runs so far: a *look*, in a group sequential test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Look {
    /// The number of runs was fixed beforehand.
    Only,
    /// The first is 1. More follow if the rules are not decided.
    Numbered(u32),
}

impl Look {
    /// The look's share of the chance of a false finding: 1/2, 1/6, 1/12 and so on, which add up to
    /// less than 1 however many looks there are. This is *alpha spending*.
    pub(super) fn share_of_alpha(self) -> f64 {
        match self {
            Self::Only => 1.0,
            Self::Numbered(look) => 1.0 / (f64::from(look) * f64::from(look + 1)),
        }
    }
}
