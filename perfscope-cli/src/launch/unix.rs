//! Waiting for a command on Unix. It gets a process group, so that all its processes can be
//! waited for, and a signal to us ends them first and lets them report.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::exit::{Error, Outcome};

pub const SHELL: [&str; 2] = ["/bin/sh", "-c"];

static CAUGHT: AtomicI32 = AtomicI32::new(0);
static GROUP: AtomicI32 = AtomicI32::new(0);

/// A process that is stopped is woken, so that it acts on the signal.
fn pass_on(signal: i32) {
    if let group @ 1.. = GROUP.load(SeqCst) {
        // SAFETY: `kill` touches no memory, and is async-signal-safe.
        unsafe {
            libc::kill(-group, signal);
            libc::kill(-group, libc::SIGCONT);
        }
    }
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only reads.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}

pub fn watch_for_interruption() -> Outcome {
    #[cfg(target_os = "linux")]
    // SAFETY: it takes a number and touches no memory. It makes the command's orphans our children.
    unsafe {
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
    }
    let signals = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];
    // Under `nohup`, a hang-up is for nobody.
    for signal in
        signals.into_iter().filter(|&signal| signal != libc::SIGHUP || !is_ignored(signal))
    {
        let handler = move || {
            CAUGHT.store(signal, SeqCst);
            pass_on(signal);
        };
        // SAFETY: the handler uses only atomics and `kill`.
        let registered = unsafe { signal_hook_registry::register(signal, handler) };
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

/// Gives the command's status, and whether all its processes had ended within `patience` of it.
pub fn wait_for(command: &mut Command, patience: Duration) -> io::Result<(ExitStatus, bool)> {
    let group = command.process_group(0).spawn()?.id() as i32;
    GROUP.store(group, SeqCst);
    if let signal @ 1.. = CAUGHT.load(SeqCst) {
        pass_on(signal);
    }
    let status = wait_for_leader(group)?;
    let deadline = Instant::now() + patience;
    let has_ended = loop {
        // SAFETY: a null status is allowed.
        match unsafe { libc::waitpid(-group, std::ptr::null_mut(), libc::WNOHANG) } {
            ..0 => break true,
            0 if Instant::now() >= deadline => break false,
            0 => std::thread::sleep(Duration::from_millis(1)),
            _ => {}
        }
    };
    GROUP.store(0, SeqCst);
    Ok((status, has_ended))
}

/// Its group does not own the terminal, so asking for that would leave it stopped for good.
fn wait_for_leader(pid: i32) -> io::Result<ExitStatus> {
    loop {
        let mut raw = 0;
        // SAFETY: `raw` is writable. Our handlers restart the call.
        if unsafe { libc::waitpid(pid, &mut raw, libc::WUNTRACED) } < 0 {
            return Err(io::Error::last_os_error());
        }
        match ExitStatus::from_raw(raw).stopped_signal() {
            None => return Ok(ExitStatus::from_raw(raw)),
            Some(libc::SIGTTIN | libc::SIGTTOU) => {
                pass_on(libc::SIGTERM);
                return Err(io::Error::other(
                    "it needs the terminal, as for a password, and cannot have it",
                ));
            }
            Some(_) => {}
        }
    }
}

/// Whether the system has taken variables such as `LD_PRELOAD` out of our environment.
pub fn has_lost_variables() -> bool {
    #[cfg(target_os = "linux")]
    // SAFETY: it only looks up a number.
    return unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    #[cfg(not(target_os = "linux"))]
    false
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
