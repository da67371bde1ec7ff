//! Programs in which it is known where the samples must fall.

use std::ffi::{CString, c_void};
use std::hint::black_box;
use std::time::Duration;

use perfscope::{perfscope, scope};
use perfscope_tests::argument;

/// Multiplications that each need the last one, so that the loop's speed does not depend on where
/// it stands. It is a macro, so that the loop is its caller's own code.
macro_rules! multiply {
    ($turns:expr) => {{
        let (mut value, mut turns): (u64, u64) = (black_box(3), black_box($turns));
        while turns > 0 {
            (value, turns) = (value * value % (1 << 31) + turns, turns - 1);
        }
        black_box(value);
    }};
}

pub fn run(name: &str) {
    match name {
        "shares" => four_to_one(Work::Turns(argument(1)), argument(2)),
        "shares-for" => four_to_one(Work::CpuTime(Duration::from_millis(argument(1))), 1),
        "shares-of-faults" => {
            four_to_one(Work::Faults(fresh_pages(argument(1)), argument(1)), argument(2))
        }
        "markup" => {
            holds_markup();
            busy_outside();
        }
        "hands-on" => hands_on(),
        "short-threads" => short_threads(argument(1)),
        "calls-c" => calls_c(load(1)),
        "replaces-c" => {
            let library = load(1);
            calls_c(library);
            // SAFETY: none of its code is in use.
            unsafe { libc::dlclose(library) };
            load(2);
        }
        "forks" => forks(),
        other => panic!("no workload is named `{other}`"),
    }
}

#[derive(Clone, Copy)]
enum Work {
    Turns(u64),
    CpuTime(Duration),
    /// Touches so many pages from there on, and gives them back.
    Faults(*mut u8, usize),
}

const PAGE: usize = 4096;

fn fresh_pages(pages: usize) -> *mut u8 {
    let (protection, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: it is a new mapping, and the advice is for it alone.
    unsafe {
        let start = libc::mmap(std::ptr::null_mut(), pages * PAGE, protection, flags, -1, 0);
        libc::madvise(start, pages * PAGE, libc::MADV_NOHUGEPAGE);
        start.cast()
    }
}

pub fn fault(pages: usize) {
    first(Work::Faults(fresh_pages(pages), pages));
}

#[inline(never)]
fn cpu_time() -> Duration {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut now) };
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

macro_rules! unannotated {
    ($($name:ident),*) => {$(
        #[inline(never)]
        fn $name(work: Work) {
            // Otherwise the compiler would make one function of both.
            black_box(stringify!($name));
            match work {
                Work::Turns(turns) => multiply!(turns),
                Work::CpuTime(length) => {
                    let end = cpu_time() + length;
                    while cpu_time() < end {
                        multiply!(100_000);
                    }
                }
                // SAFETY: they are the pages of `fresh_pages`.
                Work::Faults(start, pages) => unsafe {
                    for page in 0..pages {
                        start.add(page * PAGE).write_volatile(1);
                    }
                    libc::madvise(start.cast(), pages * PAGE, libc::MADV_DONTNEED);
                },
            }
        }
    )*};
}
unannotated!(first, second);

#[perfscope]
fn mostly_first(work: Work) {
    (0..4).for_each(|_| first(work));
    second(work);
}

fn four_to_one(work: Work, calls: u64) {
    for _ in 0..calls {
        mostly_first(work);
        let _scope = scope!("mostly second");
        first(work);
        (0..4).for_each(|_| second(work));
    }
}

#[inline(never)]
#[rustfmt::skip]
fn with_markup(mut turns: u64) -> u64 {
    let mut value = 3;
    while turns > 0 { (value, turns) = (value * value % (1 << 31) + turns, turns - 1) } // </script><img src=x onerror="document.title='taken'">
    value
}

#[perfscope]
fn holds_markup() {
    black_box(with_markup(black_box(40_000_000)));
}

#[inline(never)]
fn busy_outside() {
    multiply!(40_000_000);
}

/// Its work runs on threads that have ended by the time of the report.
#[perfscope(parallel, label = "left")]
fn hands_on() {
    let work = || first(Work::CpuTime(Duration::from_millis(60)));
    std::thread::scope(|threads| (0..3).for_each(|_| drop(threads.spawn(work))));
}

fn short_threads(pages: usize) {
    let job = || {
        let work = Work::Faults(fresh_pages(pages), pages);
        let _scope = scope!("job");
        first(work);
        second(work);
    };
    (0..1_500).for_each(|_| std::thread::scope(|threads| drop(threads.spawn(job))));
}

/// The library that an argument names.
fn load(at: usize) -> *mut c_void {
    let path = CString::new(argument::<String>(at)).unwrap();
    // SAFETY: the test has built the library, which has no constructor.
    unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) }
}

#[perfscope]
#[inline(never)]
fn calls_c(library: *mut c_void) {
    // SAFETY: in the test's library, `outer` has this signature.
    let outer = unsafe {
        std::mem::transmute::<*mut c_void, extern "C" fn(u64) -> u64>(libc::dlsym(
            library,
            c"outer".as_ptr(),
        ))
    };
    black_box(outer(40_000_000));
}

/// Both children go on through hot scopes, though neither has its parent's ring.
fn forks() {
    let _open = scope!("forks");
    let calls = || (0..200_000).for_each(|_| mostly_first(Work::Turns(30)));
    calls();
    for runs_hooks in [true, false] {
        // SAFETY: the raw child takes no lock that another thread can hold for long, and ends by `_exit`.
        unsafe {
            let child = if runs_hooks {
                libc::fork()
            } else {
                libc::syscall(libc::SYS_clone, libc::SIGCHLD, 0, 0, 0, 0) as i32
            };
            if child == 0 {
                libc::alarm(20);
                calls();
                if runs_hooks { libc::exit(0) } else { libc::_exit(0) }
            }
            let mut status = 0;
            libc::waitpid(child, &mut status, 0);
            // A raw child can find a lock held by the ticker, which is another matter than the ring.
            assert!(status == 0 || (!runs_hooks && status == libc::SIGALRM), "{status}");
        }
    }
}
