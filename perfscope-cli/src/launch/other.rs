//! Waiting for a child where Ctrl-C simply ends both it and us.

use std::fs::{File, Metadata};
use std::io;
use std::os::windows::io::AsHandle;
use std::process::Command;
use std::time::{Duration, Instant};

use super::Ending;
use crate::exit::Outcome;

pub const SHELL: [&str; 2] = ["cmd", "/C"];

pub fn watch_for_interruption() -> Outcome {
    Ok(())
}

pub fn interruption() -> Outcome {
    Ok(())
}

/// Only the command's own process is known of.
pub fn wait_for(
    command: &mut Command,
    timeout: Option<Duration>,
    _: Duration,
) -> io::Result<Ending> {
    let (mut child, start, mut has_timed_out) = (command.spawn()?, Instant::now(), false);
    while let Some(limit) = timeout.filter(|_| !has_timed_out)
        && child.try_wait()?.is_none()
    {
        std::thread::sleep(Duration::from_millis(1));
        has_timed_out = start.elapsed() > limit && child.kill().is_ok();
    }
    Ok(Ending { status: child.wait()?, has_timed_out, has_left_processes: false })
}

/// `None` if it is closed.
pub fn own_input() -> Option<File> {
    io::stdin().as_handle().try_clone_to_owned().ok().map(File::from)
}

pub fn is_null_device(_: &Metadata) -> bool {
    false
}

pub fn cpu_of_children() -> Option<Duration> {
    None
}

pub fn has_lost_variables() -> bool {
    false
}
