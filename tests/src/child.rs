//! Starts a child process under chosen conditions, and waits for it.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::Outcome;
use crate::suite::SCENARIO_VARIABLE;

/// The user and group `nobody`.
pub const ORDINARY_USER: u32 = 65534;

/// Only there to end a hang, so it is far above what a loaded machine needs.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(240);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

pub fn is_root() -> bool {
    // SAFETY: `geteuid` has no preconditions.
    unsafe { libc::geteuid() == 0 }
}

/// A process to start. It runs in a fresh folder, without our caller's `PERFSCOPE*` variables.
pub struct Child {
    command: Command,
    folder: TempDir,
    timeout: Duration,
    _executable: Option<File>,
}

impl Child {
    /// This binary again, running one of the scenarios given to [`Suite::new`](crate::Suite::new).
    pub fn scenario(name: &str) -> Self {
        Self::program(std::env::current_exe().unwrap()).env(SCENARIO_VARIABLE, name)
    }

    /// As [`scenario`](Self::scenario), started by a command such as `perf stat --`.
    pub fn scenario_under(wrapper: &[&str], name: &str) -> Self {
        let mut child = Self::program(wrapper[0]).env(SCENARIO_VARIABLE, name);
        child.command.args(&wrapper[1..]).arg(std::env::current_exe().unwrap());
        child
    }

    /// Any program, by its absolute path or from `PATH`.
    pub fn program(program: impl AsRef<Path>) -> Self {
        let folder = tempfile::Builder::new().prefix("perfscope-test-").tempdir().unwrap();
        let profiles = folder.path().join("profiles");
        fs::create_dir(&profiles).unwrap();
        for path in [folder.path(), &profiles] {
            fs::set_permissions(path, Permissions::from_mode(0o777)).unwrap();
        }
        let output = |name| File::create(folder.path().join(name)).unwrap();
        let (program, executable) = reachable_by_anyone(program.as_ref(), folder.path());
        let mut command = Command::new(program);
        command.current_dir(&folder).process_group(0);
        command.stdin(Stdio::null()).stdout(output("stdout")).stderr(output("stderr"));
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("PERFSCOPE") || text.starts_with("NEXTEST") {
                command.env_remove(name);
            }
        }
        Self { command, folder, timeout: DEFAULT_TIMEOUT, _executable: executable }
    }

    /// The child's working folder, which anyone may write to.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Turns recording on, with profiles saved where [`Outcome`] finds them.
    pub fn profiled(self) -> Self {
        let profiles = self.folder().join("profiles");
        self.env("PERFSCOPE", "1").env("PERFSCOPE_OUT", profiles)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// A scenario reads it with [`argument`](crate::argument).
    pub fn arg(mut self, value: impl ToString) -> Self {
        self.command.arg(value.to_string());
        self
    }

    /// Drops to `nobody` if we are root.
    pub fn ordinary_user(mut self) -> Self {
        if is_root() {
            self.command.uid(ORDINARY_USER).gid(ORDINARY_USER);
        }
        self
    }

    /// Sets both the soft and the hard limit, such as `libc::RLIMIT_NOFILE`.
    pub fn limit(mut self, resource: impl Into<i64>, value: u64) -> Self {
        let resource = resource.into();
        let limit = libc::rlimit { rlim_cur: value, rlim_max: value };
        let set = move || {
            // SAFETY: `limit` is a valid `rlimit` for the length of the call.
            let result = unsafe { libc::setrlimit(resource as _, &limit) };
            if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
        };
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe { self.command.pre_exec(set) };
        self
    }

    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// For what the builder lacks, such as another stderr or a `pre_exec` hook.
    pub fn configure(mut self, change: impl FnOnce(&mut Command)) -> Self {
        change(&mut self.command);
        self
    }

    /// The child is killed when the calling thread ends.
    #[track_caller]
    pub fn spawn(mut self) -> Running {
        // The child has its own process group, so Ctrl-C on the tests would leave it running.
        let end_with_us = || {
            // SAFETY: this `prctl` takes a number and touches no memory.
            unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) };
            Ok(())
        };
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe { self.command.pre_exec(end_with_us) };
        let process = self.command.spawn().expect("cannot start the child");
        let deadline = Instant::now() + self.timeout;
        Running { process, folder: Some(self.folder), deadline, status: None }
    }

    #[track_caller]
    pub fn run(self) -> Outcome {
        self.spawn().wait()
    }
}

/// `nobody` may be unable to enter the build folder, so a program is run through a descriptor
/// that we open. The link to that keeps the program's name.
fn reachable_by_anyone(program: &Path, folder: &Path) -> (PathBuf, Option<File>) {
    if !program.is_absolute() {
        return (program.into(), None);
    }
    let executable = File::open(program).unwrap();
    let link = folder.join(program.file_name().unwrap());
    symlink(format!("/proc/self/fd/{}", executable.as_raw_fd()), &link).unwrap();
    (link, Some(executable))
}

/// A started child. Dropping it before it ends kills its process group.
pub struct Running {
    process: process::Child,
    folder: Option<TempDir>,
    deadline: Instant,
    status: Option<ExitStatus>,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    #[track_caller]
    pub fn signal(&self, signal: i32) {
        assert_eq!(self.status, None, "the child has ended");
        // SAFETY: `kill` touches no memory, and the id is ours until we reap the child.
        assert_eq!(unsafe { libc::kill(self.pid() as i32, signal) }, 0);
    }

    /// Blocks until the child has printed `text`.
    #[track_caller]
    pub fn wait_for_stdout(&mut self, text: &str) {
        loop {
            let ended = self.poll();
            if self.output("stdout").contains(text) {
                return;
            }
            assert!(ended.is_none(), "the child never printed {text:?}\n{}", self.output("stderr"));
        }
    }

    /// Blocks until the child has made this file.
    #[track_caller]
    pub fn wait_for_file(&mut self, path: &Path) {
        while !path.exists() {
            assert!(
                self.poll().is_none(),
                "the child never made {path:?}\n{}",
                self.output("stderr")
            );
        }
    }

    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        let status = loop {
            if let Some(status) = self.poll() {
                break status;
            }
        };
        let (stdout, stderr) = (self.output("stdout"), self.output("stderr"));
        Outcome::collect(status, stdout, stderr, self.folder.take().unwrap())
    }

    #[track_caller]
    fn poll(&mut self) -> Option<ExitStatus> {
        self.status = self.process.try_wait().unwrap();
        if self.status.is_none() {
            let in_time = Instant::now() < self.deadline;
            assert!(in_time, "the child hangs\n{}{}", self.output("stdout"), self.output("stderr"));
            std::thread::sleep(POLL_INTERVAL);
        }
        self.status
    }

    fn output(&self, name: &str) -> String {
        let path = self.folder.as_ref().unwrap().path().join(name);
        String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.status.is_none() {
            // SAFETY: `kill` touches no memory, and the unreaped child leads this group.
            unsafe { libc::kill(-(self.pid() as i32), libc::SIGKILL) };
            let _ = self.process.wait();
        }
    }
}
