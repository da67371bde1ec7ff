//! Each scope's self cost, by function and by source line.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use perfscope::__private::profile::Data;
use serde::Serialize;

use super::{Chain, chains, samples_of};
use crate::statistics::wilson_interval;

/// The lists have the most samples first.
#[derive(Default, Serialize)]
pub struct Breakdown<'a> {
    #[serde(skip)]
    pub samples: u64,
    pub functions: Vec<Function>,
    /// Samples in code with no debug info are in no line.
    pub lines: Vec<Line<'a>>,
}

#[derive(Serialize)]
pub struct Function {
    pub name: String,
    pub samples: u64,
}

#[derive(Clone, Serialize)]
pub struct Line<'a> {
    pub file: &'a str,
    pub line: u32,
    pub samples: u64,
    pub function: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<&'a str>,
}

#[derive(Default)]
pub struct Breakdowns<'a> {
    /// A scope with `by` rows or labels has the sum of theirs.
    pub of_scopes: BTreeMap<&'a str, Breakdown<'a>>,
    pub outside: Breakdown<'a>,
}

impl<'a> Breakdowns<'a> {
    pub fn of(profile: &'a Data) -> Self {
        let Some(samples) = samples_of(profile) else { return Self::default() };
        let wholes: HashMap<&str, &str> = (profile.scopes.iter())
            .filter_map(|scope| Some((&*scope.name, scope.part_of.as_deref()?)))
            .collect();
        let chains: Vec<Chain> = chains(samples).collect();
        let mut groups: BTreeMap<Option<&str>, Vec<&Chain>> = BTreeMap::new();
        for chain in &chains {
            let scope = chain.path.map(|path| &*samples.paths[path].scope);
            let whole = scope.and_then(|scope| wholes.get(scope).copied());
            for name in [scope].into_iter().chain(whole.map(Some)) {
                groups.entry(name).or_default().push(chain);
            }
        }
        Self {
            outside: Breakdown::of(&groups.remove(&None).unwrap_or_default()),
            of_scopes: groups
                .iter()
                .filter_map(|(name, chains)| Some(((*name)?, Breakdown::of(chains))))
                .collect(),
        }
    }

    /// `None` stands for outside all scopes.
    pub fn get(&self, scope: Option<&str>) -> Option<&Breakdown<'a>> {
        scope.map_or(Some(&self.outside), |scope| self.of_scopes.get(scope))
    }
}

impl<'a> Breakdown<'a> {
    fn of(chains: &[&Chain<'a>]) -> Self {
        let (mut functions, mut lines) = (BTreeMap::new(), BTreeMap::new());
        for chain in chains {
            let name = chain.function();
            functions
                .entry(name.clone())
                .or_insert(Function { name: name.clone(), samples: 0 })
                .samples += chain.samples;
            let Some(frame) = chain.line else { continue };
            if let Some((file, line)) = frame.file.as_deref().zip(frame.line) {
                // One line can be in several functions, such as `f` and `f [kernel]`.
                let (key, text) = ((file, line, name.clone()), frame.text.as_deref());
                let new = Line { file, line, samples: 0, function: name, text };
                lines.entry(key).or_insert(new).samples += chain.samples;
            }
        }
        let mut breakdown = Self {
            samples: chains.iter().map(|chain| chain.samples).sum(),
            functions: functions.into_values().collect(),
            lines: lines.into_values().collect(),
        };
        breakdown.functions.sort_by_key(|function| Reverse(function.samples));
        breakdown.lines.sort_by_key(|line| Reverse(line.samples));
        breakdown
    }

    /// The 95% confidence interval of the share that `samples` are of these: `34–41%`.
    pub fn confidence_interval(&self, samples: u64) -> String {
        let [low, high] = wilson_interval(samples, self.samples).map(|share| share * 100.0);
        format!("{:.0}–{:.0}%", low.floor(), high.ceil())
    }

    pub fn samples_in(&self, function: &str) -> u64 {
        self.functions.iter().find(|found| found.name == function).map_or(0, |found| found.samples)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Breakdowns;

    #[test]
    fn a_line_is_counted_apart_for_a_function_and_for_the_kernel_beneath_it() {
        let profile = serde_json::from_value(json!({
            "format": 1, "run": {"id": ""}, "events": [], "scopes": [],
            "address_samples": {
                "modules": [{"path": "[kernel]"}, {"path": "/app"}],
                "frames": [{"function": "app::fill", "file": "app.rs", "line": 7}, {"function": "[kernel]"}],
                "locations": [
                    {"module": 0, "address": 0, "frames": [1]},
                    {"module": 1, "address": 16, "frames": [0]},
                ],
                "stacks": [{"locations": [0, 1], "samples": 1}, {"locations": [1], "samples": 30}],
            },
        }));
        let profile = profile.unwrap();
        let lines = Breakdowns::of(&profile).outside.lines;
        let found: Vec<_> = lines.iter().map(|it| (&*it.function, it.line, it.samples)).collect();
        assert_eq!(found, [("app::fill", 7, 30), ("app::fill [kernel]", 7, 1)]);
    }
}
