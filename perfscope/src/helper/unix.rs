//! Helper threads on Unix. They are not std's, since the first scope may run within an allocator,
//! or within std's own start of a thread.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::ops::RangeInclusive;
use std::os::fd::AsRawFd;
use std::ptr;

pub fn set_of(signals: &[c_int]) -> libc::sigset_t {
    // SAFETY: the set is emptied before anything is added.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        signals.iter().for_each(|&signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

/// Gives the calling thread's mask from before.
pub fn change_mask(how: c_int, set: &libc::sigset_t) -> libc::sigset_t {
    let mut previous = set_of(&[]);
    // SAFETY: both sets are valid.
    unsafe { libc::pthread_sigmask(how, set, &mut previous) };
    previous
}

/// # Safety
/// `argument` must be what `run` expects, for as long as the thread runs.
unsafe fn create(
    run: extern "C" fn(*mut c_void) -> *mut c_void,
    argument: *mut c_void,
) -> Option<libc::pthread_t> {
    // SAFETY: the set and the thread's handle are written before they are read. The thread
    // inherits the full mask, so no signal can reach it at any time.
    unsafe {
        let (mut all, mut thread) = (set_of(&[]), std::mem::zeroed());
        libc::sigfillset(&mut all);
        let mask = change_mask(libc::SIG_SETMASK, &all);
        let status = libc::pthread_create(&mut thread, ptr::null(), run, argument);
        change_mask(libc::SIG_SETMASK, &mask);
        (status == 0).then_some(thread)
    }
}

fn run_named(work: impl FnOnce()) -> *mut c_void {
    #[cfg(target_os = "linux")]
    // SAFETY: the name ends in a zero, and fits in 16 bytes.
    unsafe {
        libc::prctl(libc::PR_SET_NAME, super::NAME.as_ptr());
    }
    super::run_as_helper(work);
    ptr::null_mut()
}

pub fn spawn(work: fn()) -> bool {
    extern "C" fn run(work: *mut c_void) -> *mut c_void {
        // SAFETY: the argument is the `fn()` that was passed below.
        run_named(unsafe { std::mem::transmute::<*mut c_void, fn()>(work) })
    }
    // SAFETY: a function lives for good, and the thread is detached once.
    unsafe {
        create(run, work as *mut c_void).is_some_and(|thread| libc::pthread_detach(thread) == 0)
    }
}

/// Does nothing if no thread can be started.
#[cfg(target_os = "linux")]
pub fn run_and_wait(mut work: &mut (dyn FnMut() + Send)) {
    const PTHREAD_CANCEL_DISABLE: c_int = 1;
    unsafe extern "C" {
        fn pthread_setcancelstate(state: c_int, previous: *mut c_int) -> c_int;
    }
    extern "C" fn run(work: *mut c_void) -> *mut c_void {
        // SAFETY: the argument points to the reference below, which lasts until the thread is joined.
        run_named(unsafe { &mut *work.cast::<&mut (dyn FnMut() + Send)>() })
    }
    // SAFETY: this frame outlasts the thread, as nothing can cancel the wait for it.
    unsafe {
        let mut state = 0;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut state);
        if let Some(thread) = create(run, (&raw mut work).cast()) {
            libc::pthread_join(thread, ptr::null_mut());
        }
        pthread_setcancelstate(state, &mut state);
    }
}

/// Gives the calling thread a descriptor table of its own, and tells whether it could.
#[cfg(target_os = "linux")]
pub fn leave_shared_descriptors(kept: Option<RangeInclusive<i32>>) -> bool {
    const CLOSE_RANGE_UNSHARE: u32 = 2;
    let close = |first: i32, last: i32| {
        // SAFETY: with this flag it closes only the thread's own copies, which no value owns.
        unsafe { libc::syscall(libc::SYS_close_range, first, last, CLOSE_RANGE_UNSHARE) == 0 }
    };
    // A copy keeps the program's socket or lock alive after the program has closed it. The kernel
    // makes no copy above the last descriptor that stays, and those below are closed at once.
    let is_unshared = match kept {
        Some(kept) => close(kept.end() + 1, i32::MAX) && close(0, kept.start() - 1),
        None => close(0, i32::MAX),
    };
    // SAFETY: it touches no memory. It is for Linux before 5.9, and leaves the copies open.
    is_unshared || unsafe { libc::unshare(libc::CLONE_FILES) } == 0
}

/// Only Linux gives a thread descriptors of its own, so the work is left to the caller.
#[cfg(not(target_os = "linux"))]
pub fn run_and_wait(_: &mut (dyn FnMut() + Send)) {}

#[cfg(not(target_os = "linux"))]
pub fn leave_shared_descriptors(_: Option<RangeInclusive<i32>>) -> bool {
    false
}

/// Fills those of descriptors 0 to 2 that the program has closed, so that no file of ours gets one
/// and with it the program's output. Writes to them fail as before.
pub struct StandardDescriptors {
    _fillers: Vec<File>,
}

impl StandardDescriptors {
    pub fn reserve() -> Self {
        let open = || File::open("/").ok();
        Self {
            _fillers: std::iter::from_fn(open).take_while(|file| file.as_raw_fd() <= 2).collect(),
        }
    }
}
