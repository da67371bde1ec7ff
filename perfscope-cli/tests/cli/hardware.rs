//! `doctor` and `list` on the emulated PMU, which has six counters and few events.

use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Mutex;

use crate::Ran;

const ROOT: u32 = 0;
const NOBODY: u32 = 65534;

/// Changes the guest kernel's settings, so one at a time.
fn run_as(user: u32, paranoid: &str, user_access: &str, arguments: &[&str]) -> Ran {
    static SETTINGS: Mutex<()> = Mutex::new(());
    assert!(std::env::var_os("PMU_VM").is_some(), "this test runs only under tools/pmu-vm");
    let _turn = SETTINGS.lock().unwrap();
    std::fs::write("/proc/sys/kernel/perf_event_paranoid", paranoid).unwrap();
    std::fs::write("/proc/sys/kernel/perf_user_access", user_access).unwrap();
    // Through a descriptor, since the user may not be allowed into the build folder.
    let program = std::fs::File::open(env!("CARGO_BIN_EXE_perfscope")).unwrap();
    let mut command = Command::new(format!("/proc/self/fd/{}", program.as_raw_fd()));
    Ran::of(command.args(arguments).uid(user).gid(user)).exits(0)
}

#[test]
#[ignore = "needs tools/pmu-vm"]
fn doctor_finds_six_true_counters_and_both_read_paths() {
    for user in [ROOT, NOBODY] {
        let doctor = run_as(user, "2", "1", &["doctor"]);
        println!("{}", doctor.stdout);
        assert!(doctor.line("PMU").starts_with("armv8"));
        assert!(doctor.line("usable counters").starts_with("6 at once"));
        assert!(
            doctor.line("known loop").ends_with("1000000 instructions were counted as 1000000")
        );
        assert!(doctor.line("cost of mrs").contains("cycles and instructions"));
        assert!(doctor.line("cost of read").contains("cycles and instructions"));
        assert_eq!(doctor.line("cache-misses"), "no: not supported on this CPU");
        assert_eq!(doctor.line("cycles:k") == "yes", user == ROOT);
        assert_eq!(doctor.stdout.contains("setcap cap_perfmon+ep"), user == NOBODY);
    }
}

#[test]
#[ignore = "needs tools/pmu-vm"]
fn doctor_advises_the_narrowest_grant_first() {
    let slow = run_as(NOBODY, "2", "0", &["doctor"]).stdout;
    assert!(slow.find("setcap").unwrap() < slow.find("kernel.perf_user_access=1").unwrap());
    let forbidden = run_as(NOBODY, "3", "1", &["doctor"]);
    println!("{}", forbidden.stdout);
    assert!(forbidden.line("cycles").contains("perf_event_paranoid is 3"));
    assert_eq!(forbidden.line("page-faults"), "yes, by getrusage");
    assert!(
        forbidden.stdout.find("setcap").unwrap() < forbidden.stdout.find("paranoid=2").unwrap()
    );
}

#[test]
#[ignore = "needs tools/pmu-vm"]
fn list_tells_what_opens_from_what_only_encodes() {
    let list = run_as(NOBODY, "2", "1", &["list"]);
    println!("{}", list.stdout);
    for name in ["cycles", "instructions", "inst_retired", "cpu_cycles"] {
        assert!(list.line(name).ends_with("yes"), "{name}");
    }
    assert!(list.line("cache-misses").contains("no: not supported on this CPU"));
    assert!(list.line("@cache").contains("partly: without l1d-accesses"));
}
