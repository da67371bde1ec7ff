//! Where in the code each scope's samples fell. The library saves addresses, and the command adds
//! their functions and source lines.

use std::collections::HashMap;
use std::hash::Hash;

use serde::{Deserialize, Serialize};

use super::scope::is_default;

/// The sampled addresses of a profile. Each `usize` within it is an index into one of its own
/// lists.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AddressSamples {
    pub event: String,
    /// Why there are no samples, if sampling was refused.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// The modes sampled: `u`, `k` or `uk`.
    pub modifiers: String,
    /// The events, or for `task-clock` the nanoseconds, that one sample stands for.
    pub period: u64,
    /// How many runs' samples are pooled here.
    pub runs: u64,
    /// Samples that found their ring full.
    pub lost: u64,
    /// Times that an unknown number of samples went missing.
    pub gaps: u64,
    /// Samples of perfscope's own slow path, which are left out.
    pub overhead: u64,
    /// Recording threads that got no ring.
    pub unsampled_threads: u64,
    pub modules: Vec<Module>,
    /// Parents stand before their children.
    pub paths: Vec<ScopePath>,
    pub locations: Vec<Location>,
    pub frames: Vec<SourceFrame>,
    pub stacks: Vec<Stack>,
}

/// A program or a shared library. Code with no file has a name in brackets, such as `[vdso]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Module {
    pub path: String,
    pub build_id: Option<String>,
    /// What the command found. Absent until it has looked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub symbols: Option<Symbols>,
}

impl Module {
    pub const KERNEL: &str = "[kernel]";
    /// Code that was generated at run time.
    pub const ANONYMOUS: &str = "[anonymous code]";
    /// Code that was unloaded or replaced before the profile was made, or that a full table had no room for.
    pub const UNKNOWN: &str = "[unknown]";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Symbols {
    /// No file could be read at its path.
    FileMissing,
    /// The file at its path has another build id.
    OtherBuild,
    /// Its symbol table was stripped, so only exported functions have names.
    Stripped,
    /// It has a symbol table, and no debug info.
    Functions,
    Lines,
}

/// A scope, under the scopes that were open around it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ScopePath {
    pub scope: String,
    pub parent: Option<usize>,
    /// The function that holds the annotation, where the scope has a name of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub function: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    pub module: usize,
    /// As the module's symbols have it, wherever it was loaded.
    pub address: u64,
    /// The inlined functions at that address, innermost first, and then the one that holds them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub frames: Vec<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct SourceFrame {
    pub function: String,
    #[serde(skip_serializing_if = "is_default")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub line: Option<u32>,
    /// The source of that line.
    #[serde(skip_serializing_if = "is_default")]
    pub text: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stack {
    /// Absent outside all scopes.
    pub path: Option<usize>,
    /// The sampled location, and then its callers as far as frame pointers led.
    pub locations: Vec<usize>,
    pub samples: u64,
}

impl AddressSamples {
    pub fn count(&self) -> u64 {
        self.stacks.iter().fold(0, |sum, stack| stack.samples.saturating_add(sum))
    }
}

/// Builds a list with each distinct item once, and gives each item's index in it.
pub struct Interner<T>(HashMap<T, usize>);

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T: Eq + Hash> Interner<T> {
    pub fn place(&mut self, item: T) -> usize {
        let next = self.0.len();
        *self.0.entry(item).or_insert(next)
    }

    pub fn into_list(self) -> Vec<T> {
        let mut items: Vec<(T, usize)> = self.0.into_iter().collect();
        items.sort_unstable_by_key(|item| item.1);
        items.into_iter().map(|item| item.0).collect()
    }
}
