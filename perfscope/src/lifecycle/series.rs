//! The thread that saves the time series.

use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

use super::session::Session;
use super::{output, signals};
use crate::counters;
use crate::helper::{self, Account};

/// A `reset` moves the intervals' ends, and the thread sees that within this time.
const LONGEST_SLEEP: Duration = Duration::from_millis(500);

pub fn save_intervals() {
    let Some(session) = Session::current() else { return };
    let (Some(saver), Some(length)) = (&session.saver, session.setup.settings.interval) else {
        return;
    };
    let (mut account, mut told) = (Account::own(), 0);
    while !session.report_begun.load(Acquire) {
        let into_interval = session.elapsed().as_nanos() % length.as_nanos();
        let left = length - Duration::from_nanos(into_interval as u64);
        std::thread::sleep(left.min(LONGEST_SLEEP));
        account.count_wait();
        if left > LONGEST_SLEEP {
            continue;
        }
        let asked_at = session.recording.now();
        // The copies of the counters are made anew each time, as threads come and go.
        let news = helper::isolated_with(counters::descriptor_range(), || {
            let mut saver = saver.lock();
            if session.report_begun.load(Acquire) {
                return Vec::new();
            }
            signals::track_progress();
            if !session.setup.scopes.is_empty() {
                let (mut data, totals) = session.profile("interval", asked_at);
                saver.save(&session.recording, &mut data, totals);
            }
            saver.files.complaints[told..].to_vec()
        });
        // A service should hear of a full disk before it ends, and only once.
        told += news.len();
        output::complain(&news);
        account.charge_cpu();
    }
}
