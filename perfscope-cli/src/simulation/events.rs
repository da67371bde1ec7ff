//! The events that Callgrind can give, and which of its simulators each needs.

use perfscope::__private::profile::metric;

use crate::exit::Error;
use crate::metrics::usual_name;

/// Callgrind's names, in the order of a thread's array of counts. Only the first is always there.
const INSTRUCTIONS: &[&str] = &["Ir"];
const CACHES: &[&str] = &["I1mr", "ILmr", "Dr", "D1mr", "DLmr", "Dw", "D1mw", "DLmw"];
const BRANCHES: &[&str] = &["Bc", "Bcm", "Bi", "Bim"];

/// Each of our events, the preset that has it, and the counts that add up to it.
const EVENTS: [(&str, &str, &[&str]); 5] = [
    (metric::INSTRUCTIONS, "", &["Ir"]),
    (metric::L1D_MISSES, "@cache", &["D1mr", "D1mw"]),
    (metric::CACHE_MISSES, "@cache", &["ILmr", "DLmr", "DLmw"]),
    (metric::BRANCHES, "@branch", &["Bc", "Bi"]),
    (metric::BRANCH_MISSES, "@branch", &["Bcm", "Bim"]),
];

/// Instructions, and the other events that were asked for.
pub struct Events(Vec<(&'static str, &'static [&'static str])>);

impl Events {
    /// `list` is the value of `-e`.
    pub fn parse(list: Option<&str>) -> Result<Self, Error> {
        let list = list.unwrap_or("default");
        let words = list.split([',', ' ', '{', '}']).filter(|word| !word.is_empty());
        let words: Vec<String> = words.map(|word| usual_name(word).replace('_', "-")).collect();
        let selects = |word: &str, (name, preset, _): (&str, &str, _)| {
            [name, preset, "default"].contains(&word)
        };
        let unknown = words.iter().filter(|word| !EVENTS.iter().any(|&event| selects(word, event)));
        let names = EVENTS.map(|(name, ..)| name).join(", ");
        let refusals: Vec<String> = unknown
            .map(|word| format!("{word}: it cannot be simulated; there are {names}"))
            .collect();
        if !refusals.is_empty() {
            return Err(Error::Refused(refusals));
        }
        let chosen = EVENTS.into_iter().filter(|&event| {
            event.0 == metric::INSTRUCTIONS || words.iter().any(|word| selects(word, event))
        });
        Ok(Self(chosen.map(|(name, _, counts)| (name, counts)).collect()))
    }

    fn needs(&self, simulator: &[&str]) -> bool {
        self.0.iter().any(|(_, counts)| simulator.contains(&counts[0]))
    }

    pub fn needs_caches(&self) -> bool {
        self.needs(CACHES)
    }

    pub fn needs_branches(&self) -> bool {
        self.needs(BRANCHES)
    }

    /// The name of each word of a thread's array.
    pub fn array(&self) -> Vec<&'static str> {
        let parts = [INSTRUCTIONS, CACHES, BRANCHES].into_iter();
        parts.filter(|part| self.needs(part)).flatten().copied().collect()
    }

    /// Each event with its words of that array.
    pub fn words(&self) -> Vec<(String, Vec<usize>)> {
        let array = self.array();
        let words =
            |counts: &[&str]| (0..array.len()).filter(|&at| counts.contains(&array[at])).collect();
        self.0.iter().map(|(name, counts)| ((*name).to_owned(), words(counts))).collect()
    }
}
