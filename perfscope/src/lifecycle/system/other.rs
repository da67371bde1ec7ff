//! The same services on systems that have no `fork` and no signals to mind.

use std::io::{self, Write};
use std::path::Path;

pub fn remember_stderr() {}

pub fn write_to_stderr(bytes: &[u8]) -> io::Result<()> {
    io::stderr().write_all(bytes)
}

pub struct QuietWrites;

impl QuietWrites {
    pub fn begin() -> Self {
        Self
    }
}

pub fn lock_folder(_: &Path) -> Option<std::fs::File> {
    None
}

/// We cannot tell, and must not replace what may be in use.
pub fn is_other_process(pid: u32) -> bool {
    pid != std::process::id()
}

pub fn ask_for_short_turns() {}
