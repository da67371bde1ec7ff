//! The one report of a process, and the hooks that make it at exit.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use super::session::Session;
use super::{output, signals};
use crate::profile::Data;
use crate::record::ReentrancyGuard;
use crate::report::screen::Screen;
use crate::{counters, helper, report};

/// How long the report waits for an interval to be written, as to a slow disk.
const SAVING_PATIENCE: Duration = Duration::from_secs(10);

/// Prints and saves the profile, unless that was done. Returns when it is.
pub fn report_once(ended_by: &str) {
    let _guard = ReentrancyGuard::enter();
    // A fork that ran no hooks leaves the parent's session in place.
    let Some(session) = Session::current().filter(|session| session.is_of_this_process()) else {
        return;
    };
    if session.report_begun.swap(true, AcqRel) {
        let start = Instant::now();
        while !session.report_done.load(Acquire) && start.elapsed() < signals::LONGEST_REPORT {
            std::thread::sleep(Duration::from_millis(2));
        }
        return;
    }
    // Here, as the helper below has no stderr.
    let screen = Screen::of_stderr();
    let asked_at = session.recording.now();
    // The file first, as stderr can block.
    let (summary, complaints) = helper::isolated_with(counters::descriptor_range(), || {
        finish(session, ended_by, asked_at, screen)
    });
    summary.iter().for_each(|summary| output::print(summary));
    output::complain(&complaints);
    session.report_done.store(true, Release);
}

/// Saves the profile, and gives the summary and the other lines for the user.
fn finish(
    session: &Session,
    ended_by: &str,
    asked_at: u64,
    screen: Screen,
) -> (Option<String>, Vec<String>) {
    let mut saver = session.saver.as_ref().map(|saver| saver.lock_within(SAVING_PATIENCE));
    signals::track_progress();
    // With no scope, only `measure` started the session, and that prints nothing.
    let mut profile =
        (!session.setup.scopes.is_empty()).then(|| session.profile(ended_by, asked_at));
    let mut complaints = session.setup.scopes.filter_complaints();
    match &mut saver {
        Some(Some(saver)) => {
            if let Some((data, totals)) = &mut profile {
                saver.save(&session.recording, data, totals.take());
            }
            saver.files.release();
            complaints.append(&mut saver.files.complaints);
        }
        Some(None) => {
            complaints.push("the profile is not saved: an earlier write has not returned".into())
        }
        None => {}
    }
    let Some((data, totals)) = profile else { return Default::default() };
    drop(totals);
    let settings = &session.setup.settings;
    // With no summary, nothing else would tell.
    if settings.table.is_none() && settings.given.contains_key("PERFSCOPE_EVENTS") {
        complaints.extend(refused_events(&data));
    }
    let refusal = data.address_samples.as_ref().and_then(report::caveats::refusal_of_sampling);
    complaints.extend(refusal.filter(|_| settings.table.is_none()));
    (settings.table.map(|table| report::summary(&data, table, screen)), complaints)
}

fn refused_events(data: &Data) -> impl Iterator<Item = String> {
    let events = data.events.iter();
    events.filter_map(|event| Some(format!("{}: {}", event.requested, event.reason.as_ref()?)))
}

/// A signal handler or an allocator can end the process from within our code, which may then hold
/// a lock that the report needs, or be in the middle of an allocation.
fn report_unless_in_our_code(ended_by: &str) {
    if !ReentrancyGuard::is_held() && !helper::is_current() {
        _ = std::panic::catch_unwind(|| report_once(ended_by));
    }
}

pub extern "C" fn at_exit() {
    signals::wait_if_dying();
    report_unless_in_our_code("exit");
    signals::wait_if_dying();
}

/// Children inherit both hooks.
pub fn report_at_exit() {
    unsafe extern "C" {
        safe fn atexit(hook: extern "C" fn()) -> std::ffi::c_int;
    }
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    if cfg!(inert) || INSTALLED.swap(true, Relaxed) {
        return;
    }
    atexit(at_exit);
    // A panic that unwinds may be caught. If it is not, it ends in `exit`.
    if cfg!(panic = "abort") && !std::thread::panicking() {
        let previous = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |info| {
            previous(info);
            report_unless_in_our_code("panic");
        }));
    }
}
