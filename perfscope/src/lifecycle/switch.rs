//! Whether recording is on.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::output;
use crate::config::Settings;
use crate::record::ReentrancyGuard;
use crate::valgrind;

const OFF: u8 = 0;
const ON: u8 = 1;
const UNDECIDED: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(UNDECIDED);

/// All that an annotation does while recording is off.
#[inline(always)]
pub fn is_off() -> bool {
    cfg!(any(feature = "off", inert)) || STATE.load(Relaxed) == OFF
}

/// Whether recording is on. The first call reads the environment.
#[inline(always)]
pub fn is_recording() -> bool {
    !is_off() && (STATE.load(Relaxed) == ON || decide())
}

/// Takes no lock and installs nothing, as most programs go no further than this.
#[cold]
#[inline(never)]
fn decide() -> bool {
    if !ReentrancyGuard::is_held() {
        let _guard = ReentrancyGuard::enter();
        let settings = Settings::from_env();
        valgrind::set_simulated(settings.simulation().is_some());
        let state = if settings.enabled { ON } else { OFF };
        if STATE.compare_exchange(UNDECIDED, state, Relaxed, Relaxed).is_ok() {
            output::complain(&settings.complaints);
        }
    }
    STATE.load(Relaxed) == ON
}

pub fn set_enabled(enabled: bool) {
    if cfg!(any(feature = "off", inert)) {
        return;
    }
    // Read the environment first, so that bad settings are still reported.
    is_recording();
    STATE.store(if enabled { ON } else { OFF }, Relaxed);
}
