//! Outputs that fail change no exit status, and leave no half-written file.

use std::fs::{self, File, Permissions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::{io, process, thread};

use perfscope_tests::{Child, Named, Outcome, named};

use crate::host::{self, work};

pub fn scenarios() -> Vec<Named> {
    named![fails_with_7, closes_stdio, closes_everything, holds_stderr]
}

pub fn tests() -> Vec<Named> {
    named![
        a_broken_stderr_changes_nothing,
        a_file_that_cannot_grow_is_not_left_behind,
        an_unwritable_output_gets_a_line,
        our_descriptors_avoid_0_to_2,
        descriptors_that_the_program_took_over_are_left_alone,
        a_held_stderr_lock_does_not_stop_the_exit,
    ]
}

fn fails_with_7() {
    // As many command-line tools do. A write to a broken pipe is then fatal.
    // SAFETY: `SIG_DFL` is no function.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    work();
    process::exit(7);
}

#[track_caller]
fn keeps_status(child: Child) -> Outcome {
    let outcome = child.run();
    assert_eq!(outcome.status.code(), Some(7), "{outcome}");
    outcome
}

fn a_broken_stderr_changes_nothing() {
    let broken_pipe = process::Stdio::from(io::pipe().unwrap().1);
    let full = File::options().write(true).open("/dev/full").unwrap().into();
    let read_only = File::open("/dev/null").unwrap().into();
    for stderr in [broken_pipe, full, read_only] {
        let child = Child::scenario("fails_with_7").profiled().env("PERFSCOPE_SAMPLE", "bad");
        let outcome = keeps_status(child.configure(|command| _ = command.stderr(stderr)));
        assert_eq!(outcome.scope("work").calls, 1, "the profile is still saved");
    }
}

/// Writes fail midway as on a full disk, and each raises SIGXFSZ too.
fn a_file_that_cannot_grow_is_not_left_behind() {
    let child = Child::scenario("fails_with_7").profiled().limit(libc::RLIMIT_FSIZE, 200);
    let outcome = keeps_status(child);
    assert_eq!(fs::read_dir(outcome.folder().join("profiles")).unwrap().count(), 0);
}

fn an_unwritable_output_gets_a_line() {
    for out in ["locked", "locked/out.json", "stdout/folder"] {
        let child = Child::scenario("fails_with_7").profiled().env("PERFSCOPE_OUT", out);
        let locked = child.folder().join("locked");
        fs::create_dir(&locked).unwrap();
        fs::set_permissions(&locked, Permissions::from_mode(0o555)).unwrap();
        let outcome = keeps_status(child.ordinary_user());
        assert_eq!(outcome.stderr.matches(out).count(), 1, "{outcome}");
        assert_eq!((host::summaries(&outcome), fs::read_dir(locked).unwrap().count()), (1, 0));
    }
}

/// As a daemon does, which then counts on its next three files being 0, 1 and 2.
fn closes_stdio() {
    for descriptor in 0..3 {
        // SAFETY: nothing here uses the standard streams afterwards.
        unsafe { libc::close(descriptor) };
    }
    work();
    thread::spawn(|| {
        work();
        let files = [(); 3].map(|()| File::open("/dev/null").unwrap());
        let all_free = files.iter().map(File::as_raw_fd).eq(0..3);
        drop(files);
        process::exit(if all_free { 7 } else { 1 });
    });
    host::wait_for_ever();
}

fn our_descriptors_avoid_0_to_2() {
    let outcome = keeps_status(Child::scenario("closes_stdio").profiled());
    assert_eq!(outcome.scope("work").calls, 2);
}

/// Puts a file of its own at every number, ours included.
fn closes_everything() {
    const TEXT: &str = "the program's own data";
    fs::write("data", TEXT).unwrap();
    let mut data = File::options().read(true).write(true).open("data").unwrap();
    let take_over = || {
        work();
        let names = fs::read_dir("/proc/self/fd").unwrap().map(|entry| entry.unwrap().file_name());
        let numbers = names.map(|name| name.to_str().unwrap().parse::<i32>().unwrap());
        let taken: Vec<_> = numbers.filter(|&number| number > data.as_raw_fd()).collect();
        for &number in &taken {
            // SAFETY: no Rust value of the scenario owns these descriptors.
            assert_eq!(unsafe { libc::dup2(data.as_raw_fd(), number) }, number);
        }
        (0..100).for_each(|_| work());
        taken
    };
    let taken = thread::scope(|threads| threads.spawn(take_over).join().unwrap());
    for number in taken {
        assert!(fs::read_link(format!("/proc/self/fd/{number}")).is_ok(), "{number} was closed");
    }
    assert_eq!(io::read_to_string(&mut data).unwrap(), TEXT, "its file was read");
}

fn descriptors_that_the_program_took_over_are_left_alone() {
    let child = Child::scenario("closes_everything").profiled().env("PERFSCOPE_SAMPLE", "all");
    assert_eq!(child.run().succeeded().scope("work").calls, 101);
}

fn holds_stderr() {
    let _lock = io::stderr().lock();
    thread::spawn(fails_with_7);
    host::wait_for_ever();
}

fn a_held_stderr_lock_does_not_stop_the_exit() {
    host::assert_one_report(&keeps_status(Child::scenario("holds_stderr").profiled()), "exit");
}
