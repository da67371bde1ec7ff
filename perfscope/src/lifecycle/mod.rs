//! Start, exit, fork and signals. Nothing happens until the first scope runs.

mod files;
mod output;
mod saving;
mod session;
mod setup;
#[cfg_attr(target_os = "linux", path = "signals/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "signals/other.rs")]
mod signals;
#[cfg_attr(unix, path = "system/unix.rs")]
#[cfg_attr(not(unix), path = "system/other.rs")]
mod system;

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

pub use session::{attach, reset, snapshot};
pub use setup::Setup;

use crate::config::Settings;
use crate::record::current::Inside;

const OFF: u8 = 0;
const ON: u8 = 1;
const UNDECIDED: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(UNDECIDED);

/// All that an annotation does while recording is off.
#[inline(always)]
pub fn is_off() -> bool {
    cfg!(feature = "off") || STATE.load(Relaxed) == OFF
}

#[inline(always)]
pub fn is_recording() -> bool {
    !is_off() && (STATE.load(Relaxed) == ON || decide())
}

/// Takes no lock and installs nothing, as most programs go no further than this.
#[cold]
#[inline(never)]
fn decide() -> bool {
    if !Inside::now() {
        let _inside = Inside::enter();
        let settings = Settings::from_env();
        let state = if settings.enabled { ON } else { OFF };
        if STATE.compare_exchange(UNDECIDED, state, Relaxed, Relaxed).is_ok() {
            output::complain(&settings.complaints);
        }
    }
    STATE.load(Relaxed) == ON
}

pub fn set_enabled(enabled: bool) {
    if cfg!(feature = "off") {
        return;
    }
    // The environment's complaints are due either way.
    is_recording();
    STATE.store(if enabled { ON } else { OFF }, Relaxed);
}
