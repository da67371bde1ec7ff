//! What the scenarios do as a host program, and what they can see of themselves.

use std::fs;

use perfscope::perfscope;
use perfscope_tests::Outcome;

#[perfscope(name = "work")]
pub fn work() {
    std::hint::black_box(());
}

/// Takes one page fault for each page.
pub fn touch_fresh_pages(count: usize) {
    // SAFETY: `sysconf` has no preconditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let (access, kind) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping is new and ours, and each write is within it.
    unsafe {
        let start = libc::mmap(std::ptr::null_mut(), count * page, access, kind, -1, 0);
        assert_ne!(start, libc::MAP_FAILED);
        libc::madvise(start, count * page, libc::MADV_NOHUGEPAGE);
        (0..count).for_each(|index| start.cast::<u8>().add(index * page).write_volatile(1));
        libc::munmap(start, count * page);
    }
}

pub fn descriptors() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

/// The value of a line in a `status` file of `/proc`.
pub fn status(path: &str, field: &str) -> String {
    field_in(&fs::read_to_string(format!("{path}/status")).unwrap(), field)
}

/// As [`status`], from the file's text.
pub fn field_in(text: &str, field: &str) -> String {
    let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    value.unwrap().trim().trim_end_matches(" kB").to_owned()
}

pub fn resident_kib() -> u64 {
    status("/proc/self", "VmRSS").parse().unwrap()
}

pub fn wait_for_ever() -> ! {
    loop {
        std::thread::park();
    }
}

pub fn summaries(outcome: &Outcome) -> usize {
    let is_headline = |line: &&str| line.contains("perfscope: ") && line.contains(" of CPU in ");
    outcome.stderr.lines().filter(is_headline).count()
}

#[track_caller]
pub fn assert_one_report(outcome: &Outcome, ended_by: &str) {
    assert_eq!(summaries(outcome), 1, "{outcome}");
    assert_eq!(outcome.profile().run.ended_by, ended_by, "{outcome}");
}
