//! Some seccomp filters kill a process that calls `perf_event_open`. So a child process tries the
//! call first.

use std::process::{Command, ExitCode, Stdio};

use perfscope::__private::config::EventChoice;
use perfscope::__private::counters::Plan;
use perfscope::__private::events::{Reach, Refusal};
use perfscope::__private::machine::Machine;

/// Not a subcommand, since completion scripts offer even hidden ones.
const SCOUT: &str = "--only-try-an-open";

/// For an event that is not tried, as [`kills_on_open`] holds.
pub fn refusal() -> Refusal {
    Refusal::system("a seccomp filter kills any process that calls perf_event_open").with_fix(
        Reach::Sandbox,
        "allow that one call in its profile, or set PERFSCOPE_EVENTS=none, which never makes it",
    )
}

pub fn kills_on_open(machine: &Machine) -> bool {
    let scout = || {
        let mut scout = Command::new(std::env::current_exe().ok()?);
        scout.arg(SCOUT).stdin(Stdio::null()).stderr(Stdio::null()).status().ok()
    };
    machine.has_seccomp_filter() && scout().is_some_and(|status| status.code().is_none())
}

pub fn is_scout() -> bool {
    std::env::args_os().nth(1).is_some_and(|argument| argument == SCOUT)
}

pub fn scout() -> ExitCode {
    #[cfg(unix)]
    // SAFETY: the limit is a live value. It keeps an expected death from leaving a core file.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }
    Plan::new(&EventChoice::List("page-faults".to_owned()), &Machine::this());
    ExitCode::SUCCESS
}
