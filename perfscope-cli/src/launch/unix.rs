//! Waiting for a child on Unix. A signal to us ends the child first, so that it can report.

use std::io;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::time::Duration;

use crate::exit::{Error, Outcome};

pub const SHELL: [&str; 2] = ["/bin/sh", "-c"];

static CAUGHT: AtomicI32 = AtomicI32::new(0);
static CHILD: AtomicI32 = AtomicI32::new(0);

fn pass_on(signal: i32) {
    if let child @ 1.. = CHILD.load(SeqCst) {
        // SAFETY: `kill` touches no memory, and is async-signal-safe.
        unsafe { libc::kill(child, signal) };
    }
}

pub fn watch_for_interruption() -> Outcome {
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let handler = move |info: &libc::siginfo_t| {
            CAUGHT.store(signal, SeqCst);
            // A terminal has told the child too, and a second Ctrl-C often means "skip the shutdown".
            // SAFETY: these two signals carry their sender, which is 0 for the kernel.
            if unsafe { info.si_pid() } != 0 {
                pass_on(signal);
            }
        };
        // SAFETY: the handler uses only atomics and `kill`.
        let registered = unsafe { signal_hook_registry::register_sigaction(signal, handler) };
        registered.map_err(|error| Error::BadInput(format!("cannot handle signals: {error}")))?;
    }
    Ok(())
}

/// An error once we have been told to stop.
pub fn interruption() -> Outcome {
    match CAUGHT.load(SeqCst) {
        0 => Ok(()),
        signal => Err(Error::Interrupted(signal as u8)),
    }
}

pub fn wait_for(command: &mut Command) -> io::Result<ExitStatus> {
    let mut child = command.spawn()?;
    CHILD.store(child.id() as i32, SeqCst);
    if let signal @ 1.. = CAUGHT.load(SeqCst) {
        pass_on(signal);
    }
    let status = child.wait();
    CHILD.store(0, SeqCst);
    status
}

/// Of all children that have ended.
pub fn cpu_of_children() -> Option<Duration> {
    // SAFETY: `rusage` holds only integers, and is valid for writing.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage) == 0).then_some(usage)?
    };
    let duration =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    Some(duration(usage.ru_utime) + duration(usage.ru_stime))
}
