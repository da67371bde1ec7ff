//! What is known of a measured call while it is open.

use super::stack::Token;
use super::ticks::Hit;
use crate::record::metric::Allocated;
use crate::record::sampling::Bounds;
use crate::record::sampling::policy::Choice;

/// A call that a tick found is an outlier only if it ran for at least this share of the outlier
/// threshold after the tick. That part is measured, while its start is only estimated.
const CERTAIN_SHARE: f64 = 0.25;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Span {
    /// From entry to exit, with callees.
    #[default]
    Call,
    /// From one entry or exit to the next, while a leaf is the innermost call. The segments of a
    /// leaf add up to its self cost. One is measured if the call that it follows was.
    Segment,
}

#[derive(Clone, Copy, Debug)]
pub enum Reason {
    Chosen(Choice),
    /// It began untimed, and was open at this tick.
    Ticked(Hit),
}

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub node: usize,
    pub token: Token,
    pub span: Span,
    pub reason: Reason,
    /// On the program's clock.
    pub start: Bounds,
    /// The thread's counts at its start, if they are known.
    pub allocated: Option<Allocated>,
}

impl Timing {
    pub const UNUSED: Self = Self {
        node: 0,
        token: Token::NONE,
        span: Span::Call,
        reason: Reason::Chosen(Choice::FORCED),
        start: Bounds::exact(0.0),
        allocated: None,
    };

    #[inline]
    pub fn choice(&self) -> Option<Choice> {
        match self.reason {
            Reason::Chosen(choice) => Some(choice),
            Reason::Ticked(_) => None,
        }
    }

    #[inline]
    pub fn is_read(&self) -> bool {
        self.choice().is_some_and(|choice| choice.is_read)
    }

    #[inline]
    pub fn length_ns(&self, end: f64) -> Bounds {
        let ns = |start: f64| end - start;
        Bounds { low: ns(self.start.high), value: ns(self.start.value), high: ns(self.start.low) }
    }
}

#[inline]
pub fn is_outlier(length_ns: Bounds, outlier_ns: f64) -> bool {
    length_ns.value >= outlier_ns && length_ns.low >= CERTAIN_SHARE * outlier_ns
}
