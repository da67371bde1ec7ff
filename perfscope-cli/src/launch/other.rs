//! Waiting for a child where Ctrl-C simply ends both it and us.

use std::io;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use crate::exit::Outcome;

pub const SHELL: [&str; 2] = ["cmd", "/C"];

pub fn watch_for_interruption() -> Outcome {
    Ok(())
}

pub fn interruption() -> Outcome {
    Ok(())
}

/// Only the command's own process is known of.
pub fn wait_for(command: &mut Command, _: Duration) -> io::Result<(ExitStatus, bool)> {
    Ok((command.status()?, true))
}

pub fn cpu_of_children() -> Option<Duration> {
    None
}

pub fn has_lost_variables() -> bool {
    false
}
