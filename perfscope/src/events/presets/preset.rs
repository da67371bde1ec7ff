//! What a preset consists of.

use crate::events::ratios::Formula;

#[derive(Clone, Debug, Default)]
pub struct Preset {
    pub members: Vec<Member>,
    pub formulas: Vec<Formula>,
    pub note: Option<&'static str>,
}

#[derive(Clone, Copy, Debug)]
pub enum Member {
    /// A generic or software event.
    Plain(&'static str),
    /// A vendor's event under a short name. Each core type takes the first of `terms` that it has.
    Named {
        name: &'static str,
        terms: &'static [&'static str],
        meaning: &'static str,
    },
    Missing {
        name: &'static str,
        cause: &'static str,
        hint: &'static str,
    },
}

pub const INSTRUCTIONS: Member = Member::Plain("instructions");

pub fn named(name: &'static str, terms: &'static [&'static str], meaning: &'static str) -> Member {
    Member::Named { name, terms, meaning }
}

pub fn preset<const M: usize, const F: usize>(
    members: [Member; M],
    formulas: [Formula; F],
) -> Preset {
    Preset { members: members.into(), formulas: formulas.into(), note: None }
}
