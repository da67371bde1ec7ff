//! Which descriptor numbers our counters get.
//!
//! They stay clear of 0 to 2, and of the low numbers that `select` needs and that a program which
//! closes all descriptors would open next. Under a small soft limit they go above it, where the
//! program has no use for them. The kernel checks the limit only when a descriptor is made.

use std::io;
use std::os::fd::RawFd;

use crate::helper;

/// The kernel's table grows with the highest number, so we start no higher than this.
const HIGHEST_START: u64 = 4096;
/// Numbers above the soft limit that others may hold, such as a second copy of this library.
const OF_OTHERS: u64 = 4096;
/// Below the soft limit, we take at most one in this many of the program's descriptors.
const SHARE: u64 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Limits {
    soft: u64,
    hard: u64,
}

/// Gives the limits from before. `None` if they cannot be changed.
fn exchange(new: Option<Limits>) -> Option<Limits> {
    let new = new.map(|Limits { soft, hard }| libc::rlimit { rlim_cur: soft, rlim_max: hard });
    let mut old = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    let new = new.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: `new` is null or a live local, and `old` is writable.
    let status = unsafe { libc::prlimit(0, libc::RLIMIT_NOFILE, new, &mut old) };
    (status == 0).then_some(Limits { soft: old.rlim_cur, hard: old.rlim_max })
}

/// Sets `new` only if `expected` is still in place, as the program may be setting its own limits.
fn replace(expected: Limits, new: Limits) -> bool {
    let found = exchange(Some(new));
    if found.is_some_and(|found| found != expected) {
        exchange(found);
    }
    found == Some(expected)
}

/// A range of descriptor numbers for new counters, which may need the soft limit raised. It is held
/// under the fork gate, so that no forked child inherits the raised limit. `posix_spawn` runs no
/// fork handlers, so it is also held as briefly as possible.
pub struct Room {
    pub lowest: RawFd,
    /// The limits while it lives, and those to go back to.
    raised: Option<[Limits; 2]>,
}

impl Room {
    /// For `more` descriptors, beside those of ours that are `open`.
    pub fn make(open: usize, more: usize) -> io::Result<Self> {
        let usual = exchange(None).ok_or_else(io::Error::last_os_error)?;
        let (needed, share) = ((open + more) as u64, usual.soft / SHARE);
        // A helper's counters are in a table of its own.
        let is_above = !helper::is_current()
            && usual.soft <= HIGHEST_START
            && usual.hard - usual.soft >= share.max(1);
        let enough = usual.soft.saturating_add(needed);
        let raised = Limits { soft: enough.saturating_add(OF_OTHERS).min(usual.hard), ..usual };
        if is_above && enough <= usual.hard && replace(usual, raised) {
            return Ok(Self { lowest: usual.soft.max(3) as RawFd, raised: Some([raised, usual]) });
        }
        if needed > share {
            return Err(io::Error::from_raw_os_error(libc::EMFILE));
        }
        Ok(Self { lowest: (usual.soft - share).clamp(3, HIGHEST_START) as RawFd, raised: None })
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        if let Some([raised, usual]) = self.raised {
            replace(raised, usual);
        }
    }
}
