//! A set-uid or set-gid program ignores our variables. One with only `CAP_PERFMON` does not.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::Path;
use std::process::Command;

use perfscope_tests::{Child, Met, Named, Need, ORDINARY_USER, Outcome, is_root, named};

use crate::host;

pub fn tests() -> Vec<Named> {
    named![a_set_id_program_ignores_our_variables, a_program_with_cap_perfmon_obeys_them]
}

/// Neither root nor the user who runs the program, so that the copy grants nothing of worth.
const OWNER: u32 = ORDINARY_USER - 1;

pub fn can_grant() -> Met {
    // SAFETY: a zeroed `statvfs` is valid, the path is a C string, and both outlive the call.
    let is_nosuid = unsafe {
        let folder = std::env::temp_dir().into_os_string().into_encoded_bytes();
        let (folder, mut mount) = (std::ffi::CString::new(folder).unwrap(), std::mem::zeroed());
        libc::statvfs(folder.as_ptr(), &mut mount) != 0 || mount.f_flag & libc::ST_NOSUID != 0
    };
    const CAP_PERFMON: u32 = 38;
    let bounding = u64::from_str_radix(&host::status("/proc/self", "CapBnd"), 16).unwrap();
    let can_gain =
        host::status("/proc/self", "NoNewPrivs") == "0" && bounding >> CAP_PERFMON & 1 == 1;
    Need::Root.check(
        is_root() && can_gain && !is_nosuid,
        "root with CAP_PERFMON, and a temporary folder that honours set-uid",
    )?;
    Need::Tool.check(Command::new("setcap").output().is_ok(), "setcap")
}

/// Runs a copy of this binary as an ordinary user, once `grant` has changed it.
fn run_copy(grant: impl FnOnce(&Path)) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("copy");
    // Another process copies it: our own descriptor could leak into a fork, and make it "busy".
    let original = std::env::current_exe().unwrap();
    assert!(Command::new("cp").arg(original).arg(&copy).status().unwrap().success());
    grant(&copy);
    let child = Child::program(&copy).env(perfscope_tests::SCENARIO_VARIABLE, "returns");
    let outcome = child.profiled().ordinary_user().run().succeeded();
    assert_eq!(outcome.stdout, "done\n");
    outcome
}

fn a_set_id_program_ignores_our_variables() {
    for mode in [0o4755, 0o2755] {
        let outcome = run_copy(|copy| {
            chown(copy, Some(OWNER), Some(OWNER)).unwrap();
            fs::set_permissions(copy, Permissions::from_mode(mode)).unwrap();
        });
        assert!(outcome.stderr.is_empty() && outcome.profiles.is_empty(), "{mode:o}: {outcome}");
    }
}

fn a_program_with_cap_perfmon_obeys_them() {
    let outcome = run_copy(|copy| {
        assert!(Command::new("setcap").arg("cap_perfmon+ep").arg(copy).status().unwrap().success());
    });
    host::assert_one_report(&outcome, "exit");
}
