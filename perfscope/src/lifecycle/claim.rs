//! Which process may use a `.json` path.
//!
//! A program's children inherit `PERFSCOPE_OUT`, and mostly end before it does. So the first process
//! leaves a hidden file beside the path while it runs, and the others save beside it.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::system;
use crate::machine::process::{self, Identity};

/// A running process other than this one that has claimed the path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// It has this process's run id, or has started this process.
    ThisRun,
    AnotherRun,
}

fn marker(profile: &Path) -> PathBuf {
    let name = profile.file_name().unwrap_or_default().to_string_lossy();
    profile.with_file_name(format!(".{name}.pid"))
}

/// The pid and run id. The identity keeps the marker of a killed process from matching a later
/// process with its pid.
fn live_claimant(profile: &Path) -> Option<(u32, String)> {
    // Opening a pipe would block.
    let text = marker(profile).is_file().then(|| fs::read_to_string(marker(profile)).ok())??;
    let [pid, identity, run] = text.splitn(3, ' ').collect::<Vec<_>>()[..] else { return None };
    let pid = pid.parse().ok()?;
    (Identity::of(pid)?.to_string() == identity).then(|| (pid, run.to_owned()))
}

pub fn holder(profile: &Path, our_run: &str) -> Option<Holder> {
    let (pid, run) = live_claimant(profile).filter(|(pid, _)| *pid != std::process::id())?;
    let is_ours = run == our_run || process::ancestors().any(|ancestor| ancestor == pid);
    Some(if is_ours { Holder::ThisRun } else { Holder::AnotherRun })
}

/// Claims the path for this process. A failure is ignored here, and reported when the profile is
/// saved.
pub fn claim(profile: &Path, run: &str) {
    let pid = std::process::id();
    let (Some(identity), Some(folder)) = (Identity::of(pid), profile.parent()) else { return };
    _ = fs::create_dir_all(folder);
    let (_quiet, _turn) = (system::QuietWrites::begin(), system::lock_folder(folder));
    if live_claimant(profile).is_none() {
        // So as not to write through a link that someone has left there.
        _ = fs::remove_file(marker(profile));
        let text = format!("{pid} {identity} {run}");
        let written =
            File::create_new(marker(profile)).and_then(|mut file| file.write_all(text.as_bytes()));
        _ = written.inspect_err(|_| _ = fs::remove_file(marker(profile)));
    }
}

pub fn release(profile: &Path) {
    if live_claimant(profile).is_some_and(|(pid, _)| pid == std::process::id()) {
        _ = fs::remove_file(marker(profile));
    }
}
