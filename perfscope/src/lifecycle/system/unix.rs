//! What the lifecycle needs of a Unix system.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use super::session::Seat;
use crate::sync::fork_gate;

/// A key's destructor runs after Rust's, which may hold scopes, and not at all when the process
/// exits, so that the main thread is still there for the report.
pub fn leave_at_thread_exit(seat: Box<Seat>) {
    unsafe extern "C" fn leave(seat: *mut c_void) {
        // SAFETY: it is the box that was stored below, and libc hands it over once.
        unsafe { Box::from_raw(seat.cast::<Seat>()) }.leave();
    }
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    let create = || {
        let mut key = 0;
        // SAFETY: `key` is writable, and `leave` fits the values that are stored.
        (unsafe { libc::pthread_key_create(&mut key, Some(leave)) } == 0).then_some(key)
    };
    let key = *KEY.get().unwrap_or_else(|| {
        let _gate = fork_gate();
        KEY.get_or_init(create)
    });
    let seat = Box::into_raw(seat);
    // SAFETY: the key is valid. What it held before is from before a fork, and is left alone.
    if key.is_none_or(|key| unsafe { libc::pthread_setspecific(key, seat.cast()) } != 0) {
        // SAFETY: nothing else has the pointer.
        unsafe { &*seat }.will_not_leave();
    }
}

/// Past std's lock, which another thread may hold for good, and past the capture of `cargo test`.
pub fn write_to_stderr(bytes: &[u8]) -> io::Result<()> {
    // SAFETY: it is never closed through this handle, and a write to a closed number only fails.
    ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) }).write_all(bytes)
}

fn set_of(signals: &[c_int]) -> libc::sigset_t {
    // SAFETY: the set is emptied before anything is added.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        signals.iter().for_each(|&signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

/// Gives the calling thread's mask from before.
fn change_mask(how: c_int, set: &libc::sigset_t) -> libc::sigset_t {
    let mut previous = set_of(&[]);
    // SAFETY: both sets are valid.
    unsafe { libc::pthread_sigmask(how, set, &mut previous) };
    previous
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

/// Fills those of descriptors 0 to 2 that the program has closed, so that no file of ours gets one
/// and with it the program's output. Writes to them fail as before.
pub struct StandardDescriptors {
    _fillers: Vec<File>,
}

impl StandardDescriptors {
    pub fn reserve() -> Self {
        let open = || File::options().read(true).custom_flags(libc::O_DIRECTORY).open("/").ok();
        Self {
            _fillers: std::iter::from_fn(open).take_while(|file| file.as_raw_fd() <= 2).collect(),
        }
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

/// Starts a thread that blocks all signals and records nothing. It is not one of std's, since the
/// first scope may run within an allocator, or within std's own start of a thread.
pub fn spawn_quietly(work: fn()) -> bool {
    extern "C" fn run(work: *mut c_void) -> *mut c_void {
        let _inside = crate::record::current::Inside::enter();
        // SAFETY: the name fits, and the argument is the `fn()` that was passed below.
        unsafe {
            #[cfg(target_os = "linux")]
            libc::prctl(libc::PR_SET_NAME, c"perfscope".as_ptr());
            std::mem::transmute::<*mut c_void, fn()>(work)();
        }
        std::ptr::null_mut()
    }
    // SAFETY: the set and the thread's handle are written before they are read. The thread
    // inherits the full mask, so no signal can reach it at any time.
    unsafe {
        let (mut all, mut thread) = (set_of(&[]), std::mem::zeroed());
        libc::sigfillset(&mut all);
        let mask = change_mask(libc::SIG_SETMASK, &all);
        let started =
            libc::pthread_create(&mut thread, std::ptr::null(), run, work as *mut c_void) == 0;
        change_mask(libc::SIG_SETMASK, &mask);
        started && libc::pthread_detach(thread) == 0
    }
}
