//! Runs a workload in a child of this command, and reads its profile.

use std::process::{Command, ExitCode, Stdio};

use perfscope::__private::profile::Data;

use super::workloads::Workload;

/// Not a subcommand, since completion scripts offer even hidden ones.
const FLAG: &str = "--only-run-a-workload";

/// In such a child, runs the workload.
pub fn serve() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|flag| flag == FLAG)?;
    serde_json::from_slice::<Workload>(arguments.next()?.as_encoded_bytes()).ok()?.run();
    Some(ExitCode::SUCCESS)
}

/// The user's own settings are left out, so that the checks mean the same everywhere.
pub fn profile(workload: Workload, events: &str, sampling: &str) -> Result<Data, String> {
    let run = || -> Result<Data, Box<dyn std::error::Error>> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("profile.json");
        let mut child = Command::new(std::env::current_exe()?);
        for (name, _) in std::env::vars_os()
            .filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PERFSCOPE"))
        {
            child.env_remove(name);
        }
        child.env("PERFSCOPE", "1").env("PERFSCOPE_TABLE", "0").env("PERFSCOPE_OUT", &path);
        child.env("PERFSCOPE_EVENTS", events).env("PERFSCOPE_SAMPLE", sampling);
        let output =
            child.arg(FLAG).arg(serde_json::to_string(&workload)?).stdin(Stdio::null()).output()?;
        if !output.status.success() {
            return Err(format!(
                "{}: {}",
                output.status,
                String::from_utf8_lossy(&output.stderr).trim()
            )
            .into());
        }
        Ok(serde_json::from_slice(&std::fs::read(path)?)?)
    };
    run().map_err(|error| format!("the workload failed: {error}"))
}
