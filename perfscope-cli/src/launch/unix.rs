//! Waiting for a command on Unix. It gets a process group, so that all its processes can be
//! waited for, and a signal to us ends them first and lets them report.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError::Timeout};
use std::time::{Duration, Instant};

use super::Ending;
use crate::exit::{Error, Outcome};

pub const SHELL: [&str; 2] = ["/bin/sh", "-c"];
/// Between SIGTERM and SIGKILL after a timeout, for the program to save its profile.
const GRACE: Duration = Duration::from_secs(3);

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
    // Under `nohup` SIGHUP is ignored, and must stay so.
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

/// After the command itself has ended, its other processes get `patience` to end.
pub fn wait_for(
    command: &mut Command,
    timeout: Option<Duration>,
    patience: Duration,
) -> io::Result<Ending> {
    let group = command.process_group(0).spawn()?.id() as i32;
    GROUP.store(group, SeqCst);
    if let signal @ 1.. = CAUGHT.load(SeqCst) {
        pass_on(signal);
    }
    let (ended, has_timed_out) = with_timeout(timeout, || {
        wait_for_leader(group).map(|status| (status, wait_for_rest(group, patience)))
    });
    let (status, has_ended) = ended?;
    if has_timed_out && !has_ended {
        pass_on(libc::SIGKILL);
    }
    GROUP.store(0, SeqCst);
    Ok(Ending { status, has_timed_out, has_left_processes: !has_ended })
}

/// Whether they had all ended in time.
fn wait_for_rest(group: i32, patience: Duration) -> bool {
    let deadline = Instant::now() + patience;
    loop {
        // SAFETY: a null status is allowed.
        match unsafe { libc::waitpid(-group, std::ptr::null_mut(), libc::WNOHANG) } {
            ..0 => return true,
            0 if Instant::now() >= deadline => return false,
            0 => std::thread::sleep(Duration::from_millis(1)),
            _ => {}
        }
    }
}

/// Ends the command's group if `wait` takes longer than the limit, and tells whether it did.
fn with_timeout<T>(limit: Option<Duration>, wait: impl FnOnce() -> T) -> (T, bool) {
    let Some(limit) = limit else { return (wait(), false) };
    let (running, ended) = mpsc::channel::<()>();
    let timer = std::thread::spawn(move || {
        let steps = [(limit, libc::SIGTERM), (GRACE, libc::SIGKILL)].into_iter();
        let due = steps.take_while(|&(delay, _)| ended.recv_timeout(delay) == Err(Timeout));
        due.map(|(_, signal)| pass_on(signal)).count() > 0
    });
    let outcome = wait();
    drop(running);
    (outcome, timer.join().unwrap_or(false))
}

/// `None` if it is closed.
pub fn own_input() -> Option<File> {
    io::stdin().as_fd().try_clone_to_owned().ok().map(File::from)
}

/// Under `nohup` the input is /dev/null, and cannot even be read.
pub fn is_null_device(metadata: &Metadata) -> bool {
    let null = std::fs::metadata("/dev/null");
    metadata.file_type().is_char_device() && null.is_ok_and(|null| null.rdev() == metadata.rdev())
}

/// Waits for the command's own process. Its group is not the terminal's foreground group, so a read
/// from the terminal stops it. `WUNTRACED` lets us notice that instead of waiting forever.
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
