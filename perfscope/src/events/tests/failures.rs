//! What an errno is put down to.

use std::fs;

use super::{folder, machine, one};
use crate::events::{Failure, explain_failure};
use crate::machine::Machine;

const EPERM: Failure = Failure::Open(1);
const ENOENT: Failure = Failure::Open(2);
const EACCES: Failure = Failure::Open(13);

/// Explains on a Zen 4 with these settings.
fn explain(event: &str, failure: Failure, paranoid: i32, status: &str) -> String {
    let thread = std::thread::current().id();
    let root = std::env::temp_dir().join(format!("perfscope-{}-{thread:?}", std::process::id()));
    let files = [
        ("sys/kernel/perf_event_paranoid", &*paranoid.to_string()),
        ("sys/kernel/nmi_watchdog", "1"),
        ("self/status", status),
    ];
    for (file, text) in files {
        let path = root.join("proc").join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let zen = Machine::at(&folder("zen4"), &root.join("proc"), machine("zen4").cpuid);
    let line = explain_failure(&one(event, &zen), failure, &zen).to_string();
    fs::remove_dir_all(root).unwrap();
    line
}

#[test]
fn each_cause_is_told_from_the_others() {
    let perfmon = "CapEff: 4000000000";
    let cases = [
        ("bus-cycles", ENOENT, 2, "", "not supported on this CPU"),
        ("node-load-misses", ENOENT, 2, "", "dram_io_near"),
        (
            "cycles:k",
            EACCES,
            2,
            "",
            "forbids counting in the kernel; grant the program CAP_PERFMON",
        ),
        ("migrations", EACCES, 2, "Seccomp: 2", "forbids counting in the kernel"),
        ("cycles", EACCES, 3, "", "is 3, which forbids all counting"),
        ("cycles", EACCES, 3, perfmon, "ignores CAP_PERFMON"),
        ("cycles", EACCES, 2, "", "a security module"),
        ("cycles", EPERM, 3, "Seccomp: 2", "seccomp filter"),
        ("cycles", Failure::Open(38), 2, "", "has no perf_event_open"),
        ("cycles", Failure::Open(24), 2, "", "ulimit -n"),
        ("cycles", Failure::NeverScheduled, 2, "", "NMI watchdog"),
    ];
    for (event, failure, paranoid, status, cause) in cases {
        let line = explain(event, failure, paranoid, status);
        assert!(line.contains(cause) && !line.contains(event) && !line.contains('\n'), "{line}");
    }
}

#[test]
fn no_grant_is_advised_where_there_is_no_pmu() {
    let mut vm = machine("zen4-vm-no-pmu");
    vm.hypervisor = Some("KVM".into());
    for failure in [ENOENT, EACCES, EPERM] {
        let line = explain_failure(&one("cycles:k", &vm), failure, &vm).to_string();
        assert!(line.starts_with("this VM exposes no PMU") && !line.contains("CAP_"), "{line}");
    }
}
