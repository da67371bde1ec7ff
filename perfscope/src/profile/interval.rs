//! One line of a time series.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{ScopeRecord, ThreadRecord};

pub const INTERVALS_SUFFIX: &str = ".intervals.jsonl";

/// What one process did between two moments, which count from `started_unix_ms`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    #[serde(default)]
    pub start_ns: u64,
    pub end_ns: u64,
    #[serde(flatten)]
    pub origin: Origin,
    /// Those that ran. They have percentiles, but no histograms.
    pub scopes: Vec<ScopeRecord>,
    /// With their totals only.
    #[serde(default)]
    pub threads: Vec<ThreadRecord>,
}

/// Ties a line to its profile.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    pub run: String,
    pub process: String,
    pub started_unix_ms: u64,
}

/// Where the time series of the profile at `path` is.
pub fn intervals_beside(path: &Path) -> PathBuf {
    path.with_extension(&INTERVALS_SUFFIX[1..])
}
