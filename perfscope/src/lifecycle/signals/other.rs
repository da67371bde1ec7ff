//! Systems on which signals are left alone.

use std::time::Duration;

pub const DEADLINE: Duration = Duration::from_secs(2);

pub fn watch() {}

pub fn wait_if_dying() {}

pub fn stop_watching() {}
