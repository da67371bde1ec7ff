//! Our files never share the program's descriptor table, and the program's files get none of our bytes.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::thread;
use std::time::Duration;

use perfscope_tests::{Child, Named, argument, named};

use crate::host::{self, work};
use crate::intervals::{for_intervals, with_series};

pub fn scenarios() -> Vec<Named> {
    named![closes_all_and_opens, keeps_its_table_full, replaces_stderr]
}

pub fn tests() -> Vec<Named> {
    named![
        a_program_that_closes_all_descriptors_keeps_its_files_to_itself,
        saving_takes_no_descriptor_from_the_program,
        the_summary_goes_to_a_redirected_stderr_and_not_into_a_data_file,
    ]
}

/// As a daemon does, while we save intervals and other threads start and end.
fn closes_all_and_opens() {
    work();
    thread::spawn(|| {
        loop {
            drop(perfscope::snapshot());
            thread::sleep(Duration::from_millis(1));
        }
    });
    for attempt in 0..600 {
        work();
        thread::sleep(Duration::from_micros(attempt * 7_919 % 3_000));
        // SAFETY: no value of the scenario owns a descriptor now.
        (3..20).for_each(|number| _ = unsafe { libc::close(number) });
        let file = File::create("data").unwrap();
        thread::sleep(Duration::from_millis(1));
        assert_eq!((file.as_raw_fd(), file.metadata().unwrap().len()), (3, 0), "attempt {attempt}");
    }
}

fn a_program_that_closes_all_descriptors_keeps_its_files_to_itself() {
    let child = with_series("closes_all_and_opens").env("PERFSCOPE_INTERVAL", "10ms");
    let outcome = child.run().succeeded();
    assert_eq!(outcome.scope("work").calls, 601);
    assert!(!outcome.stderr.contains("cannot"), "{outcome}");
}

fn keeps_its_table_full() {
    for_intervals(1, work);
    std::mem::forget(std::iter::from_fn(|| File::open("/dev/null").ok()).collect::<Vec<_>>());
    thread::sleep(Duration::from_millis(200));
    drop(perfscope::scope!("with a full table"));
}

fn saving_takes_no_descriptor_from_the_program() {
    let outcome =
        with_series("keeps_its_table_full").limit(libc::RLIMIT_NOFILE, 64).run().succeeded();
    assert_eq!(outcome.scope("with a full table").calls, 1);
    assert!(!outcome.stderr.contains("cannot"), "{outcome}");
}

fn replaces_stderr() {
    let (is_on_purpose, is_before_first_scope): (bool, bool) = (argument(0), argument(1));
    if !is_before_first_scope {
        work();
    }
    // SAFETY: nothing of the scenario uses the old stderr afterwards.
    unsafe {
        if is_on_purpose {
            libc::dup2(File::create("file").unwrap().as_raw_fd(), 2);
        } else {
            libc::close(2);
            let data = std::mem::ManuallyDrop::new(File::create("file").unwrap());
            assert_eq!(data.as_raw_fd(), 2);
        }
    }
    work();
}

fn the_summary_goes_to_a_redirected_stderr_and_not_into_a_data_file() {
    for (is_on_purpose, is_early) in [(true, true), (true, false), (false, true), (false, false)] {
        let child = Child::scenario("replaces_stderr").arg(is_on_purpose).arg(is_early);
        let outcome = child.profiled().env("PERFSCOPE_SAMPLE", "bad").run().succeeded();
        let file = fs::read_to_string(outcome.folder().join("file")).unwrap();
        assert_eq!(
            (file.contains(" of CPU in "), file.is_empty()),
            (is_on_purpose, !is_on_purpose),
            "{file}"
        );
        assert_eq!((host::summaries(&outcome), outcome.profiles.len()), (0, 1));
    }
}
