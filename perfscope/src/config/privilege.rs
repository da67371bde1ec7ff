//! Whether the environment was chosen by someone with fewer rights than this process.

/// True in a set-uid or set-gid program, whatever it has done with its ids since: the auxiliary
/// vector keeps them as they were at `exec`. File capabilities also set `AT_SECURE`, but leave
/// the ids equal, and CAP_PERFMON on the file is the grant that we advise.
#[cfg(any(target_os = "linux", target_os = "android"))]
pub fn is_set_id() -> bool {
    // SAFETY: `getauxval` takes any key, and only reads the process's own vector.
    let entry = |key| unsafe { libc::getauxval(key) };
    entry(libc::AT_SECURE) != 0
        && (entry(libc::AT_UID) != entry(libc::AT_EUID)
            || entry(libc::AT_GID) != entry(libc::AT_EGID))
}

#[cfg(all(posix, not(any(target_os = "linux", target_os = "android"))))]
pub fn is_set_id() -> bool {
    unsafe extern "C" {
        // macOS, the BSDs and illumos all have it, and it takes nothing.
        safe fn issetugid() -> std::ffi::c_int;
    }
    issetugid() != 0
}

#[cfg(not(posix))]
pub fn is_set_id() -> bool {
    false
}
