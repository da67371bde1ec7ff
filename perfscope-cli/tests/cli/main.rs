//! The command, as a user runs it. The tests of `hardware` need the emulated PMU:
//!
//! ```sh
//! tools/pmu-vm cargo test -p perfscope-cli --test cli -- --ignored --test-threads 1
//! ```

mod explain;
#[cfg(target_os = "linux")]
mod hardware;
mod json;
#[cfg(target_os = "linux")]
mod this_machine;
mod usage;

use std::process::{Command, Output};

fn perfscope(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_perfscope"));
    command.args(arguments).env_clear();
    command
}

#[derive(Debug)]
struct Ran {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Ran {
    fn of(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } = command.output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: status.code(), stdout, stderr }
    }

    #[track_caller]
    fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{self:#?}");
        self
    }

    fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// What follows `topic` on the first line that starts with it.
    #[track_caller]
    fn line(&self, topic: &str) -> &str {
        let mut lines = self.stdout.lines();
        let rest = lines.find_map(|line| line.trim().strip_prefix(topic)?.strip_prefix(' '));
        rest.unwrap_or_else(|| panic!("no `{topic}` in\n{}", self.stdout)).trim()
    }
}

fn run(arguments: &[&str]) -> Ran {
    Ran::of(&mut perfscope(arguments))
}
