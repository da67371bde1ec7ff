//! The thread that drains the rings of threads which stay in one scope for long, and gives new
//! rings their real period.

use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

use super::session::Session;
use crate::helper::Account;

/// At the default period, the smallest ring holds 60 ms of the longest call chains.
const LONGEST_WAIT: Duration = Duration::from_millis(20);
const SHORTEST_WAIT: Duration = Duration::from_micros(500);
/// The wait adapts so that the fullest ring is about this full.
const WANTED_SHARE: f64 = 0.25;

pub fn drain_rings() {
    let Some(session) = Session::current() else { return };
    let (mut account, mut wait) = (Account::own(), SHORTEST_WAIT);
    while !session.report_begun.load(Acquire) {
        std::thread::sleep(wait);
        let fullest = session.recording.drain_rings();
        let factor = (WANTED_SHARE / fullest).clamp(0.25, 1.25);
        wait = wait.mul_f64(factor).clamp(SHORTEST_WAIT, LONGEST_WAIT);
        account.count_wait();
        account.charge_cpu();
    }
}
