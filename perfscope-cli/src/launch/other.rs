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

pub fn wait_for(command: &mut Command) -> io::Result<ExitStatus> {
    command.status()
}

pub fn cpu_of_children() -> Option<Duration> {
    None
}
