//! `doctor` and `list` on whatever machine runs the tests, with or without a PMU.

use std::os::unix::process::CommandExt;

use crate::{Ran, perfscope, run};

/// Runs under a seccomp filter that answers `perf_event_open` with `action`.
fn filtered(action: u32, arguments: &[&str]) -> Ran {
    let install = move || {
        let step = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
        let mut steps = [
            step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
            step(libc::BPF_JMP | libc::BPF_JEQ, libc::SYS_perf_event_open as u32, 1),
            step(libc::BPF_RET, action, 0),
            step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
        ];
        let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
        // SAFETY: the program and its steps outlive the call, which copies them.
        let failed = unsafe {
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0
                || libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) != 0
        };
        if failed { Err(std::io::Error::last_os_error()) } else { Ok(()) }
    };
    let mut command = perfscope(arguments);
    // SAFETY: `install` only makes system calls.
    Ran::of(unsafe { command.pre_exec(install) })
}

#[test]
fn doctor_agrees_with_the_kernel_and_with_list() {
    let doctor = run(&["doctor"]).exits(0);
    if let Ok(level) = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid") {
        assert!(doctor.line("perf_event_paranoid").starts_with(level.trim()));
    }
    if doctor.line("seccomp") == "no filter"
        && doctor.line("perf_event_paranoid").contains("anyone")
    {
        assert_eq!(doctor.line("page-faults"), "yes", "a software counter should run");
    }
    assert_eq!(doctor.line("context-switches"), "yes, by getrusage");
    assert!(doctor.line("cost of getrusage").contains(" ns "));
    let counts = run(&["list", "--json", "instructions"]).exits(0).json()[0]["counts"] == true;
    assert_eq!(doctor.line("instructions") == "yes", counts, "{}", doctor.stdout);
    assert_eq!(doctor.line("known loop").starts_with("not run"), !counts);
    assert!(!doctor.stdout.contains("sudo") && !doctor.stdout.contains("as root"));
}

#[test]
fn list_takes_substrings_globs_kinds_and_aliases() {
    let names = |pattern| -> Vec<String> {
        let rows = run(&["list", "--json", pattern]).exits(0).json();
        rows.as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap().into()).collect()
    };
    assert_eq!(names("M??OR-faults"), ["minor-faults", "major-faults"]);
    assert_eq!(names("preset"), ["@cache", "@branch", "@tlb", "@stalls", "@sched"]);
    assert_eq!(names("faults:u"), ["faults:u"]);
    assert!(run(&["list", "page-fualts"]).exits(1).stderr.contains("did you mean `page-faults`"));
    assert_eq!(run(&["list", "zzz*"]).exits(1).stderr, "perfscope: no name matches `zzz*`\n");
}

#[test]
fn list_gives_a_reason_for_all_that_does_not_count() {
    let rows = run(&["list", "--json"]).exits(0).json();
    let (counting, others): (Vec<_>, Vec<_>) =
        rows.as_array().unwrap().iter().partition(|row| row["counts"] == true);
    assert!(counting.iter().any(|row| row["name"] == "page-faults"));
    assert!(others.iter().all(|row| row["detail"].is_string()));
}

#[test]
fn a_filter_that_refuses_is_named() {
    let refuse = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;
    let doctor = filtered(refuse, &["doctor"]).exits(0);
    assert!(doctor.line("cpu-migrations").contains("seccomp filter"), "{}", doctor.stdout);
    assert_eq!(doctor.line("page-faults"), "yes, by getrusage");
    let list = filtered(refuse, &["list", "--counting", "faults"]).exits(0);
    assert!(list.stdout.contains("page-faults") && !list.stdout.contains("alignment-faults"));
}

#[test]
fn a_filter_that_kills_is_survived() {
    let doctor = filtered(libc::SECCOMP_RET_KILL_PROCESS, &["doctor"]).exits(0);
    assert!(doctor.line("seccomp").contains("kills"));
    assert!(doctor.stdout.contains("PERFSCOPE_EVENTS=none"), "{}", doctor.stdout);
    let list = filtered(libc::SECCOMP_RET_KILL_PROCESS, &["list", "alignment-faults"]).exits(0);
    assert!(list.line("alignment-faults").contains("no: a seccomp filter kills"));
}

#[test]
fn selftest_counts_faults_and_describes_the_machine() {
    for ran in [
        run(&["selftest", "--only", "Faults"]),
        filtered(libc::SECCOMP_RET_KILL_PROCESS, &["selftest", "--only", "faults"]),
    ] {
        let ran = ran.exits(0);
        assert!(ran.line("for each new page").starts_with("ok: expected 1, measured 1.0"));
        assert!(ran.stdout.contains("2 held, 0 failed") && !ran.line("cpuid").is_empty());
    }
}

#[test]
fn selftest_fails_if_no_check_can_run() {
    let refused = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;
    let ran =
        filtered(refused, &["selftest", "--only", "instructions,cycles,multiplexing"]).exits(1);
    assert!(ran.stdout.contains("not run: ") && ran.stdout.contains("0 held, 0 failed"));
}
