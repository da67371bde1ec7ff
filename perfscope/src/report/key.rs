//! The sentences that tell how to read a table. A table names the terms that it uses.

use std::collections::BTreeSet;

/// In the order in which they are explained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Term {
    SelfCost,
    Parts,
    Latency,
    Polls,
    Percentile,
    MeanAboveP99,
    Ipc,
    Misses,
    Parallelism,
    OffCpu,
    Blocked,
    MemoryKept,
    ThreadCounts,
    Estimate,
    Open,
    CutShort,
    TooShort,
    Overlaps,
    MoreFigures,
}

impl Term {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::SelfCost => "Self leaves out nested scopes; other figures include them.",
            Self::Parts => {
                "Indented rows are not callees: they split the row above by label or type."
            }
            Self::Latency => "Latency: a call's elapsed time, with an async scope's waits.",
            Self::Polls => {
                "For an async scope, latency includes its waits, and time counts only its polls."
            }
            Self::Percentile => "p99: 99% of calls take at most this.",
            Self::MeanAboveP99 => "A few slow calls, or sampling error, can put a mean above p99.",
            Self::Ipc => "IPC: instructions per cycle.",
            Self::Misses => "Misses: cache misses.",
            Self::Parallelism => "Parallelism: CPUs at work for the scope, on average.",
            Self::OffCpu => "Off-CPU: the share of a scope's time spent waiting.",
            Self::Blocked => {
                "Blocked: the share spent asleep, as on locks or input; in the rest of the waiting no CPU was free."
            }
            Self::MemoryKept => {
                "Kept: allocated and not freed within the call; a caller may free it later."
            }
            Self::ThreadCounts => {
                "A thread's counts run from its first scope on, inside scopes or not."
            }
            Self::Estimate => "~ is an estimate. ±, ranges and < (at most) have 95% confidence.",
            Self::Open => "Open: a call had not ended, and counts up to now.",
            Self::CutShort => {
                "Cut short: a guard outlived the scope around it, and ended with that."
            }
            Self::TooShort => {
                "Too short: a call takes less than recording it does; put the scope on the loop around it."
            }
            Self::Overlaps => {
                "Overlap: the CPU works on several calls at once, so each adds less time than it takes alone."
            }
            Self::MoreFigures => "More: PERFSCOPE_TABLE=all or --table all.",
        }
    }
}

/// One paragraph, with each term once.
pub fn sentences(terms: impl IntoIterator<Item = Term>) -> String {
    let terms: BTreeSet<Term> = terms.into_iter().collect();
    terms.into_iter().map(Term::sentence).collect::<Vec<_>>().join(" ")
}
