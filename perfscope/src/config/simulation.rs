//! `PERFSCOPE_SIMULATE`, through which the command tells a program under Callgrind where its counts are.

use std::fmt;

/// Callgrind keeps fewer counts than this for a thread.
const MOST_WORDS: usize = 32;

/// Written as `ADDRESS EVENT=WORD+WORD ...; MACHINE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Simulation {
    /// Of Callgrind's pointer to the running thread's array of counts.
    pub address: usize,
    /// Each event, with the places in that array that add up to it.
    pub events: Vec<(String, Vec<usize>)>,
    /// Valgrind's version and the caches, in words.
    pub machine: String,
}

impl Simulation {
    pub const MOST_EVENTS: usize = 5;
    /// The most words that add up to one event.
    pub const MOST_TERMS: usize = 3;

    pub(super) fn parse(text: &str) -> Option<Self> {
        let (counts, machine) = text.split_once("; ")?;
        let (address, events) = counts.split_once(' ')?;
        let event = |text: &str| {
            let (name, words) = text.split_once('=')?;
            let word = |text: &str| text.parse().ok().filter(|&word| word < MOST_WORDS);
            let words: Vec<usize> = words.split('+').map(word).collect::<Option<_>>()?;
            (words.len() <= Self::MOST_TERMS).then(|| (name.to_owned(), words))
        };
        let events: Vec<_> = events.split(' ').map(event).collect::<Option<_>>()?;
        let (address, machine) = (address.parse().ok()?, machine.to_owned());
        (events.len() <= Self::MOST_EVENTS).then_some(Self { address, events, machine })
    }
}

impl fmt::Display for Simulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.address)?;
        for (name, words) in &self.events {
            let words: Vec<String> = words.iter().map(usize::to_string).collect();
            write!(f, " {name}={}", words.join("+"))?;
        }
        write!(f, "; {}", self.machine)
    }
}
