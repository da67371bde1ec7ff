//! Systems on which signals are left alone.

use std::time::Duration;

pub const LONGEST_REPORT: Duration = Duration::from_secs(30);

pub fn track_progress() {}

pub fn wait_if_dying() {}
