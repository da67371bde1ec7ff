//! What the lifecycle needs of a Unix system.

use std::ffi::c_int;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use crate::helper::{change_mask, set_of};

/// In a shared library, the device and inode of descriptor 2 at the first scope.
static FIRST_STDERR: OnceLock<Option<(u64, u64)>> = OnceLock::new();

/// Descriptor 2 itself. It bypasses std's stderr lock, which another thread may hold forever, and
/// the output capture of `cargo test`.
fn descriptor_2() -> ManuallyDrop<File> {
    // SAFETY: it is never closed through this handle, and any call on a closed number only fails.
    ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) })
}

fn file_id(file: &File) -> Option<(u64, u64)> {
    file.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

pub fn remember_stderr() {
    let _gate = crate::sync::fork_gate();
    FIRST_STDERR.get_or_init(|| file_id(&descriptor_2()));
}

/// `None` if the program has closed its stderr, and a file of its own has got the number.
///
/// Rust opens every file with close-on-exec, which a deliberate `dup2` clears. A C program may not
/// set that flag, so in a shared library a new file at that number must look like a log.
fn stderr() -> Option<ManuallyDrop<File>> {
    let file = descriptor_2();
    // SAFETY: both requests only read the descriptor's flags.
    let [own_flags, file_flags] = [libc::F_GETFD, libc::F_GETFL]
        .map(|request| unsafe { libc::fcntl(file.as_raw_fd(), request) });
    let is_unchanged = FIRST_STDERR.get().is_none_or(|first| *first == file_id(&file));
    let is_log = is_unchanged || file_flags & libc::O_APPEND != 0;
    (own_flags & libc::FD_CLOEXEC == 0 && is_log || file.is_terminal()).then_some(file)
}

pub fn write_to_stderr(bytes: &[u8]) -> io::Result<()> {
    stderr().map_or(Ok(()), |mut file| file.write_all(bytes))
}

/// For one short line, which is left out if it would have to wait for a reader.
#[cfg(target_os = "linux")]
pub fn write_to_stderr_if_ready(line: &[u8]) {
    let mut request = libc::pollfd { fd: libc::STDERR_FILENO, events: libc::POLLOUT, revents: 0 };
    // SAFETY: it is given one valid request.
    if unsafe { libc::poll(&mut request, 1, 0) } == 1 {
        _ = write_to_stderr(line);
    }
}

fn is_pending(signal: c_int) -> bool {
    let mut pending = set_of(&[]);
    // SAFETY: the set is valid.
    unsafe { libc::sigpending(&mut pending) == 0 && libc::sigismember(&pending, signal) == 1 }
}

/// While it lives, a write to a closed pipe or past the file size limit fails with no signal.
pub struct QuietWrites {
    mask: libc::sigset_t,
    were_pending: [bool; 2],
}

const WRITE_SIGNALS: [c_int; 2] = [libc::SIGPIPE, libc::SIGXFSZ];

impl QuietWrites {
    pub fn begin() -> Self {
        Self {
            mask: change_mask(libc::SIG_BLOCK, &set_of(&WRITE_SIGNALS)),
            were_pending: WRITE_SIGNALS.map(is_pending),
        }
    }
}

impl Drop for QuietWrites {
    fn drop(&mut self) {
        for (signal, was_pending) in WRITE_SIGNALS.into_iter().zip(self.were_pending) {
            if !was_pending && is_pending(signal) {
                // SAFETY: the set is valid, and the signal is pending, so this does not block.
                unsafe { libc::sigwait(&set_of(&[signal]), &mut 0) };
            }
        }
        change_mask(libc::SIG_SETMASK, &self.mask);
    }
}

/// Best effort: some file systems have no locks, and another program may hold this one for good.
pub fn lock_folder(folder: &Path) -> Option<File> {
    let folder = File::open(folder).ok()?;
    for _ in 0..500 {
        // SAFETY: the descriptor is open.
        if unsafe { libc::flock(folder.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) } == 0 {
            return Some(folder);
        }
        if io::Error::last_os_error().kind() != io::ErrorKind::WouldBlock {
            break;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    None
}

/// Whether a live process other than this one has the id.
pub fn is_other_process(pid: u32) -> bool {
    let Ok(pid @ 1..) = libc::pid_t::try_from(pid) else { return false };
    // SAFETY: signal 0 is never sent. It only asks whether the process is there.
    let is_ours_to_signal = unsafe { libc::kill(pid, 0) } == 0;
    let exists = is_ours_to_signal || errno::errno().0 == libc::EPERM;
    exists && pid as u32 != std::process::id()
}

/// Asks that the calling thread get a CPU as soon as it wakes, even if all are busy. From Linux 6.12
/// a thread with a shorter time slice preempts others, and it takes no privilege.
pub fn ask_for_short_turns() {
    #[cfg(target_os = "linux")]
    // SAFETY: all zeros is a valid `sched_attr`, whose size is passed. Both calls concern only this
    // thread, and it keeps its policy and its nice value.
    unsafe {
        const SHORTEST_SLICE_NS: u64 = 100_000;
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        let size = size_of::<libc::sched_attr>();
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size, 0) == 0
            && attributes.sched_policy == libc::SCHED_OTHER as u32
        {
            attributes.sched_runtime = SHORTEST_SLICE_NS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}
