//! What a child left behind, with look-ups that show its output when they fail.

use std::fmt;
use std::fs;
use std::path::Path;
use std::process::ExitStatus;

use tempfile::TempDir;

use crate::profile::{Data, EventRecord, Metric, ScopeRecord};

pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    /// One for each process that saved a profile under [`Child::profiled`](crate::Child::profiled).
    pub profiles: Vec<Data>,
    folder: TempDir,
}

impl Outcome {
    pub(crate) fn collect(
        status: ExitStatus,
        stdout: String,
        stderr: String,
        folder: TempDir,
    ) -> Self {
        let entries = fs::read_dir(folder.path().join("profiles")).unwrap();
        let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
        paths.sort();
        let parse = |path| serde_json::from_slice(&fs::read(path).unwrap()).expect("a bad profile");
        Self { status, stdout, stderr, profiles: paths.iter().map(parse).collect(), folder }
    }

    /// The child's working folder, which lasts as long as this value.
    /// Each path of the call tree, as `outer > inner`, in alphabetical order.
    #[track_caller]
    pub fn call_paths(&self) -> Vec<String> {
        let mut paths: Vec<String> = Vec::new();
        for node in &self.profile().tree {
            let caller = node.parent.map(|parent| format!("{} > ", paths[parent]));
            paths.push(caller.unwrap_or_default() + &node.name);
        }
        paths.sort();
        paths
    }

    /// Half the confidence interval of the scope's CPU time, as a share of it. It is 0 if every
    /// call was measured.
    #[track_caller]
    pub fn stated_cpu_error(&self, scope: &str) -> f64 {
        let cpu = self.metric(scope, "task-clock");
        (cpu.high - cpu.low) as f64 / 2.0 / cpu.total as f64
    }

    /// Whether stderr has these words, wherever its lines wrap and however its columns are padded.
    pub fn tells(&self, words: &str) -> bool {
        self.stderr.split_whitespace().collect::<Vec<_>>().join(" ").contains(words)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert!(self.status.success(), "the child failed\n{self}");
        self
    }

    /// The only profile.
    #[track_caller]
    pub fn profile(&self) -> &Data {
        assert_eq!(self.profiles.len(), 1, "expected one profile\n{self}");
        &self.profiles[0]
    }

    /// The one scope that has this name, or a path that ends in it. `by` rows are left out.
    #[track_caller]
    pub fn scope(&self, name: &str) -> &ScopeRecord {
        let suffix = format!("::{name}");
        let scopes = self.profile().whole_scopes();
        let found: Vec<_> =
            scopes.filter(|s| s.name == name || s.name.ends_with(&suffix)).collect();
        assert_eq!(found.len(), 1, "expected one scope named `{name}`\n{self}");
        found[0]
    }

    #[track_caller]
    pub fn metric(&self, scope: &str, metric: &str) -> &Metric {
        let Some(found) = self.scope(scope).metrics.get(metric) else {
            panic!("`{scope}` has no `{metric}`\n{self}")
        };
        found
    }

    #[track_caller]
    pub fn event(&self, name: &str) -> &EventRecord {
        let Some(event) = self.profile().event(name) else {
            panic!("the profile has no event `{name}`\n{self}")
        };
        event
    }

    /// The number in a line `NAME=NUMBER` that the scenario printed.
    #[track_caller]
    pub fn printed(&self, name: &str) -> u64 {
        let number = |line: &str| line.strip_prefix(name)?.strip_prefix('=')?.parse().ok();
        let Some(number) = self.stdout.lines().find_map(number) else {
            panic!("the child printed no `{name}`\n{self}")
        };
        number
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n--- stdout\n{}--- stderr\n{}", self.status, self.stdout, self.stderr)
    }
}

/// Fails unless `got` is within `share` of `expected`: 0.01 is 1%.
#[track_caller]
pub fn assert_within(got: u64, expected: u64, share: f64, context: impl fmt::Display) {
    let close = got.abs_diff(expected) as f64 <= expected as f64 * share;
    assert!(close, "expected {expected} within {}%, got {got}\n{context}", share * 100.0);
}
